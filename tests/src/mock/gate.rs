//! A point at which a reply waits for its test.

use std::sync::Arc;
use std::time::Duration;

use crate::wait::{PATIENCE, Watched};

/// Holds the replies that [wait](crate::Reply::and_wait) at it until it is opened. Clones are the same gate.
#[derive(Clone, Default)]
pub struct Gate(Arc<Watched<Passage>>);

#[derive(Default)]
struct Passage {
    arrivals: usize,
    open: bool,
}

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets every reply through, from now on.
    pub fn open(&self) {
        self.0.update(|passage| passage.open = true);
    }

    /// Waits until a reply has sent everything that comes before the gate.
    #[track_caller]
    pub fn wait_until_reached(&self) {
        self.wait_until_reached_by(1);
    }

    /// Waits until `count` replies have done so.
    #[track_caller]
    pub fn wait_until_reached_by(&self, count: usize) {
        let reached = self.0.when(PATIENCE, |passage| passage.arrivals >= count).is_some();
        assert!(reached, "gave up waiting for {count} of the replies to reach the gate");
    }

    pub(super) fn arrive(&self) {
        self.0.update(|passage| passage.arrivals += 1);
    }

    pub(super) fn opens_within(&self, limit: Duration) -> bool {
        self.0.when(limit, |passage| passage.open).is_some()
    }
}
