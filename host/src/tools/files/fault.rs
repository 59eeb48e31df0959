//! Why a file tool failed, and what the model can do about it.

use std::io;

use oda_events::{Mode, code};

use crate::{
    process::Denial,
    tools::{ToolError, denial_note},
};

/// A failure that concerns one path. Its text reads well after that path and a colon.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("there is no such file or folder; check the path, or find it with glob")]
    NotFound,
    #[error("it exists and this session has not read it; read it first")]
    NotObserved,
    #[error("it has changed since it was read; read it again, then repeat the change")]
    Stale,
    #[error("old_string does not occur in it; read it again and copy the text exactly, without the line numbers")]
    EditNotFound,
    #[error("old_string occurs {0} times in it; include more of the surrounding text, or set replace_all")]
    AmbiguousEdit(usize),
    #[error("it is a folder, not a file; list it with glob")]
    Folder,
    #[error("it is a pipe, socket or device, not a regular file; use the shell for it")]
    Special,
    #[error("it is binary, or text in UTF-16; use the shell to inspect or convert it")]
    Binary,
    #[error("it is not UTF-8 text; convert it to UTF-8 or change it with the shell")]
    NotUtf8,
    #[error("it is an image, and this model takes none")]
    UnusableImage,
    #[error("it exceeds the limit of {} MiB; {remedy}", limit >> 20)]
    TooLarge { limit: usize, remedy: &'static str },
    #[error("{0}")]
    Invalid(String),
    #[error("the call was interrupted")]
    Interrupted,
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error(transparent)]
    Io(io::Error),
}

impl Fault {
    /// The tool's error for a call that named `path` and ran under `mode`.
    pub(super) fn into_error(self, path: &str, mode: Mode) -> ToolError {
        let code = match self {
            Self::NotFound => "FS_NOT_FOUND",
            Self::NotObserved => "FS_NOT_OBSERVED",
            Self::Stale => "FS_STALE_VERSION",
            Self::EditNotFound => "FS_EDIT_NOT_FOUND",
            Self::AmbiguousEdit(_) => "FS_AMBIGUOUS_EDIT",
            Self::Invalid(_) => code::INVALID_ARGS,
            Self::Denied(_) => "FS_DENIED",
            _ => code::TOOL_FAILED,
        };
        let note = match self {
            // A read cannot ask for wider access.
            Self::Denied(Denial::Secret) => format!("\n[sandbox: denied] The access mode is {mode}."),
            Self::Denied(_) => format!("\n{}", denial_note(mode)),
            _ => String::new(),
        };
        ToolError::coded(code, format!("{path}: {self}{note}"))
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { Self::NotFound } else { Self::Io(error) }
    }
}
