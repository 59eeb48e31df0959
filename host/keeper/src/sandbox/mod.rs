//! Confinement, as the keeper and the spawner apply it to themselves.
//!
//! Landlock decides what may be written, read and signalled, and is enough for every guarantee that
//! Oda gives on all machines. Where the kernel allows namespaces, they add what an allow-list cannot
//! say: a read-only folder inside a writable one, read-only metadata, and a private network.

#[cfg(target_os = "linux")]
mod filters;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(target_os = "linux")]
mod rules;
#[cfg(target_os = "linux")]
mod signal_guard;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub use self::linux::landlock_version;
#[cfg(target_os = "linux")]
pub(crate) use self::{
    linux::confine, mounts::cover_protected, namespaces::enter_namespaces, rules::hide_other_terminals,
    signal_guard::SignalGuard,
};

/// The first version of Landlock that covers Unix sockets with a path.
pub const LANDLOCK_WITH_SOCKETS: u32 = 9;

/// How the reason begins when namespaces fail for every sandbox, and not just for one plan.
pub const NOT_ALLOWED: &str = "the system does not allow them";

/// Everything that a keeper needs to build a sandbox. Paths are absolute.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Plan {
    /// Where commands may write, with symlinks resolved.
    pub writable: Vec<PathBuf>,
    /// Those of the writable paths where commands may also reach the sockets of outside programs.
    pub shared: Vec<PathBuf>,
    /// Oda's home, with symlinks resolved.
    pub home: PathBuf,
    /// Oda's folders, which may not exist yet and which no command may change.
    pub own_folders: Vec<PathBuf>,
    /// The other paths that no command may change, such as the configuration and plugin files in use.
    pub own_files: Vec<PathBuf>,
    /// The parts of the workspace's repository that make git run programs.
    pub git: Vec<PathBuf>,
    /// The git folder of the repository around the workspace. The host adds it to `writable` only along with
    /// namespaces, since nothing else can keep its hooks and configuration unchanged.
    pub outer_git: Option<PathBuf>,
    /// The files that no command may read, with symlinks resolved.
    pub secrets: Vec<PathBuf>,
    /// Whether commands may use the network.
    pub network: bool,
    /// Whether to use namespaces.
    pub namespaces: bool,
}

/// The version of Landlock that the kernel offers: none, on this system.
#[cfg(not(target_os = "linux"))]
pub fn landlock_version() -> Option<u32> {
    None
}
