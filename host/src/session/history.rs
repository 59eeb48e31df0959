//! The messages that a model is shown, as the log's surface operations give them.

use std::rc::Rc;

use memchr::memmem;
use oda_events::{
    Block, Digest, Message, Role,
    event::{Replace, SurfaceOp},
};
use serde_json::value::RawValue;

/// The estimate that is used wherever a provider has not counted.
pub const BYTES_PER_TOKEN: u64 = 4;
/// Providers scale a picture to about this many tokens, whatever its size in bytes.
const IMAGE_TOKENS: u64 = 1_600;

/// A conversation without its system prompt.
#[derive(Debug, Default)]
pub struct History {
    entries: Vec<Entry>,
    tokens: u64,
}

/// One message of a [`History`].
#[derive(Clone, Debug)]
pub struct Entry {
    /// The event that logged it.
    pub seq: u64,
    /// Who speaks.
    pub role: Role,
    /// The [`Message`], spelt as in the log.
    pub json: Rc<str>,
    /// An estimate of its size.
    pub tokens: u64,
    /// The digest of the history up to and including it.
    pub digest: Digest,
}

impl History {
    /// The messages, oldest first.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// An estimate of its size.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// Enters a message, and returns those that it replaced.
    pub(super) fn apply(&mut self, operation: SurfaceOp, entry: Entry) -> Result<Vec<Entry>, String> {
        let range = match operation {
            SurfaceOp::Append => self.entries.len()..self.entries.len(),
            SurfaceOp::Replace(Replace { start_seq, end_seq }) => {
                let position = |seq| self.entries.iter().position(|entry| entry.seq == seq);
                match (position(start_seq), position(end_seq)) {
                    (Some(start), Some(end)) if start <= end => start..end + 1,
                    _ => return Err(format!("it replaces {start_seq} to {end_seq}, which is no run of the history")),
                }
            }
        };
        self.tokens += entry.tokens;
        let replaced: Vec<Entry> = self.entries.splice(range.clone(), [entry]).collect();
        self.tokens -= replaced.iter().map(|entry| entry.tokens).sum::<u64>();

        let (before, changed) = self.entries.split_at_mut(range.start);
        let mut digest = before.last().map(|entry| entry.digest).unwrap_or_default();
        for entry in changed {
            digest = digest.chain(Digest::of(&entry.json));
            entry.digest = digest;
        }
        Ok(replaced)
    }
}

impl Entry {
    pub(super) fn new(seq: u64, role: Role, message: &RawValue, content: &RawValue) -> Self {
        Self { seq, role, json: message.get().into(), tokens: content_tokens(content.get()), digest: Digest::default() }
    }

    /// The message; none if a log that was edited by hand holds a malformed one.
    pub fn message(&self) -> Option<Message> {
        serde_json::from_str(&self.json).ok()
    }
}

/// An estimate of the tokens in `text`.
pub fn estimate_tokens(text: &str) -> u64 {
    (text.len() as u64).div_ceil(BYTES_PER_TOKEN)
}

fn content_tokens(content: &str) -> u64 {
    let has_images = memmem::find(content.as_bytes(), br#""attachment":"#).is_some();
    let blocks: Vec<Block> = if has_images { serde_json::from_str(content).unwrap_or_default() } else { Vec::new() };
    blocks.iter().fold(estimate_tokens(content), |tokens, block| match block {
        Block::Image { attachment } => tokens.saturating_sub(estimate_tokens(&attachment.data)) + IMAGE_TOKENS,
        _ => tokens,
    })
}
