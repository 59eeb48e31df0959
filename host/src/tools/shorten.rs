//! Keeping a result within what the model's window can take.

use std::{fs, io, path::PathBuf};

use oda_events::Block;

use super::Context;
use crate::session::{BYTES_PER_TOKEN, new_id};

const MAX_TOKENS: u64 = 12_500;
/// Room for the note that says what was left out.
const NOTE_BYTES: usize = 300;

/// If the text of `content` is over 12,500 tokens, or a quarter of the usable window, keeps its start
/// and end, and saves the whole to a file.
pub fn shorten(mut content: Vec<Block>, usable_window: u64, context: &dyn Context) -> Vec<Block> {
    let max_bytes = (MAX_TOKENS.min(usable_window / 4) * BYTES_PER_TOKEN) as usize;
    let texts: Vec<&str> = content
        .iter()
        .filter_map(|block| if let Block::Text { text } = block { Some(text.as_str()) } else { None })
        .collect();
    if texts.iter().map(|text| text.len()).sum::<usize>() <= max_bytes {
        return content;
    }
    let whole = texts.join("\n");
    let whereabouts = match save(&whole, context) {
        Ok(path) => format!("the whole result is in {}", path.display()),
        Err(error) => format!("the whole result could not be saved: {error}"),
    };
    let half = max_bytes.saturating_sub(NOTE_BYTES) / 2;
    let text =
        clip(&whole, half, half, |omitted| format!("[output truncated: {omitted} bytes left out here; {whereabouts}]"));
    content.retain(|block| !matches!(block, Block::Text { .. }));
    content.insert(0, Block::Text { text });
    content
}

/// At most the first `head` and the last `tail` bytes of `text`, cut between characters, around a
/// `note` that is told how many bytes were left out.
pub fn clip(text: &str, head: usize, tail: usize, note: impl FnOnce(usize) -> String) -> String {
    if text.len() <= head + tail {
        return text.to_owned();
    }
    let (start, end) = (text.floor_char_boundary(head), text.ceil_char_boundary(text.len() - tail));
    format!("{}\n{}\n{}", &text[..start], note(end - start), &text[end..])
}

fn save(text: &str, context: &dyn Context) -> io::Result<PathBuf> {
    let path = context.spill_folder()?.join(format!("result-{:.8}.txt", new_id()));
    fs::write(&path, text).map(|()| path)
}
