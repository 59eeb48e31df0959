//! The one way into a log: check, append, publish.

use oda_events::{
    Failure, Kind, code,
    event::{Event, TurnEnd},
    to_json,
};
use serde::Serialize;
use tokio::sync::MutexGuard;

use super::{
    Draft, Session,
    gate::{Gate, Shown},
    now_ms,
};

/// The sole right to commit to a session.
pub struct Writer<'a> {
    pub(super) session: &'a Session,
    gate: MutexGuard<'a, Gate>,
    forced: bool,
}

impl<'a> Writer<'a> {
    pub(super) fn new(session: &'a Session, gate: MutexGuard<'a, Gate>) -> Self {
        Self { session, gate, forced: false }
    }

    /// From here on neither a check nor a full disk can refuse. This is for the events that close what
    /// a failure has stopped: without them a session would wedge, and its client would never be told.
    pub fn force(&mut self) -> &mut Self {
        self.forced = true;
        self
    }

    /// Checks, appends and publishes one event, and returns its seq. A refused event is neither stored
    /// nor sent. A turn's end is also synced before anyone hears of it.
    pub async fn commit(&mut self, draft: impl Into<Draft>) -> Result<u64, Failure> {
        let Draft { kind, data, surface_op, sources } = draft.into();
        let Session { log, state, publish, .. } = self.session;
        let seq = state.borrow().next_seq;
        let event =
            Event { kind: kind.into(), seq, time: now_ms(), data: &*data, surface_op, source_event_seqs: sources };

        self.show(Shown { kind, seq: Some(seq), data: data.get(), surface_op }).await?;
        let mut line = to_json(&event);
        match log.append(&mut line) {
            Ok(()) => {}
            Err(_) if self.forced => log.append_later(&line),
            Err(failure) => {
                self.gate.forget(kind, true);
                return Err(failure);
            }
        }
        state.borrow_mut().apply(&event).map_err(|fault| Failure::new(code::UNKNOWN, format!("{kind}: {fault}")))?;
        if kind == TurnEnd::KIND
            && let Err(failure) = log.sync().await
        {
            tracing::warn!("{}", failure.message);
        }
        if let Some(publish) = publish {
            publish(kind, line);
        }
        Ok(seq)
    }

    /// Shows a live operation to the checks.
    pub async fn observe<O: Kind + Serialize>(&mut self, operation: &O) -> Result<(), Failure> {
        if self.gate.is_watching(O::KIND) { self.observe_json(O::KIND, &to_json(operation)).await } else { Ok(()) }
    }

    /// As [`Writer::observe`], for an operation that is JSON already.
    pub async fn observe_json(&mut self, kind: &str, data: &str) -> Result<(), Failure> {
        self.show(Shown { kind, seq: None, data, surface_op: None }).await
    }

    async fn show(&mut self, shown: Shown<'_>) -> Result<(), Failure> {
        let Session { log, state, live, .. } = self.session;
        let live_state = |part: &str| state.borrow().live(part).or_else(|| live.borrow().get(part).cloned());
        let next_seq = state.borrow().next_seq;
        self.gate.show(&shown, &live_state, (log, next_seq), self.forced).await
    }
}
