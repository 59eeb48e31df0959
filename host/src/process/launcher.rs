//! Starts an agent's programs under one access mode, and owns what they leave behind.

use std::{
    cell::{Cell, RefCell},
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
    sandbox: Mutex<Option<SandboxHandle>>,
    /// Sandboxes that start nothing more, since they are outdated or have lost their spawner. What runs there lives on.
    retired: RefCell<Vec<SandboxHandle>>,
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
            sandbox: Mutex::default(),
            retired: RefCell::default(),
            idle: Cell::default(),
            leftovers: TaskTracker::new(),
            closing: CancellationToken::new(),
        }
    }

    /// How the sandbox is enforced, once a confined program has been started.
    pub async fn enforcement(&self) -> Option<Enforcement> {
        self.sandbox.lock().await.as_ref().map(|sandbox| sandbox.enforcement().clone())
    }

    /// Kills what commands have left running, takes the sandbox down, and returns when all is gone.
    pub async fn close(&self) {
        self.closing.cancel();
        self.leftovers.close();
        self.leftovers.wait().await;
        if let Some(reaper) = self.idle.take() {
            reaper.close().await;
        }
        let current = self.sandbox.lock().await.take();
        for sandbox in self.retired.take().into_iter().chain(current) {
            sandbox.close().await;
        }
    }

    /// The settings that its programs are started with.
    pub fn config(&self) -> &Config {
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

    /// Brings the sandbox up to date with the file system. Call it before each command.
    pub(super) async fn refresh(&self) -> Result<(), LaunchError> {
        let mut current = self.sandbox.lock().await;
        if let Some(outdated) = current.take_if(|sandbox| sandbox.is_outdated()) {
            self.retired.borrow_mut().push(outdated);
            self.idle.set(None);
        }
        match &mut *current {
            Some(sandbox) => sandbox.refresh().await.map_err(|reason| self.unconfinable(reason)),
            None => Ok(()),
        }
    }

    /// A number that changes when programs begin to start in another sandbox.
    pub(super) fn generation(&self) -> usize {
        self.retired.borrow().len()
    }

    /// Takes over the tree of a command that began in `generation` and has ended. What is still running
    /// there lives on until the launcher closes, with `discard_output` keeping it from blocking on a full pipe.
    pub(super) fn release(
        &self,
        mut tree: ProcessTree,
        generation: usize,
        discard_output: impl Future<Output = ()> + 'static,
    ) {
        if tree.is_empty() {
            if generation == self.generation() {
                self.idle.set(tree.into_idle_reaper());
            }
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
        let mut current = self.sandbox.lock().await;
        if let Some(reaper) = current.as_ref().and_then(|sandbox| sandbox.new_reaper().ok()) {
            return Ok(reaper);
        }
        self.retired.borrow_mut().extend(current.take());
        let plan = AccessPolicy::new(&self.config, &self.workspace, self.mode).into_plan();
        let sandbox = SandboxHandle::build(plan, || self.environment()).await?;
        Ok(current.insert(sandbox).new_reaper()?)
    }

    fn environment(&self) -> Environment {
        Environment::for_commands(&self.config, &self.session_id)
    }

    fn unconfinable(&self, reason: anyhow::Error) -> LaunchError {
        LaunchError::Unconfinable { mode: self.mode, reason }
    }
}
