//! One check's place in one session: whether it has a state there, and rebuilding that state from the log.

use std::{
    fmt,
    sync::{Arc, Weak},
};

use oda_events::{
    Failure, Kind, code,
    event::{Event, TurnEnd, TurnEndReason},
    to_json,
};

use super::Log;
use crate::plugin::{
    Fault, Plugin,
    check::{Interest, Observation, Verdict},
};

pub(super) struct Watcher {
    /// Weak, so that an idle session does not keep a released plugin.
    pub plugin: Weak<Plugin>,
    joined_at: u64,
    standing: Standing,
}

enum Standing {
    /// Nothing that it judges has happened since it joined. This is the background so far.
    Unopened(Vec<Kept>),
    Current,
    /// Its state may hold an event that was never committed, so it must be rebuilt.
    Stale,
    /// It objects to the log that is being replayed, in the run of events that starts at this seq.
    Objecting(u64, Failure),
}

/// The latest event of a kind that a check wants as background.
struct Kept {
    kind: String,
    seq: Option<u64>,
    data: String,
    surface_op: Option<String>,
}

impl Watcher {
    pub(super) fn new(plugin: Weak<Plugin>, joined_at: u64) -> Self {
        Self { plugin, joined_at, standing: Standing::Unopened(Vec::new()) }
    }

    pub(super) fn wanting(&self, kind: &str, is_event: bool) -> Option<Arc<Plugin>> {
        self.plugin.upgrade().filter(|plugin| plugin.interest(kind, is_event).is_some())
    }

    pub(super) fn is_stale(&self) -> bool {
        matches!(self.standing, Standing::Stale)
    }

    pub(super) fn spoil(&mut self) {
        self.standing = Standing::Stale;
    }

    pub(super) fn objection(&self) -> Option<(u64, &Failure)> {
        if let Standing::Objecting(seq, failure) = &self.standing { Some((*seq, failure)) } else { None }
    }

    pub(super) async fn judge(
        &mut self,
        plugin: &Plugin,
        session: &str,
        observation: Observation<'_>,
        (log, next_seq): (&Log, u64),
    ) -> Result<(), Failure> {
        // The instance is shared, so another session's fault can take it again just after a rebuild.
        for _ in 0..3 {
            if self.is_stale() {
                self.rebuild(plugin, session, log, next_seq).await?;
            }
            self.feed(plugin, session, std::slice::from_ref(&observation)).await?;
            if !self.is_stale() {
                return Ok(());
            }
        }
        Err(violation(plugin.name(), "the check keeps failing in other sessions"))
    }

