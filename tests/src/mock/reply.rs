//! What the model says, written once for all APIs.

use serde_json::{Value, json};

use super::Gate;

/// One scripted response. Start with a constructor, and chain the `and_` methods for what follows in the stream.
#[derive(Clone)]
pub struct Reply {
    pub(super) parts: Vec<Part>,
    pub(super) form: Form,
    pub(super) headers: Vec<(String, String)>,
    pub(super) usage: Reported,
    pub(super) ending: Ending,
}

/// Why the model stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Finish {
    /// It had said everything. This is the default without calls.
    Stop,
    /// It wants its calls run. This is the default with calls.
    ToolCalls,
    /// It reached the output limit.
    MaxTokens,
    /// It was filtered, or refused.
    Refusal,
}

#[derive(Clone)]
pub(super) enum Part {
    Text(String),
    Reasoning(String),
    /// A call without an id gets a new one each time that the reply is sent.
    Call {
        id: Option<String>,
        name: String,
        arguments: String,
    },
    Raw(Vec<u8>),
    Error(String),
    Wait(Gate),
}

#[derive(Clone)]
pub(super) enum Form {
    /// The parts, between the API's opening and closing events.
    Stream,
    /// The parts alone.
    Bare,
    /// A status, and a message in the API's error format.
    Error(u16, String),
    /// A status, and a body as given.
    Status(u16, String),
}

#[derive(Clone, Copy)]
pub(super) enum Reported {
    Measured,
    Given(Usage),
    Nothing,
}

#[derive(Clone, Copy)]
pub(super) struct Usage {
    pub(super) input: usize,
    pub(super) output: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Ending {
    Natural,
    Finish(Finish),
    Close,
    Stall,
}

impl Reply {
    /// A complete reply with no content.
    pub fn empty() -> Self {
        Self::of(Form::Stream)
    }

    /// A reply that begins with text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::empty().and_text(text)
    }

    /// A reply that begins with reasoning.
    pub fn reasoning(text: impl Into<String>) -> Self {
        Self::empty().and_reasoning(text)
    }

    /// A reply that begins with a tool call.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::empty().and_call(name, arguments)
    }

    /// A reply that begins with a call of the `bash` tool.
    pub fn bash(command: &str) -> Self {
        Self::call("bash", json!({"command": command}))
    }

    /// A stream of exactly these bytes, with no opening or closing events added.
    pub fn raw(bytes: impl Into<Vec<u8>>) -> Self {
        Self::of(Form::Bare).and_raw(bytes)
    }

    /// An error status, with the message in the API's own format.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self::of(Form::Error(status, message.into()))
    }

    /// A status with exactly this body.
    pub fn status(status: u16, body: impl Into<String>) -> Self {
        Self::of(Form::Status(status, body.into()))
    }

    /// Adds a chunk of text. Neighbouring chunks make one block.
    pub fn and_text(self, text: impl Into<String>) -> Self {
        self.and(Part::Text(text.into()))
    }

    /// Adds a block of reasoning, which is signed where the API has signatures.
    pub fn and_reasoning(self, text: impl Into<String>) -> Self {
        self.and(Part::Reasoning(text.into()))
    }

    /// Adds a tool call.
    pub fn and_call(self, name: &str, arguments: Value) -> Self {
        self.and(Part::Call { id: None, name: name.to_owned(), arguments: arguments.to_string() })
    }

    /// Adds a tool call with a chosen id, and arguments that need not be JSON.
    pub fn and_call_as(self, id: &str, name: &str, arguments: impl Into<String>) -> Self {
        self.and(Part::Call { id: Some(id.to_owned()), name: name.to_owned(), arguments: arguments.into() })
    }

    /// Adds bytes to the stream as they are.
    pub fn and_raw(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.and(Part::Raw(bytes.into()))
    }

    /// Ends the stream with the API's event for a server error.
    pub fn and_error(self, message: impl Into<String>) -> Self {
        self.and(Part::Error(message.into()))
    }

    /// Sends what came before, and goes on once the gate is open.
    pub fn and_wait(self, gate: &Gate) -> Self {
        self.and(Part::Wait(gate.clone()))
    }

    /// Adds a response header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Reports these token counts, in place of the measured ones.
    pub fn usage(self, input: usize, output: usize) -> Self {
        Self { usage: Reported::Given(Usage { input, output }), ..self }
    }

    /// Reports no token counts.
    pub fn without_usage(self) -> Self {
        Self { usage: Reported::Nothing, ..self }
    }

    /// Gives this finish reason, whatever the content.
    pub fn finish(self, finish: Finish) -> Self {
        Self { ending: Ending::Finish(finish), ..self }
    }

    /// Drops the connection in place of finishing.
    pub fn then_close(self) -> Self {
        Self { ending: Ending::Close, ..self }
    }

    /// Stays silent in place of finishing, until the client hangs up.
    pub fn then_stall(self) -> Self {
        Self { ending: Ending::Stall, ..self }
    }

    fn of(form: Form) -> Self {
        Self { parts: Vec::new(), form, headers: Vec::new(), usage: Reported::Measured, ending: Ending::Natural }
    }

    fn and(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }
}
