//! Crashes, and faults of the machine. Each fault gives a clear message, never a panic or a hang, and destroys nothing.

mod crashes;
mod disks;
mod folders;
mod limits;
mod logs;
mod releases;
mod streams;

use oda_tests::Output;

/// The run failed cleanly, and one line of diagnostics says why with all of `words`.
#[track_caller]
fn check_explained(output: Output, words: &[&str]) {
    let output = output.failure();
    let mut lines = output.stderr.lines().filter(|line| !line.starts_with("oda: session: "));
    let explains = |line: &str| line.starts_with("oda: ") && words.iter().all(|word| line.contains(word));
    assert!(lines.next().is_some_and(explains) && lines.next().is_none(), "expected one line with {words:?}: {output}");
}
