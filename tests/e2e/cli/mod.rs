//! The launcher, the settings that it reads, Oda's own commands, and what a person sees at a terminal.

mod keys;
mod launcher;
mod sessions;
mod settings;
mod terminal;

use oda_tests::Output;

/// Text that would colour a terminal, retitle it, write its clipboard, wipe it and reorder a line.
const UNRULY: &str = "a\x1b[31mb\x1b]0;title\x07c\x1b]52;c;aGk=\x1b\\d\x1b[2J\u{9b}\u{202e}\r\x08e";
/// What is left of it.
const TAMED: &str = "abcde";

/// Asserts exit code 1 and a single line on stderr that has each of `parts`.
#[track_caller]
fn check_error(output: Output, parts: &[&str]) {
    let output = parts.iter().fold(output.failure(), |output, part| output.says(part));
    assert!(output.stdout.is_empty() && output.stderr.starts_with("oda: "), "{output}");
    assert_eq!(output.stderr.lines().count(), 1, "{output}");
}
