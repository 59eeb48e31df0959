//! A started program together with everything that it starts.

use std::{io, os::fd::BorrowedFd, time::Duration};

use rustix::process::{Pid, Signal};

use super::{
    Exit, Program,
    link::Link,
    procfs,
    wire::{Report, Request, Streams},
};

/// How long a killed process may take to go before it counts as a survivor.
const KILL_PATIENCE: Duration = Duration::from_secs(3);

/// A program and all its descendants, those that left its process group or session included.
/// Dropping the tree kills them, and so does the end of Oda, however that comes.
pub struct ProcessTree {
    link: Link,
    pid: Pid,
    reaper: Pid,
    exit: Option<Exit>,
    empty: bool,
}

impl ProcessTree {
    /// Has the idle reaper behind `link` start a program.
    pub(super) async fn start(
        mut link: Link,
        program: Program,
        streams: Streams,
        descriptors: &[BorrowedFd<'_>],
    ) -> io::Result<Self> {
        link.send(&Request::Start(program, streams), descriptors)?;
        let started = match link.answer().await? {
            Report::Started { pid, reaper } => Pid::from_raw(pid).zip(Pid::from_raw(reaper)),
            Report::Failed { errno, message } => {
                return Err(errno.map_or_else(|| io::Error::other(message), io::Error::from_raw_os_error));
            }
            Report::Changed { .. } => None,
        };
        let (pid, reaper) = started.ok_or_else(|| io::Error::other("Oda's keeper answered out of turn"))?;
        Ok(Self { link, pid, reaper, exit: None, empty: false })
    }

    /// The program's process id.
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// The process that every member of the tree descends from.
    pub(super) fn reaper(&self) -> Pid {
        self.reaper
    }

    /// How the program ended, if that is known by now.
    pub(super) fn exit(&self) -> Option<Exit> {
        self.exit
    }

    /// Waits until the program itself has ended. Cancel-safe.
    pub async fn exited(&mut self) -> Exit {
        loop {
            match self.exit {
                Some(exit) => return exit,
                None => self.hear().await,
            }
        }
    }

    /// Sends SIGTERM to every process, kills those left after `grace`, and returns when all are gone.
    pub async fn terminate(&mut self, grace: Duration) {
        let survivors = self.stop(Signal::TERM, grace).await;
        if !survivors.is_empty() {
            tracing::warn!(?survivors, "some processes could not be killed");
        }
    }

    /// Kills every process, and returns when they are gone.
    pub(super) async fn kill(self) {
        self.link.close().await;
    }

    /// Sends `signal` to every process, kills those left after `grace`, and gives the ones that
    /// survive even that.
    pub(super) async fn stop(&mut self, signal: Signal, grace: Duration) -> Vec<Pid> {
        // If the reaper cannot be told, it is gone, which the wait below finds out.
        let _ = self.link.send(&Request::Stop(signal.as_raw(), grace), &[]);
        match tokio::time::timeout(grace + KILL_PATIENCE, self.emptied()).await {
            Ok(()) => Vec::new(),
            Err(_) => procfs::descendants(self.reaper),
        }
    }

    /// Waits until no process is left. Cancel-safe.
    pub(super) async fn emptied(&mut self) {
        while !self.empty {
            self.hear().await;
        }
    }

    /// Whether every process is known to be gone.
    pub(super) fn is_empty(&self) -> bool {
        self.empty
    }

    /// The link to the reaper, if that can serve another program.
    pub(super) fn into_idle_reaper(self) -> Option<Link> {
        (self.empty && self.exit != Some(Exit::Unknown)).then_some(self.link)
    }

    /// The descriptors that the reaper sent when the program started.
    pub(super) fn take_descriptors(&mut self) -> impl Iterator<Item = std::os::fd::OwnedFd> + use<> {
        self.link.take_descriptors()
    }

    async fn hear(&mut self) {
        let (exit, empty) = match self.link.receive().await {
            Ok(Report::Changed { exit, empty }) => (exit, empty),
            _ => (Some(Exit::Unknown), true),
        };
        self.exit = self.exit.or(exit);
        self.empty = empty;
    }
}
