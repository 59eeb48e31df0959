//! `glob` and `grep`.

use std::os::unix::fs::symlink;

use oda_tests::Fixture;
use serde_json::json;

use super::{assert_fails, make_fifo};

/// A repository in which every file says `needle`.
fn project() -> Fixture {
    let oda = Fixture::new();
    oda.write(".gitignore", "\u{feff}target/\r\n*.log\r\n");
    oda.write("src/.ignore", "generated.rs\n");
    oda.write("../.gitignore", "*\n");
    let kept = [".github/ci.yml", "build.rs", "docs/été 1.md", "src/deep/mod.rs", "src/main.rs"];
    for path in kept.into_iter().chain([".git/HEAD", "debug.log", "src/generated.rs", "target/out.rs"]) {
        oda.write(path, "needle\n");
    }
    oda
}

#[test]
fn glob_matches_names_or_paths_and_obeys_ignore_files() {
    let oda = project();
    let absolute = format!("{}/src/*.rs", oda.workspace.display());
    let mut sdk = oda.sdk();
    for (pattern, path, expected) in [
        ("*.rs", None, "build.rs\nsrc/deep/mod.rs\nsrc/main.rs"),
        ("**/*.rs", Some("src"), "src/deep/mod.rs\nsrc/main.rs"),
        ("src/*.rs", None, "src/main.rs"),
        ("./*.rs", None, "build.rs"),
        ("*/*/*.rs", None, "src/deep/mod.rs"),
        (&absolute, Some("docs"), "src/main.rs"),
        ("*.{md,yml}", Some(""), ".github/ci.yml\ndocs/été 1.md"),
        ("docs/", None, "docs/été 1.md"),
        ("*.rs", Some("target"), "target/out.rs"),
        ("{HEAD,*.log}", None, "No files match."),
        ("absent/*", None, "No files match."),
    ] {
        assert_eq!(sdk.tool("glob", json!({"pattern": pattern, "path": path})).ok(), expected, "{pattern}");
    }
}

#[test]
fn grep_obeys_ignore_files_path_and_include() {
    let oda = project();
    let mut sdk = oda.sdk();
    let mut paths = |arguments| {
        let found = sdk.tool("grep", arguments).ok();
        found.lines().skip(1).map(|line| line.strip_suffix(":1:needle").unwrap().to_owned()).collect::<Vec<_>>()
    };
    let everything = [".github/ci.yml", "build.rs", "docs/été 1.md", "src/deep/mod.rs", "src/main.rs"];
    assert_eq!(paths(json!({"pattern": "ne+dle"})), everything);
    assert_eq!(paths(json!({"pattern": "(?i)NEEDLE", "include": "*.{md,log}"})), ["docs/été 1.md"]);
    assert_eq!(paths(json!({"pattern": "needle", "include": "src/*.rs"})), ["src/main.rs"]);
    assert_eq!(paths(json!({"pattern": "needle", "path": "src/deep"})), ["src/deep/mod.rs"]);
    assert_eq!(paths(json!({"pattern": "needle", "path": "debug.log"})), ["debug.log"]);
}

#[test]
fn grep_reads_files_as_people_save_them() {
    let oda = Fixture::new();
    oda.write("a", "thé\nx\nthé");
    oda.write("b", "\u{feff}thé\r\nx\r\nthé\r\n");
    oda.write("c", b"\xff\xfet\0h\0\xe9\0\r\0\n\0");
    oda.write("d", "\0\nthé\n");
    let found = oda.sdk().tool("grep", json!({"pattern": "^thé$"})).ok();
    assert_eq!(found, "Found 5 matches.\na:1:thé\na:3:thé\nb:1:thé\nb:3:thé\nc:1:thé");
}

