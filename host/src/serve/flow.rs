//! How far the client is behind, which is what slows the producers.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use tokio::sync::Notify;

/// Enough for a reader to be kept busy, and little beside the process's own size.
const MAX_BACKLOG_BYTES: usize = 256 << 10;

/// The bytes that are on their way to the client: in the mailbox, or not yet written.
#[derive(Default)]
pub(super) struct Flow {
    backlog: AtomicUsize,
    is_open_ended: AtomicBool,
    relieved: Notify,
}

impl Flow {
    pub(super) fn add(&self, bytes: usize) {
        self.backlog.fetch_add(bytes, SeqCst);
    }

    pub(super) fn remove(&self, bytes: usize) {
        if self.backlog.fetch_sub(bytes, SeqCst) > MAX_BACKLOG_BYTES {
            self.relieved.notify_waiters();
        }
    }

    /// Nobody listens any more, so nobody is behind.
    pub(super) fn release(&self) {
        self.is_open_ended.store(true, SeqCst);
        self.relieved.notify_waiters();
    }

    pub(super) fn is_behind(&self) -> bool {
        self.backlog.load(SeqCst) > MAX_BACKLOG_BYTES && !self.is_open_ended.load(SeqCst)
    }

    pub(super) async fn caught_up(&self) {
        while self.is_behind() {
            let relieved = self.relieved.notified();
            if self.is_behind() {
                relieved.await;
            }
        }
    }
}
