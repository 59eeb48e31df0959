//! The life that shells and terminals share: opened, used by one caller at a time, closed.

use std::collections::{BTreeMap, BTreeSet};

use oda_guest::{
    check::{Joined, Observation},
    events::{
        Kind, Mode,
        event::SandboxMode,
        observation::{Change, ShellChanged},
    },
};

use super::ensure;
use crate::Verdict;

/// The shells, or the terminals, of one session. Their changes are not logged, so one that is first
/// seen in mid-life is taken as it is.
pub(crate) struct Lives {
    noun: &'static str,
    session: String,
    mode: Option<Mode>,
    /// Whether each live one is in use.
    live: BTreeMap<String, bool>,
    closed: BTreeSet<String>,
}

impl Lives {
    pub(crate) fn new(noun: &'static str, joined: Joined<'_>) -> Self {
        Self { noun, session: joined.session.to_owned(), mode: None, live: BTreeMap::new(), closed: BTreeSet::new() }
    }

    pub(crate) fn live(&self) -> impl ExactSizeIterator<Item = &String> {
        self.live.keys()
    }

    /// Takes a change, or a `sandbox/mode`.
    pub(crate) fn observe(&mut self, observation: &Observation) -> Verdict {
        if observation.kind() == SandboxMode::KIND {
            // An unknown mode is for `sandbox-policy` to find.
            self.mode = observation.data().ok().map(|SandboxMode { mode }| mode);
            return Ok(());
        }
        // A terminal's change has these fields too.
        let ShellChanged { id, owner, mode, change } = observation.data()?;
        let Self { noun, session, .. } = &*self;
        ensure!(owner == *session, "{noun} {id:?} is owned by {owner:?}, but lives in the session {session:?}");
        if self.closed.contains(&id) {
            // Closing one is a way to end its use, which may then be reported second.
            ensure!(change == Change::Ended, "{noun} {id:?} is used after it was closed");
            return Ok(());
        }
        if let (Change::Opened | Change::Began, Some(logged)) = (change, self.mode) {
            ensure!(mode == logged, "{noun} {id:?} runs under {mode}, but the session's mode is {logged}");
        }
        match (change, self.live.get(&id)) {
            (Change::Opened, Some(_)) => return Err(format!("{noun} {id:?} is opened twice")),
            (Change::Began, Some(true)) => return Err(format!("{noun} {id:?} has two uses in flight")),
            (Change::Ended, Some(false)) => return Err(format!("{noun} {id:?} ends a use that never began")),
            (Change::Closed, _) => {
                self.live.remove(&id);
                self.closed.insert(id);
            }
            _ => _ = self.live.insert(id, change == Change::Began),
        }
        Ok(())
    }
}
