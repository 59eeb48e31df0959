//! `terminal`: each terminal has one send at a time, the session's mode, and bounded output.

use oda_guest::{
    check::{Joined, Observation},
    events::{Kind, event::SandboxMode, observation::TerminalChanged},
};

use crate::{
    Part, Verdict,
    shared::{Lives, ensure},
};

pub(crate) struct Terminal(Lives);

impl Part for Terminal {
    const KINDS: &[&str] = &[TerminalChanged::KIND];
    const BACKGROUND: &[&str] = &[SandboxMode::KIND];

    fn open(joined: Joined<'_>) -> Self {
        Self(Lives::new("terminal", joined))
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        if observation.is::<TerminalChanged>() {
            let TerminalChanged { id, kept_bytes, kept_lines, max_bytes, max_lines, .. } = observation.data()?;
            ensure!(kept_bytes <= max_bytes, "terminal {id:?} keeps {kept_bytes} bytes, over its limit of {max_bytes}");
            ensure!(kept_lines <= max_lines, "terminal {id:?} keeps {kept_lines} lines, over its limit of {max_lines}");
        }
        self.0.observe(observation)
    }
}
