//! Which sub-agents a session still expects a report from.

use std::collections::BTreeSet;

/// Folded from the tool results that give a child work, and the reports that enter the inbox.
#[derive(Debug, Default)]
pub struct Children {
    awaited: BTreeSet<String>,
    /// A quick child reports before the result of the call that started it is logged.
    reported_in_step: BTreeSet<String>,
}

impl Children {
    /// The children that were given work and have not reported since.
    pub fn awaited(&self) -> impl Iterator<Item = &str> {
        self.awaited.iter().map(String::as_str)
    }

    pub(super) fn note_work(&mut self, child: String) {
        if !self.reported_in_step.contains(&child) {
            self.awaited.insert(child);
        }
    }

    pub(super) fn note_report(&mut self, child: &str) {
        self.awaited.remove(child);
        self.reported_in_step.insert(child.to_owned());
    }

    pub(super) fn note_reply(&mut self) {
        self.reported_in_step.clear();
    }
}
