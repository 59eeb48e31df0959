//! A prompt, from its request to its one response.
//!
//! The response waits for the agent to be idle, not for a turn to end: reports from sub-agents
//! start further turns, which belong to the same prompt.

use agent_client_protocol_schema::v1 as acp;
use oda_guest::{
    events::{
        code,
        command::{CancelSession, SendPrompt},
        event::{InboxSpliced, TurnEnd, TurnEndReason, UserMessage},
        source,
        update::{Status, StatusChanged},
    },
    jsonrpc::{Error, Id},
    profile::Report,
};

use crate::{
    Agent, Host, content, options,
    sessions::{Session, refusal},
};

/// The protocol's code for "sign in first", which makes a client offer its auth methods.
const AUTH_REQUIRED: i32 = -32000;

/// A `session/prompt` that has yet to be answered.
pub struct InFlight {
    request: Id,
    progress: Progress,
    is_cancelled: bool,
}

enum Progress {
    /// Turns and statuses seen so far belong to work that the agent began by itself.
    Sent,
    /// The prompt is in the inbox, or beyond.
    Queued {
        /// Whether a turn has taken it up. An earlier turn's failure is not the prompt's.
        is_taken: bool,
        /// How the last turn ended.
        last_turn: Option<TurnEndReason>,
        /// How the first turn that fell short ended, which no later turn makes good.
        setback: Option<TurnEndReason>,
    },
}

impl Agent {
    pub fn prompt(&mut self, id: Id, request: acp::PromptRequest, host: &mut Host) -> Result<(), Error> {
        let session_id = request.session_id.to_string();
        let session = self.session(&session_id)?;
        session.ensure_no_prompt()?;
        let prompt = content::prompt(request.prompt)?;
        session.prompt = Some(InFlight { request: id.clone(), progress: Progress::Sent, is_cancelled: false });
        host.ask(SendPrompt { session_id: session_id.clone(), prompt }, move |agent, receipt, host| {
            if let Err(failure) = receipt
                && let Some(session) = agent.sessions.get_mut(&session_id)
                && session.prompt.take_if(|prompt| prompt.request == id).is_some()
            {
                host.refuse(&id, refusal(&session_id, failure));
            }
        });
        // The user may have signed in to another provider since the last prompt.
        options::refresh_routes(host);
        Ok(())
    }
}

impl Session {
    pub fn ensure_no_prompt(&self) -> Result<(), Error> {
        if self.prompt.is_none() {
            return Ok(());
        }
        let session_id = &self.info.session_id;
        Err(Error::invalid_params(format!("session {session_id:?} has a prompt in flight; wait for it or cancel it")))
    }

    pub fn is_answering(&self, request: &Id) -> bool {
        self.prompt.as_ref().is_some_and(|prompt| prompt.request == *request)
    }

    /// Stops the prompt, or whatever the agent began by itself.
    pub fn cancel(&mut self, host: &mut Host) {
        self.mark_cancelled();
        host.tell(CancelSession { session_id: self.info.session_id.clone() });
    }

    /// From now on the prompt settles as `cancelled`, even if its turn completes first.
    pub fn mark_cancelled(&mut self) {
        if let Some(prompt) = &mut self.prompt {
            prompt.is_cancelled = true;
        }
    }

    pub fn follow_prompt(&mut self, event: &Report) {
        let Some(prompt) = &mut self.prompt else { return };
        match &mut prompt.progress {
            Progress::Sent => {
                let inserted = event.event().map(|splice: InboxSpliced| splice.inserted).unwrap_or_default();
                if inserted.iter().any(|message| message.source.kind == source::USER) {
                    prompt.progress = Progress::Queued { is_taken: false, last_turn: None, setback: None };
                }
            }
            Progress::Queued { is_taken, last_turn, setback } => {
                *is_taken =
                    *is_taken || event.event().is_some_and(|UserMessage(message)| message.source.kind == source::USER);
                if let Some(TurnEnd { reason, .. }) = event.event() {
                    if *is_taken && matches!(reason, TurnEndReason::Error { .. } | TurnEndReason::MaxTokens { .. }) {
                        setback.get_or_insert_with(|| reason.clone());
                    }
                    *last_turn = Some(reason);
                }
            }
        }
    }

    pub fn settle_prompt_if_idle(&mut self, update: &Report, host: &mut Host) {
        if let Some(StatusChanged { status: Status::Idle }) = update.update()
            && let Some(InFlight { progress: Progress::Queued { .. }, .. }) = self.prompt
        {
            self.settle_prompt(host);
        }
    }

    /// Answers the prompt, if there is one, by how its turns ended.
    pub fn settle_prompt(&mut self, host: &mut Host) {
        let Some(InFlight { request, progress, is_cancelled }) = self.prompt.take() else { return };
        let reason = match progress {
            Progress::Queued { last_turn, setback, .. } if !is_cancelled => setback.or(last_turn),
            _ => None,
        };
        let stop_reason = match reason {
            Some(TurnEndReason::Completed) => acp::StopReason::EndTurn,
            Some(TurnEndReason::MaxTokens { .. }) => acp::StopReason::MaxTokens,
            Some(TurnEndReason::Aborted { .. } | TurnEndReason::Interrupted) | None => acp::StopReason::Cancelled,
            Some(TurnEndReason::Error { error }) => {
                let code = if error.code == code::MISSING_CREDENTIAL { AUTH_REQUIRED } else { Error::INTERNAL };
                return host.refuse(&request, Error { code, ..error.into() });
            }
        };
        host.respond(&request, &acp::PromptResponse::new(stop_reason));
    }
}
