//! A fast path for the events that make up most of a stream.

use super::{BlockId, Event, Reply, Text};

/// Neighbouring events that differ only in one string, which each adds to the same block. Comparing an event with the
/// one before it is several times faster than parsing it. Keep one in the adapter's state, and offer it every event.
#[derive(Debug, Default)]
pub struct Run {
    block: Option<BlockId>,
    /// The JSON on either side of the string.
    before: String,
    after: String,
}

impl Run {
    /// Starts a run with an event that has been handled, and that did nothing but add `text` to `block`. `text` is one
    /// of its fields. If it had escapes it no longer shows where it lay, and no run starts.
    pub fn start(&mut self, event: Event<'_>, text: &Text<'_>, block: BlockId) {
        let around = text.as_ptr().addr().checked_sub(event.data.as_ptr().addr()).and_then(|start| {
            let (before, rest) = event.data.split_at_checked(start)?;
            Some((before.strip_suffix('"')?, rest.get(text.len()..)?.strip_prefix('"')?))
        });
        self.block = around.map(|(before, after)| {
            before.clone_into(&mut self.before);
            after.clone_into(&mut self.after);
            block
        });
    }

    /// Adds `event` to the reply if it continues the run, and says whether it did. Any other event ends the run.
    pub fn extend(&mut self, event: Event<'_>, reply: &mut Reply) -> bool {
        let Some((block, text)) = self.block.and_then(|block| Some((block, self.text_of(event.data)?))) else {
            self.block = None;
            return false;
        };
        reply.append(block, &text);
        true
    }

    fn text_of<'a>(&self, data: &'a str) -> Option<Text<'a>> {
        let (before, rest) = data.split_at_checked(self.before.len())?;
        let (middle, after) = rest.split_at_checked(rest.len().checked_sub(self.after.len())?)?;
        // The middle parses only if it is one whole string, so no other field can hide in it.
        (same(before, &self.before) && same(after, &self.after)).then(|| serde_json::from_str(middle).ok())?
    }
}

/// Compares two texts of one length. In WebAssembly, `==` does that a byte at a time.
fn same(left: &str, right: &str) -> bool {
    let ((left_words, left_rest), (right_words, right_rest)) =
        (left.as_bytes().as_chunks(), right.as_bytes().as_chunks());
    left_words.iter().zip(right_words).all(|(left, right)| u64::from_ne_bytes(*left) == u64::from_ne_bytes(*right))
        && left_rest == right_rest
}
