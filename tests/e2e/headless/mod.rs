//! `oda run`: one task, its answer and its exit code.

mod budgets;
mod continuing;
mod outcomes;
mod schemas;
mod stopping;
mod stream;
mod tasks;

use oda_tests::{Fixture, Output, Reply};

/// Asserts a refusal: one line that names `fault`, with no session made and no model called.
#[track_caller]
fn check_refused(oda: &Fixture, output: Output, fault: &str) {
    let output = output.failure().says(fault);
    assert!(output.stdout.is_empty() && output.stderr.starts_with("oda: "), "{output}");
    assert_eq!(output.stderr.lines().count(), 1, "{output}");
    assert_eq!((oda.session_ids().len(), oda.mock.requests().len()), (0, 0));
}

/// Asserts that a session passes every check and can be continued. The mock refuses a call without a result.
#[track_caller]
fn check_sound(oda: &Fixture, session: &str) {
    oda.run(&["sessions", "verify", session]).success();
    oda.mock.push(Reply::text("Going on."));
    assert_eq!(oda.run(&["run", "--session-id", session, "Go on"]).success().stdout, "Going on.\n");
}
