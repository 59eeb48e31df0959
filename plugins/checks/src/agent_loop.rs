//! `agent-loop`: each request is the one that the log gives.

use oda_guest::{
    check::{Joined, Observation},
    events::{
        Digest, Kind,
        event::{
            AssistantMessage, CompactionPruned, Replace, RequestHeader, Route, StepEnd, StepStart, SurfaceOp,
            SystemMessage, ToolResult, UserMessage,
        },
        observation::RequestBuilt,
        to_json,
    },
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    Part, Verdict,
    shared::{Carried, Span, Step, ensure, is_late, system_digest},
};

pub(crate) struct AgentLoop {
    is_late: bool,
    step: Span<Step>,
    /// The route and the tools of the latest header.
    header: Option<(Route, Digest)>,
    system: Option<Digest>,
    /// None if the check joined late.
    history: Option<History>,
}

#[derive(Deserialize)]
struct Logged<'a> {
    #[serde(borrow)]
    header: Header<'a>,
}

#[derive(Deserialize)]
struct Header<'a> {
    config: Route,
    #[serde(borrow)]
    tools: &'a RawValue,
}

impl Part for AgentLoop {
    const KINDS: &[&str] = &[
        RequestBuilt::KIND,
        SystemMessage::KIND,
        UserMessage::KIND,
        AssistantMessage::KIND,
        ToolResult::KIND,
        CompactionPruned::KIND,
    ];
    const BACKGROUND: &[&str] = &[StepStart::KIND, StepEnd::KIND, RequestHeader::KIND];

    fn open(joined: Joined<'_>) -> Self {
        let is_late = is_late(joined);
        let system = (!is_late).then(|| Digest::of(""));
        Self { is_late, step: Span::new(joined), header: None, system, history: (!is_late).then(History::default) }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        match observation.kind() {
            RequestBuilt::KIND => self.compare(&observation.data()?)?,
            StepStart::KIND => self.step = Span::Open(observation.data()?),
            StepEnd::KIND => self.step = Span::Closed,
            SystemMessage::KIND => self.system = Some(system_digest(observation)?),
            RequestHeader::KIND => {
                let Logged { header } = observation.data()?;
                self.header = Some((header.config, Digest::of(header.tools.get())));
            }
            _ => self.history.as_mut().map_or(Ok(()), |history| history.take(observation))?,
        }
        Ok(())
    }
}

impl AgentLoop {
    fn compare(&mut self, request: &RequestBuilt) -> Verdict {
        self.step.require("the request", Step { turn: request.turn, step: request.step })?;
        match &self.header {
            Some((route, tools)) => {
                let asked = &request.config;
                ensure!(asked == route, "the request asks {}, but the header says {}", to_json(asked), to_json(route));
                ensure!(request.tools == *tools, "the request's tools differ from the logged header's");
            }
            None => ensure!(self.is_late, "a request is built, but the log has no request/header"),
        }
        let is_logged = self.system.is_none_or(|logged| logged == request.system);
        ensure!(is_logged, "the request's system prompt differs from the logged one");
        if let Some(history) = &mut self.history {
            let (sent, logged) = (request.message_count, history.messages.len());
            ensure!(sent == logged, "the request has {sent} messages, but the log gives {logged}");
            ensure!(
                request.messages == history.digest(),
                "the request's messages differ from those that the log gives"
            );
        }
        Ok(())
    }
}

/// The model's history as the log gives it, the system prompt aside.
#[derive(Default)]
struct History {
    /// The seq and the digest of each message.
    messages: Vec<(u64, Digest)>,
    /// The chain over the first `chained` of them, so that a step pays only for what is new.
    chain: Digest,
    chained: usize,
}

impl History {
    fn take(&mut self, observation: &Observation) -> Verdict {
        let (Some(seq), Some(operation)) = (observation.seq(), observation.surface_op()?) else { return Ok(()) };
        let json: &RawValue = if observation.is::<UserMessage>() {
            observation.data()?
        } else {
            observation.data::<Carried<_>>()?.message
        };
        let message = (seq, Digest::of(json.get()));
        match operation {
            SurfaceOp::Append => self.messages.push(message),
            SurfaceOp::Replace(Replace { start_seq, end_seq }) => {
                let position = |wanted: u64| self.messages.iter().position(|(seq, _)| *seq == wanted);
                let range = position(start_seq).zip(position(end_seq)).filter(|(start, end)| start <= end);
                let (start, end) = range.ok_or_else(|| {
                    format!("seq {seq} replaces the messages {start_seq} to {end_seq}, which are no run of the history")
                })?;
                self.messages.splice(start..=end, [message]);
                (self.chain, self.chained) = (Digest::default(), 0);
            }
        }
        Ok(())
    }

    fn digest(&mut self) -> Digest {
        self.chain = self.messages[self.chained..].iter().fold(self.chain, |chain, (_, message)| chain.chain(*message));
        self.chained = self.messages.len();
        self.chain
    }
}
