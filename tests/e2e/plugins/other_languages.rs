//! The manual's plugins in Python and JavaScript, built with the manual's own commands.

use std::{env, path::PathBuf, process::Command};

use oda_tests::{Fixture, examples, programs, repository};
use serde_json::json;

const PAGE: &str = "docs/plugin-authors.md";

#[track_caller]
fn run(command: &mut Command) {
    // Not `Process`, whose patience is too short for these toolchains.
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} failed: {output:?}");
}

/// Runs the block of the manual that starts with `program`, which lies in `folder`.
fn follow_the_manual(oda: &Fixture, folder: PathBuf, program: &str) {
    let script = examples(PAGE, "sh").into_iter().find(|script| script.starts_with(program)).unwrap();
    run(oda
        .program("cp")
        .args(["-r", "--parents", "wit", "docs/examples"])
        .arg(&oda.workspace)
        .current_dir(repository()));
    let (inherited, binary) = (programs::path(), programs::oda());
    let path = [folder, binary.parent().unwrap().to_owned()].into_iter().chain(env::split_paths(&inherited));
    run(oda.program("sh").args(["-ec", &script]).env("PATH", env::join_paths(path).unwrap()));
}

#[test]
#[ignore = "installs componentize-py, and takes a minute to build"]
fn a_tool_in_python() {
    let oda = Fixture::answering();
    follow_the_manual(&oda, programs::componentize_py().parent().unwrap().to_owned(), "componentize-py");

    oda.write("prices.csv", "\u{feff}price,item\r\n1,thé\r\n2,café\r\n6,cake\r\n");
    let mut sdk = oda.sdk();
    let mut stats = |column: &str| sdk.tool("column_stats", json!({"path": "prices.csv", "column": column}));
    assert_eq!(stats("price").ok(), "count 3, mean 3, median 2");
    assert_eq!(stats("weight").err().lines().next(), Some("prices.csv has no column 'weight'"));
}

#[test]
#[ignore = "installs jco, and takes a minute to build"]
fn a_check_in_javascript() {
    let tools = repository().join("target/test-tools/jco");
    let install = ["install", "--no-audit", "--no-fund", "@bytecodealliance/jco@1.42", "--prefix"];
    run(Command::new("npm").args(install).arg(&tools).env("PATH", programs::path()));
    let oda = Fixture::answering();
    follow_the_manual(&oda, tools.join("node_modules/.bin"), "jco");

    oda.write("cases/backwards.json", examples(PAGE, "json").pop().unwrap());
    oda.run(&["plugin", "test", "turns", "--fixtures", "cases"]).success();
    let session = oda.run(&["run", "One."]).success().session_id();
    oda.run(&["run", "--session-id", &session, "Two."]).success();
    oda.write(oda.log_path(&session), oda.read(oda.log_path(&session)).replace("\"turn\":2", "\"turn\":1"));
    let resumed = oda.config("invariants.allow = ['^turns$']").run(&["run", "--session-id", &session, "Three."]);
    resumed.failure().says("invariant violated by \"turns\": turn 1 starts after turn 1");
}
