//! `read`: one page of a text file of any size, or an image.

use std::{
    io::{BufRead, BufReader, Seek},
    num::NonZeroU64,
};

use memchr::{memchr, memchr_iter};
use oda_events::Block;
use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use xxhash_rust::xxh3::Xxh3Default;

use super::{
    Fault, Target, Version,
    access::Opened,
    counted,
    image::{MAX_IMAGE_BYTES, SHRINK_IMAGE, image_block, image_type},
    schema,
    text::BYTE_ORDER_MARK,
};
use crate::tools::Tool;

const MAX_LINES: u64 = 2_000;
const MAX_LINE_CHARS: usize = 2_000;
/// Enough to tell that a line has too many characters, however wide they are.
const MAX_LINE_BYTES: usize = 4 * (MAX_LINE_CHARS + 2);
/// With its notes a page stays under the size at which the pipeline would cut out its middle.
const MAX_PAGE_BYTES: usize = 49_600;
/// Also how much of a file's start is looked at to tell whether it is binary.
pub const BUFFER_BYTES: usize = 64 << 10;

pub fn tool() -> Tool {
    let properties = json!({
        "file_path": {"type": "string"},
        "offset": {"type": "integer", "minimum": 1, "description": "First line, from 1"},
        "limit": {"type": "integer", "minimum": 1, "description": "Line count, 2000 at most"},
    });
    Tool::new("read", "Read a text file as numbered lines, or view an image.", schema(properties, &["file_path"]))
        .overlapping()
}

#[derive(Deserialize)]
pub struct Arguments {
    pub file_path: String,
    offset: Option<NonZeroU64>,
    limit: Option<NonZeroU64>,
}

/// What the model is shown of the file, and the version that it was taken from.
pub(super) fn read(
    target: &Target,
    arguments: &Arguments,
    takes_images: bool,
    cancel: &CancellationToken,
) -> Result<(Vec<Block>, Version), Fault> {
    let opened = Opened::permitted(&target.real, &target.policy)?;
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, &opened.file);
    let start = reader.fill_buf()?;
    let has_nul = memchr(0, start).is_some();
    // Some signatures are letters, with which a text may begin too.
    if let Some(mime_type) = image_type(start)
        && (has_nul || str::from_utf8(start).is_err_and(|error| error.error_len().is_some()))
    {
        reader.rewind()?;
        let bytes = opened.read_up_to(MAX_IMAGE_BYTES, SHRINK_IMAGE)?;
        let label = Block::text(format!("{} ({mime_type}, {} bytes)", target.named, bytes.len()));
        return Ok((vec![label, image_block(&bytes, takes_images)?], Version::of(&bytes)));
    }
    if has_nul {
        return Err(Fault::Binary);
    }

    let mut hasher = Xxh3Default::new();
    if start.starts_with(BYTE_ORDER_MARK.as_bytes()) {
        hasher.update(BYTE_ORDER_MARK.as_bytes());
        reader.consume(BYTE_ORDER_MARK.len());
    }
    let mut page = Page::new(arguments);
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok((vec![Block::text(page.finish()?)], Version::of_stream(&hasher)));
        }
        if cancel.is_cancelled() {
            return Err(Fault::Interrupted);
        }
        hasher.update(chunk);
        page.feed(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}

/// Keeps the wanted lines of a file that passes by in chunks, and counts the others.
struct Page {
    first: u64,
    /// The last line to show. It is lowered when the page fills up.
    last: u64,
    /// How many lines have ended.
    ended: u64,
    /// Whether a further line has begun.
    open: bool,
    /// The start of that line, if it is wanted.
    line: Vec<u8>,
    text: String,
    lossy: bool,
}

impl Page {
    fn new(arguments: &Arguments) -> Self {
        let first = arguments.offset.map_or(1, NonZeroU64::get);
        let count = arguments.limit.map_or(MAX_LINES, NonZeroU64::get).min(MAX_LINES);
        let last = first.saturating_add(count - 1);
        Self { first, last, ended: 0, open: false, line: Vec::new(), text: String::new(), lossy: false }
    }

    fn feed(&mut self, chunk: &[u8]) {
        self.open = !chunk.ends_with(b"\n");
        let endings = memchr_iter(b'\n', chunk).count() as u64;
        if self.ended >= self.last || self.ended + endings + 1 < self.first {
            self.ended += endings;
            return;
        }
        let mut start = 0;
        for end in memchr_iter(b'\n', chunk) {
            self.extend_line(&chunk[start..end]);
            self.end_line();
            start = end + 1;
        }
        self.extend_line(&chunk[start..]);
    }

    fn wants_line(&self) -> bool {
        (self.first..=self.last).contains(&(self.ended + 1))
    }

    fn extend_line(&mut self, bytes: &[u8]) {
        if self.wants_line() {
            self.line.extend_from_slice(&bytes[..bytes.len().min(MAX_LINE_BYTES - self.line.len())]);
        }
    }

    fn end_line(&mut self) {
        if self.wants_line() {
            let line = String::from_utf8_lossy(self.line.strip_suffix(b"\r").unwrap_or(&self.line));
            let shown = clip(&line, MAX_LINE_CHARS);
            let numbered = format!("{}\t{shown}\n", self.ended + 1);
            if self.text.len() + numbered.len() > MAX_PAGE_BYTES {
                self.last = self.ended;
            } else {
                self.lossy |= shown.contains(char::REPLACEMENT_CHARACTER) && str::from_utf8(&self.line).is_err();
                self.text.push_str(&numbered);
            }
            self.line.clear();
        }
        self.ended += 1;
    }

    fn finish(mut self) -> Result<String, Fault> {
        if self.open {
            self.end_line();
        }
        let Self { first, last, ended: total, mut text, lossy, .. } = self;
        if total == 0 {
            return Ok("[the file is empty: 0 lines]".to_owned());
        }
        if first > total {
            let lines = counted(total, "line", "lines");
            return Err(Fault::Invalid(format!("offset {first} is past its end; it has {lines}")));
        }
        if lossy {
            text.push_str(
                "[the file is not UTF-8: \u{fffd} stands for unreadable bytes, and write and edit will refuse it]\n",
            );
        }
        text.push_str(&if last < total {
            format!("[lines {first}-{last} of {total}; continue with offset {}]", last + 1)
        } else {
            format!("[lines {first}-{total} of {total}]")
        });
        Ok(text)
    }
}

/// The first `max_chars` characters of `line`, with a note if it has more.
pub fn clip(line: &str, max_chars: usize) -> String {
    match line.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{} [line truncated at {max_chars} characters]", &line[..end]),
        None => line.to_owned(),
    }
}
