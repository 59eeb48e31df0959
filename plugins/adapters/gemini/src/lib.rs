//! The adapter for Google's `generateContent` format.

mod request;
mod stream;
#[cfg(test)]
mod tests;

use oda_guest::{
    adapter::{Adapter, AdapterSettings, Endpoint, Event, Reply, Run, Turn},
    events::Failure,
};
use serde::Deserialize;
use serde_json::{Map, Value};

/// The operator's options.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Gemini {
    thinking: Thinking,
    extra_body: Map<String, Value>,
}

/// How an effort level is asked for.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Thinking {
    /// Gemini 3 and later.
    #[default]
    Level,
    /// Gemini 2.5, which takes a number of tokens.
    Budget,
    /// A model that does not reason, and refuses to be asked for its thoughts.
    Unsupported,
}

impl Adapter for Gemini {
    const FORMAT: &str = "gemini";
    type State = Run;

    fn endpoint(&self, settings: &AdapterSettings) -> Result<Endpoint, String> {
        let (path, body) = (request::path(&settings.model), request::body(self.thinking, settings)?);
        Endpoint::post(path, body, "contents").extra_body(&self.extra_body)
    }

    fn encode(&self, turn: Turn<'_>) -> Vec<Value> {
        request::contents(turn)
    }

    fn decode(&self, run: &mut Run, event: Event<'_>, reply: &mut Reply) -> Result<(), Failure> {
        stream::handle(run, event, reply)
    }
}

oda_guest::export_adapter!(Gemini);
