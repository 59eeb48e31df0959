//! Access modes.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// What an agent's commands and tools may write. Modes are ordered from narrowest to widest.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// No file.
    ReadOnly,
    /// The workspace and the temporary folders.
    #[default]
    WorkspaceWrite,
    /// Anything, with no sandbox.
    DangerFullAccess,
}

impl Mode {
    /// Every mode, narrowest first.
    pub const ALL: [Self; 3] = [Self::ReadOnly, Self::WorkspaceWrite, Self::DangerFullAccess];

    /// The name that users type.
    pub const fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::WorkspaceWrite => "workspace-write",
            Self::DangerFullAccess => "danger-full-access",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|mode| mode.name() == name)
            .ok_or_else(|| format!("unknown access mode {name:?}; use one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}
