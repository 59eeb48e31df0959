//! One-shot commands: a fresh shell on pipes.

use std::{
    cell::RefCell,
    io,
    os::fd::{AsFd, OwnedFd},
    path::PathBuf,
    time::Duration,
};

use rustix::io::{Errno, ioctl_fionread};
use tokio::io::{Interest, unix::AsyncFd};

use super::{Exit, LaunchError, Launcher, ProcessTree, Program, readiness, shell, wire::Streams};

/// The most that one read takes, and the size that a busy pipe is widened to.
const CHUNK_BYTES: usize = 256 << 10;
/// A read of this much shows that a pipe is busy. Widening every pipe would use up the user's quota.
const BUSY_BYTES: usize = 16 << 10;

thread_local! {
    /// One buffer serves every pipe, since a read never waits.
    static CHUNK: RefCell<Vec<u8>> = RefCell::new(Vec::with_capacity(CHUNK_BYTES));
}

/// A running command. Dropping it kills its processes.
pub struct Command {
    tree: ProcessTree,
    pipes: Pipes,
    generation: usize,
}

/// One of a command's two outputs.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

impl Command {
    /// The longest script: the system's limit on one argument, less room for what Oda adds.
    pub const MAX_SCRIPT_BYTES: usize = 130_000;

    /// Runs `script` in a fresh shell of the configured dialect, with an empty stdin.
    pub async fn start(launcher: &Launcher, script: &str, cwd: PathBuf) -> Result<Self, LaunchError> {
        Self::start_program(launcher, shell::one_shot(launcher.config().shell.dialect, script, cwd), None).await
    }

    pub(super) async fn start_program(
        launcher: &Launcher,
        program: Program,
        stdin: Option<OwnedFd>,
    ) -> Result<Self, LaunchError> {
        let (stdout, stdout_end) = Pipe::open(Stream::Stdout).map_err(LaunchError::refused(&program))?;
        let (stderr, stderr_end) = Pipe::open(Stream::Stderr).map_err(LaunchError::refused(&program))?;
        let passed: Vec<_> = [&stdout_end, &stderr_end].into_iter().chain(&stdin).map(AsFd::as_fd).collect();
        let tree = launcher.start(program, Streams::Passed, &passed).await?;
        Ok(Self { tree, pipes: Pipes([stdout, stderr]), generation: launcher.generation() })
    }

    /// Hands the output to `sink` until the command itself has ended, whatever it leaves running. Cancel-safe.
    pub async fn run(&mut self, sink: &mut impl FnMut(Stream, &[u8])) -> Exit {
        self.pipes.forward_during(self.tree.exited(), sink).await
    }

    /// Sends SIGTERM to all its processes, and SIGKILL after `grace`.
    pub async fn terminate(&mut self, grace: Duration, sink: &mut impl FnMut(Stream, &[u8])) -> Exit {
        self.pipes.forward_during(self.tree.terminate(grace), sink).await;
        self.tree.exit().unwrap_or(Exit::Unknown)
    }

    /// Leaves the processes that the ended command put in the background to `launcher`.
    pub fn release(self, launcher: &Launcher) {
        let Self { tree, mut pipes, generation } = self;
        launcher.release(tree, generation, async move {
            pipes.forward_during(std::future::pending(), &mut |_, _| {}).await
        });
    }
}

struct Pipes([Pipe; 2]);

impl Pipes {
    /// Forwards output until `event` has happened, then all that was written before it.
    async fn forward_during<T>(&mut self, event: impl Future<Output = T>, sink: &mut impl FnMut(Stream, &[u8])) -> T {
        let mut event = std::pin::pin!(event);
        let [stdout, stderr] = &mut self.0;
        let outcome = loop {
            tokio::select! {
                outcome = &mut event => break outcome,
                () = stdout.readable(), if stdout.open => stdout.forward(sink),
                () = stderr.readable(), if stderr.open => stderr.forward(sink),
            };
            // An endless writer must not keep the host's other work waiting.
            tokio::task::coop::consume_budget().await;
        };
        for pipe in &mut self.0 {
            // Counting first sets an end, though a background process may keep writing.
            let mut waiting = ioctl_fionread(&pipe.reader).unwrap_or(0);
            while waiting > 0
                && let count @ 1.. = pipe.forward(sink)
            {
                waiting = waiting.saturating_sub(count as u64);
            }
        }
        outcome
    }
}

struct Pipe {
    reader: AsyncFd<OwnedFd>,
    stream: Stream,
    open: bool,
    widened: bool,
}

impl Pipe {
    fn open(stream: Stream) -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        let reader = readiness::watch(reader.into(), Interest::READABLE)?;
        Ok((Self { reader, stream, open: true, widened: false }, writer.into()))
    }

    async fn readable(&self) {
        // If this fails, so does the read that follows.
        let _ = self.reader.readable().await;
    }

    /// Reads once without waiting, and says how many bytes `sink` got.
    fn forward(&mut self, sink: &mut impl FnMut(Stream, &[u8])) -> usize {
        CHUNK.with_borrow_mut(|chunk| {
            chunk.clear();
            match rustix::io::read(&self.reader, rustix::buffer::spare_capacity(chunk)) {
                Ok(1..) => sink(self.stream, chunk),
                Err(Errno::WOULDBLOCK) => readiness::forget_readable(&self.reader),
                Ok(0) | Err(_) => self.open = false,
            }
            if chunk.len() >= BUSY_BYTES && !std::mem::replace(&mut self.widened, true) {
                // A pipe that stays narrow is only slower.
                #[cfg(target_os = "linux")]
                let _ = rustix::pipe::fcntl_setpipe_size(&self.reader, CHUNK_BYTES);
            }
            chunk.len()
        })
    }
}
