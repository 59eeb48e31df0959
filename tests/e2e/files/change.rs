//! `write` and `edit`: what they change, what they keep, and what they must know first.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};

use oda_tests::{Fixture, Process, Reply, SESSION, programs};
use serde_json::json;

use super::{assert_fails, edit, make_fifo, read, write};

#[test]
fn write_creates_folders_and_then_replaces() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    let path = oda.path("a b/é/new.txt");

    let created = write(&mut sdk, "a b/é/new.txt", "one\n");
    assert_eq!(created.event["data"]["meta"]["diff"], json!({"path": path, "oldText": null, "newText": "one\n"}));
    assert_eq!(created.ok(), "Created a b/é/new.txt.");

    let replaced = write(&mut sdk, "a b/é/new.txt", "two\n");
    assert_eq!(replaced.event["data"]["meta"]["diff"], json!({"path": path, "oldText": "one\n", "newText": "two\n"}));
    assert_eq!(replaced.ok(), "Replaced a b/é/new.txt.");
    assert_eq!(oda.read(&path), "two\n");
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn an_edit_changes_only_the_bytes_asked_for() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    for (saved, old, new, expected) in [
        ("a\nb\nc\n", "a\nb", "a\nx\ny", "a\nx\ny\nc\n"),
        ("a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n"),
        ("a\r\nb\r\n", "a\r\nb", "x\r\nb", "x\r\nb\r\n"),
        ("a\r\nb\nc\r\nd\n", "a\nb\nc\n", "A\nb\nC\n", "A\r\nb\nC\r\nd\n"),
        ("a\r\nb\nc\r\n", "b\n", "", "a\r\nc\r\n"),
        ("\u{feff}a\r\nb", "a", "é", "\u{feff}é\r\nb"),
        ("café crème", "crème", "$1 \\n &", "café $1 \\n &"),
        ("x.*y\txay  ", "x.*y", "z", "z\txay  "),
    ] {
        oda.write("f", saved);
        read(&mut sdk, "f").ok();
        assert_eq!(edit(&mut sdk, "f", old, new).ok(), "Edited f: 1 replacement.");
        assert_eq!(oda.read("f"), expected, "{saved:?}");
    }
}

#[test]
fn write_keeps_line_endings_and_the_byte_order_mark() {
    let oda = Fixture::new();
    oda.write("f", "\u{feff}a\r\nb\r\n");
    let mut sdk = oda.sdk();
    read(&mut sdk, "f").ok();
    write(&mut sdk, "f", "x\ny\r\nz").ok();
    assert_eq!(oda.read("f"), "\u{feff}x\r\ny\r\nz");
}

#[test]
fn a_change_is_atomic_and_keeps_permissions_and_symlinks() {
    let oda = Fixture::new();
    let script = oda.write("bin/run.sh", "echo old\n");
    fs::set_permissions(&script, Permissions::from_mode(0o750)).unwrap();
    symlink("bin/run.sh", oda.path("link")).unwrap();
    let mut reader = File::open(&script).unwrap();
    let mut sdk = oda.sdk();

    read(&mut sdk, "bin/run.sh").ok();
    edit(&mut sdk, "link", "old", "new").ok();

    assert!(oda.path("link").is_symlink());
    assert_eq!(oda.read(&script), "echo new\n");
    assert_eq!(fs::metadata(&script).unwrap().permissions().mode() & 0o7777, 0o750);
    let mut undisturbed = String::new();
    reader.read_to_string(&mut undisturbed).unwrap();
    assert_eq!(undisturbed, "echo old\n");
}

#[test]
fn an_edit_must_match_once_or_ask_for_all() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    write(&mut sdk, "f.txt", "x x x aaa").ok();
    assert_fails(edit(&mut sdk, "f.txt", "y", "z"), "FS_EDIT_NOT_FOUND", &["f.txt", "read it again"]);
    assert_fails(edit(&mut sdk, "f.txt", "x", "z"), "FS_AMBIGUOUS_EDIT", &["f.txt", "3 times", "replace_all"]);
    assert_fails(edit(&mut sdk, "f.txt", "aa", "z"), "FS_AMBIGUOUS_EDIT", &["2 times"]);
    assert_fails(edit(&mut sdk, "f.txt", "", "z"), "INVALID_ARGS", &["empty"]);
    assert_fails(edit(&mut sdk, "f.txt", "aaa", "aaa"), "INVALID_ARGS", &["the same"]);
    assert_fails(edit(&mut sdk, "gone/f.txt", "x", "z"), "FS_NOT_FOUND", &["gone/f.txt"]);
    assert_eq!((oda.read("f.txt").as_str(), oda.path("gone").exists()), ("x x x aaa", false));

    let all = json!({"file_path": "f.txt", "old_string": "x", "new_string": "xx", "replace_all": true});
    assert_eq!(sdk.tool("edit", all).ok(), "Edited f.txt: 3 replacements.");
    assert_eq!(oda.read("f.txt"), "xx xx xx aaa");
}

