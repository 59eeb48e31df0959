//! What a family of tools must provide, and what its calls take and give.

use std::{fmt, rc::Rc};

use futures_util::future::LocalBoxFuture;
use oda_events::{
    Block, Failure, Mode, code,
    event::Event,
    tool::{Diff, ToolMeta, ToolSpec},
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::Context;

/// Related tools and their state, for one agent. Creating one must cost next to nothing, since most
/// sessions use few of their tools.
pub trait Toolset {
    /// The tools on offer, in an order that is the same after a restart.
    fn tools(&self) -> Vec<Tool>;

    /// Runs one of them. When `call.cancel` fires, it stops its work and returns soon; the future is
    /// always driven to its end.
    fn call(&self, call: Call) -> LocalBoxFuture<'_, Result<Output, ToolError>>;

    /// The change that `call` would make, to show whoever is asked to approve it.
    fn preview(&self, _call: &Call) -> Option<Diff> {
        None
    }

    /// Takes back what a stored session remembers. It is shown each `todo/write` and `tool/result`
    /// of the log, in order, before any call.
    fn restore(&self, _event: &Event<'_>) {}

    /// Readies the tools for another access mode, or says why it cannot change now.
    fn leave_mode(&self) -> LocalBoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// Ends all that the tools own, and returns once it is gone. The log is still open, but checks can
    /// no longer refuse an event.
    fn close(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// A tool, and how the pipeline treats it.
#[derive(Clone, Debug)]
pub struct Tool {
    /// What the model is told.
    pub spec: ToolSpec,
    /// It only reads or delegates, so neighbouring calls may overlap.
    pub overlaps: bool,
    /// The pipeline adds `sandbox_permissions` and `justification` to its arguments, and asks for approval.
    pub escalates: bool,
    /// The pipeline validates its arguments against the schema. Native tools do that by parsing them.
    pub validated: bool,
}

impl Tool {
    /// A tool that runs alone, under the session's mode.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { spec: ToolSpec::new(name, description, parameters), overlaps: false, escalates: false, validated: false }
    }

    /// Sets [`Tool::overlaps`].
    #[must_use]
    pub fn overlapping(self) -> Self {
        Self { overlaps: true, ..self }
    }

    /// Sets [`Tool::escalates`].
    #[must_use]
    pub fn escalating(self) -> Self {
        Self { escalates: true, ..self }
    }

    /// Sets [`Tool::validated`].
    #[must_use]
    pub fn validating(self) -> Self {
        Self { validated: true, ..self }
    }
}

/// One call of a tool.
#[derive(Clone)]
pub struct Call {
    /// The tool.
    pub name: String,
    /// A JSON object, without the arguments that ask for wider access.
    pub arguments: Value,
    /// The mode to run under: the session's, or a wider one that was approved for this call.
    pub mode: Mode,
    /// Fires when the turn is stopped.
    pub cancel: CancellationToken,
    /// The agent that makes the call. Background work may keep it until [`Toolset::close`].
    pub context: Rc<dyn Context>,
}

impl Call {
    /// The arguments as a type, or `INVALID_ARGS` with the one at fault.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ToolError> {
        serde_path_to_error::deserialize(&self.arguments)
            .map_err(|error| ToolError::invalid(format!("invalid arguments for {}: {error}", self.name)))
    }
}

/// The result of a call that worked. The pipeline shortens one that is too long for the model.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// What the model reads.
    pub content: Vec<Block>,
    /// What is recorded beside it.
    pub meta: ToolMeta,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        Self { content: vec![Block::Text { text }], meta: ToolMeta::default() }
    }
}

/// Why a call gave no output.
#[derive(Debug)]
pub enum ToolError {
    /// The model is told, and the turn goes on.
    Failed {
        /// A stable code.
        code: &'static str,
        /// The cause and the remedy.
        message: String,
    },
    /// A check or the log refused, so the turn stops. `?` turns a [`Context`]'s failure into this.
    Halt(Failure),
}

impl ToolError {
    /// A failure with a code of its own.
    pub fn coded(code: &'static str, message: impl fmt::Display) -> Self {
        Self::Failed { code, message: message.to_string() }
    }

    /// A failure with the general code.
    pub fn failed(message: impl fmt::Display) -> Self {
        Self::coded(code::TOOL_FAILED, message)
    }

    /// The arguments cannot be used.
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::coded(code::INVALID_ARGS, message)
    }
}

impl From<Failure> for ToolError {
    fn from(failure: Failure) -> Self {
        Self::Halt(failure)
    }
}

/// What a result says when the sandbox has denied a write under `mode`.
pub fn denial_note(mode: Mode) -> String {
    format!(
        "[sandbox: denied] The access mode is {mode}. If the task needs this, repeat the call with sandbox_permissions \
         and a justification to ask for approval. The operator can also add a folder to the setting sandbox.writable."
    )
}