#[test]
fn long_results_are_cut_in_a_fixed_order_and_say_so() {
    let oda = Fixture::new();
    for n in 0..150 {
        oda.write(format!("{}/{n:03}.txt", n / 20), "hit\nhit\n");
    }
    oda.write("wide", format!("wide{}", "内".repeat(5000)));
    let name = |n: usize| format!("{}/{n:03}.txt", n / 20);
    let mut sdk = oda.sdk();

    let paths: String = (0..100).map(|n| name(n) + "\n").collect();
    let listed = sdk.tool("glob", json!({"pattern": "*.txt"})).ok();
    assert!(listed.starts_with(&format!("{paths}[truncated: the first 100 of 150 paths")), "{listed}");

    let lines: String = (0..250).map(|n| format!("{}:{}:hit\n", name(n / 2), n % 2 + 1)).collect();
    let found = sdk.tool("grep", json!({"pattern": "hit"})).ok();
    assert!(found.starts_with(&format!("Found 300 matches.\n{lines}[truncated: the first 250 of 300")), "{found}");

    let wide = sdk.tool("grep", json!({"pattern": "wide"})).ok();
    assert_eq!(wide, format!("Found 1 match.\nwide:1:wide{} [line truncated at 400 characters]", "内".repeat(396)));
    oda.write("minified", format!("{}late", "内".repeat(5000)));
    let late = sdk.tool("grep", json!({"pattern": "late"})).ok();
    assert_eq!(late, format!("Found 1 match.\nminified:1:…{}late", "内".repeat(66)));
}

#[test]
fn pipes_devices_and_loops_do_not_hold_up_a_search() {
    let oda = Fixture::new();
    for path in ["f", "piped/f", "endless/f"] {
        oda.write(path, "needle");
    }
    oda.write("one-line", "x".repeat(17 << 20));
    make_fifo(&oda, "pipe");
    make_fifo(&oda, "piped/.gitignore");
    symlink("/dev/zero", oda.path("endless/.ignore")).unwrap();
    symlink(".", oda.path("loop")).unwrap();
    let mut sdk = oda.sdk();

    let mut grep = |path| sdk.tool("grep", json!({"pattern": "needle", "path": path}));
    assert_eq!(grep(".").ok(), "Found 1 match.\nf:1:needle\n[3 paths could not be searched]");
    assert_eq!(grep("piped").ok(), "Found 1 match.\npiped/f:1:needle");
    assert_fails(grep("pipe"), "TOOL_FAILED", &["not a regular file"]);
    assert_eq!(sdk.tool("glob", json!({"pattern": "f"})).ok(), "f\n[2 paths could not be searched]");
}

#[test]
fn bad_patterns_and_paths_are_named() {
    let oda = project();
    let mut sdk = oda.sdk();
    assert_fails(sdk.tool("grep", json!({"pattern": "a("})), "INVALID_ARGS", &["unclosed group"]);
    assert_fails(sdk.tool("grep", json!({"pattern": "a\nb"})), "INVALID_ARGS", &["not allowed"]);
    assert_fails(sdk.tool("grep", json!({"pattern": "a", "include": "{x"})), "INVALID_ARGS", &["{x"]);
    assert_fails(sdk.tool("grep", json!({"pattern": "a", "path": "absent"})), "FS_NOT_FOUND", &["absent"]);
    assert_fails(sdk.tool("glob", json!({"pattern": "[a"})), "INVALID_ARGS", &["[a"]);
    assert_fails(sdk.tool("glob", json!({"pattern": "*", "path": "build.rs"})), "INVALID_ARGS", &["not a folder"]);
    assert_fails(sdk.tool("glob", json!({})), "INVALID_ARGS", &["pattern"]);
    let nested = format!("{}a{}", "{".repeat(5000), "}".repeat(5000));
    assert_fails(sdk.tool("glob", json!({"pattern": nested})), "INVALID_ARGS", &["nest"]);
}

#[test]
fn grep_searches_past_a_nul_in_a_named_file_and_past_a_late_one_in_any() {
    let oda = Fixture::new();
    oda.write("early", "needle\0x\nneedle\n");
    oda.write("late", format!("needle\n{}\0\nneedle\n", "hay\n".repeat(100_000)));
    let mut sdk = oda.sdk();
    let named = sdk.tool("grep", json!({"pattern": "needle", "path": "early"})).ok();
    assert_eq!(named, "Found 2 matches.\nearly:1:needle␀x\nearly:2:needle");
    let walked = sdk.tool("grep", json!({"pattern": "needle"})).ok();
    assert_eq!(walked, "Found 2 matches.\nlate:1:needle\nlate:100003:needle");
}
