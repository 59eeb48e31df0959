//! What an access mode lets an agent write and read. Commands, file tools and plugins share these rules.

use std::path::{Path, PathBuf};

use oda_events::Mode;

use super::{git, paths, resolve, sandbox::Plan};
use crate::config::Config;

/// The rules of one access mode in one workspace.
#[derive(Clone, Debug)]
pub struct AccessPolicy {
    mode: Mode,
    plan: Plan,
    protected: Vec<PathBuf>,
}

/// Why a path is off limits.
#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub enum Denial {
    /// The mode allows no write at all.
    #[error("no file may be written in this mode")]
    ReadOnly,
    /// The path lies beneath no writable root.
    #[error("it lies outside the workspace, the temporary folders and the folders in sandbox.writable")]
    Outside,
    /// The path lies beneath a writable root, but is protected.
    #[error("it is one of Oda's own files, or a repository's hooks or configuration")]
    Protected,
    /// The file holds credentials.
    #[error("it holds Oda's credentials")]
    Secret,
}

impl AccessPolicy {
    /// Works out the rules for the real path `workspace`, which takes a few dozen system calls.
    pub fn new(config: &Config, workspace: &Path, mode: Mode) -> Self {
        if mode == Mode::DangerFullAccess {
            return Self { mode, plan: Plan { writable: vec!["/".into()], ..Plan::default() }, protected: Vec::new() };
        }
        let repository = git::Repository::around(workspace);
        let mut own_folders = vec![config.home.root().to_owned()];
        own_folders.extend(config.sessions.clone());
        let own_files: Vec<PathBuf> = config.protected_paths().filter(|path| !own_folders.contains(path)).collect();
        let git = git::protected(workspace, repository.as_ref());
        let protected = outermost(own_folders.iter().chain(&own_files).chain(&git).map(|path| resolve(path)).collect());

        let (mut wanted, mut outer_git) = (Vec::new(), None);
        if mode == Mode::WorkspaceWrite {
            wanted.extend([workspace.to_owned(), "/tmp".into(), std::env::temp_dir(), "/dev/shm".into()]);
            wanted.extend(config.sandbox.writable.iter().cloned());
            match repository {
                Some(repository) if repository.is_worktree_at(workspace) => wanted.push(repository.folder),
                repository => outer_git = repository.map(|repository| repository.folder),
            }
        }
        let mut writable = trusted_targets(&wanted);
        writable.retain(|root| !lies_in(root, &protected));
        let mut shared: Vec<PathBuf> = config.sandbox.writable.iter().map(|path| resolve(path)).collect();
        shared.retain(|path| writable.contains(path));
        writable.retain(|root| root.exists());
        let plan = Plan {
            shared,
            outer_git: outer_git.filter(|folder| !lies_in(folder, &writable) && !lies_in(folder, &protected)),
            writable: outermost(writable),
            home: resolve(config.home.root()),
            own_folders,
            own_files,
            git,
            secrets: config.secret_files.iter().map(|path| resolve(path)).collect(),
            network: config.sandbox.network,
            namespaces: config.sandbox.namespaces,
        };
        Self { mode, plan, protected }
    }

    /// The mode that these are the rules of.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The real paths that stay unchanged even beneath a writable root.
    pub fn protected(&self) -> &[PathBuf] {
        &self.protected
    }

    /// The real paths of the files that may not be read.
    pub fn secrets(&self) -> &[PathBuf] {
        &self.plan.secrets
    }

    /// Gives the writable root that holds a path, which has been through [`resolve`].
    pub fn check_write(&self, resolved: &Path) -> Result<&Path, Denial> {
        match self.mode {
            Mode::ReadOnly => return Err(Denial::ReadOnly),
            Mode::WorkspaceWrite if self.protects(resolved) => return Err(Denial::Protected),
            Mode::WorkspaceWrite | Mode::DangerFullAccess => {}
        }
        self.plan.writable.iter().map(PathBuf::as_path).find(|root| resolved.starts_with(root)).ok_or(Denial::Outside)
    }

    /// Says whether a path that has been through [`resolve`] may be read.
    pub fn check_read(&self, resolved: &Path) -> Result<(), Denial> {
        let shows_secrets = self.mode != Mode::DangerFullAccess && shows_process_memory(resolved);
        if shows_secrets || lies_in(resolved, self.secrets()) { Err(Denial::Secret) } else { Ok(()) }
    }

    /// What a keeper needs to enforce the rules on commands.
    pub(super) fn into_plan(self) -> Plan {
        self.plan
    }

    fn protects(&self, resolved: &Path) -> bool {
        // The repository may have been made, with hooks that are a symlink, since the rules were worked out.
        lies_in(resolved, &self.protected)
            || git::runs_programs(resolved)
            || self.plan.git.iter().any(|path| resolved.starts_with(resolve(path)))
    }
}

/// Whether the path is a process's environment, memory or descriptors. Tools that run inside Oda would
/// find its keys and its protocol streams there.
fn shows_process_memory(resolved: &Path) -> bool {
    resolved.starts_with("/proc")
        && resolved.iter().any(|name| ["environ", "mem", "kcore", "fd"].iter().any(|&part| name == part))
}

/// Where the paths lead, except those that pass through a symlink inside one of them. A command may
/// have planted that link, to have the next sandbox open its target.
fn trusted_targets(paths: &[PathBuf]) -> Vec<PathBuf> {
    let absolute = paths.iter().filter(|path| path.is_absolute());
    let (links, targets): (Vec<_>, Vec<_>) = absolute.map(|path| paths::trace(path)).unzip();
    let trusted = targets.iter().zip(links).filter(|(_, links)| !links.iter().any(|link| lies_in(link, &targets)));
    trusted.map(|(target, _)| target.clone()).collect()
}

fn lies_in(path: &Path, places: &[PathBuf]) -> bool {
    places.iter().any(|place| path.starts_with(place))
}

/// Leaves out each path that lies inside another.
fn outermost(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}
