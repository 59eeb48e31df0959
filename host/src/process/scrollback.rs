//! A terminal's output as plain text, within limits of lines and bytes.

use vte::{Params, Parser, Perform};

use super::tail::unfinished_bytes;

/// Ends any escape sequence.
const CANCEL: &[u8] = b"\x18";
/// An escape sequence longer than this is taken for binary output.
const MAX_SEQUENCE_BYTES: usize = 64 << 10;
/// The sequence with which a shell says that its prompt is complete.
pub const PROMPT_MARKER: &str = "133;B";

/// The newest text that a terminal has printed. A *position* counts bytes of text from the very
/// first, so it stays valid when older text is dropped.
pub struct Scrollback {
    parser: Parser,
    text: Text,
    /// The beginning of a character whose end has not come.
    unfinished: Vec<u8>,
    /// How many bytes the parser has taken since it last gave text.
    silent_bytes: usize,
    max_lines: usize,
    max_bytes: usize,
}

/// A stretch of output.
#[derive(Debug, Default, Eq, PartialEq)]
pub struct Excerpt {
    /// What is still kept of it.
    pub text: String,
    /// Whether its beginning is lost.
    pub cut: bool,
}

impl Excerpt {
    /// Keeps the last `limit` bytes.
    #[must_use]
    pub fn keep_end(mut self, limit: usize) -> Self {
        let excess = self.text.ceil_char_boundary(self.text.len().saturating_sub(limit));
        self.text.drain(..excess);
        self.cut |= excess > 0;
        self
    }
}

impl Scrollback {
    /// An empty scrollback with these limits.
    pub fn new(max_lines: usize, max_bytes: usize) -> Self {
        Self {
            parser: Parser::new(),
            text: Text::default(),
            unfinished: Vec::new(),
            silent_bytes: 0,
            max_lines,
            max_bytes,
        }
    }

    /// Adds raw output. Escape sequences and control characters go, and CR and CRLF become LF.
    pub fn push(&mut self, bytes: &[u8]) {
        // The parser can lose the byte after a character that is split between two calls.
        let mut bytes = [&std::mem::take(&mut self.unfinished), bytes].concat();
        self.unfinished = bytes.split_off(bytes.len() - unfinished_bytes(&bytes));
        let before = self.end();
        // Binary output must not open a sequence that swallows the lines after it.
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let content = line.strip_suffix(b"\n");
            self.parser.advance(&mut self.text, content.unwrap_or(line));
            if content.is_some() {
                self.end_sequence();
                self.text.execute(b'\n');
            }
        }
        self.silent_bytes = if self.end() == before { self.silent_bytes + bytes.len() } else { 0 };
        if self.silent_bytes > MAX_SEQUENCE_BYTES {
            self.end_sequence();
        }
        self.text.trim(self.max_lines, self.max_bytes);
    }

    /// The position after the newest text.
    pub fn end(&self) -> usize {
        self.text.removed + self.text.buffer.len()
    }

    /// The text that is kept.
    pub fn kept(&self) -> &str {
        &self.text.buffer[self.text.start..]
    }

    /// How many lines are kept, an unfinished one included.
    pub fn lines(&self) -> usize {
        self.text.lines()
    }

    /// The text from `position` on.
    pub fn since(&self, position: usize) -> Excerpt {
        let first_kept = self.text.removed + self.text.start;
        Excerpt { text: self.kept()[position.saturating_sub(first_kept)..].to_owned(), cut: position < first_kept }
    }

    /// Takes all the text, and starts afresh.
    pub fn take(&mut self) -> Excerpt {
        self.parser.advance(&mut self.text, &std::mem::take(&mut self.unfinished));
        self.end_sequence();
        let all = self.since(0);
        self.text = Text::default();
        all
    }

    /// The position of the last prompt marker.
    pub fn prompt(&self) -> Option<usize> {
        self.text.prompt
    }

    /// How often programs have asked where the cursor is.
    pub fn cursor_queries(&self) -> usize {
        self.text.cursor_queries
    }

    fn end_sequence(&mut self) {
        self.parser.advance(&mut self.text, CANCEL);
        self.silent_bytes = 0;
    }
}

