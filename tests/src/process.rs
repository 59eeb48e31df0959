//! A running child process whose output is collected as it comes.

use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::Arc;
use std::thread;

use rustix::process::{Pid, Signal, kill_process};

use crate::output::{Output, tail};
use crate::wait::{PATIENCE, Watched, poll};

/// A child process, which is killed when this is dropped.
pub struct Process {
    child: Child,
    pub(crate) stdout: Arc<Watched<Captured>>,
    stderr: Arc<Watched<Captured>>,
}

/// What has been read from a pipe.
#[derive(Default)]
pub(crate) struct Captured {
    pub(crate) bytes: Vec<u8>,
    pub(crate) closed: bool,
}

impl Process {
    /// Starts `command`, and collects whichever of its outputs are piped.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start {}: {error}", command.get_program().display()),
        };
        Self { stdout: capture(child.stdout.take()), stderr: capture(child.stderr.take()), child }
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Writes to standard input. If the process has stopped reading, that shows in what it does next, not here.
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        let stdin = self.child.stdin.as_mut().expect("stdin is piped and still open");
        stdin.write_all(bytes.as_ref()).ok();
    }

    /// Ends standard input.
    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    /// Sends a signal to this process alone.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the process has not been waited for");
    }

    /// Whether the process has yet to exit.
    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Standard output so far.
    pub fn stdout(&self) -> String {
        self.stdout.lock().text()
    }

    /// Standard error so far.
    pub fn stderr(&self) -> String {
        self.stderr.lock().text()
    }

    /// Waits until standard output contains `text`, and returns all of it so far.
    #[track_caller]
    pub fn wait_for_stdout(&self, text: &str) -> String {
        self.wait_for_text(&self.stdout, text)
    }

    /// Waits until standard error contains `text`, and returns all of it so far.
    #[track_caller]
    pub fn wait_for_stderr(&self, text: &str) -> String {
        self.wait_for_text(&self.stderr, text)
    }

    /// Waits for the process to exit by itself, with its standard input left open.
    #[track_caller]
    pub fn wait(&mut self) -> Output {
        for pipe in [&self.stdout, &self.stderr] {
            if pipe.when(PATIENCE, |captured| captured.closed).is_none() {
                self.fail("the process and its children to close their output");
            }
        }
        let Some(status) = poll(|| self.child.try_wait().ok()?) else { self.fail("the process to exit") };
        Output { status, stdout: self.stdout(), stderr: self.stderr() }
    }

    /// Ends standard input and waits for the process to exit.
    #[track_caller]
    pub fn finish(&mut self) -> Output {
        self.close_stdin();
        self.wait()
    }

    /// Fails the test because `what` did not happen, showing the output so far.
    #[track_caller]
    pub(crate) fn fail(&self, what: &str) -> ! {
        let (stdout, stderr) = (self.stdout(), self.stderr());
        panic!("waited in vain for {what}\n--- stdout\n{}\n--- stderr\n{}", tail(&stdout), tail(&stderr))
    }

    #[track_caller]
    fn wait_for_text(&self, pipe: &Watched<Captured>, text: &str) -> String {
        let seen = pipe.when(PATIENCE, |captured| captured.closed || captured.text().contains(text));
        match seen.map(|captured| captured.text()) {
            Some(seen) if seen.contains(text) => seen,
            _ => self.fail(&format!("the output {text:?}")),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

impl Captured {
    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

fn capture(pipe: Option<impl Read + Send + 'static>) -> Arc<Watched<Captured>> {
    let captured = Arc::<Watched<Captured>>::default();
    let sink = Arc::clone(&captured);
    thread::spawn(move || {
        if let Some(mut pipe) = pipe {
            let mut buffer = vec![0; 64 * 1024];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                sink.update(|captured| captured.bytes.extend_from_slice(&buffer[..count]));
            }
        }
        sink.update(|captured| captured.closed = true);
    });
    captured
}
