//! What Oda's own commands print on standard output.

use std::io::{self, Write};

use anyhow::{Context, Result};

use crate::serve::console::{Screen, one_line, printable};

/// Prints `text` and a newline. A reader that has seen enough, such as `head`, is no error.
pub(super) fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Prints lines that may quote anyone's text.
pub(super) fn say(text: &str) -> Result<()> {
    print(&printable(text))
}

/// Prints aligned columns under their headings. A cell may hold anyone's text.
pub(super) fn print_table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    let rows: Vec<[String; N]> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let headings = headings.map(str::to_owned);
    let width = |column: usize| rows.iter().chain([&headings]).map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or_default());
    let align = |row: &[String; N]| {
        let padded =
            row.iter().zip(widths).map(|(cell, width)| cell.clone() + &" ".repeat(width - cell.chars().count()));
        padded.collect::<Vec<String>>().join("  ").trim_end().to_owned()
    };
    let heading = Screen::of(&io::stdout()).bold(&align(&headings)).into_owned();
    print(&[heading].into_iter().chain(rows.iter().map(align)).collect::<Vec<String>>().join("\n"))
}
