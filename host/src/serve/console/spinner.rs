//! The spinner, on the last line of a terminal.

use std::{io, time::Duration};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle, TermLike};

use super::write;

const TICK: Duration = Duration::from_millis(100);
const MAX_COLUMNS: u16 = 60;

/// Starts a spinner, which turns until it is finished.
pub(super) fn start() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {wide_msg}").expect("the template is valid");
    let spinner = ProgressBar::with_draw_target(None, ProgressDrawTarget::term_like(Box::new(LastLine)))
        .with_style(style.tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ "));
    spinner.enable_steady_tick(TICK);
    spinner
}

/// The left half of the cursor's line. Given the whole width, indicatif parks the cursor at the right
/// edge, where the echo of Ctrl+C wraps and strands the spinner on the line above.
#[derive(Debug)]
struct LastLine;

/// Defines the methods that a drawing of one line has no use for.
macro_rules! stay {
    ($($method:ident),*) => {$(
        fn $method(&self, _: usize) -> io::Result<()> {
            Ok(())
        }
    )*};
}

impl TermLike for LastLine {
    stay!(move_cursor_up, move_cursor_down, move_cursor_left, move_cursor_right);

    fn width(&self) -> u16 {
        let columns = rustix::termios::tcgetwinsize(io::stderr()).map_or(0, |size| size.ws_col);
        // A terminal that does not know its size says 0.
        if columns < 2 { MAX_COLUMNS } else { MAX_COLUMNS.min(columns / 2) }
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        write(text.trim_end_matches(' '));
        Ok(())
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(text)
    }

    fn clear_line(&self) -> io::Result<()> {
        self.write_str("\r\x1b[K")
    }

    fn flush(&self) -> io::Result<()> {
        Ok(())
    }
}
