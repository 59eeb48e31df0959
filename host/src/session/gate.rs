//! The check gate: shows a session's events and operations to the checks that want them.

use std::sync::Arc;

use oda_events::{
    Failure,
    event::{Event, SurfaceOp},
    to_json,
};

use super::{
    Log,
    watcher::{Watcher, stopped_turns, unconfirmed},
};
use crate::{
    config::InvariantSettings,
    plugin::{Snapshot, check::Observation},
};

pub(super) struct Gate {
    session: String,
    watchers: Vec<Watcher>,
}

/// An event that is about to be committed or, without a seq, a live operation.
pub(super) struct Shown<'a> {
    pub kind: &'a str,
    pub seq: Option<u64>,
    pub data: &'a str,
    pub surface_op: Option<SurfaceOp>,
}

impl Gate {
    pub(super) fn new(session: String) -> Self {
        Self { session, watchers: Vec::new() }
    }

    /// Matches the watchers to `plugins`. New ones join at `next_seq`.
    pub(super) async fn follow(
        &mut self,
        plugins: &Snapshot,
        selection: &InvariantSettings,
        next_seq: u64,
    ) -> Result<(), Failure> {
        let checks = plugins.checks(|part| selection.selects(part)).await.map_err(unconfirmed)?;
        let mut former = std::mem::take(&mut self.watchers);
        for plugin in checks.into_iter().map(Arc::downgrade) {
            let known = former.iter().position(|watcher| watcher.plugin.ptr_eq(&plugin));
            self.watchers
                .push(known.map_or_else(|| Watcher::new(plugin, next_seq), |position| former.remove(position)));
        }
        close(&self.session, former).await;
        Ok(())
    }

    pub(super) fn is_watching(&self, operation: &str) -> bool {
        self.watchers.iter().any(|watcher| watcher.wanting(operation, false).is_some())
    }

    /// Returns the first finding, unless the commit is `forced`. A stale check is first rebuilt from the
    /// log, which ends at the given seq.
    pub(super) async fn show(
        &mut self,
        shown: &Shown<'_>,
        live: &dyn Fn(&str) -> Option<String>,
        log: (&Log, u64),
        forced: bool,
    ) -> Result<(), Failure> {
        let &Shown { kind, seq, data, surface_op } = shown;
        let surface_op = surface_op.as_ref().map(to_json);
        for watcher in &mut self.watchers {
            let Some(plugin) = watcher.wanting(kind, seq.is_some()) else { continue };
            if forced && watcher.is_stale() {
                continue;
            }
            let live = live(plugin.name().as_str());
            let observation = Observation { kind, seq, data, surface_op: surface_op.as_deref(), live: live.as_deref() };
            let Err(failure) = watcher.judge(&plugin, &self.session, observation, log).await else { continue };
            watcher.spoil();
            if !forced {
                self.forget(kind, seq.is_some());
                return Err(failure);
            }
        }
        Ok(())
    }

    /// What was last shown did not happen after all.
    pub(super) fn forget(&mut self, kind: &str, is_event: bool) {
        self.watchers.iter_mut().filter(|watcher| watcher.wanting(kind, is_event).is_some()).for_each(Watcher::spoil);
    }

    /// Shows stored events to every check. Ask for the [`Gate::objection`] at the end of the log.
    pub(super) async fn replay(&mut self, events: &[Event<'_>]) {
        let stops = stopped_turns(events);
        for watcher in &mut self.watchers {
            if let Some(plugin) = watcher.plugin.upgrade() {
                watcher.replay(&plugin, &self.session, events, &stops).await;
            }
        }
    }

    /// The objection to the earliest page, since later ones often only follow from it.
    pub(super) fn objection(&self) -> Option<Failure> {
        self.watchers
            .iter()
            .filter_map(Watcher::objection)
            .min_by_key(|(seq, _)| *seq)
            .map(|(_, failure)| failure.clone())
    }

    pub(super) async fn close(&mut self) {
        close(&self.session, std::mem::take(&mut self.watchers)).await;
    }
}

async fn close(session: &str, watchers: Vec<Watcher>) {
    for plugin in watchers.iter().filter_map(|watcher| watcher.plugin.upgrade()) {
        plugin.close_check(session).await;
    }
}
