//! The processes beneath a keeper: adopting them, waiting for them and killing them.

use std::{
    io::{self, Read},
    os::{
        fd::{AsRawFd, BorrowedFd},
        unix::net::UnixStream,
    },
    sync::atomic::{AtomicI32, Ordering},
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::{Pid, Signal, WaitOptions, WaitStatus, getpid, kill_process, wait},
};

use crate::procfs;

/// While killing, how often to look again for processes that were born in between.
pub const KILL_INTERVAL: Duration = Duration::from_millis(20);
/// How long to keep at a process that does not die, such as one of another user.
const KILL_PATIENCE: Duration = Duration::from_secs(5);

/// The signals that only wake this process. Unlike an ignored or blocked signal, a caught one is back
/// to its default in the programs that it starts.
const CAUGHT: [Signal; 11] = [
    Signal::CHILD,
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
    Signal::TSTP,
    Signal::TTIN,
    Signal::TTOU,
];

/// Where the signal handler writes.
static BELL: AtomicI32 = AtomicI32::new(-1);

/// This process's descendants. A process has one `Family` at a time.
pub struct Family {
    rung: UnixStream,
    _bell: UnixStream,
}

impl Family {
    /// Makes this process the parent of any descendant that loses its own.
    pub fn adopt() -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(getpid()))?;
        let (rung, bell) = UnixStream::pair()?;
        rung.set_nonblocking(true)?;
        bell.set_nonblocking(true)?;
        BELL.store(bell.as_raw_fd(), Ordering::Relaxed);
        for signal in CAUGHT {
            // SAFETY: the handler only writes to a socket, which is safe at any point of the program.
            unsafe { libc::signal(signal.as_raw(), ring as *const () as libc::sighandler_t) };
        }
        Ok(Self { rung, _bell: bell })
    }

    /// Sleeps until a child changes, one of `sources` has something to read, or `timeout` passes.
    pub fn sleep(&self, sources: &[BorrowedFd<'_>], timeout: Option<Duration>) {
        let mut watched = vec![PollFd::new(&self.rung, PollFlags::IN)];
        watched.extend(sources.iter().map(|source| PollFd::new(source, PollFlags::IN)));
        // Callers look at everything afterwards, so it does not matter what ended the wait.
        let _ = poll(&mut watched, timeout.and_then(|timeout| Timespec::try_from(timeout).ok()).as_ref());
        let _ = (&self.rung).read(&mut [0; 256]);
    }

    /// Tells `changed` of each child that has ended or stopped. Returns whether any child is left.
    pub fn reap(&self, mut changed: impl FnMut(Pid, WaitStatus)) -> bool {
        loop {
            match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                Ok(Some((pid, status))) => changed(pid, status),
                Ok(None) => return true,
                Err(Errno::INTR) => {}
                Err(_) => return false,
            }
        }
    }

    /// Sends `signals` to every descendant.
    pub fn signal(&self, signals: &[Signal]) {
        for pid in procfs::descendants(getpid()) {
            for &signal in signals {
                // It may have ended since it was listed.
                let _ = kill_process(pid, signal);
            }
        }
    }

    /// Kills every descendant, and returns when they are gone.
    pub fn end(self) {
        let deadline = Instant::now() + KILL_PATIENCE;
        while self.reap(|_, _| {}) && Instant::now() < deadline {
            self.signal(&[Signal::KILL]);
            self.sleep(&[], Some(KILL_INTERVAL));
        }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        BELL.store(-1, Ordering::Relaxed);
    }
}

extern "C" fn ring(_signal: libc::c_int) {
    let bell = BELL.load(Ordering::Relaxed);
    if bell >= 0 {
        // SAFETY: `BELL` names a socket only while its `Family` keeps that open, and the process has one thread.
        let bell = unsafe { BorrowedFd::borrow_raw(bell) };
        // A full socket has been rung already.
        let _ = rustix::io::write(bell, &[0]);
    }
}
