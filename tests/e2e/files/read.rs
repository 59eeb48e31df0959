//! `read`: pages, limits, images, and things that are not text files.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, symlink};

use base64::prelude::*;
use oda_tests::{Fixture, SESSION, probe, wait_until};
use serde_json::json;

use super::{assert_fails, edit, make_fifo, read};

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

#[test]
fn files_as_people_save_them_read_alike() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    for (name, saved) in [
        ("plain.txt", "café\n\nthé\n"),
        ("crlf.txt", "café\r\n\r\nthé\r\n"),
        ("mixed.txt", "café\r\n\nthé\r\n"),
        ("marked.txt", "\u{feff}café\n\nthé\n"),
        ("mes notes/été 2.txt", "café\n\nthé"),
    ] {
        oda.write(name, saved);
        assert_eq!(read(&mut sdk, name).ok(), "1\tcafé\n2\t\n3\tthé\n[lines 1-3 of 3]", "{name}");
    }
    oda.write("empty", "");
    assert_eq!(read(&mut sdk, "empty").ok(), "[the file is empty: 0 lines]");
}

#[test]
fn following_the_offsets_gives_every_line_once() {
    let oda = Fixture::new();
    // Short lines fill a page by count and long ones by size; both cross the reader's buffer.
    let lines: Vec<String> = (1..=4500).map(|n| format!("{n}{}", "内".repeat(if n > 3000 { 40 } else { 1 }))).collect();
    oda.write("long.txt", lines.join("\r\n"));
    let mut sdk = oda.sdk();
    let mut seen = Vec::new();
    while seen.len() < lines.len() {
        let first = seen.len() + 1;
        let page = sdk.tool("read", json!({"file_path": "long.txt", "offset": first})).ok();
        assert!(page.len() <= 50 << 10);
        let (body, note) = page.rsplit_once('\n').unwrap();
        assert!(body.lines().count() <= 2000);
        seen.extend(body.lines().map(str::to_owned));
        let more = if seen.len() < 4500 { format!("; continue with offset {}", seen.len() + 1) } else { String::new() };
        assert_eq!(note, format!("[lines {first}-{} of 4500{more}]", seen.len()));
    }
    assert_eq!(seen, (1..).zip(&lines).map(|(n, line)| format!("{n}\t{line}")).collect::<Vec<_>>());
}

#[test]
fn offset_and_limit_are_obeyed_and_checked() {
    let oda = Fixture::new();
    oda.write("f", "a\nb\nc\n");
    let mut sdk = oda.sdk();
    let mut page = |offset, limit| sdk.tool("read", json!({"file_path": "f", "offset": offset, "limit": limit}));
    assert_eq!(page(json!(2), json!(1)).ok(), "2\tb\n[lines 2-2 of 3; continue with offset 3]");
    assert_eq!(page(json!(3), json!(u64::MAX)).ok(), "3\tc\n[lines 3-3 of 3]");
    assert_fails(page(json!(u64::MAX), json!(5)), "INVALID_ARGS", &["past its end", "3 lines"]);
    assert_fails(page(json!(0), json!(1)), "INVALID_ARGS", &["offset"]);
    assert_fails(page(json!(1), json!(-1)), "INVALID_ARGS", &["limit"]);
}

#[test]
fn a_long_line_is_cut_between_characters() {
    let oda = Fixture::new();
    oda.write("wide", format!("{}\n{}\n", "😀".repeat(2000), "内".repeat(100_000)));
    let expected = format!(
        "1\t{}\n2\t{} [line truncated at 2000 characters]\n[lines 1-2 of 2]",
        "😀".repeat(2000),
        "内".repeat(2000)
    );
    assert_eq!(read(&mut oda.sdk(), "wide").ok(), expected);
}

#[test]
fn a_gigabyte_costs_no_memory() {
    let oda = Fixture::new();
    // Text, then a hole that reads as one enormous line, then text.
    let file = File::options().write(true).open(oda.write("huge", "line\n".repeat(20_000))).unwrap();
    file.write_all_at(b"\nlast\n", 1 << 30).unwrap();
    oda.write("small", "a\n");
    let mut sdk = oda.sdk();
    read(&mut sdk, "small").ok();
    let before = probe::peak_memory_kib(sdk.pid());

    let page = sdk.tool("read", json!({"file_path": "huge", "offset": 20_002})).ok();
    assert_eq!(page, "20002\tlast\n[lines 20002-20002 of 20002]");
    assert_fails(edit(&mut sdk, "huge", "last", "end"), "TOOL_FAILED", &["16 MiB", "shell"]);
    assert!(probe::peak_memory_kib(sdk.pid()) < before + 8192);
}

