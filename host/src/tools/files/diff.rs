//! The record of a change, for clients that show one. It goes into the log, so it is bounded.

use oda_events::tool::Diff;

use super::text::shared_ends;

const MAX_SIDE_BYTES: usize = 32 << 10;
const CONTEXT_LINES: usize = 3;

/// Both texts whole if they are small, and otherwise only the lines around the change.
pub fn diff(path: String, old: Option<&str>, new: &str) -> Diff {
    let (head, tail) = match old {
        Some(old) if old.len().max(new.len()) > MAX_SIDE_BYTES => unchanged_ends(old, new),
        _ => (0, 0),
    };
    let side = |text: &str| {
        let text = &text[head..text.len() - tail];
        if text.len() > MAX_SIDE_BYTES {
            format!("{}\n[diff truncated]\n", &text[..text.floor_char_boundary(MAX_SIDE_BYTES)])
        } else {
            text.to_owned()
        }
    };
    Diff { path, old_text: old.map(side), new_text: side(new) }
}

/// How many bytes at each end of both texts lie beyond the change and its context.
fn unchanged_ends(old: &str, new: &str) -> (usize, usize) {
    let (head, tail) = shared_ends(old, new);
    let before = old[..head].rmatch_indices('\n').nth(CONTEXT_LINES).map_or(0, |(at, _)| at + 1);
    let after = old[old.len() - tail..].match_indices('\n').nth(CONTEXT_LINES).map_or(0, |(at, _)| tail - at - 1);
    // Context of very long lines must not crowd out the change.
    let reach = MAX_SIDE_BYTES / 8;
    let before = before.max(old.floor_char_boundary(head.saturating_sub(reach)));
    let after = after.max(old.len() - old.ceil_char_boundary(old.len() - tail + reach));
    (before, after)
}
