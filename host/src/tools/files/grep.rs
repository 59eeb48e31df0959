//! `grep`: finds lines by content, with ripgrep's searcher.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, sinks::Bytes};
use serde::Deserialize;
use serde_json::json;

use super::{
    Fault,
    access::{Opened, Trail, split},
    counted,
    read::{BUFFER_BYTES, clip},
    schema,
    walk::{Findings, Pattern, Search},
};
use crate::tools::Tool;

const MAX_MATCHES: usize = 250;
const MAX_LINE_CHARS: usize = 400;
/// The longest line that can be searched, and so the most that one thread holds.
const MAX_LINE_BYTES: usize = 16 << 20;

pub fn tool() -> Tool {
    let properties = json!({
        "pattern": {"type": "string"},
        "path": {"type": "string", "description": "File or folder"},
        "include": {"type": "string", "description": "Glob, such as *.rs"},
    });
    Tool::new(
        "grep",
        "Search file contents for a ripgrep regular expression; (?i) ignores case. Skips ignored and binary files.",
        schema(properties, &["pattern"]),
    )
    .overlapping()
}

#[derive(Deserialize)]
pub struct Arguments {
    pattern: String,
    include: Option<String>,
}

/// Matching lines, by path and line number.
type Matches = Findings<(PathBuf, u64), String>;

pub fn grep(search: &Search<'_>, Arguments { pattern, include }: &Arguments) -> Result<String, Fault> {
    // `crlf` lets `$` match before a CRLF. It also sets the terminator, which the searcher wants plain.
    let matcher = RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(pattern);
    let matcher =
        matcher.map_err(|error| Fault::Invalid(format!("pattern is not a usable regular expression: {error}")))?;
    let include = include.as_deref().filter(|glob| !glob.is_empty());
    let include = include.map(|glob| Pattern::new(glob.trim_start_matches("./"), glob.contains('/'))).transpose()?;

    let root = &search.target.real;
    let matches = Matches::new(MAX_MATCHES);
    if fs::metadata(root)?.is_dir() {
        search.walk(root, || {
            let (mut worker, include) = (Worker::new(search, &matcher, &matches), include.as_ref());
            move |entry| {
                let wanted = entry.file_type().is_some_and(|kind| kind.is_file())
                    && include.is_none_or(|include| include.matches(root, entry));
                if wanted
                    && worker.open(entry.path()).and_then(|file| worker.scan(entry.path(), file, Binary::Skip)).is_err()
                {
                    search.skip();
                }
            }
        });
    } else {
        let opened = Opened::permitted(root, &search.target.policy)?;
        Worker::new(search, &matcher, &matches).scan(root, opened.file, Binary::Search)?;
    }

    let (kept, total) = matches.finish();
    let mut lines = vec![format!("Found {}.", counted(total, "match", "matches"))];
    lines.extend(kept.iter().map(|((path, number), line)| format!("{}:{number}:{line}", search.show(path))));
    if total > MAX_MATCHES as u64 {
        lines.push(format!(
            "[truncated: the first {MAX_MATCHES} of {total} matches; narrow the pattern, path or include]"
        ));
    }
    Ok(search.report(lines))
}

/// What to do with a file that has a NUL near its start. A later NUL never ends a search.
#[derive(PartialEq)]
enum Binary {
    Skip,
    Search,
}

/// One thread's part of a search.
struct Worker<'a> {
    search: &'a Search<'a>,
    matches: &'a Matches,
    matcher: RegexMatcher,
    searcher: Searcher,
    trail: Trail,
    /// The start of the current file.
    head: Vec<u8>,
}

impl<'a> Worker<'a> {
    fn new(search: &'a Search<'a>, matcher: &RegexMatcher, matches: &'a Matches) -> Self {
        let searcher = SearcherBuilder::new().heap_limit(Some(MAX_LINE_BYTES)).build();
        Self {
            search,
            matches,
            matcher: matcher.clone(),
            searcher,
            trail: Trail::default(),
            head: Vec::with_capacity(BUFFER_BYTES),
        }
    }

    fn open(&mut self, real: &Path) -> Result<File, Fault> {
        let policy = &self.search.target.policy;
        policy.check_read(real)?;
        let (parent, name) = split(real)?;
        Ok(Opened::within(self.trail.enter(parent)?, name)?.unless_among(policy.secrets())?.file)
    }

    fn scan(&mut self, path: &Path, file: File, binary: Binary) -> Result<(), Fault> {
        let mut file = Stoppable { file, search: self.search };
        self.head.clear();
        let is_whole = (&mut file).take(BUFFER_BYTES as u64).read_to_end(&mut self.head)? < BUFFER_BYTES;
        let is_utf16 = matches!(self.head[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        if binary == Binary::Skip && !is_utf16 && memchr::memchr(0, &self.head).is_some() {
            return Ok(());
        }
        let (mut found, mut offering) = (0, true);
        let sink = Bytes(|number, line| {
            found += 1;
            // Once a line is too late to be shown, so is the rest of its file.
            offering = offering && self.matches.offer((path.to_owned(), number), || shown(&self.matcher, line));
            Ok(true)
        });
        let result = if is_whole {
            self.searcher.search_slice(&self.matcher, &self.head, sink)
        } else {
            self.searcher.search_reader(&self.matcher, self.head.as_slice().chain(file), sink)
        };
        self.matches.count(found);
        Ok(result?)
    }
}

/// A matching line or, of a long one, a part that holds the first match.
fn shown(matcher: &RegexMatcher, line: &[u8]) -> String {
    let found = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let start = if line.len() > MAX_LINE_CHARS { found.saturating_sub(MAX_LINE_CHARS / 2) } else { 0 };
    let part = String::from_utf8_lossy(&line[start..line.len().min(start + 4 * (MAX_LINE_CHARS + 4))]);
    let part = &part.trim_end_matches(['\r', '\n']).replace('\0', "␀");
    if start == 0 {
        clip(part, MAX_LINE_CHARS)
    } else {
        // The cut may have fallen inside a character.
        format!("…{}", clip(part.trim_start_matches(char::REPLACEMENT_CHARACTER), MAX_LINE_CHARS))
    }
}

/// A file that ends early when the search must stop.
struct Stoppable<'a> {
    file: File,
    search: &'a Search<'a>,
}

impl Read for Stoppable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.search.must_stop() { Ok(0) } else { self.file.read(buffer) }
    }
}
