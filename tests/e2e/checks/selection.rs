//! `[invariants]`: which parts are checked.

use oda_tests::{Fixture, guest};
use serde_json::json;

/// The check `obedient`, which objects to the prompt `check object`, under these settings.
fn with_selection(selection: &str) -> Fixture {
    let oda = Fixture::answering();
    oda.config(&format!("plugins.obedient.path = {:?}\n[invariants]\n{selection}", guest("check")));
    oda
}

#[test]
fn patterns_choose_the_parts() {
    let oda = with_selection("");
    let selections = [
        ("", true),
        ("enabled = false", false),
        ("allow = ['bed']", true),
        ("allow = ['^bed']", false),
        ("allow = ['Obedient']", false),
        ("allow = ['^session$', 'ent$']", true),
        ("block = ['bed']", false),
        ("block = ['^jobs$']", true),
        ("allow = ['obedient']\nblock = ['^o']", false),
    ];
    for (selection, is_checked) in selections {
        oda.write("patch.toml", format!("[invariants]\n{selection}"));
        let output = oda.run(&["run", "--patch", "patch.toml", "check object"]);
        let fired = output.stderr.contains("invariant violated by \"obedient\"");
        assert_eq!((fired, output.status.success()), (is_checked, !is_checked), "{selection}: {output}");
    }
}

#[test]
fn a_bad_entry_stops_the_start_even_with_the_switch_off() {
    let faults = [
        ("allow = ['']", ["invariants.allow", "\"\"", "empty"]),
        ("block = [' jobs']", ["invariants.block", "\" jobs\"", "whitespace"]),
        ("allow = ['fs', 'fs']", ["invariants.allow", "\"fs\"", "repeat"]),
        ("block = ['(jobs']", ["invariants.block", "\"(jobs\"", "expression"]),
    ];
    for (entry, words) in faults {
        let oda = Fixture::new();
        let output = oda.config(&format!("[invariants]\nenabled = false\n{entry}")).run(&["run", "Hello."]).failure();
        words.into_iter().fold(output, |output, word| output.says(word));
    }
}

#[test]
fn the_selection_is_fixed_at_the_start_even_under_reloading() {
    let oda = with_selection("");
    let mut sdk = oda.sdk_with(&["sdk", "--reload-plugins"], json!({}));
    oda.config("invariants.enabled = false");
    assert_eq!(sdk.prompt("main", "check object").reason()["error"]["code"], "INVARIANT");
}

#[test]
fn the_minimal_profile_checks_nothing() {
    let oda = with_selection("");
    assert_eq!(oda.sdk_with(&["sdk-minimal"], json!({})).prompt("main", "check object").answer(), "Done.");
}

#[test]
fn the_name_of_an_unselected_check_stays_reserved() {
    let oda = with_selection("block = ['^jobs$']");
    oda.run(&["plugin", "add", "jobs", guest("check").to_str().unwrap()])
        .failure()
        .says("\"jobs\" is already registered");
}
