//! Resource limits set by whoever starts Oda.

use std::fs;

use oda_tests::{Fixture, Output, Process, Reply, Role, programs};
use serde_json::json;

use super::{check_explained, with_stored_session};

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
    let (oda, session) = with_stored_session();
    let stored = fs::read(oda.log_path(&session)).unwrap();
    let output =
        run_limited(&oda, &format!("--fsize={}", stored.len() + 100), &["run", "--session-id", &session, "More"]);
    check_explained(output, &["File too large"]);
    assert!(fs::read(oda.log_path(&session)).unwrap().starts_with(&stored));
    oda.run(&["run", "--session-id", &session, "More"]).success();
    oda.run(&["sessions", "verify", &session]).success();
}

/// A fixture whose model runs one command, and answers with its result.
fn commanded() -> Fixture {
    let oda = Fixture::new();
    oda.mock.respond(|request| match request.texts(Role::Tool).last() {
        None => Reply::call("bash", json!({"command": "printf ran"})),
        Some(result) => Reply::text(*result),
    });
    oda
}

fn run_limited(oda: &Fixture, limit: &str, arguments: &[&str]) -> Output {
    Process::spawn(oda.program("prlimit").arg(limit).arg(programs::oda()).args(arguments)).finish()
}
