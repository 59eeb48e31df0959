//! The adapter for OpenAI's Responses format. It stores nothing with the provider: each request holds the history.

mod request;
mod stream;
#[cfg(test)]
mod tests;

use oda_guest::{
    adapter::{Adapter, AdapterSettings, Endpoint, Event, Reply, Turn},
    events::Failure,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The operator's options.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Responses {
    reasoning_summary: Summary,
    extra_body: Map<String, Value>,
}

/// How much of its reasoning the model is asked to show.
#[derive(Clone, Copy, Default, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Summary {
    #[default]
    Auto,
    Concise,
    Detailed,
    Off,
}

impl Adapter for Responses {
    const FORMAT: &str = "responses";
    type State = stream::Stream;

    fn endpoint(&self, settings: &AdapterSettings) -> Result<Endpoint, String> {
        Endpoint::post("/responses", request::body(self, settings), "input").extra_body(&self.extra_body)
    }

    fn encode(&self, turn: Turn<'_>) -> Vec<Value> {
        request::items(turn)
    }

    fn decode(&self, stream: &mut Self::State, event: Event<'_>, reply: &mut Reply) -> Result<(), Failure> {
        stream.handle(event, reply)
    }
}

oda_guest::export_adapter!(Responses);
