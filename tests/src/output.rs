//! What a finished process left behind, with the assertions that most tests make about it.

use std::fmt;
use std::process::ExitStatus;

use serde_json::Value;

/// The exit status and output of a finished process.
#[derive(Debug)]
pub struct Output {
    /// How it ended.
    pub status: ExitStatus,
    /// All of its standard output.
    pub stdout: String,
    /// All of its standard error.
    pub stderr: String,
}

impl Output {
    /// Asserts exit code 0.
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(self.status.success(), "expected success, but got {self}");
        self
    }

    /// Asserts exit code 1, reached without a panic of the host.
    #[track_caller]
    pub fn failure(self) -> Self {
        let panicked = self.stderr.lines().any(|line| line.starts_with("thread '") && line.contains(" panicked at "));
        assert!(self.status.code() == Some(1) && !panicked, "expected a clean failure, but got {self}");
        self
    }

    /// Asserts that standard error contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr, but got {self}");
        self
    }

    /// The session that `oda run` announced.
    #[track_caller]
    pub fn session_id(&self) -> String {
        let announced = self.stderr.lines().find_map(|line| line.strip_prefix("oda: session: "));
        let Some(id) = announced else { panic!("no session was announced: {self}") };
        id.to_owned()
    }

    /// Standard output as one JSON value.
    pub fn json(&self) -> Value {
        parse_json(self.stdout.as_bytes())
    }

    /// Standard output as one JSON value a line.
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| parse_json(line.as_bytes())).collect()
    }
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}\n--- stdout\n{}\n--- stderr\n{}", self.status, tail(&self.stdout), tail(&self.stderr))
    }
}

/// Parses text that has to be JSON.
pub(crate) fn parse_json(text: &[u8]) -> Value {
    serde_json::from_slice(text)
        .unwrap_or_else(|error| panic!("not JSON ({error}): {}", tail(&String::from_utf8_lossy(text))))
}

/// As much of the end of `text` as is useful in a failure's message.
pub(crate) fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(4000))..]
}

/// Asserts that `text` contains each of `parts`.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in: {text:.3000}");
    }
}
