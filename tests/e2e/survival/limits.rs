//! Resource limits set by whoever starts Oda.

use std::fs;

use oda_tests::{Fixture, Gate, Output, Process, Reply, Role, SESSION, assert_has, programs, wait_for};
use serde_json::json;

use super::check_explained;

#[test]
fn too_few_descriptors_fail_cleanly_and_a_few_dozen_are_enough() {
    let oda = commanded();
    // The dynamic loader needs one descriptor beyond the standard three.
    for count in 4..32 {
        let output = run_limited(&oda, &format!("--nofile={count}"), &["run", "Go"]);
        if !output.status.success() {
            // Whatever was skipped on the way to the failure is reported too, for the same cause.
            let output = output.failure().says("Too many open files");
            let is_clear = |line: &str| line.starts_with("oda: session: ") || line.contains("Too many open files");
            assert!(output.stderr.lines().all(is_clear), "with {count} descriptors: {output}");
        }
    }
    assert_eq!(run_limited(&oda, "--nofile=48", &["run", "Go"]).success().stdout, "ran\n");
    for session in oda.session_ids() {
        oda.run(&["sessions", "verify", &session]).success();
    }
}

#[test]
fn a_cap_on_address_space_is_worked_within() {
    let oda = commanded();
    assert_eq!(run_limited(&oda, "--as=2000000000", &["run", "Go"]).success().stdout, "ran\n");
    let output = run_limited(&oda, "--as=200000000", &["run", "Go"]);
    if !output.status.success() {
        check_explained(output, &["memory"]);
    }
}

#[test]
fn a_cap_on_file_size_fails_like_a_full_disk() {
    let (oda, session) = Fixture::with_stored_session();
    // A component's memory image counts as a file too, so a cap below that stops the start.
    check_explained(run_limited(&oda, "--fsize=1000", &["run", "More"]), &["File too large"]);
    oda.run_with_stdin(&["run", "--session-id", &session], "word ".repeat(40_000)).success();
    let stored = fs::read(oda.log_path(&session)).unwrap();
    let output =
        run_limited(&oda, &format!("--fsize={}", stored.len() + 100), &["run", "--session-id", &session, "More"]);
    check_explained(output, &["File too large"]);
    assert!(fs::read(oda.log_path(&session)).unwrap().starts_with(&stored));
    oda.run(&["run", "--session-id", &session, "More"]).success();
    oda.run(&["sessions", "verify", &session]).success();
}

#[test]
fn a_report_that_cannot_be_stored_fails_the_run() {
    let (oda, gate) = (Fixture::answering(), Gate::new());
    // The parent's log is the larger one, so the cap stops it alone.
    let goal = "Delegate. ".repeat(4000);
    oda.mock.push(Reply::call("subagent", json!({"description": "a part", "prompt": "Count"})));
    oda.mock.push_when(|request| !request.mentions("Delegate."), Reply::empty().and_wait(&gate).and_text("Seven."));
    let mut run = oda.spawn(&["run", &goal]);
    let parent = wait_for("the parent's turn to end", || {
        oda.session_ids().into_iter().find(|id| oda.read(oda.log_path(id)).contains("turn/end"))
    });
    cap_at_log_size(&oda, run.pid(), &parent);
    gate.open();
    assert_eq!(run.finish().failure().says("File too large").stdout, "");
    oda.run(&["sessions", "verify", &parent]).success();
}

#[test]
fn prompts_that_wait_when_the_log_stops_growing_reach_the_model_afterwards() {
    let (oda, gate) = (Fixture::answering(), Gate::new());
    oda.mock.push(Reply::empty().and_wait(&gate).and_text("Lost."));
    let mut sdk = oda.sdk();
    let first = sdk.send_prompt(SESSION, "Prompt A");
    gate.wait_until_reached();
    sdk.send_prompt(SESSION, "Prompt B");
    sdk.send_prompt(SESSION, "Prompt C");
    cap_at_log_size(&oda, sdk.pid(), SESSION);
    gate.open();
    assert_has(&sdk.wait_idle(&first).reason().to_string(), &["File too large"]);

    cap_file_size(&oda, sdk.pid(), "unlimited");
    assert_eq!(sdk.prompt(SESSION, "Prompt D").reason()["kind"], "completed");
    let told = oda.mock.last_request().texts(Role::User).concat();
    assert_eq!(told.split("Prompt ").skip(1).map(|rest| &rest[..1]).collect::<String>(), "ABCD");
    sdk.shutdown();
    oda.run(&["sessions", "verify", SESSION]).success();
}

/// Refuses the session's very next byte, where a full disk would still take the rest of a block.
fn cap_at_log_size(oda: &Fixture, pid: u32, session: &str) {
    cap_file_size(oda, pid, &fs::metadata(oda.log_path(session)).unwrap().len().to_string());
}

fn cap_file_size(oda: &Fixture, pid: u32, bytes: &str) {
    let arguments = [format!("--pid={pid}"), format!("--fsize={bytes}:")];
    Process::spawn(oda.program("prlimit").args(arguments)).finish().success();
}

/// A fixture whose model runs one command, and answers with its result.
fn commanded() -> Fixture {
    let oda = Fixture::new();
    oda.mock.respond(|request| match request.texts(Role::Tool).last() {
        None => Reply::bash("printf ran"),
        Some(result) => Reply::text(*result),
    });
    oda
}

fn run_limited(oda: &Fixture, limit: &str, arguments: &[&str]) -> Output {
    Process::spawn(oda.program("prlimit").arg(limit).arg(programs::oda()).args(arguments)).finish()
}
