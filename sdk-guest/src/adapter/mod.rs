//! The `adapter` world: translate between Oda's messages and one provider's wire format.

use std::marker::PhantomData;

pub use oda_events::adapter::{AdapterSettings, Outcome};
use oda_events::{Failure, Message, code, to_json};
pub use wit::{Block, BlockKind, Callee, Piece, Plan, Request};

use crate::bindings::{Slot, adapter::exports::oda::plugin::model_api as wit};

/// A model adapter. A value serves one conversation; the methods are called in the order listed.
pub trait Adapter: Sized + 'static {
    /// An error says which of the operator's options is wrong.
    fn configure(settings: AdapterSettings) -> Result<Self, String>;

    /// Keeps the first `keep` messages, appends `append`, and plans the next reply.
    fn prepare(&mut self, keep: usize, append: Vec<Message>) -> Plan;

    /// Starts an attempt: forget any earlier response.
    fn respond(&mut self, status: u16, headers: Vec<(String, String)>);

    /// Takes the next bytes of the response.
    fn decode(&mut self, bytes: &[u8]) -> Vec<Piece>;

    /// The response ended without an outcome so far. The pieces must end with one.
    fn finish(&mut self) -> Vec<Piece>;
}

/// Exports an [`Adapter`](crate::adapter::Adapter) from the component.
#[macro_export]
macro_rules! export_adapter {
    ($adapter:ty) => {
        $crate::export_world!(adapter, export_adapter_bindings, $adapter);
    };
}

#[doc(hidden)]
pub struct Glue<A>(PhantomData<A>);

thread_local!(static STATE: Slot = const { Slot::new() });

fn adapter<A: Adapter, R>(act: impl FnOnce(&mut A) -> R) -> R {
    STATE.with(|slot| slot.with(act))
}

impl<A: Adapter> wit::Guest for Glue<A> {
    fn configure(settings: String) -> Result<(), String> {
        let adapter = A::configure(serde_json::from_str(&settings).map_err(|error| error.to_string())?)?;
        STATE.with(|slot| slot.set(adapter));
        Ok(())
    }

    fn prepare(keep: u32, append: Vec<String>) -> Plan {
        match append.iter().map(|json| serde_json::from_str(json)).collect() {
            Ok(messages) => adapter(|adapter: &mut A| adapter.prepare(keep as usize, messages)),
            Err(error) => {
                let outcome = Outcome::from(Failure::new(code::UNSUPPORTED_CONTENT, error));
                Plan::Answer(vec![Piece::Outcome(to_json(&outcome))])
            }
        }
    }

    fn respond(status: u16, headers: Vec<(String, String)>) {
        adapter(|adapter: &mut A| adapter.respond(status, headers));
    }

    fn decode(bytes: Vec<u8>) -> Vec<Piece> {
        adapter(|adapter: &mut A| adapter.decode(&bytes))
    }

    fn finish() -> Vec<Piece> {
        adapter(A::finish)
    }
}
