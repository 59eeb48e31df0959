//! Asks the kernel whether a terminal's foreground program is blocked reading it.

use std::os::fd::BorrowedFd;

use rustix::process::Pid;

/// What a terminal's foreground process group is doing.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Activity {
    /// None of its threads waits for the terminal.
    Busy,
    /// The kernel would not say.
    Unknown,
    /// One of its threads waits for the terminal.
    Reading,
}

/// What the members of `group`, which descend from `reaper`, are doing about `terminal`.
#[cfg(target_os = "linux")]
pub fn activity(reaper: Pid, group: Pid, terminal: BorrowedFd<'_>) -> Activity {
    use crate::process::procfs;

    let Ok(terminal) = rustix::fs::fstat(terminal) else { return Activity::Unknown };
    let members =
        procfs::descendants(reaper).into_iter().filter(|&pid| rustix::process::getpgid(Some(pid)) == Ok(group));
    let threads = members.flat_map(procfs::threads).map(|folder| super::thread::Thread::new(folder, &terminal));
    threads.map(|thread| thread.activity()).max().unwrap_or(Activity::Unknown)
}

/// This system does not show what a process waits for.
#[cfg(not(target_os = "linux"))]
pub fn activity(_reaper: Pid, _group: Pid, _terminal: BorrowedFd<'_>) -> Activity {
    Activity::Unknown
}
