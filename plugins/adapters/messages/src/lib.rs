//! The adapter for Anthropic's Messages format, which DeepSeek and others also serve.

mod request;
mod stream;
#[cfg(test)]
mod tests;

use oda_guest::{
    adapter::{Adapter, AdapterSettings, Endpoint, Event, Reply, Turn},
    events::Failure,
};
use serde::Deserialize;
use serde_json::{Map, Value};

/// The operator's options.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Messages {
    thinking: Thinking,
    thinking_replay: ThinkingReplay,
    cache: Cache,
    extra_body: Map<String, Value>,
}

/// How an effort level is asked for.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Thinking {
    /// Current Claude models.
    #[default]
    Adaptive,
    /// Older ones, which take a number of tokens.
    Budget,
    /// DeepSeek, which takes a level with the type `enabled`.
    Enabled,
}

/// Which of the model's earlier thinking blocks it gets back.
#[derive(Clone, Copy, Default, Eq, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ThinkingReplay {
    /// Those that are signed, while nothing before them has changed. Claude refuses any other.
    #[default]
    Intact,
    /// All of them. DeepSeek refuses a call that comes without its thinking.
    Always,
}

/// How long the provider is asked to cache a request.
#[derive(Clone, Copy, Default, Deserialize)]
enum Cache {
    #[default]
    #[serde(rename = "5m")]
    FiveMinutes,
    #[serde(rename = "1h")]
    OneHour,
    #[serde(rename = "off")]
    Off,
}

impl Adapter for Messages {
    const FORMAT: &str = "messages";
    type State = stream::Stream;

    fn endpoint(&self, settings: &AdapterSettings) -> Result<Endpoint, String> {
        Endpoint::post("/v1/messages", request::body(self, settings)?, "messages")
            .header("anthropic-version", "2023-06-01")
            .extra_body(&self.extra_body)
    }

    fn encode(&self, turn: Turn<'_>) -> Vec<Value> {
        vec![request::message(self, turn)]
    }

    fn decode(&self, stream: &mut Self::State, event: Event<'_>, reply: &mut Reply) -> Result<(), Failure> {
        stream.handle(event, reply)
    }
}

oda_guest::export_adapter!(Messages);
