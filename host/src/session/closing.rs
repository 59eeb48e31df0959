//! Closing whatever a turn has left open. A cancel, a failure and a crash all end this way.

use oda_events::{
    Block, Failure, Kind, Message, Role, Source, code,
    event::{
        ApprovalDecided, ApprovalOutcome, CompactionEnd, InboxSpliced, JobSettled, StepEnd, StepStart, ToolFault,
        ToolResult, TurnEnd, TurnEndReason, UserMessage,
    },
    source,
    tool::ToolMeta,
};

use super::{Draft, OpenCall, State, Writer, new_id, now_ms};

const NOT_STARTED: &str = "The turn was interrupted before this call started. It did not run.";
const OUTCOME_UNKNOWN: &str =
    "The turn was interrupted during this call. It may or may not have had its effect; check before you repeat it.";

impl Writer<'_> {
    /// Ends the open turn, and all that is open inside it. If a check or the log refuses one of those
    /// events, that failure becomes the reason and the rest is forced. Returns the reason that was logged.
    pub async fn end_turn(&mut self, mut reason: TurnEndReason) -> TurnEndReason {
        if matches!(&reason, TurnEndReason::Error { error } if error.code == code::INVARIANT) {
            self.force();
        }
        let mut has_failed = false;
        loop {
            let next = next_closing_event(&self.session.state(), &reason);
            let Some(draft) = next else { return reason };
            match self.commit(draft).await {
                Ok(_) => {}
                Err(_) if has_failed => return reason,
                Err(error) => {
                    (reason, has_failed) = (TurnEndReason::Error { error }, true);
                    self.force();
                }
            }
        }
    }

    /// Closes what a crash left open. Nothing is run again, and a prompt that the model never got goes
    /// back to the inbox.
    pub async fn repair(&mut self) -> Result<(), Failure> {
        self.session.log.mend_tail()?;
        let (jobs, claimed, news) = {
            let state = self.session.state();
            (state.jobs.clone(), state.claimed.clone(), news_of_losses(&state))
        };
        if !news.is_empty() {
            let end = self.session.state().inbox.len();
            self.commit(&InboxSpliced::insert(end, news)).await?;
        }
        for job in jobs {
            let (status, detail) = ("killed".to_owned(), "Oda ended while it ran".to_owned());
            self.commit(&JobSettled { finished_at: now_ms().max(job.started_at), job, status, detail }).await?;
        }
        let prompts: Vec<Message> =
            claimed.iter().filter_map(|waiting| serde_json::from_str(waiting.json.get()).ok()).collect();
        if !prompts.is_empty() {
            self.commit(&InboxSpliced::insert(0, prompts)).await?;
        }
        match self.end_turn(TurnEndReason::Interrupted).await {
            TurnEndReason::Error { error } => Err(error),
            _ => Ok(()),
        }
    }
}

/// The model was promised word of each job and sub-agent, and would wait for it.
fn news_of_losses(state: &State) -> Vec<Message> {
    let news = |what: String, source| {
        let text =
            format!("{what} was lost when Oda ended unexpectedly. Check what it did, and start it again if need be.");
        Message::new(new_id(), Role::User, vec![Block::Text { text }], source)
    };
    let jobs = state
        .jobs
        .iter()
        .map(|job| news(format!("Job {} ({})", job.job_id, job.label), Source::new(source::TOOL_JOBS)));
    let children = state
        .children
        .awaited()
        .map(|child| news(format!("Sub-agent {child}"), Source::new(source::SUBAGENT_SETTLED).with("agentId", child)));
    jobs.chain(children).collect()
}

fn next_closing_event(state: &State, reason: &TurnEndReason) -> Option<Draft> {
    let turn = state.turn?;
    if let Some(id) = state.questions.first() {
        return Some(Draft::from(&ApprovalDecided { id: id.clone(), outcome: ApprovalOutcome::Cancelled }));
    }
    if let Some(id) = &state.compaction {
        let error = Some(Failure::new(code::UNKNOWN, "the turn ended first"));
        return Some(Draft::from(&CompactionEnd { compaction_id: id.clone(), turn, error }));
    }
    // A message whose turn the disk stopped still reaches the model, with the next one.
    if let (Some(claimed), TurnEndReason::Error { error }) = (state.claimed.first(), reason)
        && error.code != code::INVARIANT
    {
        return Some(match state.step {
            Some(_) => Draft::raw(UserMessage::KIND, claimed.json.clone()).appended(),
            None => Draft::from(&StepStart { turn, step: 1 }),
        });
    }
    Some(match (state.step, state.calls.first()) {
        (Some(step), Some(call)) => {
            let (code, text) = match call.seq {
                Some(_) => (code::TOOL_OUTCOME_UNKNOWN, OUTCOME_UNKNOWN),
                None => (code::TOOL_NOT_STARTED, NOT_STARTED),
            };
            call.result((turn, step), vec![Block::text(text)], Some(code), ToolMeta::default())
        }
        (Some(step), None) => Draft::from(&StepEnd { turn, step }),
        (None, _) => Draft::from(&TurnEnd { turn, reason: reason.clone() }),
    })
}

impl OpenCall {
    /// The `tool/result` that answers this call. It is a failure if it has an `error` code.
    pub fn result(&self, (turn, step): (u32, u32), content: Vec<Block>, error: Option<&str>, meta: ToolMeta) -> Draft {
        let source = Source::new(source::TOOL).with("callId", &*self.id);
        let message = Message {
            tool_call_id: Some(self.id.clone()),
            is_error: Some(error.is_some()),
            ..Message::new(new_id(), Role::Tool, content, source)
        };
        let error = error.map(|code| ToolFault { name: self.name.clone(), code: code.to_owned() });
        let meta = (meta != ToolMeta::default()).then_some(meta);
        Draft::from(&ToolResult { turn, step, message, error, meta }).appended().answering(self.seq)
    }
}
