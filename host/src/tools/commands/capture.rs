//! One output stream of a one-shot command: its end in memory, and the whole in a file once it is long.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
};

use super::report::{Report, TRUNCATED};
use crate::{process::Tail, tools::Context};

/// How much of a stream a result shows.
const KEPT_BYTES: usize = 64_000;
/// How much of it is saved.
const SAVED_MIB: usize = 64;

/// Collects a stream in bounded memory.
pub struct Capture {
    name: &'static str,
    tail: Tail,
    saved: Option<io::Result<Saved>>,
}

struct Saved {
    file: File,
    path: PathBuf,
    /// How long the stream is, which may be more than the file holds.
    length: usize,
}

impl Capture {
    /// A capture of the stream called `name`.
    pub fn new(name: &'static str) -> Self {
        Self { name, tail: Tail::new(KEPT_BYTES), saved: None }
    }

    /// Adds output. The file, if one is needed, goes in the context's folder.
    pub fn push(&mut self, bytes: &[u8], context: &dyn Context) {
        if self.saved.is_none() && self.tail.would_overflow(bytes.len()) {
            self.saved = Some(Saved::create(self.name, self.tail.bytes(), context));
        }
        if let Some(Ok(saved)) = &mut self.saved
            && let Err(error) = saved.append(bytes)
        {
            // Most likely the disk is full, and the session's log needs the room more.
            let _ = std::fs::remove_file(&saved.path);
            self.saved = Some(Err(error));
        }
        self.tail.push(bytes);
    }

    /// The end of the stream, and a note if that is not all of it.
    pub fn finish(mut self) -> String {
        let mut report = Report::default();
        report.add(self.tail.take_text(false));
        match self.saved {
            None => &mut report,
            Some(Ok(Saved { path, length, .. })) => {
                let part = if length > SAVED_MIB << 20 {
                    format!("The first {SAVED_MIB} MiB are")
                } else {
                    "All of it is".into()
                };
                report.add(format_args!("{TRUNCATED} This is the end of {length} bytes. {part} in {}", path.display()))
            }
            Some(Err(error)) => {
                report.add(format_args!("{TRUNCATED} This is the end; the rest could not be saved: {error}"))
            }
        }
        .finish()
    }
}

impl Saved {
    fn create(name: &str, beginning: &[u8], context: &dyn Context) -> io::Result<Self> {
        let file =
            tempfile::Builder::new().prefix(&format!("{name}-")).suffix(".txt").tempfile_in(context.spill_folder()?)?;
        let (file, path) = file.keep()?;
        let mut saved = Self { file, path, length: 0 };
        saved.append(beginning).map(|()| saved)
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let room = (SAVED_MIB << 20).saturating_sub(self.length);
        self.length += bytes.len();
        self.file.write_all(&bytes[..bytes.len().min(room)])
    }
}
