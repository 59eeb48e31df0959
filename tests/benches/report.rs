//! Markdown tables, and the units in them.

use std::fmt::Display;
use std::time::Duration;

/// A table that prints each row as soon as it is measured.
pub struct Table<const COLUMNS: usize>;

impl<const COLUMNS: usize> Table<COLUMNS> {
    /// Prints the heading.
    pub fn new(columns: [&str; COLUMNS]) -> Self {
        println!("| {} |\n|{}", columns.join(" | "), "---|".repeat(COLUMNS));
        Self
    }

    /// Prints a row.
    pub fn row(&self, cells: [&dyn Display; COLUMNS]) {
        println!("| {} |", cells.map(ToString::to_string).join(" | "));
    }
}

/// A time in milliseconds, to three digits or more.
pub fn ms(time: Duration) -> String {
    let ms = time.as_secs_f64() * 1000.0;
    let decimals = usize::from(ms < 100.0) + usize::from(ms < 10.0);
    format!("{ms:.decimals$} ms")
}

/// Memory, given in KiB.
pub fn mib(kib: u64) -> String {
    format!("{:.1} MiB", kib as f64 / 1024.0)
}

/// The size of an input, given in bytes.
pub fn size(bytes: usize) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes / 1000),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// How many of `count` things fit in a second.
pub fn rate(count: usize, time: Duration) -> String {
    format!("{:.0}", count as f64 / time.as_secs_f64())
}
