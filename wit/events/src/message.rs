//! Messages: what a model is shown, and what it says.

use std::ops::Add;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    /// Unique within its session.
    pub id: String,
    /// Who speaks.
    pub role: Role,
    /// For a tool's result, the call that it answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// What is said.
    pub content: Vec<Block>,
    /// For a tool's result, whether the call failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub is_error: Option<bool>,
    /// Where the message came from.
    pub source: Source,
    /// What the model that wrote this message needs to see again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
}

impl Message {
    /// A message with no tool call to answer and nothing to replay.
    pub fn new(id: String, role: Role, content: Vec<Block>, source: Source) -> Self {
        Self { id, role, tool_call_id: None, content, is_error: None, source, replay: None }
    }

    /// The text blocks, joined with nothing between.
    pub fn text(&self) -> String {
        text_of(&self.content)
    }

    /// The tool calls, in order.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.content.iter().filter_map(|block| match block {
            Block::ToolCall(call) => Some(call),
            _ => None,
        })
    }
}

/// The text blocks of `content`, joined with nothing between.
pub fn text_of(content: &[Block]) -> String {
    content
        .iter()
        .filter_map(|block| if let Block::Text { text } = block { Some(text.as_str()) } else { None })
        .collect()
}

/// Who speaks in a [`Message`].
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// The system prompt.
    System,
    /// The user, or Oda on the user's side of the conversation.
    User,
    /// The model.
    Assistant,
    /// A tool, with its result.
    Tool,
}

/// One part of a message's content.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Block {
    /// Plain text.
    Text {
        /// The text.
        text: String,
    },
    /// The model's reasoning, as it may be shown.
    Reasoning {
        /// The text.
        text: String,
    },
    /// A request to run a tool.
    ToolCall(ToolCall),
    /// A picture.
    Image {
        /// The picture.
        attachment: Image,
    },
    /// A block from a later version of Oda. Skip it.
    #[serde(other)]
    Unknown,
}

impl Block {
    /// A text block.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }
}

/// A model's request to run a tool.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct ToolCall {
    /// Unique within its session.
    pub id: String,
    /// The tool's name as the model gave it, which may be no tool's.
    pub name: String,
    /// JSON text as the model wrote it, which may be empty or broken.
    pub arguments: String,
}

/// A PNG, JPEG, WebP or GIF picture.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// Such as `image/png`.
    pub mime_type: String,
    /// The bytes, in base64.
    pub data: String,
}

/// Where a message came from.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Source {
    /// One of [`source`], or a profile's own.
    pub kind: String,
    /// What the kind adds, such as a model's `provider` and `model`.
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

impl Source {
    /// A source with no details.
    pub fn new(kind: &str) -> Self {
        Self { kind: kind.to_owned(), details: Map::new() }
    }

    /// Adds a detail.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.details.insert(key.to_owned(), value.into());
        self
    }

    /// A detail that is a string.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.details.get(key)?.as_str()
    }
}

/// The kinds of [`Source`] that the host uses.
pub mod source {
    /// A prompt.
    pub const USER: &str = "user";
    /// A reply, with `provider` and `model`.
    pub const MODEL: &str = "model";
    /// A tool's result, with `callId`.
    pub const TOOL: &str = "tool";
    /// The system prompt.
    pub const SYSTEM_PROMPT: &str = "system-prompt";
    /// The folder and the access mode, with `mode`.
    pub const RUNTIME_CONTEXT: &str = "runtime-context";
    /// Instruction files, with their `paths`.
    pub const AGENT_INSTRUCTIONS: &str = "agent-instructions";
    /// The list of skills.
    pub const SKILL_CATALOG: &str = "skill-catalog";
    /// News of a finished job.
    pub const TOOL_JOBS: &str = "tool-jobs";
    /// A sub-agent's report.
    pub const SUBAGENT_SETTLED: &str = "subagent-settled";
    /// The summary that stands in for compacted messages, with `compactionId`.
    pub const COMPACT_CHECKPOINT: &str = "compact-checkpoint";
    /// The schema that the answer must fit, or why an answer did not.
    pub const OUTPUT_SCHEMA: &str = "output-schema";
}

/// Signatures, encrypted reasoning and the like. They go back unchanged to the provider and model in
/// the message's source, and to no other.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Replay {
    /// The wire format that `data` belongs to, as its adapter names it.
    pub format: String,
    /// Opaque to everyone but that adapter.
    pub data: Value,
}

/// The tokens that one model call used.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// The whole request, cached tokens included.
    pub input_tokens: u64,
    /// The whole reply, reasoning included.
    pub output_tokens: u64,
    /// Input plus output, as the provider counts it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_tokens: Option<u64>,
    /// The part of the input that came from the provider's cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read_tokens: Option<u64>,
    /// The part of the input that was written to that cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_tokens: Option<u64>,
    /// The part of the output that was reasoning.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
}

impl Usage {
    /// Input plus output: what fills the window after the call.
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            total_tokens: self.total_tokens.zip(other.total_tokens).map(|(a, b)| a.saturating_add(b)),
            cache_read_tokens: sum(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_tokens: sum(self.cache_write_tokens, other.cache_write_tokens),
            reasoning_tokens: sum(self.reasoning_tokens, other.reasoning_tokens),
        }
    }
}
