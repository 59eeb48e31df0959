//! Workspace instructions: `AGENTS.md` and its kin, each told to the model once.

use std::{
    collections::HashSet,
    mem,
    path::{Path, PathBuf},
};

use oda_events::Digest;

use crate::{
    config::Home,
    tools::files::{project_root, read_document},
};

const FILE_NAMES: [&str; 4] = ["AGENTS.md", "CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md"];
const MAX_MESSAGE_BYTES: usize = 65_536;
const PREAMBLE: &str =
    "Follow these instructions, each in its own folder and below. Where they conflict, the later wins.";
const TRUNCATED: &str = "\n[truncated; read the file for the rest]";

/// Finds the instruction files that concern a session, as its work reaches their folders.
pub struct Instructions {
    home: Home,
    cwd: PathBuf,
    /// The top of the project, which is looked for at the first step.
    root: Option<PathBuf>,
    /// The folders of the files that were read since the last step.
    reached: Vec<PathBuf>,
    visited: HashSet<PathBuf>,
    /// The files that an earlier process told this session.
    restored: HashSet<PathBuf>,
}

impl Instructions {
    /// Instructions for a session that works in the real path `cwd`. Nothing is read yet.
    pub fn new(home: &Home, cwd: &Path) -> Self {
        let (visited, restored) = Default::default();
        Self { home: home.clone(), cwd: cwd.to_owned(), root: None, reached: vec![cwd.to_owned()], visited, restored }
    }

    /// Notes the files that a stored session was already told.
    pub fn restore(&mut self, paths: impl Iterator<Item = PathBuf>) {
        self.restored.extend(paths);
    }

    /// Notes that the session has read the file at a real path.
    pub fn note_read(&mut self, file: &Path) {
        self.reached.extend(file.parent().filter(|folder| !self.visited.contains(*folder)).map(Path::to_owned));
    }

    /// The text of what is new since the last call, in at most `max_bytes`, and the files that it comes from.
    pub fn take(&mut self, max_bytes: usize) -> Option<(String, Vec<PathBuf>)> {
        let mut files = Vec::new();
        if self.root.is_none() {
            files.extend(self.read_folder(self.home.root(), &FILE_NAMES[..1]));
        }
        for folder in self.visit_reached() {
            // Oda's home may be the workspace.
            let names = &FILE_NAMES[usize::from(folder == self.home.root())..];
            files.extend(self.read_folder(&folder, names));
        }
        compose(files, max_bytes.min(MAX_MESSAGE_BYTES))
    }

    /// The folders from the project's root down to those reached that are new, broadest first.
    fn visit_reached(&mut self) -> Vec<PathBuf> {
        let root = self.root.get_or_insert_with(|| project_root(&self.cwd).unwrap_or(&self.cwd).to_owned());
        let mut folders: Vec<PathBuf> = mem::take(&mut self.reached)
            .iter()
            .flat_map(|folder| folder.ancestors().take_while(|folder| folder.starts_with(&root)).map(Path::to_owned))
            .filter(|folder| self.visited.insert(folder.clone()))
            .collect();
        folders.sort();
        folders
    }

    fn read_folder(&self, folder: &Path, names: &[&str]) -> Vec<(PathBuf, String)> {
        // `CLAUDE.md` is often a copy of `AGENTS.md`, or a link to it.
        let mut seen = HashSet::new();
        let read = |name: &&str| {
            let path = folder.join(name);
            let text = read_document(&self.home, &path)
                .inspect_err(|fault| tracing::warn!("skipped the instructions {}: {fault}", path.display()))
                .ok()??;
            let text = text.trim();
            let is_new = !text.is_empty() && seen.insert(Digest::of(text)) && !self.restored.contains(&path);
            is_new.then(|| (path, text.to_owned()))
        };
        names.iter().filter_map(read).collect()
    }
}

/// One message for `files`. If they do not all fit, the longest are cut to equal shares.
fn compose(mut files: Vec<(PathBuf, String)>, max_bytes: usize) -> Option<(String, Vec<PathBuf>)> {
    let label = |path: &Path| format!("\n\n# Instructions from {}\n\n", path.display());
    let least = |(path, text): &(PathBuf, String)| label(path).len() + text.len().min(TRUNCATED.len());
    while !files.is_empty() && PREAMBLE.len() + files.iter().map(least).sum::<usize>() > max_bytes {
        let (broadest, _) = files.remove(0);
        tracing::warn!("skipped the instructions {}: the model's window has no room for them", broadest.display());
    }
    if files.is_empty() {
        return None;
    }

    let room = max_bytes - PREAMBLE.len() - files.iter().map(|(path, _)| label(path).len()).sum::<usize>();
    let share = equal_share(files.iter().map(|(_, text)| text.len()).collect(), room);
    let mut message = PREAMBLE.to_owned();
    for (path, text) in &files {
        message.push_str(&label(path));
        if text.len() <= share {
            message.push_str(text);
        } else {
            message.push_str(&text[..text.floor_char_boundary(share.saturating_sub(TRUNCATED.len()))]);
            message.push_str(TRUNCATED);
        }
    }
    Some((message, files.into_iter().map(|(path, _)| path).collect()))
}

/// The greatest length at which texts of these `lengths` can be cut so that together they fit `room`.
fn equal_share(mut lengths: Vec<usize>, mut room: usize) -> usize {
    lengths.sort_unstable();
    for (index, &length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if length > share {
            return share;
        }
        room -= length;
    }
    usize::MAX
}
