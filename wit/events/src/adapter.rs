//! What an adapter is told, and how its replies end.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Failure, Replay, Usage, tool::ToolSpec};

/// Everything about a conversation but its messages. It is fixed for the life of an instance.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AdapterSettings {
    /// The operator's name for the provider.
    pub provider: String,
    /// The provider's name for the model.
    pub model: String,
    /// The session, for providers that key their caches by it.
    pub session_id: String,
    /// The tokens that a request and its reply may fill; zero if unknown.
    pub context_window: u64,
    /// The cap on a reply's tokens, if there is one.
    pub max_tokens: Option<u64>,
    /// One of the levels that the model declares. Without one, send none.
    pub reasoning_effort: Option<String>,
    /// Whether the model takes images. If not, say in text that one was left out.
    pub images: bool,
    /// The system prompt, which may be empty.
    pub system: String,
    /// The tools, in the order to send them.
    pub tools: Vec<ToolSpec>,
    /// The provider's `options` with the model's laid over them. The adapter validates these.
    pub options: Map<String, Value>,
}

/// How a reply ended.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Outcome {
    /// The protocol's own end marker arrived.
    Finished {
        /// The reply hit the token cap, so its tool calls must not run.
        #[serde(default)]
        cut_off: bool,
        /// None if the provider reported none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
        /// Stored with the message.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replay: Option<Replay>,
    },
    /// The reply is to be discarded. The code decides whether the host tries again; the host itself
    /// reads the headers that say when.
    Failed {
        /// What went wrong.
        failure: Failure,
        /// What the attempt cost, if the provider said.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
    },
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self::Failed { failure, usage: None }
    }
}
