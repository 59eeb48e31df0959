//! The `bash` or `pwsh` tool that keeps one shell for its agent.

use std::{cell::Cell, rc::Rc};

use oda_events::{
    Failure, Mode,
    observation::{Change, ShellChanged},
};
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{check_command, denial::Circumstances, report::Report};
use crate::{
    config::{Config, Dialect},
    process::{Ending, Excerpt, Exit, Launcher, Shell, shell_name, signal_name},
    tools::{Call, Context, ToolError},
};

const BEGINNING_DROPPED: &str =
    "<response clipped> The beginning of the output was dropped; what follows is the earliest retained part.";
const END_DROPPED: &str = "<response clipped> This output is partial. To search the rest, run the command again with its \
                           output sent to a file, then use grep -n, head or tail on that.";

/// An agent's shell, from its first command on.
pub struct PersistentShell {
    config: Rc<Config>,
    live: Mutex<Option<LiveShell>>,
    opened: Cell<u32>,
}

struct LiveShell {
    shell: Shell,
    id: String,
    mode: Mode,
    context: Rc<dyn Context>,
}

#[derive(Deserialize)]
struct Arguments {
    command: String,
}

impl PersistentShell {
    /// No shell yet.
    pub fn new(config: Rc<Config>) -> Self {
        Self { config, live: Mutex::default(), opened: Cell::default() }
    }

    /// Runs the call's command, in a new shell if there is none.
    pub async fn run(&self, call: &Call, launcher: Rc<Launcher>) -> Result<String, ToolError> {
        let Arguments { command } = call.parse()?;
        check_command(&command)?;
        if call.context.session_id().is_empty() {
            return Err(ToolError::failed(format!("{} requires an owning agent session", call.name)));
        }
        let mut slot = self.live.lock().await;
        let mut report = Report::default();
        if let Some(live) = &*slot
            && !live.shell.prepare().await?
            && let Some(ended) = slot.take()
        {
            ended.close().await?;
            report.add("[the shell had ended; this ran in a new one, from the workspace with a fresh environment]");
        }
        let live = match &mut *slot {
            Some(live) => live,
            None => slot.insert(self.open(call, launcher).await?),
        };
        live.observe(Change::Began).await?;
        let ran = live.shell.run(&command, &call.cancel).await;
        let observed = live.observe(Change::Ended).await;
        if let Some(spent) = slot.take_if(|_| !matches!(ran, Ok((Ending::Finished(_), _)) | Err(_))) {
            spent.close().await?;
        }
        observed?;
        let (ending, output) = ran?;
        Ok(self.describe(report, ending, &output, call))
    }

    /// Whether a command is running.
    pub fn is_busy(&self) -> bool {
        self.live.try_lock().is_err()
    }

    /// Closes the shell, if there is one, once its command has ended.
    pub async fn close(&self) -> Result<(), Failure> {
        match self.live.lock().await.take() {
            Some(live) => live.close().await,
            None => Ok(()),
        }
    }

    async fn open(&self, call: &Call, launcher: Rc<Launcher>) -> Result<LiveShell, ToolError> {
        let shell = Shell::start(launcher, call.context.cwd(), &call.cancel).await?;
        self.opened.update(|count| count + 1);
        let id = format!("shell-{}", self.opened.get());
        let live = LiveShell { shell, id, mode: call.mode, context: Rc::clone(&call.context) };
        live.observe(Change::Opened).await?;
        Ok(live)
    }

    fn describe(&self, mut report: Report, ending: Ending, output: &Excerpt, call: &Call) -> String {
        let settings = &self.config.shell;
        let is_bash = settings.dialect == Dialect::Bash;
        let text = output.text.trim_end_matches('\n');
        let shown = text.char_indices().nth(settings.max_output_chars.get()).map_or(text, |(end, _)| &text[..end]);
        if ending == Ending::TimedOut {
            let seconds = settings.timeout_ms.get() as f64 / 1000.0;
            report.add(format_args!("Your command timed out after {seconds} seconds or experienced an OOM error."));
        }
        report.add_if(output.cut, BEGINNING_DROPPED).add(shown).add_if(shown.len() < text.len(), END_DROPPED);
        // After a success only the shell's own complaints count: the rest may be a file that holds such words.
        let complaints = text.lines().filter(|line| ending != Ending::Finished(0) || line.starts_with("bash: "));
        let (mode, code) = (call.mode, if let Ending::Finished(code) = ending { Some(code) } else { None });
        let command = Circumstances { config: &self.config, workspace: call.context.cwd(), mode, code };
        if command.looks_denied(complaints) {
            report.add(format_args!(
                "[sandbox: denied] The access mode is {mode}, and this shell cannot ask for more. The user can change \
                 the mode, or add a folder to the setting sandbox.writable."
            ));
        }
        match ending {
            Ending::Finished(code) if is_bash => report.add(format_args!("[Command finished with exit code {code}]")),
            Ending::Finished(code) => report.add_if(code != 0, format_args!("[exit code: {code}]")),
            Ending::ShellEnded(Exit::Code(code)) => report.add(format_args!("[shell exited: code {code}]")),
            Ending::ShellEnded(Exit::Signal(signal)) => {
                report.add(format_args!("[shell killed by signal: {}]", signal_name(signal)))
            }
            Ending::ShellEnded(Exit::Unknown) => report.add("[shell exited]"),
            Ending::TimedOut => report.add_if(is_bash, "[Command timed out or OOM]"),
            Ending::Interrupted => report.add("[the command was interrupted]"),
        };
        if !matches!(ending, Ending::Finished(_)) {
            let name = shell_name(settings.dialect);
            report.add(format_args!(
                "The persistent {name} shell was reset; the next {name} call starts from the workspace with a fresh \
                 current directory and environment."
            ));
        }
        report.finish()
    }
}

impl LiveShell {
    async fn observe(&self, change: Change) -> Result<(), Failure> {
        let owner = self.context.session_id().to_owned();
        self.context.observe(&ShellChanged { id: self.id.clone(), owner, mode: self.mode, change }).await
    }

    async fn close(self) -> Result<(), Failure> {
        self.shell.close().await;
        self.observe(Change::Closed).await
    }
}
