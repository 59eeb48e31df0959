//! The end of a stream of bytes, kept in bounded memory.

use std::collections::VecDeque;

/// Keeps the last bytes that it is given.
#[derive(Debug)]
pub struct Tail {
    bytes: VecDeque<u8>,
    limit: usize,
    cut: bool,
}

impl Tail {
    /// A tail of at most `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { bytes: VecDeque::new(), limit, cut: false }
    }

    /// Whether `count` more bytes would push the oldest out.
    pub fn would_overflow(&self, count: usize) -> bool {
        self.bytes.len() + count > self.limit
    }

    /// Whether bytes have been lost since the text was last taken.
    pub fn is_cut(&self) -> bool {
        self.cut
    }

    /// The bytes that it holds.
    pub fn bytes(&mut self) -> &[u8] {
        self.bytes.make_contiguous()
    }

    /// Adds bytes, and drops the oldest beyond the limit.
    pub fn push(&mut self, bytes: &[u8]) {
        self.cut |= self.would_overflow(bytes.len());
        let bytes = &bytes[bytes.len().saturating_sub(self.limit)..];
        self.bytes.drain(..(self.bytes.len() + bytes.len()).saturating_sub(self.limit));
        self.bytes.extend(bytes);
    }

    /// Takes the text, without the rest of a character that the cut went through. While more may
    /// come, a character that is still incomplete stays for the next time.
    pub fn take_text(&mut self, more_may_come: bool) -> String {
        let was_cut = std::mem::take(&mut self.cut);
        let bytes = self.bytes();
        let start = bytes.iter().take(if was_cut { 3 } else { 0 }).take_while(|&&byte| byte & 0xC0 == 0x80).count();
        let end = bytes.len() - if more_may_come { unfinished_bytes(&bytes[start..]) } else { 0 };
        let text = String::from_utf8_lossy(&bytes[start..end]).into_owned();
        self.bytes.drain(..end);
        text
    }
}

/// How many of the last bytes are not a whole character, and may be the beginning of one.
pub(super) fn unfinished_bytes(bytes: &[u8]) -> usize {
    bytes[bytes.len().saturating_sub(3)..].utf8_chunks().last().map(|chunk| chunk.invalid()).map_or(0, |last| {
        let is_beginning = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
        if is_beginning { last.len() } else { 0 }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn text_is_cut_only_between_characters(text in "[a内é😀]{0,40}", limit in 1..60usize, chunk in 1..9usize) {
            let mut tail = Tail::new(limit);
            text.as_bytes().chunks(chunk).for_each(|bytes| tail.push(bytes));
            prop_assert_eq!(tail.is_cut(), text.len() > limit);
            prop_assert_eq!(tail.take_text(false), &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]);
        }

        #[test]
        fn reading_in_pieces_loses_nothing(text in "[a内é😀]{0,40}", chunk in 1..9usize) {
            let mut tail = Tail::new(100);
            let pieces = text.as_bytes().chunks(chunk).map(|bytes| {
                tail.push(bytes);
                tail.take_text(true)
            });
            prop_assert_eq!(pieces.collect::<String>(), text);
        }
    }
}
