//! A model request, in one shape for all APIs.

use std::time::Instant;

use serde_json::Value;

use super::Api;

/// What the mock received.
#[derive(Debug)]
pub struct Request {
    /// The API that the path selected.
    pub api: Api,
    /// The path and query.
    pub path: String,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body as it was sent.
    pub body: Value,
    /// The model's name.
    pub model: String,
    /// The system prompt.
    pub system: String,
    /// The tools on offer.
    pub tools: Vec<Tool>,
    /// The conversation.
    pub messages: Vec<Message>,
    /// Which of the mock's connections carried it, counting from 1.
    pub connection: usize,
    /// When it arrived.
    pub received: Instant,
}

/// A tool that the model may call.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Tool {
    /// Its name.
    pub name: String,
    /// What the model is told about it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

/// One message. Each tool result, and each text block from the user, is a message of its own.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Message {
    /// Who speaks.
    pub role: Role,
    /// Its text.
    pub text: String,
    /// The reasoning and signatures that an assistant message replays.
    pub thoughts: Vec<Thought>,
    /// An assistant message's calls.
    pub calls: Vec<Call>,
    /// Its images.
    pub images: Vec<Image>,
    /// The call that a tool message answers; otherwise empty.
    pub call_id: String,
}

/// Who speaks in a message.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Role {
    /// The user, or the runtime on the user's side.
    #[default]
    User,
    /// The model.
    Assistant,
    /// A tool's result.
    Tool,
}

/// Replayed reasoning. Either part may be absent, depending on the API.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Thought {
    /// The readable part.
    pub text: String,
    /// The signature or encrypted content.
    pub signature: Option<String>,
}

/// A tool call in the history.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Call {
    /// Its id.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The parsed arguments.
    pub arguments: Value,
}

/// An inline image.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Image {
    /// Its media type.
    pub mime: String,
    /// Its bytes in Base64.
    pub data: String,
}

impl Request {
    /// The value of a header, by its lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The tools' names, in order.
    pub fn tool_names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool.name.as_str()).collect()
    }

    /// A tool that has to be on offer.
    #[track_caller]
    pub fn tool(&self, name: &str) -> &Tool {
        let found = self.tools.iter().find(|tool| tool.name == name);
        let Some(tool) = found else { panic!("no tool {name} among {:?}", self.tool_names()) };
        tool
    }

    /// The text of each message with this role.
    pub fn texts(&self, role: Role) -> Vec<&str> {
        self.messages.iter().filter(|message| message.role == role).map(|message| message.text.as_str()).collect()
    }

    /// The text of each tool result.
    pub fn tool_results(&self) -> Vec<&str> {
        self.texts(Role::Tool)
    }

    /// How many replies of the model the history holds.
    pub fn replies(&self) -> usize {
        self.texts(Role::Assistant).len()
    }

    /// The messages after the model's last reply: what this request asks it to answer.
    pub fn fresh(&self) -> &[Message] {
        self.messages.rsplit(|message| message.role == Role::Assistant).next().unwrap_or_default()
    }

    /// Whether the system prompt or any message contains `text`.
    pub fn mentions(&self, text: &str) -> bool {
        self.system.contains(text) || self.messages.iter().any(|message| message.text.contains(text))
    }

    /// Whether a [fresh](Request::fresh) message contains `text`.
    pub fn fresh_mentions(&self, text: &str) -> bool {
        self.fresh().iter().any(|message| message.text.contains(text))
    }

    /// Whether compaction is asking for a summary, rather than the agent for its next step.
    pub fn asks_for_summary(&self) -> bool {
        self.system.starts_with("You summarise")
    }

    /// The request's size as the mock counts it: four bytes of content to a token.
    pub fn tokens(&self) -> usize {
        let tools = self.tools.iter().map(|tool| tool.name.len() + tool.description.len() + json_size(&tool.schema));
        let messages = self.messages.iter().map(|message| {
            let thoughts: usize = message.thoughts.iter().map(|thought| thought.text.len()).sum();
            let calls: usize = message.calls.iter().map(|call| call.name.len() + json_size(&call.arguments)).sum();
            message.text.len() + thoughts + calls
        });
        tokens_in(self.system.len() + tools.chain(messages).sum::<usize>())
    }
}

pub(super) fn tokens_in(bytes: usize) -> usize {
    bytes.div_ceil(4)
}

fn json_size(value: &Value) -> usize {
    value.to_string().len()
}
