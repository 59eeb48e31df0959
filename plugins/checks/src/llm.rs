//! `llm`: a reply's blocks open, grow and close in order, and one outcome ends it.

use std::collections::BTreeMap;

use oda_guest::{
    check::{Joined, Observation},
    events::{
        Kind,
        observation::{BlockKind, PieceShape, ReplyStreamed, RequestBuilt},
    },
};

use crate::{
    Part, Verdict,
    shared::{ensure, is_late},
};

pub(crate) struct Llm {
    /// The check joined late and has seen no request, so a reply may be half over.
    may_have_missed_pieces: bool,
    reply: Reply,
}

#[derive(Default)]
struct Reply {
    message_id: String,
    /// The kind of each block that has opened, or none once it has closed.
    blocks: BTreeMap<u32, Option<BlockKind>>,
    has_outcome: bool,
}

impl Part for Llm {
    const KINDS: &[&str] = &[RequestBuilt::KIND, ReplyStreamed::KIND];

    fn open(joined: Joined<'_>) -> Self {
        Self { may_have_missed_pieces: is_late(joined), reply: Reply::default() }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        if observation.is::<RequestBuilt>() {
            let RequestBuilt { adapter, adapter_registered, .. } = observation.data()?;
            ensure!(adapter_registered, "the route's adapter {adapter:?} is not registered");
            self.may_have_missed_pieces = false;
        } else if !self.may_have_missed_pieces {
            let ReplyStreamed { message_id, pieces, ended } = observation.data()?;
            if message_id != self.reply.message_id {
                self.reply = Reply { message_id, ..Reply::default() };
            }
            pieces.into_iter().try_for_each(|piece| self.reply.take(piece))?;
            ensure!(self.reply.has_outcome || !ended, "the reply ends without an outcome");
        }
        Ok(())
    }
}

impl Reply {
    fn take(&mut self, piece: PieceShape) -> Verdict {
        ensure!(!self.has_outcome, "the reply goes on after its outcome");
        match piece {
            PieceShape::Open(index, kind) => {
                ensure!(self.blocks.insert(index, Some(kind)).is_none(), "block {index} of the reply opens twice");
            }
            PieceShape::Delta(index, kind) => self.require_open("a delta", index, kind)?,
            PieceShape::Close(index, kind) => {
                self.require_open("an end", index, kind)?;
                self.blocks.insert(index, None);
            }
            PieceShape::Finished => {
                if let Some((index, _)) = self.blocks.iter().find(|(_, kind)| kind.is_some()) {
                    return Err(format!("the reply finishes with block {index} open"));
                }
                self.has_outcome = true;
            }
            PieceShape::Failed => self.has_outcome = true,
        }
        Ok(())
    }

    fn require_open(&self, what: &str, index: u32, kind: BlockKind) -> Verdict {
        match self.blocks.get(&index).copied().flatten() {
            Some(open) if open == kind => Ok(()),
            Some(open) => {
                Err(format!("block {index} of the reply holds {}, but gets {what} of {}", noun(open), noun(kind)))
            }
            None => Err(format!("block {index} of the reply gets {what}, but is not open")),
        }
    }
}

fn noun(kind: BlockKind) -> &'static str {
    match kind {
        BlockKind::Text => "text",
        BlockKind::Reasoning => "reasoning",
        BlockKind::ToolCall => "a tool call",
    }
}
