//! Stores each block's replay data with its message, and pairs the two up again.
//!
//! The record lists the reply's blocks in order without repeating their text. That keeps the place of a signed
//! block that has no text, and so is not in the message.

use std::collections::VecDeque;

use oda_events::{Block, Digest, Message, Replay};
use serde_json::{Value, json};

use super::{BlockKind, Draft};

/// The record of a reply, if any of its blocks has replay data. `prefix` covers the request that it answers.
pub(super) fn record(format: &str, prefix: Digest, drafts: &mut [Draft]) -> Option<Replay> {
    drafts.iter().find(|draft| draft.replay.is_some())?;
    let entry = |draft: &mut Draft| {
        let mut entry = json!({"type": name(draft.kind())});
        if !draft.is_in_message() {
            entry["empty"] = true.into();
        }
        if let Some(data) = draft.replay.take() {
            entry["data"] = data;
        }
        entry
    };
    let blocks: Vec<Value> =
        drafts.iter_mut().filter(|draft| draft.is_in_message() || draft.replay.is_some()).map(entry).collect();
    Some(Replay { format: format.to_owned(), data: json!({"prefix": hexadecimal(prefix), "blocks": blocks}) })
}

/// Whether the reply that `record` describes answered a request with this digest.
pub(super) fn follows(record: &Value, prefix: Digest) -> bool {
    record["prefix"] == hexadecimal(prefix)
}

/// The blocks of `message` as its model wrote them, each with its replay data from `record`.
pub(super) fn pair<'a>(message: &'a Message, record: Option<&'a Value>) -> Vec<(&'a Block, Option<&'a Value>)> {
    static NO_TEXT: Block = Block::Text { text: String::new() };
    static NO_REASONING: Block = Block::Reasoning { text: String::new() };

    let mut unpaired: VecDeque<&Block> = message.content.iter().collect();
    let mut pairs = Vec::with_capacity(unpaired.len());
    for entry in record.and_then(|record| record["blocks"].as_array()).into_iter().flatten() {
        let is_named = |block: &&Block| kind(block).is_some_and(|kind| entry["type"] == name(kind));
        let block = if entry["empty"] == true {
            [&NO_TEXT, &NO_REASONING].into_iter().find(is_named)
        } else {
            // The calls of a reply that was cut off are in the record, but not in the message.
            unpaired.iter().position(is_named).and_then(|index| unpaired.remove(index))
        };
        pairs.extend(block.map(|block| (block, entry.get("data"))));
    }
    pairs.extend(unpaired.into_iter().map(|block| (block, None)));
    pairs
}

fn kind(block: &Block) -> Option<BlockKind> {
    match block {
        Block::Text { .. } => Some(BlockKind::Text),
        Block::Reasoning { .. } => Some(BlockKind::Reasoning),
        Block::ToolCall(_) => Some(BlockKind::ToolCall),
        Block::Image { .. } | Block::Unknown => None,
    }
}

fn name(kind: BlockKind) -> &'static str {
    match kind {
        BlockKind::Text => "text",
        BlockKind::Reasoning => "reasoning",
        BlockKind::ToolCall => "tool-call",
    }
}

/// As text, since JavaScript would round a number of 64 bits.
fn hexadecimal(digest: Digest) -> String {
    format!("{:016x}", digest.0)
}
