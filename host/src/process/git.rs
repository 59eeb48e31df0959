//! The places of the workspace's git repository that matter to a sandbox.

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use super::paths::resolve;

/// The entries of a git folder that make git run programs, or say where those are.
const RUNS_PROGRAMS: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];
/// The entries of a git folder that hold further git folders.
const NESTS: [&str; 2] = ["modules", "worktrees"];
/// A larger file is not one of git's pointers or configurations.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The repository that a workspace belongs to, when its git folder is not the workspace's own `.git`.
pub struct Repository {
    /// The git folder that commits go to.
    pub folder: PathBuf,
    /// The `.git` at the top of the work tree.
    entry: PathBuf,
    /// A linked worktree's own part of the git folder.
    private: Option<PathBuf>,
}

impl Repository {
    /// Finds the repository of a subfolder, a linked worktree or a submodule.
    ///
    /// A command could have written a `.git` file, so that is believed only if the git folder points back.
    pub fn around(workspace: &Path) -> Option<Self> {
        let (top, found) =
            workspace.ancestors().find_map(|top| Some((top, top.join(".git").symlink_metadata().ok()?)))?;
        // A repository of dotfiles, or of a whole system, lies above projects that have nothing to do with it.
        let holds_home =
            || top.parent().is_none() || std::env::home_dir().is_some_and(|home| resolve(&home).starts_with(top));
        let entry = top.join(".git");
        let (folder, private) = match top == workspace {
            true if found.is_dir() => return None,
            false if holds_home() => return None,
            false if found.is_dir() => (entry.clone(), None),
            _ => {
                let named = resolve(&top.join(read(&entry)?.strip_prefix("gitdir:")?.trim()));
                if submodule_top(&named).is_some_and(|claimed| claimed == top) {
                    (named, None)
                } else {
                    (shared_folder(&named, &entry)?, Some(named))
                }
            }
        };
        folder.join("HEAD").is_file().then_some(Self { folder, entry, private })
    }

    /// Whether `workspace` is the top of a linked worktree.
    pub fn is_worktree_at(&self, workspace: &Path) -> bool {
        self.private.is_some() && self.entry.parent() == Some(workspace)
    }
}

/// The paths to protect in the workspace's repository, whether or not it exists yet.
pub fn protected(workspace: &Path, repository: Option<&Repository>) -> Vec<PathBuf> {
    let own = workspace.join(".git");
    // A pointer decides whose hooks run.
    let pointer = Some(repository.map_or(&own, |repository| &repository.entry)).filter(|entry| entry.is_file());
    let outer = repository.into_iter().flat_map(|repository| repository.private.iter().chain([&repository.folder]));
    let folders = outer.chain((!own.is_file()).then_some(&own));
    folders.flat_map(|folder| RUNS_PROGRAMS.map(|name| folder.join(name))).chain(pointer.cloned()).collect()
}

/// Whether `path` is a `.git` pointer, or is or lies in the hooks or the configuration of any repository,
/// submodule or worktree.
pub fn runs_programs(path: &Path) -> bool {
    let is_among = |name: &OsStr, known: &[&str]| known.iter().any(|known| name.eq_ignore_ascii_case(known));
    let names: Vec<&OsStr> = path.iter().collect();
    names.split(|name| is_among(name, &[".git"])).skip(1).any(|inside| match inside {
        [] => true,
        // A submodule's name may have any number of parts.
        [nest, deeper @ ..] if is_among(nest, &NESTS) => deeper.iter().any(|name| is_among(name, &RUNS_PROGRAMS)),
        [name, ..] => is_among(name, &RUNS_PROGRAMS),
    })
}

/// The git folder that lists `private` as the worktree whose `.git` file is `pointer`.
fn shared_folder(private: &Path, pointer: &Path) -> Option<PathBuf> {
    let back = resolve(&private.join(read(&private.join("gitdir"))?.trim()));
    let shared = private.parent().filter(|list| list.ends_with("worktrees"))?.parent()?;
    (back == pointer).then(|| shared.to_owned())
}

/// The work tree that a submodule's git folder names in `core.worktree`.
fn submodule_top(folder: &Path) -> Option<PathBuf> {
    let config = read(&folder.join("config"))?;
    let (_, top) = config.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "worktree")?;
    Some(resolve(&folder.join(top.trim().trim_matches('"'))))
}

/// The text of a small regular file. A pipe in its place would block.
fn read(path: &Path) -> Option<String> {
    path.symlink_metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_FILE_BYTES)?;
    fs::read_to_string(path).ok()
}
