//! `write` and `edit`: a change is planned in memory, shown to the checks, and then applied in one step.

use std::{
    ffi::OsStr,
    fs::Metadata,
    io::{self, Write},
    os::unix::fs::{MetadataExt, fchown},
    sync::{Mutex, PoisonError},
};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use oda_events::tool::Diff;
use rustix::fs::{Access, AtFlags, accessat};
use serde::Deserialize;
use serde_json::json;

use super::{
    Fault, Target, Version,
    access::{Opened, Trail, split},
    counted,
    diff::diff,
    schema, text,
};
use crate::tools::{Call, Tool, ToolError};

/// A file is changed in memory, so larger ones are left to the shell.
pub const MAX_FILE_BYTES: usize = 16 << 20;

pub fn write_tool() -> Tool {
    Tool::new(
        "write",
        "Create a file, with any missing folders, or replace one that you have read. Prefer edit for small changes.",
        schema(json!({"file_path": {"type": "string"}, "content": {"type": "string"}}), &["file_path", "content"]),
    )
    .escalating()
}

pub fn edit_tool() -> Tool {
    let properties = json!({
        "file_path": {"type": "string"},
        "old_string": {"type": "string"},
        "new_string": {"type": "string"},
        "replace_all": {"type": "boolean"},
    });
    Tool::new(
        "edit",
        "Replace exact text in a file that you have read. old_string must match once, indentation included and \
         line numbers left out, unless replace_all is set.",
        schema(properties, &["file_path", "old_string", "new_string"]),
    )
    .escalating()
}

/// What the model asks for.
pub enum Request {
    Write(Replacement),
    Edit(Edit),
}

#[derive(Deserialize)]
pub struct Replacement {
    content: String,
}

#[derive(Deserialize)]
pub struct Edit {
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

impl Request {
    /// The path and the request of a call of either tool.
    pub fn parse(call: &Call) -> Result<(String, Self), ToolError> {
        #[derive(Deserialize)]
        struct Place {
            file_path: String,
        }

        let Place { file_path } = call.parse()?;
        if file_path.ends_with('/') {
            return Err(ToolError::invalid(format!("{file_path}: a file's path cannot end with a slash")));
        }
        Ok((file_path, if call.name == "write" { Self::Write(call.parse()?) } else { Self::Edit(call.parse()?) }))
    }
}

/// A change that is ready to apply.
pub struct Change {
    /// The file that it replaces.
    previous: Option<(Metadata, Version)>,
    content: String,
    /// The file's version afterwards.
    pub version: Version,
    pub diff: Diff,
    /// What the model is told.
    pub summary: String,
}

impl Change {
    /// Works out the new content, if the file is absent, or is the `known` version and at most `limit` bytes.
    pub(super) fn plan(
        target: &Target,
        request: &Request,
        known: Option<&Version>,
        limit: usize,
    ) -> Result<Self, Fault> {
        let (previous, saved) = match Opened::permitted(&target.real, &target.policy) {
            Err(Fault::NotFound) => (None, None),
            opened => {
                let opened = opened?;
                let known = known.ok_or(Fault::NotObserved)?;
                let bytes = opened.read_up_to(limit, "change it with the shell")?;
                if Version::of(&bytes) != *known {
                    return Err(Fault::Stale);
                }
                (Some((opened.metadata, known.clone())), Some(String::from_utf8(bytes).map_err(|_| Fault::NotUtf8)?))
            }
        };
        let path = &target.named;
        let (content, summary) = match (request, &saved) {
            (Request::Write(write), None) => (write.content.clone(), format!("Created {path}.")),
            (Request::Write(write), Some(saved)) => (text::rewrite(saved, &write.content), format!("Replaced {path}.")),
            (Request::Edit(_), None) => return Err(Fault::NotFound),
            (Request::Edit(Edit { old_string, new_string, replace_all }), Some(saved)) => {
                let (content, count) = text::replace(saved, old_string, new_string, *replace_all == Some(true), limit)?;
                (content, format!("Edited {path}: {}.", counted(count as u64, "replacement", "replacements")))
            }
        };
        let diff = diff(target.key(), saved.as_deref(), &content);
        Ok(Self { previous, version: Version::of(content.as_bytes()), content, diff, summary })
    }

    /// The version that is on disk now.
    pub fn replaces(&self) -> Option<&Version> {
        self.previous.as_ref().map(|(_, version)| version)
    }

    /// Writes a new file beside the target and renames it into place. On failure the target is untouched.
    pub(super) fn apply(&self, target: &Target) -> Result<(), Fault> {
        let (folder, name) = split(&target.real)?;
        let mut trail = Trail::default();
        let folder = trail.create(folder).map_err(Fault::Io)?;
        if self.previous.is_some() {
            // A rename asks only the folder, but a write-protected file should stay so.
            accessat(folder, name, Access::WRITE_OK, AtFlags::empty()).map_err(io::Error::from)?;
        }
        let draft = format!(".oda-{:016x}.tmp", fastrand::u64(..));
        let result = self.write_draft(folder, &draft).map_err(Fault::Io).and_then(|()| self.swap(folder, &draft, name));
        if result.is_err() {
            // The draft may never have been created.
            folder.remove_file(&draft).ok();
        }
        result
    }

    fn write_draft(&self, folder: &Dir, draft: &str) -> io::Result<()> {
        let mode = if self.previous.is_some() { 0o600 } else { 0o666 };
        let mut file = folder.open_with(draft, OpenOptions::new().write(true).create_new(true).mode(mode))?.into_std();
        file.write_all(self.content.as_bytes())?;
        if let Some((metadata, _)) = &self.previous {
            // Only root may give a file away; others keep what they can.
            fchown(&file, Some(metadata.uid()), Some(metadata.gid()))
                .or_else(|_| fchown(&file, None, Some(metadata.gid())))
                .ok();
            file.set_permissions(metadata.permissions())?;
            file.sync_data()?;
        }
        Ok(())
    }

    fn swap(&self, folder: &Dir, draft: &str, name: &OsStr) -> Result<(), Fault> {
        // Of two agents that planned against the same version, only one may win.
        static SWAPPING: Mutex<()> = Mutex::new(());
        let _alone = SWAPPING.lock().unwrap_or_else(PoisonError::into_inner);

        let stamp = |metadata: &Metadata| (metadata.ino(), metadata.len(), metadata.modified().ok());
        let now = match Opened::within(folder, name) {
            Err(Fault::NotFound) => None,
            opened => Some(stamp(&opened?.metadata)),
        };
        if now != self.previous.as_ref().map(|(metadata, _)| stamp(metadata)) {
            return Err(Fault::Stale);
        }
        folder.rename(draft, folder, name).map_err(Fault::Io)
    }
}
