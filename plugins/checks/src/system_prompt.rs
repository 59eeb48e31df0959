//! `system-prompt`: the assembled instructions are the logged ones.

use oda_guest::{
    check::{Joined, Observation},
    events::{Digest, Kind, event::SystemMessage, observation::PromptAssembled},
};

use crate::{
    Part, Verdict,
    shared::{ensure, is_late, require_distinct, system_digest},
};

pub(crate) struct SystemPrompt {
    /// None if the check joined late and has seen no system message.
    logged: Option<Digest>,
}

impl Part for SystemPrompt {
    const KINDS: &[&str] = &[PromptAssembled::KIND];
    const BACKGROUND: &[&str] = &[SystemMessage::KIND];

    fn open(joined: Joined<'_>) -> Self {
        Self { logged: (!is_late(joined)).then(|| Digest::of("")) }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        if observation.is::<SystemMessage>() {
            self.logged = Some(system_digest(observation)?);
            return Ok(());
        }
        let PromptAssembled { sections, tools, system } = observation.data()?;
        ensure!(
            self.logged.is_none_or(|logged| logged == system),
            "the assembled instructions are not the logged ones"
        );
        require_distinct("section name", &sections)?;
        require_distinct("tool name", &tools)
    }
}
