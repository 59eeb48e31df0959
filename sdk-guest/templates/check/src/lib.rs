//! A check that no two tool calls of a session share an id.

use std::collections::HashSet;

use oda_guest::{
    check::{Check, Joined, Observation},
    events::{Kind, event::ToolCalled},
};

oda_guest::export_check!(UniqueCalls);

/// What the check remembers about one session.
struct UniqueCalls {
    seen: HashSet<String>,
}

impl Check for UniqueCalls {
    fn install(_part: &str) -> Result<Vec<&'static str>, String> {
        Ok(vec![ToolCalled::KIND])
    }

    fn open(_joined: Joined<'_>) -> Self {
        Self { seen: HashSet::new() }
    }

    // An error is a finding: the event is refused, and the turn stops.
    fn observe(&mut self, observation: &Observation) -> Result<(), String> {
        let ToolCalled { call_id, .. } = observation.data()?;
        if self.seen.insert(call_id.clone()) { Ok(()) } else { Err(format!("the call id {call_id:?} is used twice")) }
    }
}
