//! The compile cache.

use std::{fs, os::unix::fs::MetadataExt, path::PathBuf};

use oda_tests::{Fixture, probe};

use super::{altered, declare};

fn with_test_adapter() -> Fixture {
    let oda = Fixture::answering();
    declare(&oda, "chat-completions", "adapter", "");
    oda
}

fn entries(oda: &Fixture) -> Vec<PathBuf> {
    fs::read_dir(oda.home.join("cache")).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

fn answer(oda: &Fixture) -> String {
    oda.run(&["run", "Hello."]).success().stdout
}

#[test]
fn a_component_is_compiled_once_and_a_built_in_never() {
    let oda = Fixture::answering();
    assert_eq!((answer(&oda).as_str(), entries(&oda).len()), ("Done.\n", 0));
    declare(&oda, "chat-completions", "adapter", "");
    let inodes = [(); 2].map(|()| {
        answer(&oda);
        entries(&oda).iter().map(|entry| entry.metadata().unwrap().ino()).collect::<Vec<_>>()
    });
    assert_eq!((inodes[0].len(), &inodes[0]), (1, &inodes[1]));
}

#[test]
fn a_damaged_or_misplaced_entry_is_rebuilt_and_never_run() {
    let oda = with_test_adapter();
    oda.run(&["plugin", "inspect", altered(&oda, "adapter", "edition A", "edition B").to_str().unwrap()]).success();
    let other = entries(&oda).remove(0);
    answer(&oda);
    let entry = entries(&oda).into_iter().find(|entry| *entry != other).unwrap();
    let sound = fs::read(&entry).unwrap();

    let mut changed = sound.clone();
    changed[sound.windows(9).position(|text| text == b"edition A").unwrap() + 8] = b'X';
    for damaged in [changed, sound[..sound.len() / 2].to_vec(), Vec::new(), fs::read(other).unwrap()] {
        fs::write(&entry, &damaged).unwrap();
        assert_eq!(answer(&oda), "served by edition A\n");
        assert!(fs::read(&entry).unwrap() != damaged);
    }
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_time() {
    let oda = with_test_adapter();
    oda.write(oda.home.join("cache"), "a file is in the way");
    assert_eq!(answer(&oda), "served by edition A\n");
}

#[test]
fn compiling_leaves_the_serving_process_no_larger() {
    let oda = with_test_adapter();
    let [compiled, cached] = [(); 2].map(|()| {
        let mut sdk = oda.sdk();
        assert_eq!(sdk.prompt("main", "Hello.").answer(), "served by edition A");
        let memory = probe::memory_kib(sdk.pid());
        sdk.shutdown();
        memory
    });
    // Compiling in the process itself would leave more than 10 MiB.
    assert!(compiled < cached + 3072, "{compiled} KiB after compiling, {cached} KiB with the cache");
}
