//! The `check` world. `wit/check.wit` describes what a check is shown.

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
};

pub use bindings::exports::oda::plugin::invariant::Observation;
use tokio::sync::Mutex;

use super::{Fault, Plugin, Snapshot, instance::Instance};

#[allow(missing_docs, reason = "generated code")]
mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "check",
        exports: { default: async },
        ownership: Borrowing { duplicate_if_necessary: false },
    });
}

type Guest = Instance<bindings::Check>;

/// The check of one registration. Its instance is made when it is first shown something, and again
/// after a fault.
#[derive(Default)]
pub(super) struct Check {
    wanted: OnceLock<Wanted>,
    running: Mutex<Option<Running>>,
}

/// What a check asked to be shown. Every check is asked about every event, so this must be quick to search.
struct Wanted {
    every_event: bool,
    kinds: Vec<(Box<str>, Interest)>,
}

struct Running {
    guest: Guest,
    sessions: HashSet<String>,
}

/// Why a check wants a kind of observation.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Interest {
    /// Only to understand others.
    Background,
    /// To judge it.
    Direct,
}

/// What a check made of some observations.
#[derive(Debug, Eq, PartialEq)]
pub enum Verdict {
    /// It found nothing.
    Confirmed,
    /// It found this contradiction.
    Finding(String),
    /// It was shown nothing, because it has no state for the session: it was never opened, or a fault
    /// has taken the instance.
    NotOpen,
}

impl Plugin {
    /// Whether its check wants events, or live operations, of `kind`.
    pub fn interest(&self, kind: &str, is_event: bool) -> Option<Interest> {
        let Wanted { every_event, kinds } = self.check.wanted.get()?;
        if is_event && *every_event {
            return Some(Interest::Direct);
        }
        let &(_, interest) = kinds.iter().find(|(wanted, _)| **wanted == *kind)?;
        (is_event || interest == Interest::Direct).then_some(interest)
    }

    /// Gives its check a fresh state for `session`.
    pub async fn open_check(&self, session: &str, joined_at: u64) -> Result<(), Fault> {
        let mut slot = self.check.running.lock().await;
        let mut running = match slot.take() {
            Some(running) => running,
            None => Running { guest: self.installed_guest(None).await?.0, sessions: HashSet::new() },
        };
        running
            .guest
            .call(async |guest, store| guest.oda_plugin_invariant().call_open(store, session, joined_at).await)
            .await?;
        running.sessions.insert(session.to_owned());
        *slot = Some(running);
        Ok(())
    }

    /// Shows its check some observations of `session`.
    pub async fn observe(&self, session: &str, observations: &[Observation<'_>]) -> Result<Verdict, Fault> {
        let mut slot = self.check.running.lock().await;
        // The instance is put back only after a call that returned, so a broken one is never entered.
        let Some(mut running) = slot.take_if(|running| running.sessions.contains(session)) else {
            return Ok(Verdict::NotOpen);
        };
        let call = async |guest: &bindings::Check, store: &mut _| {
            guest.oda_plugin_invariant().call_observe(store, session, observations).await
        };
        let finding = running.guest.call(call).await?;
        *slot = Some(running);
        Ok(finding.map_or(Verdict::Confirmed, Verdict::Finding))
    }

    /// Drops its check's state for `session`.
    pub async fn close_check(&self, session: &str) {
        let mut slot = self.check.running.lock().await;
        let Some(mut running) = slot.take_if(|running| running.sessions.remove(session)) else { return };
        match running
            .guest
            .call(async |guest, store| guest.oda_plugin_invariant().call_close(store, session).await)
            .await
        {
            Ok(()) => *slot = Some(running),
            Err(fault) => tracing::warn!("{fault}"),
        }
    }

    /// Learns what the check wants to see. `scratch` is an instance that was only used for this, and
    /// the digest of its component; it is left holding one again.
    pub(super) async fn install_check(&self, scratch: &mut Option<(String, Guest)>) -> Result<(), Fault> {
        let sha256 = self.component().sha256();
        let spare = scratch.take().filter(|(digest, _)| digest == sha256).map(|(_, guest)| guest);
        let (guest, kinds) = self.installed_guest(spare).await?;
        self.check.wanted.get_or_init(|| Wanted::new(&kinds));
        *scratch = Some((sha256.to_owned(), guest));
        Ok(())
    }

    async fn installed_guest(&self, spare: Option<Guest>) -> Result<(Guest, Vec<String>), Fault> {
        let instantiate = async |code, store: &mut _| bindings::CheckPre::new(code)?.instantiate_async(store).await;
        let mut guest = match spare {
            Some(guest) => guest,
            None => Instance::new(self, instantiate).await?,
        };
        guest.rename(self.name());
        let part = self.name().as_str();
        match guest.call(async |guest, store| guest.oda_plugin_invariant().call_install(store, part).await).await? {
            Ok(kinds) => Ok((guest, kinds)),
            Err(refusal) => Err(Fault::new(self.name(), format!("its check refused to install: {refusal}"))),
        }
    }
}

impl Wanted {
    fn new(kinds: &[String]) -> Self {
        let direct =
            kinds.iter().filter(|kind| !kind.starts_with('?')).map(|kind| (kind.as_str().into(), Interest::Direct));
        let background = kinds.iter().filter_map(|kind| Some((kind.strip_prefix('?')?.into(), Interest::Background)));
        Self { every_event: kinds.iter().any(|kind| kind == "*"), kinds: direct.chain(background).collect() }
    }
}

impl Snapshot {
    /// The plugins whose checks are `selected` by name, installed.
    pub async fn checks(&self, selected: impl Fn(&str) -> bool) -> Result<Vec<&Arc<Plugin>>, Fault> {
        let checks: Vec<_> =
            self.iter().filter(|plugin| plugin.component().has_check() && selected(plugin.name().as_str())).collect();
        // Most checks of a short run are never shown anything, so they share one instance for this.
        let mut scratch = None;
        for plugin in checks.iter().filter(|plugin| plugin.check.wanted.get().is_none()) {
            plugin.install_check(&mut scratch).await?;
        }
        Ok(checks)
    }
}
