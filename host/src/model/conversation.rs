//! An adapter's instance, and the host's record of what it holds.

use std::{mem, sync::Arc};

use bytes::{Bytes, BytesMut};
use oda_events::{Digest, Failure, adapter::AdapterSettings, code, event::Route};
use tokio::task::JoinHandle;

use super::Model;
use crate::{
    plugin::{
        Fault, Plugin,
        adapter::{Adapter, Piece, Plan},
    },
    session::Entry,
};

/// A conversation with one model, under one system prompt and one set of tools.
pub struct Conversation {
    pub(super) plugin: Arc<Plugin>,
    pub(super) held: Box<Held>,
    /// A call into the adapter has not returned, so the instance must not be used again.
    pub(super) is_broken: bool,
}

/// The part that can be parked with the plugin between turns.
pub(super) struct Held {
    pub adapter: Adapter,
    pub route: Route,
    identity: (Model, Digest),
    /// For each message that the adapter holds, the digest of the conversation up to it.
    digests: Vec<Digest>,
    pub prepared: Prepared,
    pub body: Bytes,
    /// Reads the end of the last response, so that its connection can be used again.
    pub draining: Option<JoinHandle<bool>>,
    /// The provider has left a response open after its end marker.
    pub lingers: bool,
}

pub(super) enum Prepared {
    Request { path: String, headers: Vec<(String, String)> },
    Answer(Vec<Piece>),
}

impl Conversation {
    /// Starts a conversation in a new instance of `plugin`. `preamble` is a digest of the system prompt and tools.
    pub async fn start(
        plugin: Arc<Plugin>,
        model: &Model,
        preamble: Digest,
        settings: &AdapterSettings,
    ) -> Result<Self, Failure> {
        let mut adapter = Adapter::new(&plugin).await.map_err(crashed)?;
        adapter.configure(settings).await.map_err(crashed)?.map_err(|refusal| {
            let (adapter, provider) = (plugin.name(), &settings.provider);
            Failure::new(
                code::INVALID_REQUEST,
                format!("adapter \"{adapter}\" refuses the options of provider {provider:?}: {refusal}"),
            )
        })?;
        let held = Held {
            adapter,
            route: model.route().clone(),
            identity: (model.clone(), preamble),
            digests: Vec::new(),
            prepared: Prepared::Answer(Vec::new()),
            body: Bytes::new(),
            draining: None,
            lingers: false,
        };
        Ok(Self { plugin, held: Box::new(held), is_broken: false })
    }

    /// The conversation that the last turn of `session` parked, if it is still there and nothing has changed.
    pub fn resume(plugin: &Arc<Plugin>, session: &str, model: &Model, preamble: Digest) -> Option<Self> {
        let held: Box<Held> = plugin.unpark(session)?.downcast().ok()?;
        (held.identity.0 == *model && held.identity.1 == preamble).then(|| Self {
            plugin: plugin.clone(),
            held,
            is_broken: false,
        })
    }

    /// Leaves the conversation with its plugin, for the next turn of `session`.
    pub fn park(self, session: &str) {
        if !self.is_broken {
            self.plugin.park(session.to_owned(), self.held);
        }
    }

    /// How many messages at the start of `history` the adapter holds already.
    pub fn shared_with(&self, history: &[Entry]) -> usize {
        // A digest covers all that came before it, so the last match settles it. That is usually the last one held.
        let pairs = self.held.digests.iter().zip(history);
        pairs.map(|(held, entry)| *held == entry.digest).rposition(|matches| matches).map_or(0, |last| last + 1)
    }

    /// How many messages the adapter holds, and their digest.
    pub fn holds(&self) -> (usize, Digest) {
        (self.held.digests.len(), self.held.digests.last().copied().unwrap_or_default())
    }

    /// Has the adapter keep its first `keep` messages, append the JSON messages `append`, and plan a reply.
    pub async fn prepare(&mut self, keep: usize, append: &[&str]) -> Result<(), Failure> {
        self.held.digests.truncate(keep);
        for message in append {
            let digest = self.holds().1.chain(Digest::of(message));
            self.held.digests.push(digest);
        }
        self.held.prepared = match self.call(async |adapter| adapter.prepare(keep as u32, append).await).await? {
            Plan::Answer(pieces) => Prepared::Answer(pieces),
            Plan::Send(request) => {
                self.extend_body(request.keep as usize, request.body)?;
                Prepared::Request { path: request.path, headers: request.headers }
            }
        };
        Ok(())
    }

    pub(super) async fn call<T>(
        &mut self,
        call: impl AsyncFnOnce(&mut Adapter) -> Result<T, Fault>,
    ) -> Result<T, Failure> {
        self.is_broken = true;
        let value = call(&mut self.held.adapter).await.map_err(crashed)?;
        self.is_broken = false;
        Ok(value)
    }

    /// The failure for an adapter that broke its contract.
    pub(super) fn blame(&mut self, cause: impl std::fmt::Display) -> Failure {
        self.is_broken = true;
        crashed(Fault::new(self.plugin.name(), cause))
    }

    fn extend_body(&mut self, keep: usize, rest: Vec<u8>) -> Result<(), Failure> {
        if keep > self.held.body.len() {
            return Err(self.blame("its request keeps more bytes than the last one had"));
        }
        if keep == 0 {
            self.held.body = rest.into();
        } else {
            // This copies nothing once the HTTP client has let go of the last request.
            let mut body = BytesMut::from(mem::take(&mut self.held.body));
            body.truncate(keep);
            body.extend_from_slice(&rest);
            self.held.body = body.freeze();
        }
        Ok(())
    }
}

fn crashed(fault: Fault) -> Failure {
    Failure::new(code::UNKNOWN, fault)
}
