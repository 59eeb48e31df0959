//! Keeps the commands for one session in order, while those for others go ahead.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use tokio::sync::{Mutex, OwnedMutexGuard};

#[derive(Default)]
pub(super) struct Turnstiles(RefCell<HashMap<String, Arc<Mutex<()>>>>);

/// The next command for the session starts when this is dropped.
pub(super) struct Passage<'a> {
    turnstiles: &'a Turnstiles,
    session: &'a str,
    guard: OwnedMutexGuard<()>,
}

impl Turnstiles {
    /// Callers pass in the order they arrive.
    pub(super) async fn pass<'a>(&'a self, session: &'a str) -> Passage<'a> {
        let turnstile = self.0.borrow_mut().entry(session.to_owned()).or_default().clone();
        Passage { turnstiles: self, session, guard: turnstile.lock_owned().await }
    }
}

impl Drop for Passage<'_> {
    fn drop(&mut self) {
        // One reference is the map's and one is the guard's; any other is a command that waits.
        if Arc::strong_count(OwnedMutexGuard::mutex(&self.guard)) == 2 {
            self.turnstiles.0.borrow_mut().remove(self.session);
        }
    }
}
