//! Listing stored sessions, newest first. Only the logs that are asked for are opened.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use oda_events::{
    Failure, code,
    event::{Event, SessionTitle},
};

use super::{
    Header, SessionId, Store,
    log::unreadable,
    store::{LOG_NAME, read_header},
};

/// The stored sessions, newest first. A damaged one is an item that is an error.
pub struct Listing {
    root: PathBuf,
    /// Oldest first, so that the next is popped.
    remaining: Vec<(Timestamp, SessionId)>,
    cwd: Option<String>,
    with_subagents: bool,
}

/// A stored session.
#[derive(Clone, Debug)]
pub struct Listed {
    /// The first line of its log.
    pub header: Header,
    /// Its title, once it has had a step.
    pub title: Option<String>,
    /// When its log last changed.
    pub updated: Timestamp,
}

impl Store {
    /// Lists the root sessions. This blocks while it reads the folder.
    pub fn list(&self) -> Result<Listing, Failure> {
        let root = self.root.clone().unwrap_or_default();
        let entries = match fs::read_dir(&root) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            entries => Some(
                entries
                    .map_err(|error| Failure::new(code::UNKNOWN, format!("cannot list {}: {error}", root.display())))?,
            ),
        };
        let stamp = |entry: fs::DirEntry| {
            let modified = entry.path().join(LOG_NAME).metadata().ok()?.modified().ok()?;
            Some((modified.try_into().ok()?, entry.file_name().to_str()?.parse().ok()?))
        };
        let mut remaining: Vec<_> = entries.into_iter().flatten().flatten().filter_map(stamp).collect();
        remaining.sort_unstable();
        Ok(Listing { root, remaining, cwd: None, with_subagents: false })
    }
}

impl Listing {
    /// Only those whose folder is the real path `cwd`, if one is given.
    #[must_use]
    pub fn in_folder(self, cwd: Option<String>) -> Self {
        Self { cwd, ..self }
    }

    /// Sub-agents' sessions too.
    #[must_use]
    pub fn with_subagents(self) -> Self {
        Self { with_subagents: true, ..self }
    }

    /// Only those after the one that gave `cursor`; none if that is not a [`Listed::cursor`].
    pub fn after(mut self, cursor: &str) -> Option<Self> {
        let (updated, id) = cursor.split_once('/')?;
        let last = (updated.parse().ok()?, id.parse().ok()?);
        self.remaining.retain(|session| *session < last);
        Some(self)
    }

    fn read(&self, path: &Path, id: &SessionId, updated: Timestamp) -> Result<Option<Listed>, Failure> {
        let file = File::open(path).map_err(|error| unreadable(path, error))?;
        let mut reader = BufReader::new(&file);
        let is_wanted = |header: &Header| {
            (self.with_subagents || header.parent.is_none()) && self.cwd.as_ref().is_none_or(|cwd| *cwd == header.cwd)
        };
        let header = read_header(&mut reader, path)?.map(|(header, _)| header).filter(is_wanted);
        Ok(header.map(|header| Listed {
            header: Header { id: id.to_string(), ..header },
            title: title(reader),
            updated,
        }))
    }
}

impl Iterator for Listing {
    type Item = Result<Listed, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (updated, id) = self.remaining.pop()?;
            if let Some(listed) = self.read(&self.root.join(id.as_str()).join(LOG_NAME), &id, updated).transpose() {
                return Some(listed);
            }
        }
    }
}

impl Listed {
    /// Its place in the order, for [`Listing::after`].
    pub fn cursor(&self) -> String {
        format!("{}/{}", self.updated, self.header.id)
    }
}

/// The title is logged before the first reply, so the search ends there.
fn title(reader: impl BufRead) -> Option<String> {
    let is_either = |line: &String| {
        line.starts_with(r#"{"type":"session/title""#) || line.starts_with(r#"{"type":"assistant/message""#)
    };
    let line = reader.lines().map_while(Result::ok).find(is_either)?;
    serde_json::from_str::<Event<SessionTitle>>(&line).ok().map(|event| event.data.title)
}
