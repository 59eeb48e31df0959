//! What `glob` and `grep` share: a parallel walk that obeys ignore files, a deadline and a cancel.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use globset::{GlobBuilder, GlobSet};
use ignore::{DirEntry, WalkBuilder, WalkState};
use tokio_util::sync::CancellationToken;

use super::{Fault, Target, counted, project_root};

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// One search in progress.
pub struct Search<'a> {
    pub(super) target: &'a Target,
    cwd: &'a Path,
    cancel: &'a CancellationToken,
    deadline: Instant,
    stopped: AtomicBool,
    skipped: Arc<AtomicU64>,
}

impl<'a> Search<'a> {
    pub(super) fn new(target: &'a Target, cwd: &'a Path, cancel: &'a CancellationToken) -> Self {
        let deadline = Instant::now() + TIME_LIMIT;
        Self { target, cwd, cancel, deadline, stopped: AtomicBool::new(false), skipped: Arc::default() }
    }

    /// Shows everything under the real path `root`, folders aside, to one visitor for each thread. Hidden
    /// files are included; `.git`, ignored files and what lies behind a symlink are not.
    pub fn walk<V: FnMut(&DirEntry) + Send>(&self, root: &Path, mut visitor: impl FnMut() -> V) {
        let sound_rules = !root.ancestors().any(has_special_ignore_file);
        let skipped = Arc::clone(&self.skipped);
        let mut builder = WalkBuilder::new(root);
        builder.standard_filters(sound_rules).hidden(false);
        // Inside a repository, a `.gitignore` above its root must not apply.
        builder.require_git(project_root(root).is_some());
        builder.filter_entry(move |entry| {
            let is_trap = is_folder(entry) && has_special_ignore_file(entry.path());
            if is_trap {
                skipped.fetch_add(1, Relaxed);
            }
            !is_trap && entry.file_name() != ".git"
        });
        builder.build_parallel().run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                if self.must_stop() {
                    return WalkState::Quit;
                }
                match entry {
                    Ok(entry) if is_folder(&entry) => {}
                    Ok(entry) => visit(&entry),
                    Err(error) if error.is_io() => self.skip(),
                    // A line of an ignore file that is not a valid pattern.
                    Err(_) => {}
                }
                WalkState::Continue
            })
        });
    }

    /// Whether the search was cancelled or has run out of time.
    pub fn must_stop(&self) -> bool {
        let stop = self.cancel.is_cancelled() || Instant::now() >= self.deadline;
        if stop {
            self.stopped.store(true, Relaxed);
        }
        stop
    }

    /// Counts a file or folder that could not be searched.
    pub fn skip(&self) {
        self.skipped.fetch_add(1, Relaxed);
    }

    /// `path` as the other tools take it: relative to the session's folder, if it lies there.
    pub fn show(&self, path: &Path) -> String {
        let shown = path.strip_prefix(self.cwd).unwrap_or(path).to_string_lossy();
        // A line break in a name must not pass for another result.
        if shown.contains(char::is_control) { format!("{shown:?}") } else { shown.into_owned() }
    }

    /// The result: `lines`, and notes on whatever makes them incomplete.
    pub fn report(&self, mut lines: Vec<String>) -> String {
        if let skipped @ 1.. = self.skipped.load(Relaxed) {
            lines.push(format!("[{} could not be searched]", counted(skipped, "path", "paths")));
        }
        if self.stopped.load(Relaxed) {
            lines.push(format!("[stopped after {} s, so this is incomplete; narrow the path]", TIME_LIMIT.as_secs()));
        }
        lines.join("\n")
    }
}

fn is_folder(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

/// The walker reads ignore files to their end, which a pipe or a link to `/dev/zero` does not have.
fn has_special_ignore_file(folder: &Path) -> bool {
    let is_special = |name| fs::metadata(folder.join(name)).is_ok_and(|found| !found.is_file() && !found.is_dir());
    [".gitignore", ".ignore"].into_iter().any(is_special)
}

/// A glob. An anchored one must match the path from where the search starts; any other, the name alone.
pub struct Pattern {
    matcher: GlobSet,
    anchored: bool,
}

impl Pattern {
    pub fn new(glob: &str, anchored: bool) -> Result<Self, Fault> {
        let glob = GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build();
        let matcher = glob.and_then(|glob| GlobSet::new([glob]));
        Ok(Self { matcher: matcher.map_err(|error| Fault::Invalid(error.to_string()))?, anchored })
    }

    pub fn matches(&self, root: &Path, entry: &DirEntry) -> bool {
        if self.anchored {
            entry.path().strip_prefix(root).is_ok_and(|path| self.matcher.is_match(path))
        } else {
            self.matcher.is_match(entry.file_name())
        }
    }
}

/// Counts what several threads find and keeps the first few by key, so that a result does not depend on
/// which thread was quicker.
pub struct Findings<K, V> {
    limit: usize,
    kept: Mutex<BTreeMap<K, V>>,
    total: AtomicU64,
}

impl<K: Ord, V> Findings<K, V> {
    pub fn new(limit: usize) -> Self {
        Self { limit, kept: Mutex::default(), total: AtomicU64::new(0) }
    }

    /// Offers a finding, and says whether it is among the first so far.
    pub fn offer(&self, key: K, value: impl FnOnce() -> V) -> bool {
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        if kept.len() == self.limit {
            if kept.last_key_value().is_some_and(|(last, _)| *last < key) {
                return false;
            }
            kept.pop_last();
        }
        kept.insert(key, value());
        true
    }

    /// Adds to the total.
    pub fn count(&self, found: u64) {
        self.total.fetch_add(found, Relaxed);
    }

    /// The findings that were kept, and the total.
    pub fn finish(self) -> (BTreeMap<K, V>, u64) {
        (self.kept.into_inner().unwrap_or_else(PoisonError::into_inner), self.total.into_inner())
    }
}
