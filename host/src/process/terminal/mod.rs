//! Terminal sessions: an interactive shell on a PTY, and knowing when it wants input.

mod probe;
#[cfg(target_os = "linux")]
mod thread;

use std::{io, path::PathBuf, rc::Rc, time::Duration};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, Signal, kill_process_group},
    termios::{LocalModes, tcgetattr, tcgetpgrp},
};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use self::probe::Activity;
use super::{Excerpt, Exit, LaunchError, Launcher, Program, pty::Pty, scrollback::PROMPT_MARKER, shell};
use crate::config::{Dialect, TerminalSettings};

/// The shortest gap between two looks at the kernel, and the first.
const FIRST_LOOK: Duration = Duration::from_millis(1);
/// The kernel drops what a line has beyond this, unless the program edits lines itself.
const MAX_LINE_BYTES: usize = 4095;
/// How long a cancelled send waits for its text to be taken, and then for its interrupt to show.
const CANCEL_PATIENCE: Duration = Duration::from_millis(200);

/// A shell on a PTY. Dropping it kills its processes.
pub struct Terminal {
    launcher: Rc<Launcher>,
    pty: Pty,
}

/// Why a wait ended.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Wait {
    /// The shell has ended.
    SessionExit,
    /// The input has been taken, and the program in the foreground wants more.
    StdinRead,
    /// Nothing is known but that there has been no output for a while.
    InferredIdle,
    /// The time is up. The program runs on.
    Timeout,
    /// It was cancelled, and the foreground program was sent SIGINT.
    Cancelled,
}

