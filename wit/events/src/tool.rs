//! What a tool is, and what a tool plugin is told.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A tool as the model sees it.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ToolSpec {
    /// It must match `[A-Za-z0-9_-]{1,64}`, which every provider accepts.
    pub name: String,
    /// When and how to use it.
    pub description: String,
    /// The JSON Schema of its arguments, which are an object.
    pub parameters: Value,
}

impl ToolSpec {
    /// The longest name that every provider accepts.
    pub const MAX_NAME_BYTES: usize = 64;

    /// Describes a tool.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }

    /// Whether every provider accepts `name`.
    pub fn is_valid_name(name: &str) -> bool {
        (1..=Self::MAX_NAME_BYTES).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    }
}

/// What the operator set for a tool plugin.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct ToolSettings {
    /// The plugin's `options`, which it validates.
    pub options: Map<String, Value>,
    /// The HTTP hosts that it may reach.
    pub hosts: Vec<String>,
}

/// A change to a file, for clients that show one.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diff {
    /// Absolute.
    pub path: String,
    /// None for a new file.
    pub old_text: Option<String>,
    /// What takes its place.
    pub new_text: String,
}

/// A session's knowledge of one file.
#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct ObservedFile {
    /// Absolute, with symlinks resolved.
    pub path: String,
    /// Whether the file existed.
    pub present: bool,
    /// Changes whenever the file does. Set exactly when the file was present.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// What a tool's result records besides what the model reads.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct ToolMeta {
    /// The change that the call made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<Diff>,
    /// The file that the call read or wrote, as it was afterwards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<ObservedFile>,
    /// The sub-agent that the call gave work to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
}
