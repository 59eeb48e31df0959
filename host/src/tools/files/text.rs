//! Changing text while keeping the way that it was saved.
//!
//! The model sees and writes plain line feeds and no byte-order mark. These functions carry its changes
//! over to the text as it is on disk.

use super::Fault;

pub const BYTE_ORDER_MARK: &str = "\u{feff}";

/// `text` as the model sees it.
pub fn plain(text: &str) -> String {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).replace("\r\n", "\n")
}

/// `content` with the byte-order mark of `saved`, and with CRLF if most of its lines have that.
pub fn rewrite(saved: &str, content: &str) -> String {
    let mark =
        if saved.starts_with(BYTE_ORDER_MARK) && !content.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
    if 2 * saved.matches("\r\n").count() > saved.matches('\n').count() {
        [mark, &content.replace("\r\n", "\n").replace('\n', "\r\n")].concat()
    } else {
        [mark, content].concat()
    }
}

/// Replaces `old` by `new` in `saved`, where a line break matches either kind. Gives the new text,
/// which is at most `limit` bytes long, and the number of replacements.
pub fn replace(saved: &str, old: &str, new: &str, all: bool, limit: usize) -> Result<(String, usize), Fault> {
    let (shown, old, new) = (plain(saved), plain(old), plain(new));
    if old.is_empty() {
        return Err(Fault::Invalid("old_string is empty; to create or replace a whole file, use write".into()));
    }
    if old == new {
        return Err(Fault::Invalid("old_string and new_string are the same, so nothing would change".into()));
    }
    let count = shown.matches(&old).count();
    match count {
        0 => return Err(Fault::EditNotFound),
        // Occurrences that overlap count once above.
        1 if !all && shown.find(&old) != shown.rfind(&old) => return Err(Fault::AmbiguousEdit(2)),
        2.. if !all => return Err(Fault::AmbiguousEdit(count)),
        _ => {}
    }
    if (shown.len() - count * old.len()).saturating_add(count.saturating_mul(new.len())) > limit {
        return Err(Fault::TooLarge { limit, remedy: "make this change with the shell" });
    }

    // What both strings start and end with is only context, and its bytes stay as they are.
    let (head, tail) = shared_ends(&old, &new);
    let inserted = &new[head..new.len() - tail];
    let mut cursor = Cursor::new(saved);
    let mut edited = String::with_capacity(saved.len() + inserted.len());
    let mut copied = 0;
    for (start, _) in shown.match_indices(&old) {
        let removed = cursor.seek(start + head)..cursor.seek(start + old.len() - tail);
        edited.push_str(&saved[copied..removed.start]);
        copied = removed.end;
        insert(&mut edited, inserted, &saved[removed], || cursor.ending_near());
    }
    edited.push_str(&saved[copied..]);
    Ok((edited, count))
}

/// The lengths of the longest start and end that `a` and `b` share, which do not overlap.
pub fn shared_ends(a: &str, b: &str) -> (usize, usize) {
    fn shared(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
        a.zip(b).take_while(|(a, b)| a == b).map(|(shared, _)| shared.len_utf8()).sum()
    }
    let head = shared(a.chars(), b.chars());
    (head, shared(a[head..].chars().rev(), b[head..].chars().rev()))
}

/// Appends `inserted`, whose line breaks take the kinds of those in `removed`, and then the `usual` one.
fn insert(edited: &mut String, inserted: &str, removed: &str, mut usual: impl FnMut() -> &'static str) {
    let mut endings = removed.match_indices('\n').map(|(at, _)| ending_at(removed, at));
    for (index, line) in inserted.split('\n').enumerate() {
        if index > 0 {
            edited.push_str(endings.next().unwrap_or_else(&mut usual));
        }
        edited.push_str(line);
    }
}

fn ending_at(text: &str, line_feed: usize) -> &'static str {
    if text[..line_feed].ends_with('\r') { "\r\n" } else { "\n" }
}

/// Moves forwards through saved text, by offsets into its [`plain`] form.
struct Cursor<'a> {
    saved: &'a str,
    saved_offset: usize,
    plain_offset: usize,
    /// The last answer of [`Cursor::ending_near`], and the offset up to which it holds.
    ending: Option<(usize, &'static str)>,
}

impl<'a> Cursor<'a> {
    fn new(saved: &'a str) -> Self {
        let saved_offset = if saved.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        Self { saved, saved_offset, plain_offset: 0, ending: None }
    }

    /// The saved offset for `plain_offset`. It never falls inside a CRLF.
    fn seek(&mut self, plain_offset: usize) -> usize {
        for _ in self.plain_offset..plain_offset {
            self.saved_offset += if self.saved.as_bytes()[self.saved_offset..].starts_with(b"\r\n") { 2 } else { 1 };
        }
        self.plain_offset = plain_offset;
        self.saved_offset
    }

    /// The ending of the cursor's line or, if the last line has none, of the one before.
    fn ending_near(&mut self) -> &'static str {
        if let Some((until, ending)) = self.ending
            && self.saved_offset <= until
        {
            return ending;
        }
        let next = self.saved[self.saved_offset..].find('\n').map(|distance| self.saved_offset + distance);
        let ending = next.or_else(|| self.saved.rfind('\n')).map_or("\n", |at| ending_at(self.saved, at));
        self.ending = Some((next.unwrap_or(usize::MAX), ending));
        ending
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn edit(saved: &str, old: &str, new: &str) -> String {
        replace(saved, old, new, true, usize::MAX).unwrap().0
    }

    #[test]
    fn mixed_endings_stay_with_their_lines() {
        assert_eq!(edit("a\r\nb\nc\r\nd", "a\nb\nc\nd", "A\nb\nc\nD"), "A\r\nb\nc\r\nD");
        assert_eq!(edit("a\r\nb\n", "a", "a\nx"), "a\r\nx\r\nb\n");
        assert_eq!(edit("a\r\nb\n", "b", "b\nx"), "a\r\nb\nx\n");
        assert_eq!(edit("a\r\nb", "b", "b\nx"), "a\r\nb\r\nx");
    }

    proptest! {
        #[test]
        fn an_edit_does_to_the_saved_text_what_it_does_to_the_plain_one(
            saved in "\u{feff}?([aé]|\n|\r\n){0,24}", old in "[aé\n]{1,3}", new in "[aéz\n]{0,4}",
        ) {
            if let Ok((edited, _)) = replace(&saved, &old, &new, true, usize::MAX) {
                prop_assert_eq!(plain(&edited), plain(&saved).replace(&old, &new));
                prop_assert_eq!(edited.starts_with(BYTE_ORDER_MARK), saved.starts_with(BYTE_ORDER_MARK));
            }
        }
    }
}
