//! The files that Oda reads for the model unasked: instructions and skills.

use std::{fs, io, path::Path};

use super::{Fault, access::Opened, text};
use crate::{
    config::Home,
    process::{Denial, resolve},
};

const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// The nearest folder from `folder` upwards that holds a `.git`.
pub fn project_root(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// The text at `path`, with plain line feeds and no byte-order mark, or none if nothing is there.
///
/// A cloned repository chooses where its symlinks lead, so in every access mode this refuses Oda's
/// settings and credentials, and the process information that holds its environment.
pub fn read_document(home: &Home, path: &Path) -> Result<Option<String>, Fault> {
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        result => result?,
    };
    let real = fs::canonicalize(path).map_err(Fault::Io)?;
    let secrets = [resolve(&home.credentials()), resolve(&home.config())];
    if real.starts_with("/proc") || secrets.contains(&real) {
        return Err(Denial::Secret.into());
    }
    let bytes = Opened::at(&real)?.unless_among(&secrets)?.read_up_to(MAX_DOCUMENT_BYTES, "shorten it")?;
    let text = str::from_utf8(&bytes).map_err(|_| Fault::Invalid("it is not UTF-8 text; save it as UTF-8".into()))?;
    Ok(Some(text::plain(text).replace('\r', "\n")))
}
