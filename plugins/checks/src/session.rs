//! `session`: the log is numbered without gaps, and its turns, steps and calls nest.

use oda_guest::{
    check::{Joined, Observation},
    events::{
        Kind, code,
        event::{
            AssistantAttempt, AssistantMessage, RequestContext, RequestHeader, StepEnd, StepStart, SurfaceOp,
            SystemMessage, TodoWrite, ToolCalled, ToolResult, TurnEnd, TurnStart,
        },
        observation::LivePosition,
    },
};

use crate::{
    Part, Verdict,
    shared::{Answer, Call, Span, Step, Turn, ensure, is_late},
};

pub(crate) struct Session {
    next_seq: u64,
    turn: Span<Turn>,
    step: Span<Step>,
    /// The number of the latest turn, and of the latest step in it, if the check knows them.
    turns: Option<u32>,
    steps: Option<u32>,
    /// The calls of the open step that have no result.
    calls: Vec<String>,
}

impl Part for Session {
    const KINDS: &[&str] = &["*"];

    fn open(joined: Joined<'_>) -> Self {
        let turns = (!is_late(joined)).then_some(0);
        let (turn, step) = (Span::new(joined), Span::new(joined));
        Self { next_seq: joined.at, turn, step, turns, steps: None, calls: Vec::new() }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        let Some(seq) = observation.seq() else { return Ok(()) };
        let kind = observation.kind();
        ensure!(seq == self.next_seq, "{kind} has seq {seq}, but the next seq is {}", self.next_seq);
        if let Some(live) = observation.live()? {
            self.compare(&live)?;
        }
        self.next_seq += 1;

        if self.turn == Span::Closed && matches!(observation.surface_op()?, Some(SurfaceOp::Replace(_))) {
            return Err(format!("{kind} replaces messages outside any turn"));
        }
        match kind {
            TurnStart::KIND => self.start_turn(observation.data()?),
            TurnEnd::KIND => self.end_turn(observation.data()?),
            StepStart::KIND => self.start_step(observation.data()?),
            StepEnd::KIND => self.end_step(observation.data()?),
            ToolCalled::KIND => self.call(observation.data()?),
            ToolResult::KIND => self.answer(&observation.data()?),
            SystemMessage::KIND | AssistantMessage::KIND | AssistantAttempt::KIND => {
                self.step.require(kind, observation.data()?)
            }
            TodoWrite::KIND | RequestHeader::KIND | RequestContext::KIND => self.turn.require_open(kind),
            _ => Ok(()),
        }
    }
}

impl Session {
    fn compare(&self, live: &LivePosition) -> Verdict {
        let (live_seq, seq) = (live.next_seq, self.next_seq);
        ensure!(live_seq == seq, "the live session is at seq {live_seq}, but its log is at {seq}");
        let what = "the live session";
        match live.turn {
            Some(turn) => self.turn.require(what, Turn { turn })?,
            None => self.turn.require_closed("a live session with no turn")?,
        }
        match live.turn.zip(live.step) {
            Some((turn, step)) => self.step.require(what, Step { turn, step }),
            None => self.step.require_closed("a live session with no step"),
        }
    }

    fn start_turn(&mut self, turn: Turn) -> Verdict {
        self.turn.require_closed(TurnStart::KIND)?;
        count("turn", &mut self.turns, turn.turn)?;
        (self.turn, self.step, self.steps) = (Span::Open(turn), Span::Closed, Some(0));
        Ok(())
    }

    fn end_turn(&mut self, turn: Turn) -> Verdict {
        self.turn.require(TurnEnd::KIND, turn)?;
        self.step.require_closed(TurnEnd::KIND)?;
        (self.turn, self.step, self.turns) = (Span::Closed, Span::Closed, Some(turn.turn));
        Ok(())
    }

    fn start_step(&mut self, step: Step) -> Verdict {
        self.turn.require(StepStart::KIND, Turn { turn: step.turn })?;
        self.step.require_closed(StepStart::KIND)?;
        count("step", &mut self.steps, step.step)?;
        self.step = Span::Open(step);
        Ok(())
    }

    fn end_step(&mut self, step: Step) -> Verdict {
        self.step.require(StepEnd::KIND, step)?;
        ensure!(self.calls.is_empty(), "{step} ends with no result for the calls {:?}", self.calls);
        self.step = Span::Closed;
        Ok(())
    }

    fn call(&mut self, call: Call) -> Verdict {
        self.step.require(ToolCalled::KIND, call.step())?;
        self.calls.push(call.call_id.into_owned());
        Ok(())
    }

    fn answer(&mut self, answer: &Answer) -> Verdict {
        self.step.require(ToolResult::KIND, answer.step())?;
        let id = answer.call_id();
        match self.calls.iter().position(|call| call == id) {
            Some(index) => _ = self.calls.swap_remove(index),
            None => ensure!(
                answer.has_code(code::TOOL_NOT_STARTED) || self.step == Span::Unknown,
                "the result for {id:?} follows no tool/call of {}",
                answer.step()
            ),
        }
        Ok(())
    }
}

/// Requires `number` to be one more than `latest`, and makes it the latest.
fn count(noun: &str, latest: &mut Option<u32>, number: u32) -> Verdict {
    if let Some(expected) = latest.replace(number).map(|latest| u64::from(latest) + 1) {
        ensure!(u64::from(number) == expected, "{noun} {number} starts, but {noun} {expected} is next");
    }
    Ok(())
}
