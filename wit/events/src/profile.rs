//! What a profile says about itself, and what it is told about the process.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Failure, Mode};

/// A profile's command line and defaults. The host parses the arguments and prints the help.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Manifest {
    /// One line on what the profile is for.
    pub about: String,
    /// What follows the options in the help, such as examples.
    pub help: String,
    /// Its own options, beside the launcher's.
    pub options: Vec<Argument>,
    /// Set if it takes words after its options.
    pub words: Option<Argument>,
    /// Settings, shaped as in `config.toml`, that lie under the operator's. They may shape the agent
    /// and narrow the sandbox, but not touch providers, plugins or grants.
    pub defaults: Map<String, Value>,
}

/// An option, or the words, of a profile's command line.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Argument {
    /// An option's name without its dashes.
    pub name: String,
    /// What the help calls its value. An option without one is a switch.
    pub value: Option<String>,
    /// The value names a text file, and the profile is given its content.
    pub file: bool,
    /// One line of help.
    pub help: String,
}

/// News about the process.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Notice {
    /// The first input.
    Started(Box<Start>),
    /// The first and only input, in place of `started`, when the command line or the configuration
    /// was refused. The host prints the failure and exits with code 1; the profile may write frames.
    Refused {
        /// The profile's arguments, unparsed.
        arguments: Vec<String>,
        /// What was wrong.
        failure: Failure,
    },
    /// A frame was longer than `limit` bytes, and was skipped.
    FrameTooLong {
        /// The limit.
        limit: usize,
    },
    /// Standard input has ended, or standard output was closed. The profile should exit, and the host
    /// ends the process if it has not after 4 seconds.
    Disconnected,
    /// SIGINT or SIGTERM arrived. The profile should exit, as for `disconnected`.
    Signal {
        /// The signal's name.
        name: String,
    },
    /// A request with a valid signature reached the listener. It waits for `http/respond`.
    HttpRequest {
        /// Names the request in that command.
        id: u64,
        /// By lower-case name, without the signature.
        headers: BTreeMap<String, String>,
        /// The body, as UTF-8.
        body: String,
    },
    /// A notice from a later version of Oda.
    #[serde(other)]
    Unknown,
}

/// How the process was started.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Start {
    /// The name under which the profile is registered.
    pub profile: String,
    /// Oda's version.
    pub version: String,
    /// The current folder.
    pub cwd: String,
    /// The options that were given, by name. A switch has the empty value.
    pub options: BTreeMap<String, String>,
    /// The content of each file option that was given, by name.
    pub files: BTreeMap<String, String>,
    /// The words after the options.
    pub words: Vec<String>,
    /// Whether a person types standard input.
    pub stdin_is_terminal: bool,
    /// Whether a person watches standard error.
    pub stderr_is_terminal: bool,
    /// The configured access mode.
    pub mode: Mode,
    /// The setting `max_tokens_as_success`.
    pub max_tokens_as_success: bool,
    /// The plugin's `options`; for a profile that may listen, the `[webhook]` table lies beneath them.
    pub settings: Map<String, Value>,
}
