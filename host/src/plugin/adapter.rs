//! The `adapter` world. `wit/adapter.wit` gives the calling order.

use std::{
    any::Any,
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
};

pub use bindings::exports::oda::plugin::model_api::{Block, BlockKind, Callee, Piece, Plan, Request};
use oda_events::{adapter::AdapterSettings, to_json};

use super::{Fault, Plugin, instance::Instance};

#[allow(missing_docs, reason = "generated code")]
mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "adapter",
        exports: { default: async },
        ownership: Borrowing { duplicate_if_necessary: false },
        additional_derives: [PartialEq],
    });
}

/// How many conversations a plugin keeps between their turns.
const MAX_PARKED: usize = 4;

/// An instance of an adapter, which serves one conversation.
pub struct Adapter(Instance<bindings::Adapter>);

impl Adapter {
    /// A new instance.
    pub async fn new(plugin: &Plugin) -> Result<Self, Fault> {
        let instantiate = async |code, store: &mut _| bindings::AdapterPre::new(code)?.instantiate_async(store).await;
        Instance::new(plugin, instantiate).await.map(Self)
    }

    /// Gives it the settings. The inner error is its refusal of an option.
    pub async fn configure(&mut self, settings: &AdapterSettings) -> Result<Result<(), String>, Fault> {
        let settings = to_json(settings);
        self.0.call(async |guest, store| guest.oda_plugin_model_api().call_configure(store, &settings).await).await
    }

    /// Has it keep its first `keep` messages, append the JSON messages `append`, and plan a reply.
    pub async fn prepare(&mut self, keep: u32, append: &[&str]) -> Result<Plan, Fault> {
        self.0.call(async |guest, store| guest.oda_plugin_model_api().call_prepare(store, keep, append).await).await
    }

    /// Starts an attempt.
    pub async fn respond(&mut self, status: u16, headers: &[(&str, &str)]) -> Result<(), Fault> {
        self.0.call(async |guest, store| guest.oda_plugin_model_api().call_respond(store, status, headers).await).await
    }

    /// Gives it the next bytes of the response.
    pub async fn decode(&mut self, bytes: &[u8]) -> Result<Vec<Piece>, Fault> {
        self.0.call(async |guest, store| guest.oda_plugin_model_api().call_decode(store, bytes).await).await
    }

    /// Tells it that the response has ended.
    pub async fn finish(&mut self) -> Result<Vec<Piece>, Fault> {
        self.0.call(async |guest, store| guest.oda_plugin_model_api().call_finish(store).await).await
    }
}

/// The conversations whose turns ended last, by session. Keeping a few spares a busy session from
/// encoding its whole history each turn, while idle sessions hold nothing. They go with the plugin.
#[derive(Default)]
pub(super) struct Parked(Mutex<VecDeque<(String, Box<dyn Any + Send>)>>);

impl Plugin {
    /// Keeps a conversation for the next turn of `session`, in place of the one that has waited longest.
    pub(crate) fn park(&self, session: String, conversation: Box<dyn Any + Send>) {
        let mut parked = self.parked();
        parked.truncate(MAX_PARKED - 1);
        parked.push_front((session, conversation));
    }

    /// Takes back what was parked for `session`, if it is still there.
    pub(crate) fn unpark(&self, session: &str) -> Option<Box<dyn Any + Send>> {
        let mut parked = self.parked();
        let position = parked.iter().position(|(owner, _)| owner == session)?;
        parked.remove(position).map(|(_, conversation)| conversation)
    }

    fn parked(&self) -> MutexGuard<'_, VecDeque<(String, Box<dyn Any + Send>)>> {
        self.parked.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
