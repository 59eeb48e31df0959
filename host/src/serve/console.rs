//! The only writer of standard error. Whatever passes through here is made [`printable`] first, so
//! no model, tool or plugin can drive the terminal.

use std::{
    borrow::Cow,
    env,
    io::{self, IsTerminal, Write},
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};

const SPINNER_TICK: Duration = Duration::from_millis(100);

/// Writes `oda: ` and `message` as one line of its own.
pub fn diagnostic(message: &str) {
    console().write_line(&format!("oda: {}", one_line(message)));
}

/// Writes running text, such as reasoning, and adds no line ending. It takes the spinner's place.
pub fn aside(text: &str) {
    let text = printable(text);
    if !text.is_empty() {
        let mut console = console();
        console.remove_spinner();
        write(&console.screen.dim(&text));
        console.is_mid_line = !text.ends_with('\n');
    }
}

/// Writes a line about work in hand, if a person is watching.
pub fn activity(line: &str) {
    let mut console = console();
    if console.screen != Screen::None {
        // Leading spaces show nesting, so they stay.
        let indent = &line[..line.len() - line.trim_start_matches(' ').len()];
        console.write_line(&format!("{indent}{}", one_line(line)));
    }
}

/// Shows a spinner with `label`, if a person is watching. An empty label removes it.
pub fn spinner(label: &str) {
    let mut console = console();
    if label.is_empty() {
        console.remove_spinner();
    } else if console.screen >= Screen::Plain {
        console.end_line();
        console.spinner.get_or_insert_with(start_spinner).set_message(one_line(label));
    }
}

/// Removes the spinner and ends an unfinished line. Call it before writing to a standard output that
/// is a terminal, and at exit.
pub fn clear() {
    let mut console = console();
    console.remove_spinner();
    console.end_line();
}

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

/// What a stream can show, from least to most.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Screen {
    /// It is a file or a pipe.
    None,
    /// A terminal that knows no escape codes.
    Dumb,
    /// A terminal whose user has set `NO_COLOR`.
    Plain,
    /// Any other terminal.
    Styled,
}

impl Screen {
    /// What `stream` can show.
    pub fn of(stream: &impl IsTerminal) -> Self {
        if !stream.is_terminal() {
            Self::None
        } else if env::var_os("TERM").is_none_or(|term| term == "dumb") {
            Self::Dumb
        } else if env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
            Self::Plain
        } else {
            Self::Styled
        }
    }

    /// `text`, faint where that can be shown.
    pub fn dim(self, text: &str) -> Cow<'_, str> {
        self.styled(2, text)
    }

    /// `text`, bold where that can be shown.
    pub fn bold(self, text: &str) -> Cow<'_, str> {
        self.styled(1, text)
    }

    fn styled(self, attribute: u8, text: &str) -> Cow<'_, str> {
        if self == Self::Styled { format!("\x1b[{attribute}m{text}\x1b[0m").into() } else { text.into() }
    }
}

struct Console {
    screen: Screen,
    /// Never set together with a spinner, which would draw over that line.
    is_mid_line: bool,
    spinner: Option<ProgressBar>,
}

fn console() -> MutexGuard<'static, Console> {
    static CONSOLE: LazyLock<Mutex<Console>> =
        LazyLock::new(|| Mutex::new(Console { screen: Screen::of(&io::stderr()), is_mid_line: false, spinner: None }));
    CONSOLE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Console {
    fn write_line(&mut self, line: &str) {
        self.end_line();
        let line = format!("{line}\n");
        match &self.spinner {
            Some(spinner) => spinner.suspend(|| write(&line)),
            None => write(&line),
        }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            write("\n");
        }
    }

    fn remove_spinner(&mut self) {
        if let Some(spinner) = self.spinner.take() {
            spinner.finish_and_clear();
        }
    }
}

fn start_spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {msg}").expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style.tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ "));
    spinner.enable_steady_tick(SPINNER_TICK);
    spinner
}

fn write(text: &str) {
    // If standard error is closed, there is nobody left to tell.
    let _ = io::stderr().write_all(text.as_bytes());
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
