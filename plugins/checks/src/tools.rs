//! `tools`: a call is admitted once, runs only if it was allowed, and gets one result.

use std::collections::{BTreeMap, BTreeSet};

use oda_guest::{
    check::{Joined, Observation},
    events::{
        Kind, code,
        event::{ToolCalled, ToolResult},
        observation::ToolAdmitted,
        update::ToolStarted,
    },
};
use serde::de::IgnoredAny;

use crate::{
    Part, Verdict,
    shared::{Answer, Call, Step, compare_live_ids, ensure, is_late},
};

pub(crate) struct Tools {
    is_late: bool,
    in_flight: BTreeMap<String, Flight>,
    /// The step of the latest call or result, and the calls that were answered in it.
    step: Option<Step>,
    answered: BTreeSet<String>,
}

/// A logged call that has no result.
struct Flight {
    name: String,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// It was read back from the log, which does not say how far it came.
    Replayed,
    Logged,
    Refused,
    Allowed,
    Running,
}

impl Part for Tools {
    const KINDS: &[&str] = &[ToolCalled::KIND, ToolAdmitted::KIND, ToolStarted::KIND, ToolResult::KIND];

    fn open(joined: Joined<'_>) -> Self {
        Self { is_late: is_late(joined), in_flight: BTreeMap::new(), step: None, answered: BTreeSet::new() }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        compare_live_ids(observation, "calls in flight", self.in_flight.keys(), self.is_late)?;
        match observation.kind() {
            ToolCalled::KIND => {
                let stage = if observation.live::<IgnoredAny>()?.is_some() { Stage::Logged } else { Stage::Replayed };
                self.call(observation.data()?, stage)
            }
            ToolAdmitted::KIND => {
                let ToolAdmitted { call_id, name, allowed } = observation.data()?;
                let stage = if allowed { Stage::Allowed } else { Stage::Refused };
                self.advance(&call_id, &name, Stage::Logged, stage)
            }
            ToolStarted::KIND => {
                let ToolStarted { call_id, name } = observation.data()?;
                self.advance(&call_id, &name, Stage::Allowed, Stage::Running)
            }
            ToolResult::KIND => self.answer(&observation.data()?),
            _ => Ok(()),
        }
    }
}

impl Tools {
    fn enter(&mut self, step: Step) {
        if self.step.replace(step) != Some(step) {
            self.answered.clear();
        }
    }

    fn call(&mut self, call: Call, stage: Stage) -> Verdict {
        self.enter(call.step());
        let id = call.call_id.into_owned();
        ensure!(!self.in_flight.contains_key(&id) && !self.answered.contains(&id), "the call {id:?} is logged twice");
        self.in_flight.insert(id, Flight { name: call.name.into_owned(), stage });
        Ok(())
    }

    fn advance(&mut self, id: &str, name: &str, from: Stage, to: Stage) -> Verdict {
        let verb = if to == Stage::Running { "runs" } else { "is admitted" };
        let Some(flight) = self.in_flight.get_mut(id) else {
            ensure!(self.is_late, "the call {id:?} {verb}, but it is not in flight");
            return Ok(());
        };
        flight.require_name(id, name)?;
        let fault = match flight.stage {
            stage if stage == from || stage == Stage::Replayed => None,
            Stage::Logged | Stage::Refused if to == Stage::Running => Some("without having been allowed"),
            _ => Some("twice"),
        };
        flight.stage = to;
        fault.map_or(Ok(()), |fault| Err(format!("the call {id:?} {verb} {fault}")))
    }

    fn answer(&mut self, answer: &Answer) -> Verdict {
        self.enter(answer.step());
        let (id, source) = (answer.call_id(), answer.source_call_id());
        ensure!(id == source, "the result for {id:?} came from the call {source:?}");
        ensure!(self.answered.insert(id.to_owned()), "the call {id:?} gets a second result");
        let Some(flight) = self.in_flight.remove(id) else {
            let is_excused = self.is_late || answer.has_code(code::TOOL_NOT_STARTED);
            ensure!(is_excused, "the call {id:?} gets a result, but it is not in flight");
            return Ok(());
        };
        let may_have_run = !matches!(flight.stage, Stage::Logged | Stage::Refused);
        ensure!(may_have_run || answer.is_error(), "the call {id:?} succeeds without having been allowed");
        answer.error.as_ref().map_or(Ok(()), |error| flight.require_name(id, &error.name))
    }
}

impl Flight {
    fn require_name(&self, id: &str, name: &str) -> Verdict {
        ensure!(name == self.name, "the call {id:?} was logged for the tool {:?}, but now names {name:?}", self.name);
        Ok(())
    }
}
