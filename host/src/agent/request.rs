//! A step's model call, with its retries.

use std::{collections::HashSet, mem, rc::Rc};

use oda_events::{
    Block, Digest, Failure, Message, Role, Source, code,
    event::{AssistantAttempt, AssistantMessage, Retry, RetryStarted, TurnEndReason},
    observation::{ReplyStreamed, RequestBuilt},
    source,
    update::{Delta, DeltaKind},
};

use super::turn::{Ended, Turn};
use crate::{
    model::{Batch, Conversation, Finished, Reply, Setback},
    session::{Draft, estimate_tokens, new_id},
};

/// A reply that is in the log.
pub(super) struct Replied {
    pub message: Message,
    pub cut_off: bool,
}

impl Turn<'_> {
    /// Asks the model until it replies or the retries are spent. Compacts first if the request is too
    /// large, and once more if the provider says that it is.
    pub(super) async fn request(&mut self) -> Result<Replied, Ended> {
        let Self { agent, stop, number: turn, step, .. } = *self;
        let (session, settings) = (&agent.session, &agent.agents.config.retry);
        self.compact_if_full().await?;

        let (retry_id, mut retry, mut has_overflowed) = (new_id(), 0, false);
        let mut is_prepared = false;
        loop {
            let (message_id, mut reply) = (new_id(), Reply::default());
            let attempted = self.attempt(&mut is_prepared, &message_id, &mut reply).await;
            let setback = match attempted {
                Ok(Ok(finished)) => return Ok(self.log_reply(message_id, finished, false).await?),
                Ok(Err(setback)) => setback,
                Err(ended) => {
                    self.log_partial(message_id, reply.into_partial(), &ended).await?;
                    return Err(ended);
                }
            };
            agent.manner.budget.spend(setback.usage.map_or(0, |usage| usage.total()));
            let (failure, usage) = (setback.failure.clone(), setback.usage);
            session.commit(&AssistantAttempt { turn, step, message_id, failure: failure.clone(), usage }).await?;

            if failure.code == code::CONTEXT_WINDOW_EXCEEDED && !has_overflowed && self.compact_by_force().await? {
                (has_overflowed, is_prepared) = (true, false);
                continue;
            }
            retry += 1;
            let delay = setback.delay(retry, settings)?;
            agent.manner.budget.check_tokens()?;
            let (provider, delay_ms) = (self.model.route().provider.clone(), delay.as_millis() as u64);
            let max_retries = settings.max_retries;
            session
                .commit(&Retry {
                    retry_id: retry_id.clone(),
                    turn,
                    step,
                    provider,
                    retry,
                    max_retries,
                    delay_ms,
                    failure,
                })
                .await?;
            stop.unless(tokio::time::sleep(delay)).await?;
            session.commit(&RetryStarted { retry_id: retry_id.clone(), turn, step, retry }).await?;
        }
    }

    /// The outer error ends the turn; the inner one may be retried.
    async fn attempt(
        &mut self,
        is_prepared: &mut bool,
        message_id: &str,
        reply: &mut Reply,
    ) -> Result<Result<Finished, Setback>, Ended> {
        let mut conversation = match self.conversation.take() {
            Some(conversation) if *is_prepared => conversation,
            conversation => match self.stop.unless(self.prepare(conversation)).await? {
                Ok(conversation) => conversation,
                Err(failure) => return Ok(Err(failure.into())),
            },
        };
        if !mem::replace(is_prepared, true) {
            self.show_request(&conversation).await?;
        }
        let Self { agent, number: turn, step, .. } = *self;
        let show = |kind, text| {
            if agent.manner.stream {
                agent
                    .agents
                    .audience
                    .delta(agent.session.id(), Delta { turn, step, message_id: message_id.to_owned(), kind, text });
            }
        };
        let streamed = self.stream(&mut conversation, message_id, reply, &show).await;
        self.conversation = Some(conversation);
        streamed
    }

    /// Brings the adapter up to date with the history.
    async fn prepare(&self, conversation: Option<Conversation>) -> Result<Conversation, Failure> {
        let (session, preamble) = (&self.agent.session, self.system.digest.chain(self.menu.digest()));
        let mut conversation =
            match conversation.or_else(|| Conversation::resume(&self.adapter, session.id(), &self.model, preamble)) {
                Some(conversation) => conversation,
                None => {
                    let settings =
                        self.model.settings(session.id(), &self.system.text, self.menu.specs().cloned().collect());
                    Conversation::start(self.adapter.clone(), &self.model, preamble, &settings).await?
                }
            };
        let (keep, new): (usize, Vec<Rc<str>>) = {
            let state = session.state();
            let keep = conversation.shared_with(state.history.entries());
            (keep, state.history.entries()[keep..].iter().map(|entry| entry.json.clone()).collect())
        };
        conversation.prepare(keep, &new.iter().map(|json| &**json).collect::<Vec<_>>()).await?;
        Ok(conversation)
    }

    async fn show_request(&self, conversation: &Conversation) -> Result<(), Failure> {
        let (message_count, messages) = conversation.holds();
        let request = RequestBuilt {
            turn: self.number,
            step: self.step,
            config: self.model.route().clone(),
            adapter: self.model.adapter.to_string(),
            adapter_registered: *self.adapter.name() == self.model.adapter,
            tools: self.menu.digest(),
            system: self.system.digest,
            message_count,
            messages,
        };
        self.agent.session.observe(&request).await
    }

    /// Sends what `conversation` has prepared, and gathers the answer in `reply`. The checks see each
    /// batch before anyone is shown its text.
    pub(super) async fn stream(
        &self,
        conversation: &mut Conversation,
        message_id: &str,
        reply: &mut Reply,
        show: &dyn Fn(DeltaKind, String),
    ) -> Result<Result<Finished, Setback>, Ended> {
        let Self { agent, stop, .. } = *self;
        let mut stream = match stop.unless(agent.agents.models.attempt(conversation)).await? {
            Ok(stream) => stream,
            Err(setback) => return Ok(Err(setback)),
        };
        loop {
            let Batch { pieces, ended } = match stop.unless(stream.next()).await? {
                Ok(batch) => batch,
                Err(failure) => return Ok(Err(failure.into())),
            };
            if ended || !pieces.is_empty() {
                let shapes = pieces.iter().map(Reply::shape).collect();
                agent
                    .session
                    .observe(&ReplyStreamed { message_id: message_id.to_owned(), pieces: shapes, ended })
                    .await?;
            }
            for piece in pieces {
                match reply.take(piece) {
                    Ok(Some((kind, text))) => show(kind, text),
                    Ok(None) => {}
                    Err(fault) => return Ok(Err(stream.blame(fault).into())),
                }
            }
            if ended {
                return Ok(match reply.finish() {
                    Some(outcome) => outcome.map_err(|setback| stream.explain(setback)),
                    None => Err(stream.blame("its reply has no outcome".to_owned()).into()),
                });
            }
            stop.unless(agent.agents.audience.caught_up()).await?;
        }
    }

    /// Settles the deltas of a reply whose turn has `ended`: a stop keeps their text, and a refusal discards it.
    async fn log_partial(&self, message_id: String, content: Vec<Block>, ended: &Ended) -> Result<(), Failure> {
        match &ended.0 {
            _ if content.is_empty() => Ok(()),
            TurnEndReason::Error { error } if self.stop.reason().is_none() => self.discard(message_id, error).await,
            _ => self
                .log_reply(message_id, Finished { content, cut_off: false, usage: None, replay: None }, true)
                .await
                .map(drop),
        }
    }

    async fn discard(&self, message_id: String, failure: &Failure) -> Result<(), Failure> {
        let attempt =
            AssistantAttempt { turn: self.number, step: self.step, message_id, failure: failure.clone(), usage: None };
        self.agent.session.writer().await.force().commit(&attempt).await.map(drop)
    }

    async fn log_reply(&self, id: String, finished: Finished, interrupted: bool) -> Result<Replied, Failure> {
        let Finished { mut content, cut_off, usage, replay } = finished;
        self.name_calls(&mut content);
        let route = self.model.route();
        let source = Source::new(source::MODEL).with("provider", &*route.provider).with("model", &*route.model);
        let message = Message { replay, ..Message::new(id, Role::Assistant, content, source) };
        let event = AssistantMessage { turn: self.number, step: self.step, message, usage, interrupted };
        if let Err(failure) = self.agent.session.commit(Draft::from(&event).appended()).await {
            return self.discard(event.message.id, &failure).await.and(Err(failure));
        }
        self.agent.manner.budget.spend(usage.map_or_else(|| self.request_tokens(), |usage| usage.total()));
        Ok(Replied { message: event.message, cut_off })
    }

    /// Gives each call an id of its own. Some providers send none, and some repeat theirs in each reply.
    fn name_calls(&self, content: &mut [Block]) {
        let (state, mut in_reply) = (self.agent.session.state(), HashSet::new());
        for block in content {
            let Block::ToolCall(call) = block else { continue };
            let digest = Digest::of(&call.id);
            if call.id.is_empty() || state.call_ids.contains(&digest) || !in_reply.insert(digest) {
                call.id = format!("call_{:.24}", new_id().replace('-', ""));
            }
        }
    }

    /// The size of a request for the history as it stands.
    pub(super) fn request_tokens(&self) -> u64 {
        let state = self.agent.session.state();
        match state.measured {
            Some((counted, estimated_then)) => {
                counted.saturating_add(state.history.tokens().saturating_sub(estimated_then))
            }
            None => self.estimated_tokens(),
        }
    }

    /// The same, without the provider's count.
    pub(super) fn estimated_tokens(&self) -> u64 {
        self.preamble_tokens() + self.agent.session.state().history.tokens()
    }

    /// An estimate of the system prompt and the tools.
    pub(super) fn preamble_tokens(&self) -> u64 {
        estimate_tokens(&self.system.text) + self.menu.tokens()
    }
}
