//! What tells `sdk` from `sdk-minimal`: their help and their default settings.

use oda_guest::events::{Mode, profile::Manifest};
use serde_json::{Map, Value, json};

/// Which of the two profiles this component is registered as.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Flavour {
    Full,
    Minimal,
}

const PROTOCOL_HELP: &str = "\
Speaks JSON-RPC 2.0 on standard input and output, one message a line, until the input ends.
Send `initialize` with `cwd`, `provider` and `model`, then `session/prompt`, and read the
notifications until `session.status` is `idle`.";

const MINIMAL_WARNING: &str = "\
The model's commands run with your full access: there is no sandbox and nothing is approved.
This profile is fit only for an isolated workspace, such as a container that you throw away.";

const MINIMAL_PROMPT: &str =
    "You are a coding assistant. Use the shell to inspect and change the workspace, then say briefly what you did.";

impl Flavour {
    pub fn of(registered_name: &str) -> Self {
        if registered_name == "sdk-minimal" { Self::Minimal } else { Self::Full }
    }

    pub fn has_approvals(self) -> bool {
        self == Self::Full
    }

    pub fn manifest(self) -> Manifest {
        match self {
            Self::Full => Manifest {
                about: "Serve a program over the SDK protocol".to_owned(),
                help: PROTOCOL_HELP.to_owned(),
                defaults: settings([("agent", json!({ "office_skill": true }))]),
                ..Manifest::default()
            },
            Self::Minimal => Manifest {
                about: "Serve the SDK protocol with one shell and no sandbox, for an isolated workspace".to_owned(),
                help: format!("{MINIMAL_WARNING}\n\n{PROTOCOL_HELP}"),
                defaults: minimal_defaults(),
                ..Manifest::default()
            },
        }
    }
}

fn minimal_defaults() -> Map<String, Value> {
    let left_out = [
        "files",
        "jobs",
        "todo",
        "subagents",
        "skills",
        "instructions",
        "runtime_context",
        "compaction",
        "mcp",
        "plugin_tools",
        "managed_credentials",
    ];
    settings([
        ("mode", Mode::DangerFullAccess.name().into()),
        ("system_prompt", MINIMAL_PROMPT.into()),
        ("context_window", 1_000_000.into()),
        ("agent", settings(left_out.map(|service| (service, false.into()))).into()),
        ("shell", json!({ "persistent": true, "descriptions": false })),
        ("terminal", json!({ "enabled": false })),
        ("invariants", json!({ "enabled": false })),
    ])
}

fn settings(entries: impl IntoIterator<Item = (&'static str, Value)>) -> Map<String, Value> {
    entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}
