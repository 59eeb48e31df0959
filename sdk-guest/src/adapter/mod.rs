//! The `adapter` world: translate between Oda's messages and one provider's wire format.
//!
//! An [`Adapter`] says only what is particular to its format: where a request goes ([`Endpoint`]), how a
//! [`Turn`] of the conversation is written, and what an [`Event`] of the stream adds to the [`Reply`]. This
//! crate does the rest. It frames the stream, classifies failures, cleans up the history, keeps signatures from
//! other models, and encodes each message only once.

mod body;
mod conventions;
mod driver;
mod endpoint;
mod failure;
mod replay;
mod reply;
mod response;
mod run;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod turn;
mod wire;

pub use conventions::{GEMINI_STAND_IN, cache_key, is_off, thinking_budget};
pub use driver::Glue;
pub use endpoint::Endpoint;
pub use failure::stream_failure;
use oda_events::Failure;
pub use oda_events::adapter::{AdapterSettings, Outcome};
pub use reply::{BlockId, Draft, Reply, Stop};
pub use run::Run;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use turn::{Answer, Call, Content, Input, Part, ToolResult, Turn, data_url, portable_id};
pub use wire::{First, Text};
pub use wit::BlockKind;

use crate::bindings::adapter::exports::oda::plugin::model_api as wit;
pub use crate::sse::{Event, Framing};

/// A model adapter. Its value is read from the operator's `options`, so give it
/// `#[serde(default, deny_unknown_fields)]`, and a wrong option is refused by name.
pub trait Adapter: DeserializeOwned + 'static {
    /// The name of the wire format. It labels [replay data](Draft::replay), which no other format is shown.
    const FORMAT: &'static str;

    /// How responses are split into events.
    const FRAMING: Framing = Framing::Events;

    /// What [`decode`](Self::decode) remembers between the events of one response.
    type State: Default;

    /// Describes the conversation's requests, all but their messages. It is called once. An error says which
    /// setting is wrong and how to mend it.
    fn endpoint(&self, settings: &AdapterSettings) -> Result<Endpoint, String>;

    /// Writes one turn as items of the request's list of messages. A [local](Endpoint::local) endpoint needs none.
    fn encode(&self, _turn: Turn<'_>) -> Vec<Value> {
        Vec::new()
    }

    /// Adds one event of a successful response to `reply`. A response that ends before [`Reply::stop`] has been
    /// called is a failure. A [local](Endpoint::local) endpoint gets no events.
    fn decode(&self, _state: &mut Self::State, _event: Event<'_>, _reply: &mut Reply) -> Result<(), Failure> {
        Ok(())
    }
}

/// Exports an [`Adapter`](crate::adapter::Adapter) from the component.
#[macro_export]
macro_rules! export_adapter {
    ($adapter:ty) => {
        $crate::export_world!(adapter, export_adapter_bindings, $adapter);
    };
}
