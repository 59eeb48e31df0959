//! `jobs`: a job is registered once and settled once, for the owner that was recorded.

use std::collections::BTreeMap;

use oda_guest::{
    check::{Joined, Observation},
    events::{
        Kind,
        event::{JobRegistered, JobSettled},
    },
};
use serde::Deserialize;

use crate::{
    Part, Verdict,
    shared::{compare_live_ids, ensure, is_late},
};

const FINAL_STATUSES: [&str; 3] = ["completed", "killed", "failed"];

pub(crate) struct Jobs {
    is_late: bool,
    /// The owner of each job that has not settled.
    owners: BTreeMap<String, String>,
}

/// What a `job/settled` adds to a `job/registered`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ending {
    finished_at: Option<u64>,
    status: Option<String>,
}

impl Part for Jobs {
    const KINDS: &[&str] = &[JobRegistered::KIND, JobSettled::KIND];

    fn open(joined: Joined<'_>) -> Self {
        Self { is_late: is_late(joined), owners: BTreeMap::new() }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        compare_live_ids(observation, "jobs", self.owners.keys(), self.is_late)?;
        let JobRegistered { job_id: id, owner, kind, label, started_at } = observation.data()?;
        let Ending { finished_at, status } = observation.data()?;
        let suffix = id.strip_prefix(&kind).and_then(|rest| rest.strip_prefix('-'));
        let is_well_formed = !kind.is_empty() && suffix.is_some_and(|suffix| !suffix.is_empty());
        ensure!(is_well_formed, "the job id {id:?} is not its kind {kind:?} plus a suffix");
        ensure!(!label.is_empty(), "job {id:?} has an empty label");

        if observation.is::<JobRegistered>() {
            ensure!(finished_at.is_none(), "job {id:?} has a finishedAt, but no final status");
            ensure!(!self.owners.contains_key(&id), "job {id:?} is registered twice");
            self.owners.insert(id, owner);
            return Ok(());
        }
        let status = status.unwrap_or_default();
        ensure!(
            FINAL_STATUSES.contains(&&*status),
            "job {id:?} settles with the status {status:?}, which is not final"
        );
        let finished_at = finished_at.ok_or_else(|| format!("job {id:?} is {status}, but has no finishedAt"))?;
        ensure!(finished_at >= started_at, "job {id:?} finishes at {finished_at}, before its start at {started_at}");
        match self.owners.remove(&id) {
            Some(recorded) => ensure!(owner == recorded, "job {id:?} of {recorded:?} is reported to {owner:?}"),
            None => ensure!(self.is_late, "job {id:?} settles, but is not running"),
        }
        Ok(())
    }
}
