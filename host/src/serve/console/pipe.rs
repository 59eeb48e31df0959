//! Writing to a standard error that nobody may be reading. Sessions, timers and signals share the
//! writer's thread, so it must never block.

use std::{
    collections::VecDeque,
    io::{self, Write},
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// A pipe that polls as writable takes this much at once.
const ATOMIC_BYTES: usize = 4096;
/// Beyond this, the oldest text is dropped.
const MAX_BACKLOG_BYTES: usize = 4 << 20;
/// How long the exit waits for a reader that takes nothing.
const PATIENCE: Duration = Duration::from_millis(200);

/// What waits for the reader. It is set for as long as a thread is writing it.
static BACKLOG: Mutex<Option<VecDeque<u8>>> = Mutex::new(None);
static PROGRESS: Condvar = Condvar::new();

pub(super) fn write(mut bytes: &[u8]) {
    let mut backlog = backlog();
    while backlog.is_none() && !bytes.is_empty() && is_writable() {
        let (now, later) = bytes.split_at(bytes.len().min(ATOMIC_BYTES));
        write_blocking(now);
        bytes = later;
    }
    if bytes.is_empty() || (backlog.is_none() && thread::Builder::new().spawn(drain).is_err()) {
        return;
    }
    let waiting = backlog.get_or_insert_default();
    waiting.extend(bytes);
    waiting.drain(..waiting.len().saturating_sub(MAX_BACKLOG_BYTES));
}

/// Waits until all is written, for as long as the reader makes progress.
pub fn flush() {
    let mut backlog = backlog();
    while backlog.is_some() {
        let (guard, wait) = PROGRESS.wait_timeout(backlog, PATIENCE).unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() {
            return;
        }
        backlog = guard;
    }
}

fn drain() {
    loop {
        let chunk: Vec<u8> = {
            let mut backlog = backlog();
            backlog.take_if(|waiting| waiting.is_empty());
            PROGRESS.notify_all();
            let Some(waiting) = &mut *backlog else { return };
            waiting.drain(..waiting.len().min(ATOMIC_BYTES)).collect()
        };
        write_blocking(&chunk);
    }
}

fn backlog() -> MutexGuard<'static, Option<VecDeque<u8>>> {
    BACKLOG.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_writable() -> bool {
    poll(&mut [PollFd::new(&io::stderr(), PollFlags::OUT)], Some(&Timespec::default())) != Ok(0)
}

fn write_blocking(bytes: &[u8]) {
    // If standard error is closed, there is nobody left to tell.
    let _ = io::stderr().write_all(bytes);
}
