//! A run, from its stored prompt to its exit code.

use std::ops::ControlFlow;

use oda_guest::{
    events::{
        command::{CancelSession, SessionInfo},
        event::TurnEndReason,
        update::{DeltaKind, Status},
    },
    profile::Style,
};

use crate::{
    Audience, Host,
    progress::Progress,
    stream::{self, Stream},
    watch::Watch,
};

const CUT_OFF: &str =
    "the reply was cut off at the model's output token limit; ask for less, or raise max_output_tokens";

pub struct Run {
    session_id: String,
    /// The id of the prompt, until the log shows it. An earlier `idle` is about older work.
    awaited_prompt: Option<String>,
    /// The last text that the model wrote.
    answer: String,
    last_turn: Option<TurnEndReason>,
    /// Why the run was cancelled, if it was.
    cancelled: Option<String>,
    /// Whether the reasoning on standard error lacks its last line ending.
    is_mid_thought: bool,
    stream: Option<Stream>,
    watch: Option<Watch>,
}

impl Run {
    pub fn begin(session: SessionInfo, audience: Audience, host: &mut Host) -> Self {
        host.show(Style::Diagnostic, format!("session: {}", session.session_id));
        if audience.wants_json {
            host.write(stream::session(&session));
        }
        Self {
            session_id: session.session_id,
            awaited_prompt: session.message_id,
            answer: String::new(),
            last_turn: None,
            cancelled: None,
            is_mid_thought: false,
            stream: audience.wants_json.then(Stream::default),
            watch: audience.is_watching.then(Watch::start),
        }
    }

    /// Stops the work. The run still ends at `idle`, once the turn is closed and stored.
    pub fn cancel(&mut self, cause: String, host: &mut Host) {
        self.cancelled.get_or_insert(cause);
        host.tell(CancelSession { session_id: self.session_id.clone() });
    }

    /// Reports `progress`, and breaks once the run is over.
    pub fn advance(&mut self, session: &str, progress: Progress, host: &mut Host) -> ControlFlow<()> {
        let is_root = session == self.session_id;
        if is_root {
            self.show_reasoning(&progress, host);
        }
        // The calls that a cancel ends have not failed in a way worth showing.
        let is_casualty = self.cancelled.is_some() && matches!(progress, Progress::Result(_));
        if let Some(watch) = self.watch.as_mut().filter(|_| !is_casualty) {
            watch.show(&progress, is_root, host);
        }
        if !is_root {
            return ControlFlow::Continue(());
        }
        if let Some(stream) = &mut self.stream {
            stream.report(&progress, host);
        }
        match progress {
            Progress::Spliced(splice) => {
                self.awaited_prompt.take_if(|id| splice.inserted.iter().any(|message| message.id == *id));
            }
            Progress::Message(reply) => {
                let text = reply.message.text();
                if !text.trim().is_empty() {
                    self.answer = text;
                }
            }
            Progress::TurnStart(_) => {
                self.explain_last_turn(host);
                self.last_turn = None;
            }
            Progress::TurnEnd(end) => self.last_turn = Some(end.reason),
            Progress::Status(change) if change.status == Status::Idle && self.awaited_prompt.is_none() => {
                self.finish(host);
                return ControlFlow::Break(());
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn show_reasoning(&mut self, progress: &Progress, host: &mut Host) {
        match progress {
            Progress::Delta(delta) if delta.kind == DeltaKind::Reasoning => {
                self.is_mid_thought = !delta.text.ends_with('\n');
                host.show(Style::Aside, &delta.text);
            }
            Progress::Delta(_) | Progress::Message(_) | Progress::Attempt(_) if self.is_mid_thought => {
                self.is_mid_thought = false;
                host.show(Style::Aside, "\n");
            }
            _ => {}
        }
    }

    fn finish(&self, host: &mut Host) {
        let verdict = self.verdict();
        host.show(Style::Spinner, "");
        if self.stream.is_some() {
            host.write(stream::last(&self.answer));
        } else if verdict.is_ok() {
            host.write(&self.answer);
        }
        if self.cancelled.is_some() {
            self.explain_last_turn(host);
        }
        if let Err(fault) = &verdict {
            host.show(Style::Diagnostic, fault);
        }
        if let Some(watch) = &self.watch {
            host.show(Style::Activity, watch.closing_line(verdict.is_ok()));
        }
        host.exit(verdict.map_err(drop));
    }

    /// Says why the last turn failed, if it did. This is for a turn that the verdict will not be about.
    fn explain_last_turn(&self, host: &mut Host) {
        if let Some(fault) = self.last_fault() {
            host.show(Style::Diagnostic, fault);
        }
    }

    fn last_fault(&self) -> Option<String> {
        match self.last_turn.as_ref()? {
            TurnEndReason::Error { error } => Some(error.to_string()),
            TurnEndReason::MaxTokens { .. } => Some(CUT_OFF.to_owned()),
            TurnEndReason::Completed | TurnEndReason::Aborted { .. } | TurnEndReason::Interrupted => None,
        }
    }

    fn verdict(&self) -> Result<(), String> {
        match (self.cancelled.clone().or_else(|| self.last_fault()), &self.last_turn) {
            (Some(fault), _) => Err(fault),
            (None, Some(TurnEndReason::Completed)) if !self.answer.is_empty() => Ok(()),
            (None, Some(TurnEndReason::Completed)) => Err("the model finished without an answer".to_owned()),
            (None, _) => Err("the turn was stopped before it had an answer".to_owned()),
        }
    }
}
