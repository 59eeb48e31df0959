//! Server-sent events: turns bytes that may be split anywhere into whole events.

use std::{borrow::Cow, error::Error, fmt, mem};

/// The most that one event may hold, so that a stream without line ends cannot fill the memory.
pub const MAX_EVENT_BYTES: usize = 16 << 20;

/// Reads one stream. An event that lies within one read is not copied.
#[derive(Debug, Default)]
pub struct Parser {
    framing: Framing,
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    /// The complete lines of an event whose end has not arrived.
    fields: Fields<'static>,
    /// The last line ended with CR, so an LF that follows is part of the same line end.
    after_carriage_return: bool,
    is_past_first_line: bool,
}

/// How a stream marks where its events end.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Framing {
    /// `text/event-stream`.
    #[default]
    Events,
    /// Each line is the data of an event without a name, as in JSON Lines.
    Lines,
}

/// One event.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Event<'a> {
    /// The `event:` field; empty if there was none.
    pub name: &'a str,
    /// The `data:` fields, joined by line feeds. It is never empty.
    pub data: &'a str,
}

/// An event is longer than [`MAX_EVENT_BYTES`].
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct TooLarge;

impl Parser {
    /// A parser at the start of a stream.
    pub fn new(framing: Framing) -> Self {
        Self { framing, ..Self::default() }
    }

    /// Takes the next bytes, and calls `handle` with each event that they complete.
    pub fn push(&mut self, mut bytes: &[u8], mut handle: impl FnMut(Event<'_>)) -> Result<(), TooLarge> {
        let mut fields: Fields<'_> = mem::take(&mut self.fields);
        while let Some((&first, rest)) = bytes.split_first() {
            if mem::take(&mut self.after_carriage_return) && first == b'\n' {
                bytes = rest;
                continue;
            }
            // Every other line is blank, and setting up a search for those would double its cost.
            let end = if first == b'\n' { Some(0) } else { memchr::memchr2(b'\n', b'\r', bytes) };
            if fields.len() + self.line.len() + end.unwrap_or(bytes.len()) > MAX_EVENT_BYTES {
                return Err(TooLarge);
            }
            let Some(end) = end else { break };
            let line = self.complete_line(&bytes[..end]);
            self.after_carriage_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            match self.framing {
                Framing::Lines => Fields { name: Cow::default(), data: Some(line) }.dispatch(&mut handle),
                Framing::Events if line.is_empty() => mem::take(&mut fields).dispatch(&mut handle),
                Framing::Events => fields.add(line),
            }
        }
        self.line.extend_from_slice(bytes);
        self.fields = fields.into_owned();
        Ok(())
    }

    /// Calls `handle` with the event that the stream ended in, if any. It may have been cut short.
    pub fn flush(&mut self, handle: impl FnMut(Event<'_>)) {
        self.after_carriage_return = false;
        // What is held has been measured already.
        let _: Result<(), TooLarge> = self.push(b"\n\n", handle);
    }

    fn complete_line<'a>(&mut self, end: &'a [u8]) -> Cow<'a, [u8]> {
        const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
        let line = if self.line.is_empty() {
            Cow::Borrowed(end)
        } else {
            self.line.extend_from_slice(end);
            Cow::Owned(mem::take(&mut self.line))
        };
        let is_first = !mem::replace(&mut self.is_past_first_line, true);
        if is_first && line.starts_with(BYTE_ORDER_MARK) { skip(line, BYTE_ORDER_MARK.len()) } else { line }
    }
}

#[derive(Debug, Default)]
struct Fields<'a> {
    name: Cow<'a, [u8]>,
    data: Option<Cow<'a, [u8]>>,
}

impl<'a> Fields<'a> {
    fn len(&self) -> usize {
        self.name.len() + self.data.as_deref().map_or(0, <[u8]>::len)
    }

    /// Comments, ids and unknown fields are skipped.
    fn add(&mut self, line: Cow<'a, [u8]>) {
        let value_at = |colon: usize| colon + 1 + usize::from(line.get(colon + 1) == Some(&b' '));
        if line.starts_with(b"data:") {
            let start = value_at("data".len());
            match &mut self.data {
                None => self.data = Some(skip(line, start)),
                Some(data) => data.to_mut().extend(b"\n".iter().chain(&line[start..])),
            }
        } else if line.starts_with(b"event:") {
            let start = value_at("event".len());
            self.name = skip(line, start);
        }
    }

    fn dispatch(self, handle: &mut impl FnMut(Event<'_>)) {
        if let Some(data) = self.data.filter(|data| !data.trim_ascii().is_empty()) {
            handle(Event { name: &String::from_utf8_lossy(&self.name), data: &String::from_utf8_lossy(&data) });
        }
    }

    fn into_owned(self) -> Fields<'static> {
        Fields { name: self.name.into_owned().into(), data: self.data.map(|data| data.into_owned().into()) }
    }
}

fn skip(line: Cow<'_, [u8]>, count: usize) -> Cow<'_, [u8]> {
    match line {
        Cow::Borrowed(line) => Cow::Borrowed(&line[count..]),
        Cow::Owned(line) => Cow::Owned(line[count..].to_vec()),
    }
}

impl fmt::Display for TooLarge {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "an event of the stream is longer than {} MiB", MAX_EVENT_BYTES >> 20)
    }
}

impl Error for TooLarge {}

#[cfg(test)]
mod tests {
    use super::*;

    /// The stream gives these `name=data` events, in reads of every size.
    fn check(framing: Framing, stream: &str, expected: &[&str]) {
        for size in 1..=stream.len() {
            let (mut parser, mut events) = (Parser::new(framing), Vec::new());
            let mut note = |event: Event<'_>| events.push(format!("{}={}", event.name, event.data));
            stream.as_bytes().chunks(size).for_each(|read| parser.push(read, &mut note).unwrap());
            parser.flush(&mut note);
            assert_eq!(events, expected, "in reads of {size} bytes");
        }
    }

    #[test]
    fn every_line_end_is_accepted() {
        for end in ["\n", "\r\n", "\r"] {
            let stream = "\u{feff}event: a\ndata: 内\ndata:  é\n\ndata:b\n\n".replace('\n', end);
            check(Framing::Events, &stream, &["a=内\n é", "=b"]);
        }
    }

    #[test]
    fn what_is_not_data_is_skipped() {
        check(Framing::Events, ": hi\n\nevent: ping\n\ndata:\n\nid: 1\nretry: 2\ndatum: 3\ndata: 4\n\n\n\n", &["=4"]);
    }

    #[test]
    fn an_unended_event_is_flushed() {
        for stream in ["data: a", "data: a\n", "data: a\r"] {
            check(Framing::Events, stream, &["=a"]);
        }
    }

    #[test]
    fn lines_are_events() {
        check(Framing::Lines, "{\"a\":1}\r\n\n{\"b\":2}", &["={\"a\":1}", "={\"b\":2}"]);
    }

    #[test]
    fn an_endless_event_is_refused() {
        for read in ["x".repeat(1 << 20), format!("data: {}\n", "x".repeat(1 << 20))] {
            let mut parser = Parser::default();
            assert_eq!((0..17).try_for_each(|_| parser.push(read.as_bytes(), |_| panic!())), Err(TooLarge));
        }
    }
}
