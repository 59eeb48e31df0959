//! Making anyone's text safe to show on a terminal.

use std::borrow::Cow;

/// `text` without escape sequences, control characters other than newline and tab, and the marks that
/// reorder text.
///
/// No character that can begin a sequence is ever kept, so the pieces of one that is split over
/// several calls are harmless too.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut kept = Kept(String::with_capacity(text.len()));
    // Each line has a parser of its own, so a sequence that never ends hides one line at most.
    for line in text.split('\n') {
        vte::Parser::new().advance(&mut kept, line.as_bytes());
        kept.0.push('\n');
    }
    kept.0.pop();
    Cow::Owned(kept.0)
}

/// `text`, made [`printable`] and folded onto one line.
pub fn one_line(text: &str) -> String {
    let text = printable(text);
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines.join(" ")
}

fn is_unprintable(character: char) -> bool {
    let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (character.is_control() && !matches!(character, '\n' | '\t'))
}

/// The text that a terminal would print.
struct Kept(String);

impl vte::Perform for Kept {
    fn print(&mut self, character: char) {
        if !is_unprintable(character) {
            self.0.push(character);
        }
    }

    fn execute(&mut self, control: u8) {
        self.print(control.into());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn sequences_and_controls_are_removed() {
        for (text, expected) in [
            ("café\t内\n", "café\t内\n"),
            ("\x1b[31mred\x1b[0m\tcafé\r\n", "red\tcafé\n"),
            ("a\x1b]0;title\x07b\x1b]52;c;aGk=\x1b\\c", "abc"),
            ("a\x1bP+q544e\x1b\\b\x1bcc", "abc"),
            ("a\x1b]0;never ends\nnext line", "a\nnext line"),
            ("a\u{9b}2Jb\x08\x07\0\x7f", "a2Jb"),
            ("gpj.\u{202e}exe\u{2066}", "gpj.exe"),
        ] {
            assert_eq!(printable(text), expected);
        }
    }

    #[test]
    fn a_message_is_folded_onto_one_line() {
        assert_eq!(one_line("first\r\n\n  oda: second \x1b[2K\n"), "first oda: second");
    }

    proptest! {
        #[test]
        fn no_split_lets_a_control_through(pieces: Vec<bool>, text in "[\x1b\\[\\]P\\\\;0-9m\x07\r\n\u{9b}\u{9d}\u{202e}é]*") {
            let mut cuts = pieces.into_iter();
            let shown: String = text.split_inclusive(|_| cuts.next().unwrap_or(false)).map(printable).collect();
            prop_assert!(!shown.contains(is_unprintable));
            prop_assert_eq!(shown.matches('\n').count(), text.matches('\n').count());
        }
    }
}