/// Why something could not be done to a terminal.
#[derive(Debug, thiserror::Error)]
pub enum TerminalError {
    /// The shell could not be started.
    #[error(transparent)]
    Launch(#[from] LaunchError),
    /// The shell ended before its first prompt.
    #[error("the shell ended while starting ({0}). It printed: {1}")]
    EndedAtStart(Exit, String),
    /// The shell never got to its first prompt.
    #[error("the shell was not ready in time (terminal.timeout_ms). It printed: {0}")]
    NotReady(String),
    /// The shell has ended.
    #[error("its shell has exited; read it or close it, and open another")]
    Exited,
    /// A line would be cut short.
    #[error("the program takes lines of at most {MAX_LINE_BYTES} bytes, so nothing was sent; pass the text in a file")]
    LineTooLong,
    /// SIGKILL was meant for a program, but none is running.
    #[error("SIGKILL would hit the shell itself, which is in the foreground; use terminal_close")]
    WouldKillShell,
    /// These processes outlived SIGKILL.
    #[error("these processes survived being killed: {0:?}")]
    Survivors(Vec<i32>),
    /// The system refused.
    #[error(transparent)]
    System(#[from] io::Error),
}

impl Terminal {
    /// Starts the configured shell, and waits until it is ready. Gives what it has printed so far.
    pub async fn open(
        launcher: Rc<Launcher>,
        cwd: PathBuf,
        cancel: &CancellationToken,
    ) -> Result<(Self, Excerpt), TerminalError> {
        let pty = Pty::start(&launcher, interactive_shell(&launcher.config().terminal, cwd), None).await?;
        let terminal = Self { launcher, pty };
        let wait = cancel.run_until_cancelled(terminal.settle(0, terminal.deadline(), false)).await;
        let greeting = terminal.output_since(0);
        let fault = match (wait, terminal.exit()) {
            (_, Some(exit)) => TerminalError::EndedAtStart(exit, greeting.text),
            (Some(Wait::StdinRead | Wait::InferredIdle), None) => return Ok((terminal, greeting)),
            (Some(_), None) => TerminalError::NotReady(greeting.text),
            (None, None) => io::Error::from(io::ErrorKind::Interrupted).into(),
        };
        terminal.pty.close(Duration::ZERO).await;
        Err(fault)
    }

    /// The shell's process id.
    pub fn pid(&self) -> i32 {
        self.pty.pid().as_raw_pid()
    }

    /// How the shell ended, if it has.
    pub fn exit(&self) -> Option<Exit> {
        self.pty.exit()
    }

    /// The position after the newest output.
    pub fn position(&self) -> usize {
        self.pty.output().end()
    }

    /// The output from `position` on, as far as one result may carry it.
    pub fn output_since(&self, position: usize) -> Excerpt {
        self.pty.output().since(position).keep_end(self.settings().max_read_bytes.get())
    }

    /// How many bytes and lines of output are kept.
    pub fn kept(&self) -> (usize, usize) {
        let output = self.pty.output();
        (output.kept().len(), output.lines())
    }

    /// Up to `count` lines that end `offset` lines before the newest, and their indices among those kept.
    pub fn read(&self, offset: usize, count: usize) -> (Excerpt, std::ops::Range<usize>) {
        let output = self.pty.drained_output();
        let end = output.lines().saturating_sub(offset);
        let start = end.saturating_sub(count);
        let text = output.kept().split_inclusive('\n').take(end).skip(start).collect();
        let excerpt = Excerpt { text, cut: false }.keep_end(self.settings().max_read_bytes.get());
        let start = end - excerpt.text.lines().count();
        (excerpt, start..end)
    }

    /// Waits for more output.
    pub async fn printed(&self) {
        self.pty.printed().await;
    }

    /// Refuses a text that could not be sent whole.
    pub fn accepts(&self, text: &str) -> Result<(), TerminalError> {
        if self.exit().is_some() {
            return Err(TerminalError::Exited);
        }
        let kernel_edits_lines =
            || tcgetattr(self.pty.slave()).is_ok_and(|modes| modes.local_modes.contains(LocalModes::ICANON));
        if text.split(['\n', '\r']).any(|line| line.len() > MAX_LINE_BYTES) && kernel_edits_lines() {
            return Err(TerminalError::LineTooLong);
        }
        Ok(())
    }

    /// Types `text`, and waits until the terminal settles.
    pub async fn send(&self, text: &str, cancel: &CancellationToken) -> Result<Wait, TerminalError> {
        self.launcher.refresh().await?;
        let deadline = self.deadline();
        // A prompt that is already showing answers only a send that types nothing.
        let prompt_after = self.pty.drained_output().end() + usize::from(!text.is_empty());
        let given_up = async {
            cancel.cancelled().await;
            sleep(CANCEL_PATIENCE).await;
        };
        tokio::select! {
            biased;
            written = timeout_at(deadline, self.pty.write(text.as_bytes())) => match written {
                Ok(written) => written?,
                Err(_) => return Ok(Wait::Timeout),
            },
            _ = self.pty.exited() => {}
            () = given_up => {}
        }
        if let Some(wait) = cancel.run_until_cancelled(self.settle(prompt_after, deadline, true)).await {
            return Ok(wait);
        }
        // There is nothing to interrupt if the shell has just ended.
        if self.signal(Signal::INT).is_ok() {
            self.settle(prompt_after, Instant::now() + CANCEL_PATIENCE, true).await;
        }
        Ok(Wait::Cancelled)
    }

    /// Sends a signal to the foreground process group, and gives that group's id.
    pub fn signal(&self, signal: Signal) -> Result<i32, TerminalError> {
        let group = self.foreground().filter(|_| self.exit().is_none()).ok_or(TerminalError::Exited)?;
        if signal == Signal::KILL && group == self.pty.pid() {
            return Err(TerminalError::WouldKillShell);
        }
        kill_process_group(group, signal).map_err(io::Error::from)?;
        Ok(group.as_raw_pid())
    }

    /// Hangs up the shell and its descendants, kills those left after `grace`, and returns when they are gone.
    pub async fn close(&self, grace: Duration) -> Result<(), TerminalError> {
        let survivors = self.pty.close(grace).await;
        if survivors.is_empty() {
            Ok(())
        } else {
            Err(TerminalError::Survivors(survivors.into_iter().map(Pid::as_raw_pid).collect()))
        }
    }

    /// Waits for one of the reasons of [`Wait`]. Silence from a program that the kernel shows to be
    /// busy counts only if `busy_may_idle`: a shell that is still starting is not ready.
    async fn settle(&self, prompt_after: usize, deadline: Instant, busy_may_idle: bool) -> Wait {
        let settings = self.settings();
        let longest_gap = Duration::from_millis(settings.poll_interval_ms.min(settings.exact_probe_after_ms).get());
        let silence =
            Duration::from_millis(settings.idle_silence_ms.get().saturating_add(settings.handoff_grace_ms.get()));
        let began = Instant::now();
        loop {
            if self.exit().is_some() {
                return Wait::SessionExit;
            }
            let activity = self.activity(prompt_after);
            let quiet_for = self.pty.last_output().max(began).elapsed();
            match activity {
                Activity::Reading => return Wait::StdinRead,
                _ if quiet_for >= silence && (busy_may_idle || activity == Activity::Unknown) => {
                    return Wait::InferredIdle;
                }
                _ if Instant::now() >= deadline => return Wait::Timeout,
                _ => {}
            }
            // No event says that a program has begun to read, so look often at first and less as the silence grows.
            let more_output = async {
                self.pty.printed().await;
                if !self.shows_prompt(prompt_after) {
                    sleep(FIRST_LOOK).await;
                }
            };
            tokio::select! {
                () = more_output => {}
                _ = self.pty.exited() => {}
                () = sleep((quiet_for / 4).clamp(FIRST_LOOK, longest_gap)) => {}
            }
        }
    }

    /// What the foreground program is doing. The order matters: one that is seen waiting after its
    /// input was seen to be gone has dealt with that input, and has printed all that it had to say.
    fn activity(&self, prompt_after: usize) -> Activity {
        let queries = self.pty.output().cursor_queries();
        let unread = poll(&mut [PollFd::new(&self.pty.slave(), PollFlags::IN)], Some(&Timespec::default())) != Ok(0);
        let Some(group) = self.foreground().filter(|_| !unread) else { return Activity::Busy };
        let activity = match probe::activity(self.pty.reaper(), group, self.pty.slave()) {
            Activity::Unknown if group == self.pty.pid() && self.shows_prompt(prompt_after) => Activity::Reading,
            activity => activity,
        };
        // A program that has just asked where the cursor is waits for that answer, and not for the model.
        if self.pty.drained_output().cursor_queries() == queries { activity } else { Activity::Busy }
    }

    fn shows_prompt(&self, after: usize) -> bool {
        let output = self.pty.output();
        output.prompt().is_some_and(|position| position >= after && position == output.end())
    }

    fn foreground(&self) -> Option<Pid> {
        tcgetpgrp(self.pty.master()).ok()
    }

    fn deadline(&self) -> Instant {
        Instant::now() + Duration::from_millis(self.settings().timeout_ms.get())
    }

    fn settings(&self) -> &TerminalSettings {
        &self.launcher.config().terminal
    }
}

/// The configured shell, with no startup file, no history file, and a prompt that ends in the marker.
fn interactive_shell(settings: &TerminalSettings, cwd: PathBuf) -> Program {
    let mut program = match settings.dialect {
        Dialect::Bash => {
            // The line editor would take a tab for completion, and redraw a line that is wider than the terminal.
            let mut bash = shell::program(Dialect::Bash, &["--noprofile", "--norc", "--noediting", "-i"], cwd);
            // Set this way, the prompt does not reach other shells through the environment.
            let set_prompt = format!(r"unset PS1 PROMPT_COMMAND; PS1='\W\$ \[\e]{PROMPT_MARKER}\a\]'");
            bash.env.extend([("PROMPT_COMMAND".into(), set_prompt.into()), ("HISTFILE".into(), "".into())]);
            bash
        }
        Dialect::Pwsh => {
            // PowerShell's own line editors draw the whole line again for each character.
            let set_up = format!(
                "Remove-Module PSReadLine -ErrorAction Ignore; \
                 function PSConsoleHostReadLine {{ [Console]::Write(\"`e]{PROMPT_MARKER}`a\"); [Console]::ReadLine() }}"
            );
            shell::program(Dialect::Pwsh, &["-NoLogo", "-NoProfile", "-NoExit", "-Command", &set_up], cwd)
        }
    };
    if let Some(path) = &settings.shell_path {
        program.path = path.into();
    }
    if let Some(args) = &settings.shell_args {
        program.args = args.iter().map(Into::into).collect();
    }
    program
}
