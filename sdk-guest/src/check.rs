//! The `check` world: verify Oda's state before anything is built on it.

use std::{collections::HashMap, marker::PhantomData};

use oda_events::{Kind, event::SurfaceOp};
use serde::Deserialize;

use crate::bindings::{Slot, check::exports::oda::plugin::invariant as wit};

/// A check. Each session gets a value of its own, which holds what the check remembers about it.
pub trait Check: Sized + 'static {
    /// The kinds of observation that the check of `part` wants; `*` means every event. An error
    /// refuses the registration.
    fn install(part: &str) -> Result<Vec<&'static str>, String>;

    /// The state for a session that the check has not seen yet.
    fn open(joined: Joined<'_>) -> Self;

    /// Judges the next observation. An error is a finding: it states the contradiction, and the host
    /// stops the operation.
    fn observe(&mut self, observation: &Observation) -> Result<(), String>;
}

/// Where a check joins a session.
#[derive(Clone, Copy, Debug)]
pub struct Joined<'a> {
    /// The name that the check is registered under.
    pub part: &'a str,
    /// The session's id.
    pub session: &'a str,
    /// The first `seq` that the check can be shown. Above zero, it must not judge what it has not seen.
    pub at: u64,
}

/// An event that is about to be committed, or a live operation. Reading a part that does not have the
/// expected shape gives a finding.
#[derive(Debug)]
pub struct Observation(wit::Observation);

impl Observation {
    /// The event's type, or the kind of the operation.
    pub fn kind(&self) -> &str {
        &self.0.kind
    }

    /// Whether this carries the payload `T`.
    pub fn is<T: Kind>(&self) -> bool {
        self.kind() == T::KIND
    }

    /// The event's place in the log; none for a live operation.
    pub fn seq(&self) -> Option<u64> {
        self.0.seq
    }

    /// The payload, or only those fields of it that `T` names.
    pub fn data<'a, T: Deserialize<'a>>(&'a self) -> Result<T, String> {
        self.parse("data", &self.0.data)
    }

    /// How the event's message enters the model's history, if it does.
    pub fn surface_op(&self) -> Result<Option<SurfaceOp>, String> {
        self.0.surface_op.as_deref().map(|json| self.parse("surfaceOp", json)).transpose()
    }

    /// The live state of the check's own part before this observation; none while a log is replayed.
    pub fn live<'a, T: Deserialize<'a>>(&'a self) -> Result<Option<T>, String> {
        self.0.live.as_deref().map(|json| self.parse("live state", json)).transpose()
    }

    fn parse<'a, T: Deserialize<'a>>(&self, what: &str, json: &'a str) -> Result<T, String> {
        serde_json::from_str(json).map_err(|error| format!("{} has malformed {what}: {error}", self.kind()))
    }
}

/// Exports a [`Check`](crate::check::Check) from the component.
#[macro_export]
macro_rules! export_check {
    ($check:ty) => {
        $crate::export_world!(check, export_check_bindings, $check);
    };
}

#[doc(hidden)]
pub struct Glue<C>(PhantomData<C>);

struct Installed<C> {
    part: String,
    sessions: HashMap<String, C>,
}

thread_local!(static STATE: Slot = const { Slot::new() });

fn installed<C: Check, R>(act: impl FnOnce(&mut Installed<C>) -> R) -> R {
    STATE.with(|slot| slot.with(act))
}

impl<C: Check> wit::Guest for Glue<C> {
    fn install(part: String) -> Result<Vec<String>, String> {
        let kinds = C::install(&part)?;
        STATE.with(|slot| slot.set(Installed::<C> { part, sessions: HashMap::new() }));
        Ok(kinds.into_iter().map(str::to_owned).collect())
    }

    fn open(session: String, at: u64) {
        installed(|Installed { part, sessions }| {
            let check = C::open(Joined { part, session: &session, at });
            sessions.insert(session, check);
        });
    }

    fn observe(session: String, observations: Vec<wit::Observation>) -> Option<String> {
        installed::<C, _>(|installed| {
            let check = installed.sessions.get_mut(&session).expect("the host opens a session first");
            observations.into_iter().try_for_each(|observation| check.observe(&Observation(observation))).err()
        })
    }

    fn close(session: String) {
        installed::<C, _>(|installed| installed.sessions.remove(&session));
    }
}
