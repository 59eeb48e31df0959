//! `shell`: an agent has at most one persistent shell, which runs under the session's mode.

use oda_guest::{
    check::{Joined, Observation},
    events::{Kind, event::SandboxMode, observation::ShellChanged},
};

use crate::{
    Part, Verdict,
    shared::{Lives, ensure},
};

pub(crate) struct Shell(Lives);

impl Part for Shell {
    const KINDS: &[&str] = &[ShellChanged::KIND];
    const BACKGROUND: &[&str] = &[SandboxMode::KIND];

    fn open(joined: Joined<'_>) -> Self {
        Self(Lives::new("shell", joined))
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        self.0.observe(observation)?;
        let live = self.0.live();
        ensure!(live.len() <= 1, "the agent has more than one persistent shell: {:?}", live.collect::<Vec<_>>());
        Ok(())
    }
}