#[test]
fn a_file_must_have_been_read_as_it_is_now() {
    let oda = Fixture::new();
    let path = oda.write("f.txt", "one");
    let mut sdk = oda.sdk();
    assert_fails(write(&mut sdk, "f.txt", "x"), "FS_NOT_OBSERVED", &["f.txt", "read it first"]);
    assert_fails(edit(&mut sdk, "f.txt", "one", "x"), "FS_NOT_OBSERVED", &["f.txt"]);

    read(&mut sdk, "f.txt").ok();
    let other_session = sdk.tool_in("other", "write", json!({"file_path": "f.txt", "content": "x"}));
    assert_fails(other_session, "FS_NOT_OBSERVED", &[]);

    // Neither the size nor the time gives this change away.
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    File::options().write(true).open(oda.write("f.txt", "two")).unwrap().set_modified(modified).unwrap();
    assert_fails(write(&mut sdk, "f.txt", "x"), "FS_STALE_VERSION", &["f.txt", "read it again"]);
    assert_fails(edit(&mut sdk, "f.txt", "two", "x"), "FS_STALE_VERSION", &[]);
    assert_eq!(oda.read("f.txt"), "two");

    read(&mut sdk, "f.txt").ok();
    oda.write("f.txt", "two");
    edit(&mut sdk, "f.txt", "two", "three").ok();
    fs::remove_file(&path).unwrap();
    assert_eq!(write(&mut sdk, "f.txt", "four").ok(), "Created f.txt.");
}

#[test]
fn a_stored_session_remembers_what_it_read() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    for name in ["kept", "changed"] {
        oda.write(name, "one");
        read(&mut sdk, name).ok();
    }
    sdk.shutdown();
    oda.write("changed", "one more");

    let mut sdk = oda.sdk();
    sdk.call("session/resume", json!({"sessionId": SESSION}));
    edit(&mut sdk, "kept", "one", "two").ok();
    assert_fails(edit(&mut sdk, "changed", "one", "two"), "FS_STALE_VERSION", &[]);
    sdk.shutdown();
    oda.run(&["sessions", "verify", SESSION]).success();
}

#[test]
fn a_file_that_is_not_utf8_is_never_damaged() {
    let oda = Fixture::new();
    let latin1 = oda.write("latin1.txt", b"caf\xe9 noir\n");
    let utf16 = oda.write("utf16.txt", b"\xff\xfen\0o\0");
    let mut sdk = oda.sdk();

    assert!(read(&mut sdk, "latin1.txt").ok().starts_with("1\tcaf\u{fffd} noir\n[the file is not UTF-8"));
    assert_fails(edit(&mut sdk, "latin1.txt", "noir", "crème"), "TOOL_FAILED", &["not UTF-8"]);
    assert_fails(write(&mut sdk, "latin1.txt", "caf\u{fffd}"), "TOOL_FAILED", &["not UTF-8"]);
    assert_fails(read(&mut sdk, "utf16.txt"), "TOOL_FAILED", &["UTF-16"]);
    write(&mut sdk, "utf16.txt", "no").err();
    assert_eq!(fs::read(latin1).unwrap(), b"caf\xe9 noir\n");
    assert_eq!(fs::read(utf16).unwrap(), b"\xff\xfen\0o\0");
}

#[test]
fn only_regular_files_are_written() {
    let oda = Fixture::new();
    make_fifo(&oda, "pipe");
    oda.write("folder/f", "");
    let mut sdk = oda.sdk();
    assert_fails(write(&mut sdk, "pipe", "x"), "TOOL_FAILED", &["not a regular file"]);
    assert_fails(write(&mut sdk, "folder", "x"), "TOOL_FAILED", &["folder"]);
    assert_fails(write(&mut sdk, "folder/f/g", "x"), "TOOL_FAILED", &["Not a directory"]);
    assert_fails(write(&mut sdk, "new/", "x"), "INVALID_ARGS", &["slash"]);
}

#[test]
fn the_diff_of_a_large_file_holds_only_the_change() {
    let oda = Fixture::new();
    let lines = |range: std::ops::Range<u32>| range.map(|n| format!("line {n}\n")).collect::<String>();
    oda.write("big", lines(0..100_000));
    let mut sdk = oda.sdk();
    sdk.tool("read", json!({"file_path": "big", "limit": 1})).ok();

    let diff = edit(&mut sdk, "big", "line 50000\n", "line é\n").event["data"]["meta"]["diff"].take();
    assert_eq!(diff["oldText"], lines(49_997..50_004));
    assert_eq!(diff["newText"], lines(49_997..50_004).replace("50000", "é"));

    let all = json!({"file_path": "big", "old_string": "line", "new_string": "内", "replace_all": true});
    let logged = sdk.tool("edit", all).event.to_string();
    assert!(logged.len() < 100_000 && logged.contains("[diff truncated]"));

    let blowup = json!({"file_path": "big", "old_string": "内", "new_string": "x".repeat(10_000), "replace_all": true});
    assert_fails(sdk.tool("edit", blowup), "TOOL_FAILED", &["16 MiB"]);
}

#[test]
fn the_systems_own_permissions_hold() {
    let oda = Fixture::new();
    for (path, mode) in [("protected", 0o444), ("unreadable", 0o000)] {
        fs::set_permissions(oda.write(path, "old"), Permissions::from_mode(mode)).unwrap();
    }
    oda.mock.script([
        Reply::call("read", json!({"file_path": "protected"}))
            .and_call("write", json!({"file_path": "protected", "content": "new"}))
            .and_call("grep", json!({"pattern": "old"})),
        Reply::text("Done."),
    ]);
    // Permissions bind root only once it has lost its capabilities.
    let wrapper: &[&str] = if rustix::process::geteuid().is_root() { &["setpriv", "--bounding-set=-all"] } else { &[] };
    Process::spawn(oda.program("env").args(wrapper).arg(programs::oda()).args(["run", "Go."])).finish().success();

    let request = oda.mock.last_request();
    assert!(request.tool_results()[1].contains("protected: Permission denied"), "{:?}", request.tool_results());
    assert_eq!(request.tool_results()[2], "Found 1 match.\nprotected:1:old\n[1 path could not be searched]");
}
