//! Reading and replacing the small files that operators keep.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Read, Write},
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use anyhow::{Context, Result, anyhow};
use toml_edit::DocumentMut;

const MAX_TEXT_BYTES: u64 = 16 << 20;

/// Reads a UTF-8 file of at most 16 MiB, without its byte-order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(io::Error::other("it is larger than the limit of 16 MiB"));
    }
    let text = String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// As [`read_text`], but a missing file is empty.
pub(super) fn read_optional_text(path: &Path) -> Result<String> {
    match read_text(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(String::new())
        }
        result => result.with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Creates a folder, and any missing parents, that only its owner can enter.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Replaces a file in one step, through a symlink if it is one. Only its owner can read the result.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    create_private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_data()?;
    file.persist(&path)?;
    Ok(())
}

/// Changes a TOML file, keeping its comments and line endings. Other Oda processes wait their turn, and
/// if `change` fails the file stays as it was.
pub fn edit_toml<T>(path: &Path, change: impl FnOnce(&mut DocumentMut) -> Result<T>) -> Result<T> {
    let cannot_write = || format!("cannot write {}", path.display());
    let folder = path.parent().with_context(cannot_write)?;
    create_private_folder(folder).with_context(cannot_write)?;
    // The folder is locked because the file itself is replaced.
    let lock = File::open(folder).with_context(cannot_write)?;
    lock.lock().with_context(cannot_write)?;

    let text = read_optional_text(path)?;
    let mut document = text.parse().map_err(|error: toml_edit::TomlError| {
        anyhow!("{}: {}", place(path, &text, error.span().map(|span| span.start)), error.message())
    })?;
    let result = change(&mut document)?;
    let mut edited = document.to_string();
    if text.contains("\r\n") {
        edited = edited.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    write_atomically(path, edited.as_bytes()).with_context(cannot_write)?;
    Ok(result)
}

/// `FILE:LINE` for a byte offset into `text`. The line itself is never quoted, since it may hold a key.
pub(super) fn place(path: &Path, text: &str, offset: Option<usize>) -> String {
    match offset.and_then(|offset| text.get(..offset)) {
        Some(before) => format!("{}:{}", path.display(), before.matches('\n').count() + 1),
        None => path.display().to_string(),
    }
}
