//! What `/proc` says about a tree of processes. On a system without it, every tree looks empty.

use std::{fs, path::PathBuf};

use rustix::process::Pid;

/// The processes beneath `root`, parents first.
pub fn descendants(root: Pid) -> Vec<Pid> {
    let mut found = children(root);
    let mut visited = 0;
    while let Some(&parent) = found.get(visited) {
        found.extend(children(parent));
        visited += 1;
    }
    found
}

/// The children of a process, whichever of its threads started them.
pub fn children(parent: Pid) -> Vec<Pid> {
    let mut children = Vec::new();
    for thread in threads(parent) {
        let list = fs::read_to_string(thread.join("children")).unwrap_or_default();
        children.extend(list.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)));
    }
    children
}

/// The folder of each thread of a process.
pub fn threads(process: Pid) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(format!("/proc/{}/task", process.as_raw_pid()));
    entries.into_iter().flatten().flatten().map(|entry| entry.path())
}
