//! `fs`: records of files are well-formed, and no existing file changes unseen.

use std::collections::HashSet;

use oda_guest::{
    check::{Joined, Observation},
    events::{Digest, Kind, event::ToolResult, observation::FileChanging, tool::ObservedFile},
};
use serde::Deserialize;

use crate::{
    Part, Verdict,
    shared::{ensure, is_late},
};

pub(crate) struct Fs {
    is_late: bool,
    /// The paths that were present when they were last observed.
    observed: HashSet<Digest>,
}

#[derive(Deserialize)]
struct Logged {
    meta: Option<Meta>,
}

#[derive(Deserialize)]
struct Meta {
    observed: Option<ObservedFile>,
}

impl Part for Fs {
    const KINDS: &[&str] = &[ToolResult::KIND, FileChanging::KIND];

    fn open(joined: Joined<'_>) -> Self {
        Self { is_late: is_late(joined), observed: HashSet::new() }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        if observation.is::<FileChanging>() {
            let FileChanging { path, version } = observation.data()?;
            let is_known = version.is_none() || self.is_late || self.observed.contains(&Digest::of(&path));
            ensure!(is_known, "{path:?} exists and is about to change, but the session never observed it");
        } else if let Some(file) = observation.data::<Logged>()?.meta.and_then(|meta| meta.observed) {
            self.record(&file)?;
        }
        Ok(())
    }
}

impl Fs {
    fn record(&mut self, ObservedFile { path, present, version }: &ObservedFile) -> Verdict {
        ensure!(!path.is_empty(), "the record of an observed file names no path");
        if *present {
            let has_version = version.as_ref().is_some_and(|version| !version.is_empty());
            ensure!(has_version, "{path:?} is recorded as present, but with no version");
            self.observed.insert(Digest::of(path));
        } else {
            ensure!(version.is_none(), "{path:?} is recorded as absent, but with a version");
            self.observed.remove(&Digest::of(path));
        }
        Ok(())
    }
}
