//! `sandbox-policy`: the access mode in force is the known one that was logged last.

use oda_guest::{
    check::{Joined, Observation},
    events::{
        Kind, Mode,
        event::{SandboxMode, TurnStart},
        observation::LiveMode,
        update::ToolStarted,
    },
};
use serde::Deserialize;

use crate::{Part, Verdict, shared::ensure};

pub(crate) struct SandboxPolicy {
    logged: Option<Mode>,
}

#[derive(Deserialize)]
struct Saved {
    mode: String,
}

impl Part for SandboxPolicy {
    const KINDS: &[&str] = &[SandboxMode::KIND, TurnStart::KIND, ToolStarted::KIND];

    fn open(_: Joined<'_>) -> Self {
        Self { logged: None }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        if let (Some(LiveMode(live)), Some(logged)) = (observation.live()?, self.logged) {
            ensure!(live == logged, "the mode in force is {live}, but the log last set {logged}");
        }
        if observation.is::<SandboxMode>() {
            let Saved { mode } = observation.data()?;
            self.logged = Some(mode.parse().map_err(|_| format!("the log holds the unknown access mode {mode:?}"))?);
        }
        Ok(())
    }
}
