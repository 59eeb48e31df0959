//! `subagent`: a child's run starts once and ends once, under its own parent.

use std::collections::BTreeSet;

use oda_guest::{
    check::{Joined, Observation},
    events::{
        Kind,
        observation::LiveChildren,
        update::{SubagentFinished, SubagentStarted},
    },
};

use crate::{
    Part, Verdict,
    shared::{compare_live_ids, ensure},
};

pub(crate) struct Subagent {
    session: String,
    /// Runs are not logged, so the check starts from the children that are live when it first looks.
    running: Option<BTreeSet<String>>,
}

impl Part for Subagent {
    const KINDS: &[&str] = &[SubagentStarted::KIND, SubagentFinished::KIND];

    fn open(joined: Joined<'_>) -> Self {
        Self { session: joined.session.to_owned(), running: None }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        let live = observation.live()?.into_iter().flat_map(|LiveChildren(children)| children);
        let running = self.running.get_or_insert_with(|| live.collect());
        compare_live_ids(observation, "children", running.iter(), false)?;

        // The end of a run has these fields too.
        let SubagentStarted { parent_session_id: parent, child_session_id: child } = observation.data()?;
        ensure!(parent == self.session, "the child {child:?} of {parent:?} is reported under {:?}", self.session);
        if observation.is::<SubagentStarted>() {
            ensure!(running.insert(child.clone()), "the child {child:?} starts while it is already running");
        } else {
            ensure!(running.remove(&child), "the child {child:?} ends a run that never started");
        }
        Ok(())
    }
}
