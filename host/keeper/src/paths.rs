//! Following symlinks in paths that need not exist.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// As many symlinks as the kernel follows in one path.
const MAX_LINKS: usize = 40;

/// Where an absolute path leads once every symlink is followed, dangling ones too. Its end need not exist.
pub fn resolve(path: &Path) -> PathBuf {
    trace(path).1
}

/// Each symlink that an absolute path passes through, then where it leads. Replacing any of them
/// changes what the path names.
pub fn links_and_target(path: &Path) -> Vec<PathBuf> {
    let (mut places, target) = trace(path);
    places.push(target);
    places
}

/// The symlinks that an absolute path passes through, and where it leads.
pub fn trace(path: &Path) -> (Vec<PathBuf>, PathBuf) {
    let (mut links, mut resolved) = (Vec::new(), PathBuf::new());
    walk(path, &mut resolved, &mut links);
    (links, resolved)
}

fn walk(path: &Path, resolved: &mut PathBuf, links: &mut Vec<PathBuf>) {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            Component::Prefix(_) | Component::RootDir => resolved.push(component),
            Component::Normal(name) => {
                resolved.push(name);
                if let (true, Ok(target)) = (links.len() < MAX_LINKS, fs::read_link(&resolved)) {
                    links.push(resolved.clone());
                    resolved.pop();
                    walk(&target, resolved, links);
                }
            }
        }
    }
}
