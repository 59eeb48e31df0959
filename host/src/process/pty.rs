//! A program on a PTY, whose output is read as it comes. The persistent shell and terminals share this.

use std::{
    cell::{Cell, Ref, RefCell, RefMut},
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd},
    rc::Rc,
    time::Duration,
};

use rustix::{
    io::Errno,
    process::{Pid, Signal},
};
use tokio::{
    io::{Interest, unix::AsyncFd},
    sync::{Notify, oneshot},
    task::JoinHandle,
    time::Instant,
};

use super::{
    Exit, LaunchError, Launcher, ProcessTree, Program, readiness,
    scrollback::Scrollback,
    wire::{Streams, missing_descriptor},
};

/// More than the kernel holds for one PTY, so reading this much gets all that was written before.
const BACKLOG_BYTES: usize = 128 << 10;
/// The answer to a program that asks where the cursor is, and would otherwise wait for it.
const CURSOR_AT_HOME: &[u8] = b"\x1b[1;1R";

/// A program on a PTY of its own. Dropping it kills its processes.
pub struct Pty {
    shared: Rc<Shared>,
    pid: Pid,
    reaper: Pid,
    owner: Cell<Option<Owner>>,
}

/// The task that owns the processes. It is sent a grace period, and gives back the survivors.
struct Owner {
    close: oneshot::Sender<Duration>,
    task: JoinHandle<Vec<Pid>>,
}

struct Shared {
    master: AsyncFd<OwnedFd>,
    /// Held open so that reading goes on while the program has redirected its streams.
    slave: OwnedFd,
    output: RefCell<Scrollback>,
    last_output: Cell<Instant>,
    exit: Cell<Option<Exit>>,
    printed: Notify,
    ended: Notify,
}

impl Pty {
    /// Starts a program. If it has a `control` socket, it gets that as the given descriptor.
    pub async fn start(
        launcher: &Launcher,
        program: Program,
        control: Option<(BorrowedFd<'_>, RawFd)>,
    ) -> Result<Self, LaunchError> {
        let settings = &launcher.config().terminal;
        let refused = LaunchError::refused(&program);
        let (socket, place) = control.unzip();
        let streams = Streams::Terminal { rows: settings.rows.get(), cols: settings.cols.get(), control: place };
        let mut tree = launcher.start(program, streams, socket.as_slice()).await?;
        let mut ends = tree.take_descriptors();
        let (master, slave) = ends.next().zip(ends.next()).ok_or_else(missing_descriptor).map_err(&refused)?;
        let shared = Rc::new(Shared {
            master: readiness::watch(master, Interest::READABLE | Interest::WRITABLE).map_err(refused)?,
            slave,
            output: Scrollback::new(settings.scrollback_lines.get(), settings.scrollback_max_bytes.get()).into(),
            last_output: Instant::now().into(),
            exit: Cell::default(),
            printed: Notify::new(),
            ended: Notify::new(),
        });
        let (pid, reaper) = (tree.pid(), tree.reaper());
        let (close, closed) = oneshot::channel();
        let task = tokio::task::spawn_local(own(Rc::clone(&shared), tree, closed));
        Ok(Self { shared, pid, reaper, owner: Some(Owner { close, task }).into() })
    }

    /// The program's process id.
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// The process that everything on this terminal descends from.
    pub fn reaper(&self) -> Pid {
        self.reaper
    }

    /// Oda's side of the terminal.
    pub fn master(&self) -> BorrowedFd<'_> {
        self.shared.master.as_fd()
    }

    /// The program's side of the terminal.
    pub fn slave(&self) -> BorrowedFd<'_> {
        self.shared.slave.as_fd()
    }

    /// The output that has been read so far.
    pub fn output(&self) -> Ref<'_, Scrollback> {
        self.shared.output.borrow()
    }

    /// The output, with all that has been written up to this moment.
    pub fn drained_output(&self) -> RefMut<'_, Scrollback> {
        self.shared.drain();
        self.shared.output.borrow_mut()
    }

    /// When output last came.
    pub fn last_output(&self) -> Instant {
        self.shared.last_output.get()
    }

    /// How the program ended, if it has.
    pub fn exit(&self) -> Option<Exit> {
        self.shared.exit.get()
    }

    /// Waits for more output.
    pub async fn printed(&self) {
        self.shared.printed.notified().await;
    }

    /// Waits until the program has ended.
    pub async fn exited(&self) -> Exit {
        loop {
            match self.exit() {
                Some(exit) => return exit,
                None => self.shared.ended.notified().await,
            }
        }
    }

    /// Types `bytes`, waiting while the terminal's input is full.
    pub async fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let write = |master: &OwnedFd| Ok(rustix::io::write(master, bytes)?);
            bytes = &bytes[self.shared.master.async_io(Interest::WRITABLE, write).await?..];
        }
        Ok(())
    }

    /// Hangs up every process, kills those left after `grace`, and gives the ones that survive that.
    pub async fn close(&self, grace: Duration) -> Vec<Pid> {
        let Some(Owner { close, task }) = self.owner.take() else { return Vec::new() };
        // The task ends only when it is told to, or with the runtime.
        let _ = close.send(grace);
        task.await.unwrap_or_default()
    }
}

/// Reads the output and watches the program until the [`Pty`] is closed or dropped.
async fn own(shared: Rc<Shared>, mut tree: ProcessTree, mut closed: oneshot::Receiver<Duration>) -> Vec<Pid> {
    let watch = async {
        let grace = tokio::select! {
            grace = &mut closed => grace,
            exit = tree.exited() => {
                shared.end(exit);
                closed.await
            }
        };
        let survivors = tree.stop(Signal::HUP, grace.unwrap_or_default()).await;
        shared.end(tree.exit().unwrap_or(Exit::Unknown));
        if survivors.is_empty() {
            tree.kill().await;
        }
        survivors
    };
    let read = async {
        while shared.master.readable().await.is_ok() && shared.read().is_ok() {
            // An endless writer must not keep the host's other work waiting.
            tokio::task::coop::consume_budget().await;
        }
        std::future::pending().await
    };
    tokio::select! {
        survivors = watch => survivors,
        never = read => never,
    }
}

impl Shared {
    fn end(&self, exit: Exit) {
        self.drain();
        self.exit.set(Some(exit));
        self.ended.notify_waiters();
    }

    fn drain(&self) {
        let mut total = 0;
        while total < BACKLOG_BYTES
            && let Ok(count @ 1..) = self.read()
        {
            total += count;
        }
    }

    /// Reads once without waiting, and says how much came.
    fn read(&self) -> Result<usize, Errno> {
        let mut chunk = [0; 4096];
        let count = match rustix::io::read(&self.master, &mut chunk) {
            Err(Errno::WOULDBLOCK) => {
                readiness::forget_readable(&self.master);
                return Ok(0);
            }
            Ok(0) => return Err(Errno::IO),
            outcome => outcome?,
        };
        let mut output = self.output.borrow_mut();
        let queries = output.cursor_queries();
        output.push(&chunk[..count]);
        // A program that really waits for the answer has turned echo off; to any other it would be stray input.
        if output.cursor_queries() > queries && !self.echoes() {
            // If the input is full, the program is not reading.
            let _ = rustix::io::write(&self.master, CURSOR_AT_HOME);
        }
        self.last_output.set(Instant::now());
        self.printed.notify_waiters();
        Ok(count)
    }

    fn echoes(&self) -> bool {
        rustix::termios::tcgetattr(&self.slave)
            .is_ok_and(|modes| modes.local_modes.contains(rustix::termios::LocalModes::ECHO))
    }
}
