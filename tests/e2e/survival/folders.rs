//! A home folder or a workspace that is not there, and paths as people really name them.

use std::fs;

use oda_tests::{Fixture, Gate, Process, Reply, SESSION, programs};
use serde_json::json;

use super::check_explained;

#[test]
fn a_missing_home_is_created() {
    let oda = Fixture::answering();
    let (patch, home) = (oda.config_path(), oda.outside.join("not/yet/there"));
    let session =
        oda.env("ODA_HOME", &home).run(&["run", "--patch", patch.to_str().unwrap(), "Hi"]).success().session_id();
    assert!(home.join("sessions").join(session).exists());
}

#[test]
fn a_home_that_cannot_be_created_names_the_remedies() {
    let oda = Fixture::answering();
    let patch = oda.config_path();
    oda.env("ODA_HOME", oda.write("file", "").join("home"));
    check_explained(oda.run(&["run", "--patch", patch.to_str().unwrap(), "Hi"]), &["file/home"]);
}

#[test]
fn an_ephemeral_run_needs_no_home() {
    let oda = Fixture::new();
    let (patch, home) = (oda.config_path(), oda.outside.join("absent"));
    oda.mock.script([Reply::bash("printf ran"), Reply::text("Done.")]);
    oda.env("ODA_HOME", &home).unset("HOME");
    oda.run(&["run", "--ephemeral", "--patch", patch.to_str().unwrap(), "Hi"]).success();
    assert_eq!(oda.mock.last_request().tool_results(), ["ran"]);
    assert!(!home.exists());
}

#[test]
fn a_workspace_deleted_before_the_start_is_named() {
    let oda = Fixture::answering();
    let mut shell = oda.program("bash");
    shell.args(["-c", r#"rmdir "$PWD" && exec "$0" run Hi"#]).arg(programs::oda());
    check_explained(Process::spawn(&mut shell).finish(), &["folder"]);
    assert!(oda.session_ids().is_empty());
}

#[test]
fn a_workspace_deleted_during_a_session_fails_its_tools_until_it_is_back() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    sdk.tool("bash", json!({"command": "true"})).ok();
    let gate = Gate::new();
    let calls = Reply::bash("true").and_call("read", json!({"file_path": "notes.txt"}));
    oda.mock.push(calls.and_wait(&gate));
    let receipt = sdk.send_prompt(SESSION, "Go");
    gate.wait_until_reached();
    fs::remove_dir_all(&oda.workspace).unwrap();
    gate.open();
    let [command, read] = sdk.wait_idle(&receipt).tool_results().try_into().unwrap();
    let prompt = json!({"sessionId": SESSION, "contentBlocks": [{"type": "text", "text": "More"}]});
    for error in [command.err(), sdk.refusal("session/prompt", prompt).to_string()] {
        assert!(error.contains(oda.workspace.to_str().unwrap()), "{error}");
    }
    assert!(read.err().contains("notes.txt"));

    oda.write("notes.txt", "back");
    assert_eq!(sdk.tool("bash", json!({"command": "cat notes.txt && touch new"})).ok(), "back");
    assert!(sdk.tool("read", json!({"file_path": "notes.txt"})).ok().contains("back"));
}

#[test]
fn a_missing_temporary_folder_does_not_stop_commands() {
    let oda = Fixture::new();
    fs::remove_dir(&oda.tmp).unwrap();
    assert_eq!(oda.sdk().tool("bash", json!({"command": "printf ran"})).ok(), "ran");
}

#[test]
fn spaces_accents_and_windows_line_ends_change_nothing() {
    let oda = Fixture::new();
    let (home, workspace) = (oda.outside.join("Données d'Éva"), oda.path("mon projet (2)"));
    let saved_on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    oda.write(home.join("config.toml"), saved_on_windows(&oda.read(oda.config_path())));
    oda.write(workspace.join("réglages 1.toml"), saved_on_windows("# Réglé à la main\n[retry]\nmax_retries = 0\n"));
    oda.mock.script([Reply::bash("touch new && printf %s \"$PWD\""), Reply::error(500, "down")]);

    let mut run = oda.env("ODA_HOME", &home).command(&["run", "--patch", "réglages 1.toml", "Allô"]);
    check_explained(Process::spawn(run.current_dir(&workspace)).finish(), &["SERVER", "down"]);
    assert_eq!(oda.mock.last_request().tool_results(), [workspace.to_str().unwrap()]);
}
