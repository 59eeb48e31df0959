//! Puts the pieces of a reply together.

use std::collections::HashMap;

use oda_events::{
    Block, Failure, Replay, ToolCall, Usage,
    adapter::Outcome,
    code,
    observation::{self, PieceShape},
    update::DeltaKind,
};

use super::Setback;
use crate::plugin::adapter::{self, BlockKind, Piece};

/// Several times what the largest output cap allows.
const MAX_REPLY_BYTES: usize = 32 << 20;
/// What a block counts for, however short it is.
const BLOCK_BYTES: usize = 256;

/// A reply so far.
#[derive(Debug, Default)]
pub struct Reply {
    blocks: Vec<Block>,
    /// The position and kind of each open block, by the adapter's index.
    open: HashMap<u32, (usize, BlockKind)>,
    bytes: usize,
    outcome: Option<Outcome>,
}

/// A reply whose end marker arrived.
#[derive(Debug)]
pub struct Finished {
    /// Its blocks, none of them empty.
    pub content: Vec<Block>,
    /// It hit the token cap. Its tool calls are gone.
    pub cut_off: bool,
    /// What it cost, if the provider said.
    pub usage: Option<Usage>,
    /// What the model needs to see again.
    pub replay: Option<Replay>,
}

impl Reply {
    /// The piece without its text, for the checks.
    pub fn shape(piece: &Piece) -> PieceShape {
        let kind = |block: &adapter::Block| match block.kind {
            BlockKind::Text => observation::BlockKind::Text,
            BlockKind::Reasoning => observation::BlockKind::Reasoning,
            BlockKind::ToolCall => observation::BlockKind::ToolCall,
        };
        match piece {
            Piece::Open(block) => PieceShape::Open(block.index, kind(block)),
            Piece::Delta((block, _)) => PieceShape::Delta(block.index, kind(block)),
            Piece::Close((block, _)) => PieceShape::Close(block.index, kind(block)),
            Piece::Outcome(json) if matches!(serde_json::from_str(json), Ok(Outcome::Finished { .. })) => {
                PieceShape::Finished
            }
            Piece::Outcome(_) => PieceShape::Failed,
        }
    }

    /// Takes the next piece, and returns the text that a reader should now see. An error is the adapter's fault.
    pub fn take(&mut self, piece: Piece) -> Result<Option<(DeltaKind, String)>, String> {
        match piece {
            _ if self.outcome.is_some() => return Err("its reply goes on after the outcome".to_owned()),
            Piece::Open(adapter::Block { index, kind }) => {
                self.grow(BLOCK_BYTES)?;
                self.open.insert(index, (self.blocks.len(), kind));
                self.blocks.push(match kind {
                    BlockKind::Text => Block::text(""),
                    BlockKind::Reasoning => Block::Reasoning { text: String::new() },
                    BlockKind::ToolCall => Block::ToolCall(ToolCall::default()),
                });
            }
            Piece::Delta((block, delta)) => {
                self.grow(delta.len())?;
                let (kind, text) = match self.block(block)? {
                    Block::Text { text } => (Some(DeltaKind::Text), text),
                    Block::Reasoning { text } => (Some(DeltaKind::Reasoning), text),
                    Block::ToolCall(call) => (None, &mut call.arguments),
                    Block::Image { .. } | Block::Unknown => return Ok(None),
                };
                text.push_str(&delta);
                return Ok(kind.filter(|_| !delta.is_empty()).map(|kind| (kind, delta)));
            }
            Piece::Close((block, callee)) => {
                if let (Block::ToolCall(call), Some(callee)) = (self.block(block)?, callee) {
                    (call.id, call.name) = (callee.id, callee.name);
                }
                self.open.remove(&block.index);
            }
            Piece::Outcome(json) => {
                self.outcome =
                    Some(serde_json::from_str(&json).map_err(|error| format!("its outcome is malformed: {error}"))?);
            }
        }
        Ok(None)
    }

    /// How the reply ended; none if the adapter gave no outcome.
    pub fn finish(&mut self) -> Option<Result<Finished, Setback>> {
        let failed = |failure, usage| Some(Err(Setback { usage, ..Setback::from(failure) }));
        match self.outcome.take()? {
            Outcome::Failed {
                failure: Failure { message, code, status, request_id, provider_retry_after_ms },
                usage,
            } => {
                let status = status.filter(|status| (100..600).contains(status));
                let message = if message.trim().is_empty() { "the adapter gave no reason" } else { &message };
                // An adapter cannot pass its failure off as a check's or a budget's.
                let is_usable = !["", code::INVARIANT, code::BUDGET, code::OUTPUT_SCHEMA].contains(&&*code);
                let failure =
                    Failure::new(if is_usable { &code } else { code::UNKNOWN }, format_args!("{message:.2000}"));
                failed(Failure { status, request_id, provider_retry_after_ms, ..failure }, usage)
            }
            Outcome::Finished { cut_off, usage, replay } => {
                // Gateways that do not count report zero, which no request is.
                let usage = usage.filter(|usage| usage.input_tokens > 0);
                let content = self.take_content(!cut_off);
                if content.is_empty() && !cut_off {
                    return failed(Failure::new(code::EMPTY_RESPONSE, "the model's reply had no content"), usage);
                }
                Some(Ok(Finished { content, cut_off, usage, replay }))
            }
        }
    }

    /// The text and reasoning of a reply that was stopped.
    pub fn into_partial(mut self) -> Vec<Block> {
        self.take_content(false)
    }

    fn take_content(&mut self, with_calls: bool) -> Vec<Block> {
        self.blocks.retain(|block| match block {
            Block::Text { text } | Block::Reasoning { text } => !text.is_empty(),
            _ => with_calls,
        });
        std::mem::take(&mut self.blocks)
    }

    fn block(&mut self, adapter::Block { index, kind }: adapter::Block) -> Result<&mut Block, String> {
        match self.open.get(&index) {
            Some(&(position, open_kind)) if open_kind == kind => Ok(&mut self.blocks[position]),
            _ => Err(format!("its reply names block {index}, and no block of that kind is open")),
        }
    }

    fn grow(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes;
        if self.bytes > MAX_REPLY_BYTES { Err("its reply is over the limit of 32 MiB".to_owned()) } else { Ok(()) }
    }
}
