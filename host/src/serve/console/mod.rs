//! The only writer of standard error. Whatever passes through here is made [`printable`] first, so
//! no model, tool or plugin can drive the terminal.

mod pipe;
mod spinner;
mod text;

use std::{
    borrow::Cow,
    env,
    io::{self, IsTerminal},
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

use indicatif::ProgressBar;
pub use pipe::flush;
pub use text::{one_line, printable};

/// Writes `oda: ` and `message` as one line of its own.
pub fn diagnostic(message: &str) {
    console().write_line(&format!("oda: {}", one_line(message)));
}

/// Writes whole lines as they are, such as help.
pub fn page(text: &str) {
    console().write_line(printable(text).trim_end());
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
        console.spinner.get_or_insert_with(spinner::start).set_message(one_line(label));
    }
}

/// Removes the spinner and ends an unfinished line. Call it before writing to a standard output that
/// is a terminal, and at exit.
pub fn clear() {
    let mut console = console();
    console.remove_spinner();
    console.end_line();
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

fn write(text: &str) {
    pipe::write(text.as_bytes());
}
