//! The file tools, on many files and on one large one. The page cache is warm.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use oda_tests::{Reply, Sdk};
use serde_json::{Value, json};

use crate::report::{Table, ms, size};
use crate::rig::{Rig, Scale, median, on_path, peak, prose, run, turn};

const NEEDLE: &str = "needle_7f3a";
const PATTERN: &str = r"needle_\w+";
const LARGEST_TO_CHANGE: usize = 16 << 20;

pub fn tree(scale: Scale) {
    let table = Table::new(["files", "call", "step", "`rg`", "peak memory so far"]);
    for files in scale.pair(100_000, 300) {
        let rig = Rig::new();
        let content = prose(4000);
        for number in 1..files {
            rig.write(format!("crate{}/module{}/file{number}.rs", number / 1000, number / 20), &content);
        }
        let rare = "crate0/module0/rare.toml";
        rig.write(rare, format!("{content}{NEEDLE}\n"));
        rig.write(".gitignore", "target\n*.log\n");
        run(rig.program("git").args(["init", "--quiet"]));

        let mut sdk = rig.sdk();
        let searches: [(&str, &str, &str, &str, &[&str]); 4] = [
            ("glob, one match", "glob", "**/*.toml", rare, &["--files", "--glob", "*.toml"]),
            ("glob, all match", "glob", "**/*.rs", ".rs", &["--files", "--glob", "*.rs"]),
            ("grep, one match", "grep", PATTERN, rare, &[PATTERN]),
            ("grep, all match", "grep", "ordinary", "ordinary source", &["--count", "ordinary"]),
        ];
        for (label, tool, pattern, expected, arguments) in searches {
            let time = rig.repeat(&mut sdk, scale.few(), (tool, json!({"pattern": pattern})), expected);
            table.row([&files, &label, &ms(time), &ripgrep(&rig, scale, arguments), &peak(&sdk)]);
        }
        let read = rig.repeat(&mut sdk, scale.many(), ("read", json!({"file_path": rare})), NEEDLE);
        for (label, time) in [("read", read)].into_iter().chain(changes(&rig, &mut sdk, rare)) {
            table.row([&files, &label, &ms(time), &"", &peak(&sdk)]);
        }
    }
}

pub fn large(scale: Scale) {
    const FILE: &str = "large.txt";
    let table = Table::new(["file", "call", "step", "`rg`", "peak memory so far"]);
    for bytes in [scale.pair(15_000_000, 100_000), scale.pair(1_000_000_000, 17_000_000)].into_iter().flatten() {
        let rig = Rig::new();
        let part = prose(bytes / 100);
        let mut file = File::create(rig.path(FILE)).expect("the workspace is writable");
        for text in [part.as_str(); 100].into_iter().chain([NEEDLE, "\n"]) {
            file.write_all(text.as_bytes()).expect("the disk has room");
        }
        file.sync_all().expect("the disk has room");
        let lines = part.lines().count() * 100;

        let mut sdk = rig.sdk();
        let calls: [(&str, &str, Value, &str); 3] = [
            ("read, first page", "read", json!({"file_path": FILE}), "ordinary source"),
            ("read, last page", "read", json!({"file_path": FILE, "offset": lines}), NEEDLE),
            ("grep", "grep", json!({"pattern": PATTERN, "path": FILE}), NEEDLE),
        ];
        for (label, tool, arguments, expected) in calls {
            let time = rig.repeat(&mut sdk, scale.few(), (tool, arguments), expected);
            let peer = if tool == "grep" { ripgrep(&rig, scale, &[PATTERN]) } else { String::new() };
            table.row([&size(bytes), &label, &ms(time), &peer, &peak(&sdk)]);
        }
        let changed =
            if bytes <= LARGEST_TO_CHANGE { changes(&rig, &mut sdk, FILE) } else { refusal(&rig, &mut sdk, FILE) };
        for (label, time) in changed {
            table.row([&size(bytes), &label, &ms(time), &"", &peak(&sdk)]);
        }
    }
}

/// Times an edit of a file that has been read, and then its replacement by a short one.
fn changes(rig: &Rig, sdk: &mut Sdk<'_>, path: &str) -> Vec<(&'static str, Duration)> {
    let length = || fs::metadata(rig.path(path)).expect("the file is there").len();
    let before = length();
    let edit = json!({"file_path": path, "old_string": NEEDLE, "new_string": format!("{NEEDLE}!")});
    let edited = rig.steps(sdk, [("edit", edit)])[0].time;
    assert_eq!(length(), before + 1);
    let written = rig.steps(sdk, [("write", json!({"file_path": path, "content": "short\n"}))])[0].time;
    assert_eq!(rig.read(path), "short\n");
    vec![("edit", edited), ("write over it", written)]
}

/// Times the turn in which an edit of too large a file is refused.
fn refusal(rig: &Rig, sdk: &mut Sdk<'_>, path: &str) -> Vec<(&'static str, Duration)> {
    rig.model.script([Reply::call("edit", json!({"file_path": path, "old_string": NEEDLE, "new_string": ""}))]);
    let (time, events) = turn(sdk, "Go on.");
    let message = events.tool_results().remove(0).err();
    assert!(message.contains("16 MiB"), "{message}");
    vec![("edit, refused (a whole turn)", time)]
}

/// The time that ripgrep takes for the same search, its start included.
fn ripgrep(rig: &Rig, scale: Scale, arguments: &[&str]) -> String {
    let Some(rg) = on_path("rg") else { return "not installed".to_owned() };
    ms(median((0..scale.few()).map(|_| run(rig.program(&rg).arg("--line-number").args(arguments).arg(".")).0)))
}