#[test]
fn what_is_not_a_text_file_is_refused_without_hanging() {
    let oda = Fixture::new();
    make_fifo(&oda, "pipe");
    oda.write("folder/program", b"\x7fELF\0\0\0");
    symlink("loop", oda.path("loop")).unwrap();
    let mut sdk = oda.sdk();
    for (path, code, cause) in [
        ("missing.txt", "FS_NOT_FOUND", "no such file"),
        ("pipe", "TOOL_FAILED", "not a regular file"),
        ("/dev/zero", "TOOL_FAILED", "not a regular file"),
        ("folder", "TOOL_FAILED", "folder"),
        ("folder/program", "TOOL_FAILED", "binary"),
        ("loop", "TOOL_FAILED", "symbolic links"),
        ("", "INVALID_ARGS", "not a path"),
    ] {
        assert_fails(read(&mut sdk, path), code, &[path, cause]);
    }
}

#[test]
fn an_image_reaches_a_model_that_takes_images() {
    let oda = Fixture::new();
    oda.config("providers.mock.models.model.images = true");
    let png = BASE64_STANDARD.decode(PNG).unwrap();
    oda.write("misnamed.jpg", &png);
    oda.write("poster.png", [png, vec![0; 3 << 20]].concat());
    let mut sdk = oda.sdk();

    read(&mut sdk, "misnamed.jpg").ok();
    let request = oda.mock.last_request();
    let images: Vec<_> = request.messages.iter().flat_map(|message| &message.images).collect();
    assert_eq!(images.iter().map(|image| (&*image.mime, &*image.data)).collect::<Vec<_>>(), [("image/png", PNG)]);
    assert_fails(read(&mut sdk, "poster.png"), "TOOL_FAILED", &["3 MiB", "smaller"]);
}

#[test]
fn an_image_is_refused_for_a_model_that_takes_none() {
    let oda = Fixture::new();
    oda.config("providers.mock.models.model.images = false");
    oda.write("dot.png", BASE64_STANDARD.decode(PNG).unwrap());
    assert_fails(read(&mut oda.sdk(), "dot.png"), "TOOL_FAILED", &["dot.png", "takes none"]);
}

#[test]
fn a_cancel_ends_a_read_that_would_take_many_minutes() {
    let oda = Fixture::new();
    File::options().write(true).open(oda.write("vast", "line\n".repeat(20_000))).unwrap().set_len(1 << 42).unwrap();
    let mut sdk = oda.sdk();
    let receipt = sdk.start_tool(SESSION, "read", json!({"file_path": "vast"}));
    let is_reading = |pid: u32| {
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
        descriptors.filter_map(|entry| fs::read_link(entry.path()).ok()).any(|path| path == oda.path("vast"))
    };
    wait_until("the read to begin", || is_reading(sdk.pid()));
    sdk.call("session/cancel", json!({"sessionId": SESSION}));
    assert!(sdk.tool_result(&receipt).err().contains("interrupted"));
    wait_until("the file to be closed", || !is_reading(sdk.pid()));
}

#[test]
fn a_whole_float_is_an_integer_and_schemas_state_their_minimum() {
    let oda = Fixture::new();
    oda.write("f", "a\nb\nc\n");
    let mut sdk = oda.sdk();
    let page = sdk.tool("read", json!({"file_path": "f", "offset": 2.0, "limit": 1.0})).ok();
    assert_eq!(page, "2\tb\n[lines 2-2 of 3; continue with offset 3]");
    assert_eq!(sdk.tool("bash", json!({"command": "echo hi", "timeoutMs": 6e4})).ok(), "hi\n");
    assert_fails(sdk.tool("read", json!({"file_path": "f", "limit": 1.5})), "INVALID_ARGS", &["limit"]);
    let request = oda.mock.last_request();
    for (name, argument) in [("read", "offset"), ("read", "limit"), ("bash", "timeoutMs"), ("terminal_read", "count")] {
        let tool = request.tools.iter().find(|tool| tool.name == name).unwrap();
        assert_eq!(tool.schema["properties"][argument]["minimum"], 1, "{name} {argument}");
    }
}
