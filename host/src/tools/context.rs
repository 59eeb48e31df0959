//! What tools need from the agent that calls them.

use std::{
    io,
    path::{Path, PathBuf},
};

use futures_util::future::LocalBoxFuture;
use oda_events::{Failure, Kind, Mode, to_json};
use serde::Serialize;

/// The calling agent, as its tools see it. A [`Failure`] from any method is a check's finding or a
/// fault of the log: the operation must stop.
pub trait Context {
    /// The agent's session.
    fn session_id(&self) -> &str;

    /// The real path of the folder that relative paths start from.
    fn cwd(&self) -> &Path;

    /// The real path of the folder that `workspace-write` opens. For a sub-agent it is its parent's.
    fn workspace(&self) -> &Path;

    /// The session's access mode.
    fn mode(&self) -> Mode;

    /// Whether the model of the running turn takes images.
    fn takes_images(&self) -> bool;

    /// A folder for output that is too long for a result, created on first use. Commands can read it.
    fn spill_folder(&self) -> io::Result<PathBuf>;

    /// Tells the model something at its next step, as a message of the given source kind, and wakes
    /// an idle agent.
    fn announce(&self, source: &'static str, text: String);

    /// The session has read this file, which may bring its folder's instructions to the next step.
    fn note_read(&self, path: &Path);

    /// Checks, logs and publishes an event. Use [`commit`](dyn Context::commit).
    fn commit_json(&self, kind: &'static str, data: String) -> LocalBoxFuture<'_, Result<(), Failure>>;

    /// Shows a live operation to the checks. Use [`observe`](dyn Context::observe).
    fn observe_json(&self, kind: &'static str, data: String) -> LocalBoxFuture<'_, Result<(), Failure>>;

    /// Replaces a part's live state. Use [`set_live`](dyn Context::set_live).
    fn set_live_json(&self, part: &'static str, state: String);
}

impl dyn Context {
    /// Checks, logs and publishes an event. Change the live state that it describes once this has
    /// succeeded, with no `await` in between.
    pub async fn commit<E: Kind + Serialize>(&self, event: &E) -> Result<(), Failure> {
        self.commit_json(E::KIND, to_json(event)).await
    }

    /// Shows a live operation to the checks.
    pub async fn observe<O: Kind + Serialize>(&self, operation: &O) -> Result<(), Failure> {
        self.observe_json(O::KIND, to_json(operation)).await
    }

    /// Tells the checks a part's live state, whenever it has changed.
    pub fn set_live<S: Kind + Serialize>(&self, state: &S) {
        self.set_live_json(S::KIND, to_json(state));
    }
}
