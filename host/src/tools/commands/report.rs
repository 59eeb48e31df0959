//! Putting a result together from output and notes.

use std::fmt::{Display, Write};

/// The note on output that has lost its beginning.
pub const TRUNCATED: &str = "[output truncated]";

/// The text of a result, in which each part starts on a line of its own.
#[derive(Default)]
pub struct Report(String);

impl Report {
    /// Adds a part, unless it is empty.
    pub fn add(&mut self, part: impl Display) -> &mut Self {
        let before = self.0.len();
        if before > 0 && !self.0.ends_with('\n') {
            self.0.push('\n');
        }
        let start = self.0.len();
        // Writing to a string cannot fail.
        let _ = write!(self.0, "{part}");
        if self.0.len() == start {
            self.0.truncate(before);
        }
        self
    }

    /// Adds a part if `condition` holds.
    pub fn add_if(&mut self, condition: bool, part: impl Display) -> &mut Self {
        if condition { self.add(part) } else { self }
    }

    /// Takes the text.
    pub fn finish(&mut self) -> String {
        std::mem::take(&mut self.0)
    }
}
