//! An agent as its tools see it.

use std::{
    io,
    path::{Path, PathBuf},
};

use futures_util::future::LocalBoxFuture;
use oda_events::{Failure, Mode, Source, code};
use serde_json::value::RawValue;

use super::Agent;
use crate::{
    session::{Draft, Writer},
    tools::Context,
};

impl Context for Agent {
    fn session_id(&self) -> &str {
        self.session.id()
    }

    fn cwd(&self) -> &Path {
        &self.cwd
    }

    fn workspace(&self) -> &Path {
        &self.workspace
    }

    fn mode(&self) -> Mode {
        self.access_mode()
    }

    fn takes_images(&self) -> bool {
        self.takes_images.get()
    }

    fn spill_folder(&self) -> io::Result<PathBuf> {
        self.session.spill_folder()
    }

    fn announce(&self, source: &'static str, text: String) {
        let agent = self.rc();
        tokio::task::spawn_local(async move {
            let mut writer = agent.session.writer().await;
            agent.deliver(&mut writer, text, Source::new(source)).await;
            agent.wake();
        });
    }

    fn note_read(&self, path: &Path) {
        if self.agents.config.agent.instructions {
            self.instructions.borrow_mut().note_read(path);
        }
    }

    fn commit_json(&self, kind: &'static str, data: String) -> LocalBoxFuture<'_, Result<(), Failure>> {
        Box::pin(async move {
            let data = RawValue::from_string(data).map_err(|error| Failure::new(code::UNKNOWN, error))?;
            self.tool_writer().await.commit(Draft::raw(kind, data)).await.map(drop)
        })
    }

    fn observe_json(&self, kind: &'static str, data: String) -> LocalBoxFuture<'_, Result<(), Failure>> {
        Box::pin(async move { self.tool_writer().await.observe_json(kind, &data).await })
    }

    fn set_live_json(&self, part: &'static str, state: String) {
        self.session.set_live_json(part, state);
    }
}

impl Agent {
    /// Nothing may hold up the tools of a closing session.
    async fn tool_writer(&self) -> Writer<'_> {
        let mut writer = self.session.writer().await;
        if self.driver.is_closing() {
            writer.force();
        }
        writer
    }
}