    /// A turn that a check stopped was closed by force, so a check that objects joins again after it.
    pub(super) async fn replay(&mut self, plugin: &Plugin, session: &str, events: &[Event<'_>], stops: &[u64]) {
        for run in events.split_inclusive(|event| stops.contains(&event.seq)) {
            let (Some(first), Some(last)) = (run.first(), run.last()) else { continue };
            if self.objection().is_none()
                && let Err(failure) = self.feed_stored(plugin, session, run).await
            {
                self.standing = Standing::Objecting(first.seq, failure);
            }
            if self.objection().is_some_and(|(_, failure)| stops.contains(&last.seq) && blames(last, failure)) {
                self.rejoin(last.seq.saturating_add(1));
            }
        }
    }

    async fn rebuild(&mut self, plugin: &Plugin, session: &str, log: &Log, next_seq: u64) -> Result<(), Failure> {
        self.rejoin(self.joined_at);
        for page in log.pages() {
            let page = page?;
            let events = page.events(log)?;
            self.replay(plugin, session, &events, &stopped_turns(&events)).await;
        }
        if self.objection().is_some() {
            self.rejoin(next_seq);
        }
        Ok(())
    }

    fn rejoin(&mut self, seq: u64) {
        *self = Self::new(self.plugin.clone(), seq);
    }

    async fn feed_stored(&mut self, plugin: &Plugin, session: &str, events: &[Event<'_>]) -> Result<(), Failure> {
        let is_wanted = |event: &&Event| event.seq >= self.joined_at && plugin.interest(&event.kind, true).is_some();
        let wanted: Vec<_> =
            events.iter().filter(is_wanted).map(|event| (event, event.surface_op.as_ref().map(to_json))).collect();
        let observations = wanted.iter().map(|(event, surface_op)| Observation {
            kind: &event.kind,
            seq: Some(event.seq),
            data: event.data.get(),
            surface_op: surface_op.as_deref(),
            live: None,
        });
        self.feed(plugin, session, &observations.collect::<Vec<_>>()).await
    }

    /// Shows the check `observations`, opening it if they call for that. If it turns out to have lost
    /// its state, it is left stale.
    async fn feed(
        &mut self,
        plugin: &Plugin,
        session: &str,
        mut observations: &[Observation<'_>],
    ) -> Result<(), Failure> {
        if let Standing::Unopened(background) = &mut self.standing {
            let is_direct =
                |shown: &Observation| plugin.interest(shown.kind, shown.seq.is_some()) == Some(Interest::Direct);
            let (before, rest) =
                observations.split_at(observations.iter().position(is_direct).unwrap_or(observations.len()));
            for shown in before {
                background.retain(|kept| kept.kind != shown.kind);
                background.push(Kept::from(shown));
            }
            if rest.is_empty() {
                return Ok(());
            }
            let background = std::mem::take(background);
            plugin.open_check(session, self.joined_at).await.map_err(unconfirmed)?;
            self.standing = Standing::Current;
            self.show(plugin, session, &background.iter().map(Kept::observation).collect::<Vec<_>>()).await?;
            observations = rest;
        }
        self.show(plugin, session, observations).await
    }

    async fn show(&mut self, plugin: &Plugin, session: &str, observations: &[Observation<'_>]) -> Result<(), Failure> {
        if observations.is_empty() || self.is_stale() {
            return Ok(());
        }
        match plugin.observe(session, observations).await.map_err(unconfirmed)? {
            Verdict::Confirmed => {}
            Verdict::NotOpen => self.spoil(),
            Verdict::Finding(finding) => return Err(violation(plugin.name(), finding)),
        }
        Ok(())
    }
}

impl From<&Observation<'_>> for Kept {
    fn from(&Observation { kind, seq, data, surface_op, .. }: &Observation<'_>) -> Self {
        Self { kind: kind.to_owned(), seq, data: data.to_owned(), surface_op: surface_op.map(str::to_owned) }
    }
}

impl Kept {
    fn observation(&self) -> Observation<'_> {
        Observation {
            kind: &self.kind,
            seq: self.seq,
            data: &self.data,
            surface_op: self.surface_op.as_deref(),
            live: None,
        }
    }
}

/// The seqs of the `turn/end` events of turns that a check stopped.
pub(super) fn stopped_turns(events: &[Event<'_>]) -> Vec<u64> {
    let may_be_stop = |event: &&Event| event.kind == TurnEnd::KIND && event.data.get().contains(code::INVARIANT);
    events.iter().filter(may_be_stop).map(|event| event.seq).collect()
}

/// Whether `turn_end` reports a violation of the same part as `objection`.
fn blames(turn_end: &Event<'_>, objection: &Failure) -> bool {
    let part = |failure: &Failure| failure.message.split('"').nth(1).map(str::to_owned);
    let reason = serde_json::from_str(turn_end.data.get()).map(|end: TurnEnd| end.reason);
    matches!(reason, Ok(TurnEndReason::Error { error }) if error.code == code::INVARIANT && part(&error) == part(objection))
}

fn violation(part: &impl fmt::Display, finding: impl fmt::Display) -> Failure {
    Failure::new(code::INVARIANT, format!("invariant violated by \"{part}\": {finding:.2000}"))
}

pub(super) fn unconfirmed(fault: Fault) -> Failure {
    violation(&fault.plugin, format!("the check confirmed nothing: {}", fault.cause))
}
