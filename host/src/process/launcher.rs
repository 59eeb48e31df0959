//! Starts an agent's programs under one access mode, and owns what they leave behind.

use std::{
    cell::Cell,
    io,
    os::fd::BorrowedFd,
    path::{Path, PathBuf},
    rc::Rc,
};

use oda_events::Mode;
use tokio::sync::Mutex;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    AccessPolicy, Enforcement, Environment, ProcessTree, Program, link::Link, sandbox_handle::SandboxHandle,
    wire::Streams,
};
use crate::config::Config;

/// Starts programs for one agent under one mode. It costs nothing until the first.
pub struct Launcher {
    config: Rc<Config>,
    workspace: PathBuf,
    mode: Mode,
    session_id: String,
    /// The last is in use. There are others only if a command has killed a spawner.
    sandboxes: Mutex<Vec<SandboxHandle>>,
    /// A reaper whose last program left nothing behind. Using it again saves a process for each command.
    idle: Cell<Option<Link>>,
    leftovers: TaskTracker,
    closing: CancellationToken,
}

/// Why a program was not started.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// The mode cannot be enforced here, and nothing ever runs without it.
    #[error(
        "the access mode {mode} cannot confine a shell on this machine: {reason:#}. Nothing was run. `oda doctor` says how \
         to mend this; on a machine that is isolated anyway, start Oda with `--mode danger-full-access`"
    )]
    Unconfinable {
        /// The mode.
        mode: Mode,
        /// What failed.
        reason: anyhow::Error,
    },
    /// The folder to start in is missing.
    #[error("cannot start in {}: there is no such folder", .0.display())]
    NoFolder(PathBuf),
    /// The system refused to start it.
    #[error("cannot start {program}: {cause}")]
    Refused {
        /// The program's name.
        program: String,
        /// The system's error.
        cause: io::Error,
    },
}

impl LaunchError {
    pub(super) fn refused(program: &Program) -> impl Fn(io::Error) -> Self + use<> {
        let program = program.path.to_string_lossy().into_owned();
        move |cause| Self::Refused { program: program.clone(), cause }
    }
}

impl Launcher {
    /// A launcher for the agent of `session_id`.
    pub fn new(config: Rc<Config>, workspace: &Path, mode: Mode, session_id: &str) -> Self {
        Self {
            config,
            workspace: workspace.to_owned(),
            mode,
            session_id: session_id.to_owned(),
            sandboxes: Mutex::default(),
            idle: Cell::default(),
            leftovers: TaskTracker::new(),
            closing: CancellationToken::new(),
        }
    }

    /// The mode that confines its programs.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// How the sandbox is enforced, once a confined program has been started.
    pub async fn enforcement(&self) -> Option<Enforcement> {
        self.sandboxes.lock().await.last().map(|sandbox| sandbox.enforcement().clone())
    }

    /// Kills what commands have left running, takes the sandbox down, and returns when all is gone.
    pub async fn close(&self) {
        self.closing.cancel();
        self.leftovers.close();
        self.leftovers.wait().await;
        if let Some(reaper) = self.idle.take() {
            reaper.close().await;
        }
        for sandbox in self.sandboxes.lock().await.drain(..) {
            sandbox.close().await;
        }
    }

    /// The settings that its programs are started with.
    pub(super) fn config(&self) -> &Config {
        &self.config
    }

    pub(super) async fn start(
        &self,
        program: Program,
        streams: Streams,
        descriptors: &[BorrowedFd<'_>],
    ) -> Result<ProcessTree, LaunchError> {
        let refused = LaunchError::refused(&program);
        if !program.cwd.is_dir() {
            return Err(LaunchError::NoFolder(program.cwd));
        }
        self.refresh().await?;
        let idle = matches!(streams, Streams::Passed).then(|| self.idle.take()).flatten();
        let reaper = match idle.filter(Link::is_open) {
            Some(reaper) => reaper,
            None if self.mode == Mode::DangerFullAccess => {
                Link::to_new_keeper(&self.environment(), None).map_err(&refused)?
            }
            None => self.confined_reaper().await.map_err(|reason| self.unconfinable(reason))?,
        };
        ProcessTree::start(reaper, program, streams, descriptors).await.map_err(refused)
    }

    /// Brings the sandbox up to date with the protected paths. Call it before each command.
    pub(super) async fn refresh(&self) -> Result<(), LaunchError> {
        for sandbox in self.sandboxes.lock().await.iter_mut() {
            sandbox.refresh().await.map_err(|reason| self.unconfinable(reason))?;
        }
        Ok(())
    }

    /// Takes over the tree of a command that has ended. What is still running there lives on until
    /// the launcher closes, with `discard_output` keeping it from blocking on a full pipe.
    pub(super) fn release(&self, mut tree: ProcessTree, discard_output: impl Future<Output = ()> + 'static) {
        if tree.is_empty() {
            self.idle.set(tree.into_idle_reaper());
            return;
        }
        let closing = self.closing.clone();
        self.leftovers.spawn_local(async move {
            tokio::select! {
                () = tree.emptied() => {}
                () = closing.cancelled() => {}
                () = discard_output => {}
            }
            tree.kill().await;
        });
    }

    async fn confined_reaper(&self) -> anyhow::Result<Link> {
        let mut sandboxes = self.sandboxes.lock().await;
        if let Some(reaper) = sandboxes.last().and_then(|sandbox| sandbox.new_reaper().ok()) {
            return Ok(reaper);
        }
        let plan = AccessPolicy::new(&self.config, &self.workspace, self.mode).into_plan();
        let sandbox = SandboxHandle::build(plan, || self.environment()).await?;
        Ok(sandboxes.push_mut(sandbox).new_reaper()?)
    }

    fn environment(&self) -> Environment {
        Environment::for_commands(&self.config, &self.session_id)
    }

    fn unconfinable(&self, reason: anyhow::Error) -> LaunchError {
        LaunchError::Unconfinable { mode: self.mode, reason }
    }
}
