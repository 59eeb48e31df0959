//! A session's log: a header line, then one event a line.

use std::{
    cell::{Cell, OnceCell, RefCell},
    fmt,
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use memchr::{memchr, memrchr};
use oda_events::{Failure, code, event::Event, to_json};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::now_ms;
use crate::config::create_private_folder;

/// The format that this version writes, and the newest that it reads.
const VERSION: u64 = 1;
const PAGE_BYTES: usize = 128 << 10;

/// The first line of a log.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "type", rename = "session", rename_all = "camelCase")]
pub struct Header {
    /// The format's version.
    pub version: u64,
    /// The session's id.
    pub id: String,
    /// Milliseconds since the Unix epoch.
    pub created_at: u64,
    /// The real path of the session's folder.
    pub cwd: String,
    /// For a sub-agent, the session that started it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
}

/// An open log.
pub struct Log {
    header: Header,
    /// None for a log that is only in memory.
    stored: Option<(Arc<File>, PathBuf)>,
    /// Where the events begin.
    start: u64,
    /// Where the last whole line on disk ends.
    end: Cell<u64>,
    /// The lines after that, which are not on disk: all of an ephemeral log, or what a full disk refused.
    unwritten: RefCell<String>,
    is_synced: Cell<bool>,
    /// A new file is only durable once the folders above it are.
    is_new: Cell<bool>,
    is_closed: Cell<bool>,
    scratch: OnceCell<TempDir>,
}

/// Some whole lines of a log.
pub struct Page {
    text: String,
    offset: u64,
}

impl Header {
    /// The header of a session that begins now.
    pub fn new(id: String, cwd: String, parent: Option<String>) -> Self {
        Self { version: VERSION, id, created_at: now_ms(), cwd, parent }
    }

    pub(super) fn parse(line: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let malformed = |error| format!("its first line is not a session's header: {error}");
        match serde_json::from_slice::<Versioned>(line).map_err(malformed)?.version {
            VERSION => serde_json::from_slice(line).map_err(malformed),
            0 => Err("it has the unknown format version 0".to_owned()),
            version => Err(format!("it has format version {version}, newer than this Oda's {VERSION}; upgrade Oda")),
        }
    }
}

impl Log {
    pub(super) fn in_memory(header: Header) -> Self {
        Self::new(header, None, 0, 0)
    }

    /// Starts the log in an empty, locked file.
    pub(super) fn create(header: Header, file: File, path: PathBuf) -> io::Result<Self> {
        let line = to_json(&header) + "\n";
        file.write_all_at(line.as_bytes(), 0)?;
        let log = Self::new(header, Some((Arc::new(file), path)), line.len() as u64, line.len() as u64);
        log.is_new.set(true);
        Ok(log)
    }

    /// Reads a log whose header ends at `start`. A torn last line is passed over.
    pub(super) fn open(header: Header, start: u64, file: File, path: PathBuf) -> io::Result<Self> {
        let (mut end, mut tail) = (file.metadata()?.len(), Vec::new());
        let mut block = [0; 4096];
        while end > start {
            let block = &mut block[..(end - start).min(4096) as usize];
            file.read_exact_at(block, end - block.len() as u64)?;
            let newline = memrchr(b'\n', block);
            let torn = &block[newline.map_or(0, |at| at + 1)..];
            tail.extend(torn.iter().rev());
            end -= torn.len() as u64;
            if newline.is_some() {
                break;
            }
        }
        tail.reverse();
        let log = Self::new(header, Some((Arc::new(file), path)), start, end);
        // A whole event that lacks only its newline is kept.
        if let Ok(line) = str::from_utf8(&tail)
            && serde_json::from_str::<Event>(line).is_ok()
        {
            log.append_later(line);
        }
        Ok(log)
    }

    fn new(header: Header, stored: Option<(Arc<File>, PathBuf)>, start: u64, end: u64) -> Self {
        let (unwritten, is_new, is_closed, scratch) = Default::default();
        Self { header, stored, start, end: end.into(), unwritten, is_synced: true.into(), is_new, is_closed, scratch }
    }

    /// Its first line.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// All its events, a page at a time.
    pub fn pages(&self) -> impl Iterator<Item = Result<Page, Failure>> {
        std::iter::successors(self.page(None).transpose(), |page| {
            self.page(Some(page.as_ref().ok()?.next())).transpose()
        })
    }

    /// The page at `offset`, which is the [`Page::next`] of another; none at the end.
    pub fn page(&self, offset: Option<u64>) -> Result<Option<Page>, Failure> {
        let (offset, end) = (offset.unwrap_or(self.start).max(self.start), self.end.get());
        let mut bytes = Vec::new();
        match &self.stored {
            Some((file, _)) if offset < end => loop {
                let known = bytes.len();
                bytes.resize(known + PAGE_BYTES.min((end - offset) as usize - known), 0);
                file.read_exact_at(&mut bytes[known..], offset + known as u64).map_err(|error| self.damaged(error))?;
                match memrchr(b'\n', &bytes[known..]) {
                    Some(newline) => break bytes.truncate(known + newline + 1),
                    None if bytes.len() == known => return Err(self.damaged("it changed while it was read")),
                    None => {}
                }
            },
            _ => {
                let unwritten = self.unwritten.borrow();
                let rest = unwritten.as_bytes().get((offset - end) as usize..).unwrap_or_default();
                let beyond = rest.get(PAGE_BYTES..).and_then(|beyond| memchr(b'\n', beyond));
                bytes.extend(&rest[..beyond.map_or(rest.len(), |newline| PAGE_BYTES + newline + 1)]);
            }
        }
        let text = String::from_utf8(bytes)
            .map_err(|error| self.damaged_at(offset + error.utf8_error().valid_up_to() as u64, "it is not UTF-8"))?;
        Ok((!text.is_empty()).then_some(Page { text, offset }))
    }

    /// Writes `line` and a newline, or nothing at all.
    pub(super) fn append(&self, line: &mut String) -> Result<(), Failure> {
        if self.is_closed.get() {
            return Err(Failure::new(code::SESSION_NOT_FOUND, format!("session \"{}\" is closed", self.header.id)));
        }
        if self.stored.is_none() {
            self.append_later(line);
            return Ok(());
        }
        self.catch_up()?;
        line.push('\n');
        let written = self.write(line);
        line.pop();
        written
    }

    /// Keeps a line in memory until the disk takes it.
    pub(super) fn append_later(&self, line: &str) {
        self.unwritten.borrow_mut().extend([line, "\n"]);
    }

    /// Cuts off a torn last line.
    pub(super) fn mend_tail(&self) -> Result<(), Failure> {
        match &self.stored {
            Some((file, _)) if !file.metadata().is_ok_and(|metadata| metadata.len() == self.end.get()) => {
                self.catch_up()?;
                file.set_len(self.end.get()).map_err(|error| self.unwritable(&error))
            }
            _ => Ok(()),
        }
    }

    /// Waits until all that was appended is on the disk itself.
    pub async fn sync(&self) -> Result<(), Failure> {
        let Some((file, path)) = &self.stored else { return Ok(()) };
        let (file, end) = (file.clone(), self.end.get());
        let folders: Vec<PathBuf> =
            path.ancestors().skip(1).take(if self.is_new.take() { 2 } else { 0 }).map(Path::to_owned).collect();
        let sync = move || {
            file.sync_data()?;
            folders.iter().try_for_each(|folder| File::open(folder)?.sync_all())
        };
        let synced = tokio::task::spawn_blocking(sync).await.unwrap_or_else(|error| Err(error.into()));
        self.is_synced.set(synced.is_ok() && end == self.end.get());
        synced.map_err(|error| self.unwritable(&error))
    }

    pub(super) async fn close(&self) -> Result<(), Failure> {
        let Some((file, _)) = self.stored.as_ref().filter(|_| !self.is_closed.replace(true)) else { return Ok(()) };
        // What the disk still refuses was reported when it happened, and the next opening repairs it.
        let _ = self.catch_up();
        // A log that was never synced holds no prompt, and is not worth the wait.
        let synced = if self.is_synced.get() || self.is_new.get() { Ok(()) } else { self.sync().await };
        file.unlock().map_err(|error| self.unwritable(&error)).and(synced)
    }

    /// Deletes a session that failed before it held anything.
    pub fn discard(&self) {
        if let Some((_, path)) = &self.stored {
            let _ = fs::remove_file(path).and_then(|()| fs::remove_dir(path.with_file_name("")));
        }
        self.is_synced.set(true);
    }

    pub(super) fn spill_folder(&self) -> io::Result<PathBuf> {
        match (&self.stored, self.scratch.get()) {
            (Some((_, path)), _) => {
                let folder = path.with_file_name("output");
                create_private_folder(&folder).map(|()| folder)
            }
            (None, Some(scratch)) => Ok(scratch.path().to_owned()),
            (None, None) => {
                let scratch = TempDir::with_prefix("oda-output-")?;
                Ok(self.scratch.get_or_init(|| scratch).path().to_owned())
            }
        }
    }

    fn catch_up(&self) -> Result<(), Failure> {
        let mut unwritten = self.unwritten.borrow_mut();
        if !unwritten.is_empty() {
            self.write(&unwritten)?;
            unwritten.clear();
        }
        Ok(())
    }

    fn write(&self, lines: &str) -> Result<(), Failure> {
        let Some((file, _)) = &self.stored else { return Ok(()) };
        if let Err(error) = file.write_all_at(lines.as_bytes(), self.end.get()) {
            // If this fails too, the next write covers the torn line, or the next opening cuts it off.
            let _ = file.set_len(self.end.get());
            return Err(self.unwritable(&error));
        }
        self.end.set(self.end.get() + lines.len() as u64);
        self.is_synced.set(false);
        Ok(())
    }

    pub(super) fn path(&self) -> &Path {
        self.stored.as_ref().map_or(Path::new("in memory"), |(_, path)| path)
    }

    fn unwritable(&self, error: &io::Error) -> Failure {
        unwritable(self.path(), error)
    }

    pub(super) fn damaged(&self, fault: impl fmt::Display) -> Failure {
        unreadable(self.path(), fault)
    }

    fn damaged_at(&self, offset: u64, fault: impl fmt::Display) -> Failure {
        let bytes = fs::read(self.path()).unwrap_or_default();
        let line = bytes.iter().take(offset as usize).filter(|&&byte| byte == b'\n').count() + 1;
        self.damaged(format!("line {line} is damaged ({fault}); restore or mend it, or start a new session"))
    }
}

impl Page {
    /// Its lines, each a whole event.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.lines().filter(|line| !line.trim_ascii().is_empty())
    }

    /// Its events. An error names the line of `log` that is not one.
    pub fn events(&self, log: &Log) -> Result<Vec<Event<'_>>, Failure> {
        let offset = |line: &str| self.offset + (line.as_ptr().addr() - self.text.as_ptr().addr()) as u64;
        self.lines()
            .map(|line| serde_json::from_str(line).map_err(|_| log.damaged_at(offset(line), "it is not an event")))
            .collect()
    }

    /// Where the next page begins.
    pub fn next(&self) -> u64 {
        self.offset + self.text.len() as u64
    }
}

pub(super) fn unwritable(path: &Path, error: &io::Error) -> Failure {
    let remedy = "make room there, set ODA_SESSIONS_DIR to a folder that can be written, or pass --ephemeral";
    Failure::new(code::UNKNOWN, format!("cannot write {}: {error}; {remedy}", path.display()))
}

pub(super) fn unreadable(path: &Path, fault: impl fmt::Display) -> Failure {
    Failure::new(code::UNKNOWN, format!("cannot read the session log {}: {fault}", path.display()))
}