#[derive(Default)]
struct Text {
    buffer: String,
    /// Where in the buffer the kept text begins. What lies before is removed only now and then.
    start: usize,
    /// How many bytes have been removed from the buffer.
    removed: usize,
    newlines: usize,
    after_return: bool,
    prompt: Option<usize>,
    cursor_queries: usize,
}

impl Text {
    fn lines(&self) -> usize {
        self.newlines + usize::from(self.start < self.buffer.len() && !self.buffer.ends_with('\n'))
    }

    fn trim(&mut self, max_lines: usize, max_bytes: usize) {
        let kept = &self.buffer[self.start..];
        let last_excess_line = self.lines().checked_sub(max_lines + 1);
        let by_lines = last_excess_line.and_then(|index| memchr::memchr_iter(b'\n', kept.as_bytes()).nth(index));
        let excess =
            kept.ceil_char_boundary(kept.len().saturating_sub(max_bytes)).max(by_lines.map_or(0, |end| end + 1));
        self.newlines -= memchr::memchr_iter(b'\n', &kept.as_bytes()[..excess]).count();
        self.start += excess;
        if self.start > self.buffer.len() / 4 {
            self.buffer.drain(..self.start);
            self.removed += std::mem::take(&mut self.start);
        }
    }
}

impl Perform for Text {
    fn print(&mut self, character: char) {
        self.buffer.push(character);
        self.after_return = false;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' if self.after_return => self.after_return = false,
            b'\n' | b'\r' => {
                self.buffer.push('\n');
                self.newlines += 1;
                self.after_return = byte == b'\r';
            }
            b'\t' => self.print('\t'),
            _ => {}
        }
    }

    fn osc_dispatch(&mut self, parameters: &[&[u8]], _ended_by_bell: bool) {
        if parameters.iter().copied().eq(PROMPT_MARKER.split(';').map(str::as_bytes)) {
            self.prompt = Some(self.removed + self.buffer.len());
        }
    }

    fn csi_dispatch(&mut self, parameters: &Params, intermediates: &[u8], _ignored: bool, action: char) {
        if action == 'n' && intermediates.is_empty() && parameters.iter().eq([&[6][..]]) {
            self.cursor_queries += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn plain(raw: &[u8]) -> String {
        let mut scrollback = Scrollback::new(100, 1000);
        scrollback.push(raw);
        scrollback.take().text
    }

    #[test]
    fn output_becomes_plain_text() {
        assert_eq!(plain(b"\x1b[31mred\x1b[0m\x07\r\na\rb\n\tc"), "red\na\nb\n\tc");
        assert_eq!(plain(b"\x1b]0;title\x07text"), "text");
        assert_eq!(plain(b"\x1b]never closed\nnext"), "\nnext");
        assert_eq!(plain(b"\xff\xe5\x86\nnext"), "\u{fffd}\u{fffd}\nnext");
    }

    proptest! {
        #[test]
        fn any_split_gives_the_same_text(raw in "(a|内|é|😀|\r|\n|\r\n|\x1b\\[1m|\x1b\\]0;t\x07){0,40}", chunk in 1..7usize) {
            let mut scrollback = Scrollback::new(100, 1000);
            raw.as_bytes().chunks(chunk).for_each(|bytes| scrollback.push(bytes));
            prop_assert_eq!(scrollback.take().text, plain(raw.as_bytes()));
        }

        #[test]
        fn any_bytes_stay_within_the_limits(
            chunks in prop::collection::vec(prop::collection::vec(prop_oneof![any::<u8>(), Just(b'\n')], 0..50), 0..20),
            max_lines in 1..6usize,
            max_bytes in 1..40usize,
        ) {
            let mut scrollback = Scrollback::new(max_lines, max_bytes);
            for chunk in chunks {
                let position = scrollback.end();
                scrollback.push(&chunk);
                prop_assert!(scrollback.kept().len() <= max_bytes && scrollback.lines() <= max_lines);
                prop_assert_eq!(scrollback.lines(), scrollback.kept().lines().count());
                prop_assert!(scrollback.kept().ends_with(&scrollback.since(position).text));
            }
        }
    }
}
