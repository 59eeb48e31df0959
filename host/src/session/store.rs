//! The folder of stored sessions, `ID/session.jsonl` each, and the lock that one process holds on a session.

use std::{
    fs::{File, OpenOptions, TryLockError},
    io::{self, BufRead, BufReader, Read},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use oda_events::{Failure, code};
use rustix::fs::{Access, access};

use super::{
    Header, Log, SessionId,
    log::{unreadable, unwritable},
};
use crate::config::create_private_folder;

pub(super) const LOG_NAME: &str = "session.jsonl";
const MAX_HEADER_BYTES: u64 = 64 << 10;

/// Where sessions are kept.
#[derive(Clone, Debug)]
pub struct Store {
    /// None if nothing is stored.
    pub(super) root: Option<PathBuf>,
}

impl Store {
    /// The store in `root`. Without one, sessions last only while they are open.
    pub fn new(root: Option<PathBuf>) -> Self {
        Self { root }
    }

    /// Creates the folder if need be, and fails if it cannot be written.
    pub fn prepare(&self) -> Result<(), Failure> {
        let Some(root) = &self.root else { return Ok(()) };
        let writable = || access(root, Access::WRITE_OK).map_err(io::Error::from);
        writable()
            .or_else(|_| create_private_folder(root).and_then(|()| writable()))
            .map_err(|error| unwritable(root, &error))
    }

    /// Starts and locks the log of a new session.
    pub fn create(&self, id: &SessionId, cwd: String, parent: Option<String>) -> Result<Log, Failure> {
        let header = Header::new(id.to_string(), cwd, parent);
        let Some(path) = self.path(id) else { return Ok(Log::in_memory(header)) };
        let failed = |error| unwritable(&path, &error);
        create_private_folder(&path.with_file_name("")).map_err(failed)?;
        let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(&path);
        let file = file.map_err(failed)?;
        // An empty file is what a crash or a full disk leaves of a session that never began.
        if file.try_lock().is_err() || file.metadata().map_err(failed)?.len() > 0 {
            return Err(Failure::new(code::SESSION_EXISTS, format!("session \"{id}\" exists already")));
        }
        Log::create(header, file, path.clone()).map_err(|error| {
            let _ = std::fs::remove_file(&path).and_then(|()| std::fs::remove_dir(path.with_file_name("")));
            failed(error)
        })
    }

    /// Opens and locks a stored session's log, to continue it.
    pub fn open(&self, id: &SessionId) -> Result<Log, Failure> {
        self.load(id, true)
    }

    /// Opens a stored session's log for reading only. Another process may be writing it.
    pub fn read(&self, id: &SessionId) -> Result<Log, Failure> {
        self.load(id, false)
    }

    fn load(&self, id: &SessionId, exclusive: bool) -> Result<Log, Failure> {
        let missing = || Failure::new(code::SESSION_NOT_FOUND, format!("session \"{id}\" does not exist"));
        let path = self.path(id).ok_or_else(missing)?;
        let file = match OpenOptions::new().read(true).write(exclusive).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(missing()),
            Err(error) if exclusive => return Err(unwritable(&path, &error)),
            file => file.map_err(|error| unreadable(&path, error))?,
        };
        match exclusive.then(|| file.try_lock()) {
            Some(Err(TryLockError::WouldBlock)) => {
                let message = format!("session \"{id}\" is open in another process; close it there first");
                return Err(Failure::new(code::SESSION_LOCKED, message));
            }
            Some(Err(TryLockError::Error(error))) => return Err(unwritable(&path, &error)),
            _ => {}
        }
        let (header, start) = read_header(&mut BufReader::new(&file), &path)?.ok_or_else(missing)?;
        // The folder's name wins, so that a copied session is one of its own.
        Log::open(Header { id: id.to_string(), ..header }, start, file, path.clone())
            .map_err(|error| unreadable(&path, error))
    }

    fn path(&self, id: &SessionId) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join(id.as_str()).join(LOG_NAME))
    }
}

/// The header and its length; none for an empty file.
pub(super) fn read_header(reader: &mut BufReader<&File>, path: &Path) -> Result<Option<(Header, u64)>, Failure> {
    let mut line = Vec::new();
    reader.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).map_err(|error| unreadable(path, error))?;
    match line.last() {
        None => Ok(None),
        Some(b'\n') => Ok(Some((Header::parse(&line).map_err(|fault| unreadable(path, fault))?, line.len() as u64))),
        Some(_) => Err(unreadable(path, "its first line is not a session's header")),
    }
}
