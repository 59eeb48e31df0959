//! Builds a reply, and turns it into the pieces that the host wants.

use std::mem;

use oda_events::{Digest, Failure, Usage, code, to_json};
use serde_json::Value;

use super::{BlockKind, Outcome, replay, wit};

/// The reply that is being decoded.
///
/// [`text`](Self::text), [`reasoning`](Self::reasoning) and [`call`](Self::call) serve a format that sends one
/// thing after another. One that interleaves its blocks, or signs them, uses [`begin`](Self::begin) and
/// [`append`](Self::append).
#[derive(Debug)]
pub struct Reply {
    /// The tokens used, as far as the provider has said.
    pub usage: Option<Usage>,
    pub(super) request_id: Option<String>,
    format: &'static str,
    prefix: Digest,
    blocks: Vec<Draft>,
    pieces: Vec<wit::Piece>,
    stop: Option<Stop>,
    has_outcome: bool,
}

/// Why the model stopped.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Stop {
    /// It had said all that it meant to, or it waits for its tool calls.
    Complete,
    /// It reached the token cap.
    CutOff,
}

/// Names a block of the [`Reply`] that gave it.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct BlockId(u32);

/// A block of a reply. Its fields can be set until the reply finishes.
#[derive(Debug)]
pub struct Draft {
    /// A call's id. The host makes one up if it stays empty.
    pub id: String,
    /// The tool that a call names.
    pub name: String,
    /// A signature or the like. It comes back in this block's [`Part`](super::Part), even if the block has no
    /// text, but only while the provider and the model are the same.
    pub replay: Option<Value>,
    kind: BlockKind,
    is_empty: bool,
}

impl Reply {
    pub(super) fn new(format: &'static str, prefix: Digest) -> Self {
        let (blocks, pieces) = (Vec::new(), Vec::new());
        Self { usage: None, request_id: None, format, prefix, blocks, pieces, stop: None, has_outcome: false }
    }

    /// Adds to the answer.
    pub fn text(&mut self, text: &str) {
        self.extend(BlockKind::Text, text);
    }

    /// Adds to the reasoning that is shown.
    pub fn reasoning(&mut self, text: &str) {
        self.extend(BlockKind::Reasoning, text);
    }

    /// Starts a tool call. More of its JSON `arguments` can be [appended](Self::append).
    pub fn call(&mut self, id: &str, name: &str, arguments: &str) -> BlockId {
        let call = self.begin(BlockKind::ToolCall);
        let draft = self.block(call);
        (draft.id, draft.name) = (id.to_owned(), name.to_owned());
        self.append(call, arguments);
        call
    }

    /// Starts a block. Text and reasoning that stay empty do not appear in the message.
    pub fn begin(&mut self, kind: BlockKind) -> BlockId {
        let index = self.blocks.len() as u32;
        self.blocks.push(Draft { id: String::new(), name: String::new(), replay: None, kind, is_empty: true });
        if kind == BlockKind::ToolCall {
            self.emit(wit::Piece::Open(wit::Block { index, kind }));
        }
        BlockId(index)
    }

    /// The last block if it is of this kind and has no replay data yet, or else a new one.
    pub fn current(&mut self, kind: BlockKind) -> BlockId {
        match self.blocks.last() {
            Some(last) if last.kind == kind && last.replay.is_none() => BlockId(self.blocks.len() as u32 - 1),
            _ => self.begin(kind),
        }
    }

    /// Adds to a block's text, or to a call's arguments.
    pub fn append(&mut self, id: BlockId, text: &str) {
        if text.is_empty() {
            return;
        }
        let draft = self.block(id);
        let block = wit::Block { index: id.0, kind: draft.kind };
        if mem::take(&mut draft.is_empty) && block.kind != BlockKind::ToolCall {
            self.emit(wit::Piece::Open(block));
        }
        // Each piece costs the host an allocation and its clients a message, so neighbours travel as one.
        match self.pieces.last_mut() {
            Some(wit::Piece::Delta((last, so_far))) if last.index == block.index => so_far.push_str(text),
            _ => self.emit(wit::Piece::Delta((block, text.to_owned()))),
        }
    }

    /// A block, to name or sign it.
    pub fn block(&mut self, id: BlockId) -> &mut Draft {
        &mut self.blocks[id.0 as usize]
    }

    /// Notes that the format's end marker has arrived. The reply finishes with the response, or at
    /// [`finish`](Self::finish).
    pub fn stop(&mut self, stop: Stop) {
        self.stop = Some(stop);
    }

    /// Ends the reply without waiting for the rest of the response. Before [`stop`](Self::stop), that is a failure.
    pub fn finish(&mut self) {
        let Some(stop) = self.stop else {
            return self.fail(Failure::new(code::TRANSPORT, "the stream ended before the reply was complete"));
        };
        let mut blocks = mem::take(&mut self.blocks);
        for (index, draft) in (0..).zip(&mut blocks).filter(|(_, draft)| draft.is_in_message()) {
            let callee = (draft.kind == BlockKind::ToolCall)
                .then(|| wit::Callee { id: mem::take(&mut draft.id), name: mem::take(&mut draft.name) });
            self.emit(wit::Piece::Close((wit::Block { index, kind: draft.kind }, callee)));
        }
        let replay = replay::record(self.format, self.prefix, &mut blocks);
        self.blocks = blocks;
        self.end(&Outcome::Finished { cut_off: stop == Stop::CutOff, usage: self.usage, replay });
    }

    pub(super) fn fail(&mut self, mut failure: Failure) {
        failure.request_id = self.request_id.take().or(failure.request_id);
        self.end(&Outcome::Failed { failure, usage: self.usage });
    }

    pub(super) fn has_outcome(&self) -> bool {
        self.has_outcome
    }

    pub(super) fn take_pieces(&mut self) -> Vec<wit::Piece> {
        mem::take(&mut self.pieces)
    }

    fn extend(&mut self, kind: BlockKind, text: &str) {
        if !text.is_empty() {
            let block = self.current(kind);
            self.append(block, text);
        }
    }

    fn end(&mut self, outcome: &Outcome) {
        self.emit(wit::Piece::Outcome(to_json(outcome)));
        self.has_outcome = true;
    }

    fn emit(&mut self, piece: wit::Piece) {
        if !self.has_outcome {
            self.pieces.push(piece);
        }
    }
}

impl Draft {
    /// What the block holds.
    pub fn kind(&self) -> BlockKind {
        self.kind
    }

    /// Whether no text, or for a call no arguments, have been added.
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    pub(super) fn is_in_message(&self) -> bool {
        !self.is_empty || self.kind == BlockKind::ToolCall
    }
}
