//! The tables that shape commands: `[sandbox]`, `[shell]` and `[terminal]`.

use std::{
    num::{NonZeroU16, NonZeroU64, NonZeroUsize},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use super::values::{positive, table};

table! {
    /// `[sandbox]`.
    pub struct SandboxSettings {
        /// Whether confined commands may use the network.
        network: bool = true,
        /// More folders that `workspace-write` may write.
        writable: Vec<PathBuf> = Vec::new(),
        /// Variables that commands get although their names look like secrets.
        pass_env: Vec<String> = Vec::new(),
        /// Whether to use namespaces where the kernel allows them, or Landlock alone.
        namespaces: bool = true,
    }

    /// `[shell]`.
    pub struct ShellSettings {
        /// Whether each agent keeps one shell, in place of a fresh one for each command.
        persistent: bool = false,
        /// Whether the shell tool asks for a description of each command, which clients show.
        descriptions: bool = true,
        /// Which shell.
        dialect: Dialect = Dialect::Bash,
        /// The time limit of a command in the persistent shell.
        timeout_ms: NonZeroU64 = positive!(300_000),
        /// How much of its output the model is shown.
        max_output_chars: NonZeroUsize = positive!(16_000),
    }

    /// `[terminal]`.
    pub struct TerminalSettings {
        /// Whether the model has the terminal tools.
        enabled: bool = true,
        /// Which shell.
        dialect: Dialect = Dialect::Bash,
        /// Replaces the shell's program.
        shell_path: Option<PathBuf> = None,
        /// Replaces the shell's arguments.
        shell_args: Option<Vec<String>> = None,
        /// The terminal's height.
        rows: NonZeroU16 = positive!(40),
        /// The terminal's width.
        cols: NonZeroU16 = positive!(160),
        /// How many lines of output are kept.
        scrollback_lines: NonZeroUsize = positive!(10_000),
        /// How many bytes of output are kept.
        scrollback_max_bytes: NonZeroUsize = positive!(4 << 20),
        /// The most text in one result.
        max_read_bytes: NonZeroUsize = positive!(256 << 10),
        /// The longest wait for one send, or for start-up.
        timeout_ms: NonZeroU64 = positive!(30_000),
        /// The longest gap between two looks at a waiting terminal.
        poll_interval_ms: NonZeroU64 = positive!(50),
        /// How soon after a write the kernel is asked what the foreground program waits for.
        exact_probe_after_ms: NonZeroU64 = positive!(150),
        /// The silence after which a terminal is taken to be idle.
        idle_silence_ms: NonZeroU64 = positive!(3_000),
        /// Added to that silence, for a program that is handing the terminal back.
        handoff_grace_ms: NonZeroU64 = positive!(500),
        /// How long processes have to end before they are killed.
        dispose_grace_ms: NonZeroU64 = positive!(3_000),
    }
}

/// A shell language.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    /// GNU Bash.
    Bash,
    /// PowerShell.
    Pwsh,
}

impl TerminalSettings {
    pub(super) fn validate(&self) -> Result<(), String> {
        let Self { max_read_bytes, scrollback_max_bytes, handoff_grace_ms, poll_interval_ms, .. } = self;
        if max_read_bytes > scrollback_max_bytes {
            return Err(format!(
                "terminal.max_read_bytes ({max_read_bytes}) must not exceed terminal.scrollback_max_bytes ({scrollback_max_bytes})"
            ));
        }
        if handoff_grace_ms < poll_interval_ms {
            return Err(format!(
                "terminal.handoff_grace_ms ({handoff_grace_ms}) must be at least terminal.poll_interval_ms ({poll_interval_ms})"
            ));
        }
        Ok(())
    }
}
