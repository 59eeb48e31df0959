//! The adapter for OpenAI's Chat Completions format, and the dialects of the many servers that copy it.

mod options;
mod repair;
mod request;
mod stream;
#[cfg(test)]
mod tests;

use oda_guest::{
    adapter::{Adapter, AdapterSettings, Endpoint, Event, Reply, Turn},
    events::Failure,
};
use serde_json::Value;

use crate::options::ChatCompletions;

impl Adapter for ChatCompletions {
    const FORMAT: &str = "chat-completions";
    type State = stream::Stream;

    fn endpoint(&self, settings: &AdapterSettings) -> Result<Endpoint, String> {
        Endpoint::post("/chat/completions", request::body(self, settings), "messages").extra_body(&self.extra_body)
    }

    fn encode(&self, turn: Turn<'_>) -> Vec<Value> {
        request::messages(self, turn)
    }

    fn decode(&self, stream: &mut Self::State, event: Event<'_>, reply: &mut Reply) -> Result<(), Failure> {
        stream.handle(event, reply)
    }
}

oda_guest::export_adapter!(ChatCompletions);
