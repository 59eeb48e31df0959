//! The host's hold on one sandbox: building it, keeping its covers fresh, and getting reapers from it.

use std::{
    fs, io,
    os::{fd::AsFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    sync::OnceLock,
    time::SystemTime,
};

use anyhow::{Context, anyhow};
use tempfile::TempDir;

use super::{
    Environment,
    link::Link,
    paths,
    sandbox::{LANDLOCK_WITH_SOCKETS, Plan, landlock_version},
    wire::Outcome,
};

/// Why the system refused namespaces, once it has. Later sandboxes do not ask again.
static NAMESPACES_REFUSED: OnceLock<String> = OnceLock::new();

/// A sandbox that has been built. Dropping it kills everything inside.
pub struct SandboxHandle {
    keeper: Link,
    spawner: Link,
    plan: Plan,
    /// The protected paths that need a cover, and which file each was when it got one.
    covered: Snapshot,
    /// The places that are to be writable, and which folder each was when the rules were made.
    roots: Snapshot,
    enforcement: Enforcement,
    _temporary: Option<TempDir>,
}

/// How a sandbox is enforced on this machine.
#[derive(Clone, Debug)]
pub struct Enforcement {
    /// The version of Landlock that the kernel offers.
    pub landlock: u32,
    /// Why the sandbox has no namespaces, if it has none.
    pub no_namespaces: Option<String>,
    /// The writable roots that hold one of Oda's own files, where Landlock alone lets nothing new be made.
    frozen_roots: Vec<PathBuf>,
}

impl Enforcement {
    /// Says where nothing new can be made although the mode allows it, and why, if there is such a place.
    pub fn frozen_note(&self) -> Option<String> {
        let roots: Vec<_> = self.frozen_roots.iter().map(|root| root.to_string_lossy()).collect();
        (!roots.is_empty()).then(|| {
            format!(
                "Oda's own files lie beneath {}. Without namespaces, commands cannot add or remove entries in the \
                 folders that lead to them; other subfolders and $TMPDIR work.",
                roots.join(" and ")
            )
        })
    }

    /// Whether the kernel refuses connections to the Unix sockets of programs outside the sandbox.
    pub fn covers_sockets(&self) -> bool {
        self.landlock >= LANDLOCK_WITH_SOCKETS
    }
}

/// Which file each of some paths named at one moment.
struct Snapshot(Vec<(PathBuf, Option<Identity>)>);

/// Tells a file from one that took its place, even with the same inode number.
type Identity = (u64, Option<SystemTime>);

impl Snapshot {
    fn of<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> Self {
        Self(paths.map(|path| (path.clone(), identity(path))).collect())
    }

    fn is_current(&self) -> bool {
        self.0.iter().all(|(path, known)| identity(path) == *known)
    }
}

enum BuildError {
    Namespaces(String),
    Other(anyhow::Error),
}

impl From<io::Error> for BuildError {
    fn from(error: io::Error) -> Self {
        Self::Other(error.into())
    }
}

impl SandboxHandle {
    /// Builds a sandbox, with namespaces if the plan wants them and the system allows them.
    pub async fn build(mut plan: Plan, environment: impl Fn() -> Environment) -> anyhow::Result<Self> {
        let landlock = landlock_version().context("this system has no Landlock, which needs Linux 6.2 or later")?;
        let mut no_namespaces = if plan.namespaces {
            NAMESPACES_REFUSED.get().cloned()
        } else {
            Some("sandbox.namespaces is false".to_owned())
        };
        loop {
            plan.namespaces = no_namespaces.is_none();
            let frozen_roots = if plan.namespaces { Vec::new() } else { frozen_roots(&plan) };
            let enforcement = Enforcement { landlock, no_namespaces: no_namespaces.clone(), frozen_roots };
            match Self::build_once(plan.clone(), environment(), enforcement).await {
                Ok(sandbox) => return Ok(sandbox),
                Err(BuildError::Namespaces(reason)) if plan.namespaces => {
                    tracing::info!("confining with Landlock alone; namespaces failed: {reason}");
                    if reason.starts_with(super::sandbox::NOT_ALLOWED) {
                        NAMESPACES_REFUSED.get_or_init(|| reason.clone());
                    }
                    no_namespaces = Some(reason);
                }
                Err(BuildError::Namespaces(reason)) => return Err(anyhow!(reason)),
                Err(BuildError::Other(error)) => return Err(error),
            }
        }
    }

    async fn build_once(
        mut plan: Plan,
        mut environment: Environment,
        enforcement: Enforcement,
    ) -> Result<Self, BuildError> {
        plan.writable.extend(plan.outer_git.take_if(|_| plan.namespaces));
        let temporary = spare_temporary_folder(&enforcement.frozen_roots)?;
        if let Some(folder) = &temporary {
            environment.set("TMPDIR", folder.path());
        }
        let covered = Snapshot::of(needing_cover(&plan));
        let roots = Snapshot::of(plan.writable.iter().chain(&plan.shared));
        let (mut spawner, far) = Link::pair()?;
        let mut keeper = Link::to_new_keeper(&environment, Some((plan.clone(), far)))?;
        keeper.answer::<Outcome>().await?.map_err(BuildError::Namespaces)?;
        spawner.answer::<Outcome>().await?.map_err(|reason| BuildError::Other(anyhow!(reason)))?;
        Ok(Self { keeper, spawner, plan, covered, roots, enforcement, _temporary: temporary })
    }

    /// How it is enforced.
    pub fn enforcement(&self) -> &Enforcement {
        &self.enforcement
    }

    /// Whether a writable folder has been made anew. The rules hold on to the old one, and cannot be widened.
    pub fn is_outdated(&self) -> bool {
        !self.roots.is_current()
    }

    /// Covers the protected paths that have appeared or been replaced since the last time.
    pub async fn refresh(&mut self) -> anyhow::Result<()> {
        if self.covered.is_current() {
            return Ok(());
        }
        let current = Snapshot::of(needing_cover(&self.plan));
        self.keeper.send(&(), &[])?;
        self.keeper.answer::<Outcome>().await?.map_err(|reason| anyhow!(reason))?;
        self.covered = current;
        Ok(())
    }

    /// Has the spawner fork a reaper. This fails if a command has killed the spawner.
    pub fn new_reaper(&self) -> io::Result<Link> {
        let (reaper, far) = Link::pair()?;
        self.spawner.send(&(), &[far.as_fd()])?;
        Ok(reaper)
    }

    /// Kills everything inside, and returns when it is gone.
    pub async fn close(self) {
        self.keeper.close().await;
    }
}

/// The protected paths that only a mount of their own keeps from being written.
fn needing_cover(plan: &Plan) -> impl Iterator<Item = &PathBuf> {
    let own = plan.own_folders.iter().chain(plan.own_files.iter().filter(|path| !path.starts_with(&plan.home)));
    own.chain(&plan.git).filter(|path| plan.namespaces && plan.writable.iter().any(|root| lies_in(path, root)))
}

fn frozen_roots(plan: &Plan) -> Vec<PathBuf> {
    let is_frozen = |root: &&PathBuf| plan.own_folders.iter().chain(&plan.own_files).any(|path| lies_in(path, root));
    plan.writable.iter().filter(is_frozen).cloned().collect()
}

fn lies_in(path: &Path, root: &Path) -> bool {
    paths::links_and_target(path).iter().any(|place| place.starts_with(root))
}

/// A folder to stand in for the temporary one, if nothing new can be made in that.
fn spare_temporary_folder(frozen_roots: &[PathBuf]) -> io::Result<Option<TempDir>> {
    let usual = paths::resolve(&std::env::temp_dir());
    frozen_roots.contains(&usual).then(|| TempDir::with_prefix_in("oda-", usual)).transpose()
}

fn identity(path: &Path) -> Option<Identity> {
    fs::symlink_metadata(path).ok().map(|found| (found.ino(), found.created().ok()))
}
