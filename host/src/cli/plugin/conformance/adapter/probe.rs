//! Drives an adapter as the host does, and fails wherever the host would blame it.

use std::collections::HashSet;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use oda_events::{
    Block, Failure, Message, Replay, Role, Source, Usage, adapter::AdapterSettings, source, to_json, tool::ToolSpec,
};
use serde_json::json;

use crate::{
    model::{Finished, Reply, vet},
    plugin::{
        Plugin,
        adapter::{Adapter, Piece, Plan},
    },
};

pub(super) const MODEL: &str = "test-model";
pub(super) const SYSTEM_PROMPT: &str = "system-prompt";
pub(super) const TOOL_DESCRIPTION: &str = "tool-description";
const PROVIDER: &str = "test";

/// An instance, and the host's record of what it holds.
pub(super) struct Probe {
    adapter: Adapter,
    messages: Vec<String>,
    body: Vec<u8>,
}

pub(super) enum Planned {
    Request(Sent),
    Answer,
}

#[derive(Debug, PartialEq)]
pub(super) struct Sent {
    pub path: String,
    pub body: String,
}

/// What a response comes to.
#[derive(Debug, PartialEq)]
pub(super) enum Decoded {
    Finished { content: Vec<Block>, cut_off: bool, usage: Option<Usage>, replay: Option<Replay> },
    Failed(Failure),
}

impl Probe {
    pub(super) async fn new(plugin: &Plugin) -> Result<Self> {
        Self::for_model(plugin, MODEL).await
    }

    pub(super) async fn for_model(plugin: &Plugin, model: &str) -> Result<Self> {
        let parameters = json!({"type": "object", "properties": {"command": {"type": "string"}}});
        let settings = AdapterSettings {
            provider: PROVIDER.to_owned(),
            model: model.to_owned(),
            session_id: "test-session".to_owned(),
            context_window: 128_000,
            system: SYSTEM_PROMPT.to_owned(),
            tools: vec![ToolSpec::new("bash", TOOL_DESCRIPTION, parameters)],
            options: plugin.terms().options.clone(),
            ..AdapterSettings::default()
        };
        let mut adapter = Adapter::new(plugin).await?;
        let configured = adapter.configure(&settings).await?;
        configured.map_err(|refusal| anyhow!("it refuses them, and --option can give it others: {refusal}"))?;
        Ok(Self { adapter, messages: Vec::new(), body: Vec::new() })
    }

    /// An instance that has sent a request, and waits for the response.
    pub(super) async fn waiting(plugin: &Plugin) -> Result<Self> {
        let mut probe = Self::new(plugin).await?;
        probe.request(&[prompt("first-prompt")]).await?;
        Ok(probe)
    }

    /// Tells it what has changed since the last step.
    pub(super) async fn prepare(&mut self, history: &[Message]) -> Result<Planned> {
        let messages: Vec<String> = history.iter().map(to_json).collect();
        let keep = self.messages.iter().zip(&messages).take_while(|(held, message)| held == message).count();
        let append: Vec<&str> = messages[keep..].iter().map(String::as_str).collect();
        let plan = self.adapter.prepare(keep.try_into()?, &append).await?;
        self.messages = messages;
        match plan {
            Plan::Answer(pieces) => match assemble(pieces)? {
                Decoded::Failed(failure) => bail!("it fails without a request: {failure}"),
                Decoded::Finished { .. } => Ok(Planned::Answer),
            },
            Plan::Send(request) => {
                vet::request(&request).map_err(Error::msg)?;
                ensure!(request.keep as usize <= self.body.len(), "its request keeps more bytes than the last one had");
                self.body.truncate(request.keep as usize);
                self.body.extend(request.body);
                Ok(Planned::Request(Sent { path: request.path, body: String::from_utf8_lossy(&self.body).into() }))
            }
        }
    }

    pub(super) async fn request(&mut self, history: &[Message]) -> Result<Sent> {
        match self.prepare(history).await? {
            Planned::Request(sent) => Ok(sent),
            Planned::Answer => bail!("it answers in place of a request"),
        }
    }

    /// Makes an attempt whose response arrives in these reads.
    pub(super) async fn decode(&mut self, status: u16, reads: impl IntoIterator<Item = &[u8]>) -> Result<Decoded> {
        let mut pieces = self.abandon(status, reads).await?;
        if !has_outcome(&pieces) {
            pieces.extend(self.adapter.finish().await?);
        }
        assemble(pieces)
    }

    /// Makes an attempt, and drops it after these reads.
    pub(super) async fn abandon(&mut self, status: u16, reads: impl IntoIterator<Item = &[u8]>) -> Result<Vec<Piece>> {
        let content_type = if status == 200 { "text/event-stream" } else { "application/json" };
        self.adapter.respond(status, &[("content-type", content_type)]).await?;
        let mut pieces = Vec::new();
        for read in reads {
            let more = self.adapter.decode(read).await?;
            let has_ended = has_outcome(&more);
            pieces.extend(more);
            if has_ended {
                break;
            }
        }
        Ok(pieces)
    }
}

fn has_outcome(pieces: &[Piece]) -> bool {
    pieces.iter().any(|piece| matches!(piece, Piece::Outcome(_)))
}

fn assemble(pieces: Vec<Piece>) -> Result<Decoded> {
    let (mut reply, mut opened, mut closed) = (Reply::default(), HashSet::new(), 0);
    for piece in pieces {
        match &piece {
            Piece::Open(block) => ensure!(opened.insert(block.index), "its reply opens block {} twice", block.index),
            Piece::Close(_) => closed += 1,
            Piece::Delta(_) | Piece::Outcome(_) => {}
        }
        reply.take(piece).map_err(Error::msg)?;
    }
    match reply.finish().context("its reply has no outcome")? {
        Ok(Finished { content, cut_off, usage, replay }) => {
            ensure!(closed == opened.len(), "its reply finishes with a block open");
            Ok(Decoded::Finished { content, cut_off, usage, replay })
        }
        Err(setback) => Ok(Decoded::Failed(setback.failure)),
    }
}

pub(super) fn prompt(text: &str) -> Message {
    Message::new(text.to_owned(), Role::User, vec![Block::text(text)], Source::new(source::USER))
}

/// A reply from [`MODEL`], followed by a result for each of its calls.
pub(super) fn exchange(id: &str, mut content: Vec<Block>, replay: Option<Replay>) -> Vec<Message> {
    let mut results = Vec::new();
    for block in &mut content {
        let Block::ToolCall(call) = block else { continue };
        if call.id.is_empty() {
            call.id = format!("{id}-{}", results.len());
        }
        let output = vec![Block::text(format!("result-of-{}", call.id))];
        let result = Message::new(format!("result-{}", call.id), Role::Tool, output, Source::new(source::TOOL));
        results.push(Message { tool_call_id: Some(call.id.clone()), is_error: Some(false), ..result });
    }
    let source = Source::new(source::MODEL).with("provider", PROVIDER).with("model", MODEL);
    [Message { replay, ..Message::new(id.to_owned(), Role::Assistant, content, source) }]
        .into_iter()
        .chain(results)
        .collect()
}
