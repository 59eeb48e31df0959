//! The places of the workspace's git repository that matter to a sandbox.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::paths::resolve;

/// The entries of a git folder that make git run programs.
const RUNS_PROGRAMS: [&str; 2] = ["hooks", "config"];

/// The git folder that a linked worktree commits to, which lies outside the worktree.
///
/// A command could have written the worktree's `.git` file, so that is believed only if the
/// repository lists the worktree as its own.
pub fn shared_folder(workspace: &Path) -> Option<PathBuf> {
    let pointer = workspace.join(".git");
    let private = resolve(&workspace.join(fs::read_to_string(&pointer).ok()?.strip_prefix("gitdir:")?.trim()));
    let back = resolve(&private.join(fs::read_to_string(private.join("gitdir")).ok()?.trim()));
    let shared = private.parent().filter(|list| list.ends_with("worktrees"))?.parent()?;
    (back == pointer && shared.join("HEAD").is_file()).then(|| shared.to_owned())
}

/// The paths to protect in the workspace's repository, whether or not it exists yet.
pub fn protected(workspace: &Path, shared_folder: Option<&Path>) -> Vec<PathBuf> {
    let own = workspace.join(".git");
    let mut paths: Vec<PathBuf> = RUNS_PROGRAMS.map(|name| shared_folder.unwrap_or(&own).join(name)).into();
    // The pointer decides whose hooks run.
    paths.extend(own.is_file().then_some(own));
    paths
}

/// Whether `path` is, or lies in, the hooks or the configuration of any repository.
pub fn runs_programs(path: &Path) -> bool {
    let mut pairs = path.iter().zip(path.iter().skip(1));
    pairs.any(|(folder, name)| {
        folder.eq_ignore_ascii_case(".git") && RUNS_PROGRAMS.iter().any(|known| name.eq_ignore_ascii_case(known))
    })
}
