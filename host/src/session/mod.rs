//! Sessions: the append-only log, its store and lock, the state derived from it, and the check gate.
//!
//! The log is the only truth. Every event takes the same way, through [`Writer::commit`]: check,
//! append, publish. This module knows nothing of tools or models.

mod children;
mod closing;
mod draft;
mod gate;
mod history;
mod id;
mod listing;
mod log;
mod state;
mod store;
#[cfg(test)]
mod tests;
mod watcher;
mod writer;

use std::{
    cell::{Ref, RefCell},
    collections::HashMap,
    io,
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

pub use draft::Draft;
pub use history::{BYTES_PER_TOKEN, Entry, History, estimate_tokens};
pub use id::{SessionId, new_id};
pub use listing::{Listed, Listing};
pub use log::{Header, Log};
use oda_events::{Failure, Kind, event::Event, to_json};
use serde::Serialize;
pub use state::{OpenCall, State};
pub use store::Store;
use tokio::sync::Mutex;
pub use writer::Writer;

use self::gate::Gate;
use crate::{config::InvariantSettings, plugin::Snapshot};

/// Hears each event of a session once it is in the log: its type, and the whole event as JSON.
pub type Publish = Box<dyn Fn(&str, String)>;

/// An open session.
pub struct Session {
    log: Log,
    state: RefCell<State>,
    /// The live state of each part that lives above this module, as its owner last pushed it.
    live: RefCell<HashMap<&'static str, String>>,
    /// Its lock is also what orders commits.
    gate: Mutex<Gate>,
    publish: Option<Publish>,
}

impl Session {
    /// Replays `log` through the selected checks of `plugins`, and shows each event to `restore`.
    ///
    /// # Errors
    /// If the log is damaged, or a check objects to it.
    pub async fn replay(
        log: Log,
        plugins: &Snapshot,
        selection: &InvariantSettings,
        mut restore: impl FnMut(&Event<'_>),
    ) -> Result<Self, Failure> {
        let mut gate = Gate::new(log.header().id.clone());
        let mut state = State::default();
        let replayed = async {
            gate.follow(plugins, selection, 0).await?;
            let mut fault = None;
            for page in log.pages() {
                let page = page?;
                let events = page.events(&log)?;
                gate.replay(&events).await;
                for event in &events {
                    // A check says more about a bad event than the fold can, so its finding comes first.
                    fault = fault
                        .or_else(|| Some(log.damaged(format!("event {}: {}", event.seq, state.apply(event).err()?))));
                    restore(event);
                }
                // A long log must not hold up the other sessions.
                tokio::task::yield_now().await;
            }
            let located = |found: Failure| Failure {
                message: format!("{} (in {})", found.message, log.path().display()),
                ..found
            };
            gate.objection().map(located).or(fault).map_or(Ok(()), Err)
        };
        if let Err(failure) = replayed.await {
            gate.close().await;
            return Err(failure);
        }
        Ok(Self { log, state: RefCell::new(state), live: RefCell::default(), gate: Mutex::new(gate), publish: None })
    }

    /// Publishes events from here on.
    pub fn publish_to(&mut self, publish: Publish) {
        self.publish = Some(publish);
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.log.header().id
    }

    /// Its log.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// What the log says so far. Do not hold it across an `await`.
    pub fn state(&self) -> Ref<'_, State> {
        self.state.borrow()
    }

    /// Waits for the sole right to commit. The state stays as it is until the writer changes it.
    pub async fn writer(&self) -> Writer<'_> {
        Writer::new(self, self.gate.lock().await)
    }

    /// Checks, appends and publishes one event, and returns its seq.
    pub async fn commit(&self, draft: impl Into<Draft>) -> Result<u64, Failure> {
        self.writer().await.commit(draft).await
    }

    /// Shows a live operation to the checks.
    pub async fn observe<O: Kind + Serialize>(&self, operation: &O) -> Result<(), Failure> {
        self.writer().await.observe(operation).await
    }

    /// Replaces the live state of a part, as JSON.
    pub fn set_live_json(&self, part: &'static str, state: String) {
        self.live.borrow_mut().insert(part, state);
    }

    /// Replaces the live state of a part.
    pub fn set_live<S: Kind + Serialize>(&self, state: &S) {
        self.set_live_json(S::KIND, to_json(state));
    }

    /// Follows a change of plugins: new checks join here, and released ones are let go.
    pub async fn follow(&self, plugins: &Snapshot, selection: &InvariantSettings) -> Result<(), Failure> {
        let mut gate = self.gate.lock().await;
        let next_seq = self.state().next_seq;
        gate.follow(plugins, selection, next_seq).await
    }

    /// A folder for output that is too long for the log.
    pub fn spill_folder(&self) -> io::Result<PathBuf> {
        self.log.spill_folder()
    }

    /// Syncs and unlocks the log, and drops what the checks remember.
    pub async fn close(&self) {
        self.gate.lock().await.close().await;
        if let Err(failure) = self.log.close().await {
            tracing::warn!("{}", failure.message);
        }
    }
}

/// Milliseconds since the Unix epoch.
pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as u64)
}
