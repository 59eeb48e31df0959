//! `oda plugin test`: holds a component to what its world promises, offline and in the real engine.

mod adapter;
mod check;
mod profile;
mod tool;

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;

use super::say;
use crate::{
    config::{Layers, read_text},
    plugin::{Kind, Plugin},
    serve::console::one_line,
};

/// The log of a short, sound session.
const SOUND_LOG: &str = include_str!("session.jsonl");

/// What is tested.
struct Subject {
    plugin: Arc<Plugin>,
    /// The author's own cases.
    fixtures: Option<PathBuf>,
}

/// Prints each case as it is decided, and counts.
#[derive(Default)]
struct Report {
    passed: usize,
    failed: usize,
}

pub(super) async fn run(plugin: Arc<Plugin>, fixtures: Option<PathBuf>, layers: &Layers) -> Result<()> {
    let (mut subject, mut report) = (Subject { plugin, fixtures }, Report::default());
    let kind = subject.plugin.kind();
    match kind {
        Kind::Adapter => adapter::run(&subject, &mut report).await?,
        Kind::Profile => profile::run(&subject, layers, &mut report).await?,
        Kind::Tool => tool::run(&subject, &mut report).await?,
        Kind::Check => check::run(&subject, &mut report).await?,
    }
    if kind != Kind::Check && subject.plugin.component().has_check() {
        subject.fixtures = subject.fixtures.map(|folder| folder.join("check")).filter(|folder| folder.is_dir());
        check::run(&subject, &mut report).await?;
    }

    let (Report { passed, failed }, name) = (report, subject.plugin.name());
    ensure!(failed == 0, "the {kind} \"{name}\" failed {failed} of {} cases", passed + failed);
    say(&format!("The {kind} \"{name}\" passed all {passed} cases."))
}

impl Report {
    fn case(&mut self, name: impl fmt::Display, outcome: Result<()>) {
        let (count, line) = match outcome {
            Ok(()) => (&mut self.passed, format!("ok      {name}")),
            Err(error) => (&mut self.failed, format!("FAILED  {name}: {}", one_line(&format!("{error:#}")))),
        };
        *count += 1;
        // The exit code still gives the verdict.
        _ = say(&line);
    }
}

impl Subject {
    /// Each `NAME.json` among the fixtures, by name.
    fn json_fixtures<T: DeserializeOwned>(&self) -> Result<Vec<(String, T)>> {
        let Some(folder) = &self.fixtures else { return Ok(Vec::new()) };
        let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> =
            entries.with_context(|| format!("cannot read the fixtures in {}", folder.display()))?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        paths.sort();
        ensure!(!paths.is_empty(), "{} holds no fixture; each is a NAME.json file", folder.display());

        let read = |path: &Path| anyhow::Ok(serde_json::from_str(&read_text(path)?)?);
        let named = |path: &PathBuf| {
            let fixture = read(path).with_context(|| format!("cannot use the fixture {}", path.display()))?;
            Ok((format!("fixture {}", path.file_stem().unwrap_or_default().display()), fixture))
        };
        paths.iter().map(named).collect()
    }
}
