//! The tools that run programs: the shell, jobs and terminal sessions.

mod capture;
mod denial;
mod jobs;
mod one_shot;
mod persistent;
mod report;
mod specs;
mod terminals;

use std::{cell::RefCell, collections::BTreeMap, path::PathBuf, rc::Rc, time::Duration};

use futures_util::future::{LocalBoxFuture, join_all, join3};
use oda_events::{Mode, code};

use self::{jobs::Jobs, persistent::PersistentShell, terminals::Terminals};
use super::{Call, Output, Tool, ToolError, Toolset};
use crate::{
    config::Config,
    process::{LaunchError, Launcher},
};

/// How long processes have to clean up between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// The same while a user waits for a cancel or a close.
const SHORT_GRACE: Duration = Duration::from_millis(400);

/// One agent's command tools, and the processes that they own.
pub struct Commands {
    config: Rc<Config>,
    /// One for each mode that a call has run under.
    launchers: RefCell<BTreeMap<Mode, Rc<Launcher>>>,
    jobs: Jobs,
    shell: PersistentShell,
    terminals: Terminals,
}

impl Commands {
    /// The tools that `config` asks for. Nothing is started until one is called.
    pub fn new(config: Rc<Config>) -> Self {
        Self {
            launchers: RefCell::default(),
            jobs: Jobs::new(Rc::clone(&config)),
            shell: PersistentShell::new(Rc::clone(&config)),
            terminals: Terminals::new(Rc::clone(&config)),
            config,
        }
    }

    async fn dispatch(&self, call: &Call) -> Result<String, ToolError> {
        match call.name.as_str() {
            "bash" | "pwsh" if self.config.shell.persistent => self.shell.run(call, self.launcher(call)).await,
            "bash" | "pwsh" => one_shot::run(call, self.launcher(call), &self.jobs).await,
            "job_list" => Ok(self.jobs.list()),
            "job_output" => self.jobs.output(call).await,
            "job_kill" => self.jobs.kill(call).await,
            "terminal_open" => self.terminals.open(call, self.launcher(call)).await,
            "terminal_send" => self.terminals.send(call, &self.jobs).await,
            "terminal_read" => self.terminals.read(call),
            "terminal_signal" => self.terminals.signal(call),
            "terminal_close" => self.terminals.close(call).await,
            "terminal_list" => Ok(self.terminals.list()),
            other => Err(ToolError::coded(code::UNKNOWN_TOOL, format!("there is no tool named {other}"))),
        }
    }

    fn launcher(&self, call: &Call) -> Rc<Launcher> {
        let Call { context, mode, .. } = call;
        let new = || Launcher::new(Rc::clone(&self.config), context.workspace(), *mode, context.session_id()).into();
        Rc::clone(self.launchers.borrow_mut().entry(*mode).or_insert_with(new))
    }
}

impl Toolset for Commands {
    fn tools(&self) -> Vec<Tool> {
        specs::tools(&self.config)
    }

    fn call(&self, call: Call) -> LocalBoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async move { self.dispatch(&call).await.map(Output::from) })
    }

    fn leave_mode(&self) -> LocalBoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            self.terminals.ensure_none()?;
            if self.shell.is_busy() {
                return Err(
                    "the access mode cannot change while the shell runs a command; wait for it, or cancel".to_owned()
                );
            }
            self.shell.close().await.map_err(|failure| failure.message)
        })
    }

    fn close(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {
            // Checks can refuse nothing by now, so there is no failure to act on.
            let _ = join3(self.jobs.close(), self.shell.close(), self.terminals.close_all()).await;
            join_all(self.launchers.take().values().map(|launcher| launcher.close())).await;
        })
    }
}

impl From<LaunchError> for ToolError {
    fn from(error: LaunchError) -> Self {
        Self::failed(error)
    }
}

/// Refuses a command that no shell could be given.
fn check_command(command: &str) -> Result<(), ToolError> {
    if command.trim().is_empty() {
        return Err(ToolError::invalid("the command is blank; give one to run"));
    }
    if command.contains('\0') {
        return Err(ToolError::invalid(
            r"the command holds a NUL character; write it as an escape, such as printf '\0'",
        ));
    }
    Ok(())
}

/// The folder that a call asked for, or else the session's.
fn folder(call: &Call, asked: Option<&str>) -> PathBuf {
    asked.map_or_else(|| call.context.cwd().to_owned(), |path| call.context.cwd().join(path))
}
