//! Crashes, and faults of the machine. Each fault gives a clear message, never a panic or a hang, and destroys nothing.

mod crashes;
mod disks;
mod folders;
mod limits;
mod logs;
mod releases;
mod streams;

use oda_tests::{Fixture, Output, Reply};

/// A fixture whose model always answers, and which has one stored session. Also gives that session's id.
fn with_stored_session() -> (Fixture, String) {
    let oda = answering();
    let session = oda.run(&["run", "First"]).success().session_id();
    (oda, session)
}

/// A fixture whose model always answers "Hello.".
fn answering() -> Fixture {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::text("Hello."));
    oda
}

/// The run failed cleanly, and one line of diagnostics says why with all of `words`.
#[track_caller]
fn check_explained(output: Output, words: &[&str]) {
    let output = output.failure();
    let mut lines = output.stderr.lines().filter(|line| !line.starts_with("oda: session: "));
    let explains = |line: &str| line.starts_with("oda: ") && words.iter().all(|word| line.contains(word));
    assert!(lines.next().is_some_and(explains) && lines.next().is_none(), "expected one line with {words:?}: {output}");
}
