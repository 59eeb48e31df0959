//! The persistent shell.
//!
//! The shell's output goes to a PTY, but nothing is ever typed there: commands and their statuses
//! travel on a socket of their own. So no output can pass for a status, and no command can read the
//! next one or be cut by the terminal's limits.

mod bash;
mod pwsh;

use std::{
    io,
    os::fd::AsFd,
    path::{Path, PathBuf},
    rc::Rc,
    time::Duration,
};

use rustix::termios::{OptionalActions, OutputModes, tcgetattr, tcsetattr};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};
use tokio_util::sync::CancellationToken;

use super::{Excerpt, Exit, LaunchError, Launcher, Program, pty::Pty};
use crate::config::Dialect;

/// How long the shell's processes have to act on the hang-up before they are killed.
const HANG_UP_GRACE: Duration = Duration::from_millis(200);
/// A status line is far shorter. The limit is against a command that writes to the socket.
const MAX_STATUS_BYTES: u64 = 256;

/// A shell that keeps its state from command to command. Dropping it kills its processes.
pub struct Shell {
    launcher: Rc<Launcher>,
    pty: Pty,
    control: BufReader<UnixStream>,
    dialect: Dialect,
    generation: usize,
    /// Whether `set -e` is on, under which a syntax error would end the shell.
    exits_on_error: bool,
}

/// How a command came to an end. In all cases but the first, the shell is of no more use.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Ending {
    /// It finished with this exit code.
    Finished(i32),
    /// The shell itself ended.
    ShellEnded(Exit),
    /// It reached the time limit.
    TimedOut,
    /// It was cancelled.
    Interrupted,
}

/// The name of a dialect's program, and of its tool.
pub fn shell_name(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Bash => "bash",
        Dialect::Pwsh => "pwsh",
    }
}

/// The program that runs one script and ends.
pub(super) fn one_shot(dialect: Dialect, script: &str, cwd: PathBuf) -> Program {
    match dialect {
        Dialect::Bash => bash::one_shot(script, cwd),
        Dialect::Pwsh => pwsh::one_shot(script, cwd),
    }
}

impl Shell {
    /// Starts a shell of the configured dialect, and waits until it is ready. If `cancel` fires
    /// first, the shell is given back as it is, and its first command is interrupted.
    pub async fn start(launcher: Rc<Launcher>, cwd: &Path, cancel: &CancellationToken) -> Result<Self, LaunchError> {
        let dialect = launcher.config().shell.dialect;
        let (program, place, prelude) = match dialect {
            Dialect::Bash => (bash::persistent(cwd.to_owned()), bash::CONTROL, bash::PRELUDE),
            Dialect::Pwsh => (pwsh::persistent(cwd.to_owned()), pwsh::CONTROL, ""),
        };
        let refused = LaunchError::refused(&program);
        let (near, far) = std::os::unix::net::UnixStream::pair().map_err(&refused)?;
        let pty = Pty::start(&launcher, program, Some((far.as_fd(), place))).await?;
        keep_output_raw(&pty).map_err(&refused)?;
        let control = near.set_nonblocking(true).and_then(|()| UnixStream::from_std(near)).map_err(&refused)?;

        let limit = Duration::from_millis(launcher.config().terminal.timeout_ms.get());
        let control = BufReader::with_capacity(MAX_STATUS_BYTES as usize, control);
        let generation = launcher.generation();
        let mut shell = Self { launcher, pty, control, dialect, generation, exits_on_error: false };
        let (ending, greeting) = shell.exchange(prelude, limit, cancel).await;
        let fault = match ending {
            Ending::Finished(_) | Ending::Interrupted => return Ok(shell),
            Ending::ShellEnded(exit) => format!("it ended while starting ({exit})"),
            Ending::TimedOut => format!("it was not ready after {} ms", limit.as_millis()),
        };
        shell.close().await;
        Err(refused(io::Error::other(format!("{fault}\n{}", greeting.keep_end(2000).text).trim_end().to_owned())))
    }

    /// Readies the sandbox for a command, and says whether this shell can run it. Since the last one,
    /// the shell may have been killed, or its workspace made anew.
    pub async fn prepare(&self) -> Result<bool, LaunchError> {
        self.launcher.refresh().await?;
        Ok(self.pty.exit().is_none() && self.generation == self.launcher.generation())
    }

    /// Runs a command, and gives the output since the last one.
    pub async fn run(&mut self, script: &str, cancel: &CancellationToken) -> Result<(Ending, Excerpt), LaunchError> {
        if self.dialect == Dialect::Bash
            && (self.exits_on_error || bash::is_unsafe_if_incomplete(script))
            && let Some(text) = bash::syntax_error(&self.launcher, script).await?
        {
            return Ok((Ending::Finished(bash::SYNTAX_ERROR), Excerpt { text, cut: false }));
        }
        let limit = Duration::from_millis(self.launcher.config().shell.timeout_ms.get());
        let (ending, mut output) = self.exchange(script, limit, cancel).await;
        if self.dialect == Dialect::Bash && matches!(ending, Ending::ShellEnded(_)) {
            bash::remove_farewell(&mut output.text);
        }
        Ok((ending, output))
    }

    /// Hangs the shell up, and returns when its processes are gone.
    pub async fn close(&self) {
        self.pty.close(HANG_UP_GRACE).await;
    }

    async fn exchange(&mut self, script: &str, limit: Duration, cancel: &CancellationToken) -> (Ending, Excerpt) {
        let ticket = format!("{:x}", fastrand::u64(..));
        let request = match self.dialect {
            Dialect::Bash => bash::request(&ticket, script),
            Dialect::Pwsh => pwsh::request(&ticket, script),
        };
        let ending = tokio::select! {
            biased;
            () = cancel.cancelled() => Ending::Interrupted,
            // If the socket fails, the shell has ended or been replaced, and its end is waited for.
            Ok((code, options)) = ask(&mut self.control, &request, &ticket) => {
                self.exits_on_error = options.contains('e');
                Ending::Finished(code)
            }
            exit = self.pty.exited() => Ending::ShellEnded(exit),
            () = tokio::time::sleep(limit) => Ending::TimedOut,
        };
        (ending, self.pty.drained_output().take())
    }
}

/// Sends a request, and waits for the line `TICKET CODE OPTIONS` that answers it.
async fn ask(control: &mut BufReader<UnixStream>, request: &str, ticket: &str) -> io::Result<(i32, String)> {
    control.write_all(request.as_bytes()).await?;
    loop {
        let mut line = Vec::new();
        if (&mut *control).take(MAX_STATUS_BYTES).read_until(b'\n', &mut line).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let line = String::from_utf8_lossy(&line);
        let mut words = line.split_whitespace().skip_while(|&word| word != ticket).skip(1);
        if let Some(code) = words.next().and_then(|code| code.parse().ok()) {
            return Ok((code, words.collect()));
        }
    }
}

/// Stops the terminal from rewriting line ends, which would double those of a file with CRLF.
fn keep_output_raw(pty: &Pty) -> io::Result<()> {
    let mut modes = tcgetattr(pty.slave())?;
    modes.output_modes.remove(OutputModes::OPOST);
    Ok(tcsetattr(pty.slave(), OptionalActions::Now, &modes)?)
}

/// A dialect's program with these arguments.
pub(super) fn program(dialect: Dialect, args: &[&str], cwd: PathBuf) -> Program {
    if dialect == Dialect::Pwsh {
        pwsh::make_user_folders();
    }
    Program { path: shell_name(dialect).into(), args: args.iter().map(Into::into).collect(), env: Vec::new(), cwd }
}
