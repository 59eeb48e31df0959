//! What the model is told about the command tools. Every request carries this, so each word counts.

use serde_json::{Value, json};

use crate::{config::Config, process::shell_name, tools::Tool};

/// The signals that `terminal_signal` sends.
pub const SIGNALS: [&str; 5] = ["SIGINT", "SIGTERM", "SIGKILL", "SIGTSTP", "SIGHUP"];

/// The tools that `config` turns on.
pub fn tools(config: &Config) -> Vec<Tool> {
    let mut tools = vec![if config.shell.persistent { persistent(config) } else { one_shot(config) }];
    if config.agent.jobs && (config.terminal.enabled || !config.shell.persistent) {
        tools.extend(jobs());
    }
    if config.terminal.enabled {
        tools.extend(terminals(config));
    }
    tools
}

fn one_shot(config: &Config) -> Tool {
    let name = shell_name(config.shell.dialect);
    let at_limit = if config.agent.jobs { "it goes on as a job" } else { "it is killed" };
    let description = format!(
        "Run a command in a fresh {name} with empty stdin; no state carries over. After timeoutMs (default 60000, \
         max 600000) {at_limit}. Long output keeps its end and is saved to a file."
    );
    let mut properties = command(config);
    properties["timeoutMs"] = positive();
    properties["workdir"] = string();
    offer_background(config, &mut properties);
    Tool::new(name, description, object(properties, &["command"])).escalating()
}

fn persistent(config: &Config) -> Tool {
    let name = shell_name(config.shell.dialect);
    let description = format!(
        "Run a command in a persistent {name}: the folder, variables and background work carry over. Commands get no \
         input. After {} s the shell is reset, so put long work in the background. Only the first {} characters of \
         output are shown.",
        config.shell.timeout_ms.get().div_ceil(1000),
        config.shell.max_output_chars,
    );
    Tool::new(name, description, object(command(config), &["command"]))
}

fn jobs() -> [Tool; 3] {
    [
        Tool::new("job_list", "List your background jobs.", object(json!({}), &[])).overlapping(),
        Tool::new(
            "job_output",
            "Read a job's new output and status. wait blocks until it ends or timeout_ms (default 30000) passes. \
             You are told when a job ends: do not poll.",
            object(json!({"job_id": string(), "wait": boolean(), "timeout_ms": integer()}), &["job_id"]),
        ),
        Tool::new("job_kill", "Stop a job.", object(json!({"job_id": string(), "reason": string()}), &["job_id"])),
    ]
}

fn terminals(config: &Config) -> [Tool; 6] {
    let mut send = json!({"sessionId": string(), "text": string(), "submit": boolean()});
    offer_background(config, &mut send);
    [
        Tool::new(
            "terminal_open",
            "Open a shell on a terminal, for programs that need input (REPL, debugger, prompt). No full-screen programs.",
            object(json!({"type": {"type": "string", "enum": ["shell"]}, "name": string(), "cwd": string()}), &[]),
        ),
        Tool::new(
            "terminal_send",
            "Type text, plus Enter unless submit is false, and wait. stdin_read: input is wanted. inferred_idle or \
             timeout: it may still be running; send empty text with submit false to wait again.",
            object(send, &["sessionId", "text"]),
        ),
        Tool::new(
            "terminal_read",
            "Read count (default 500) lines of scrollback, ending offset lines before the newest.",
            object(json!({"sessionId": string(), "offset": integer(), "count": positive()}), &["sessionId"]),
        )
        .overlapping(),
        Tool::new(
            "terminal_signal",
            "Signal a terminal's foreground program; SIGINT is Ctrl+C.",
            object(
                json!({"sessionId": string(), "signal": {"type": "string", "enum": SIGNALS}}),
                &["sessionId", "signal"],
            ),
        ),
        Tool::new(
            "terminal_close",
            "Close a terminal and end its processes.",
            object(json!({"sessionId": string()}), &["sessionId"]),
        ),
        Tool::new("terminal_list", "List your terminals.", object(json!({}), &[])).overlapping(),
    ]
}

fn command(config: &Config) -> Value {
    let mut properties = json!({"command": string()});
    if config.shell.descriptions {
        properties["description"] = json!({"type": "string", "description": "What it does, in a few words"});
    }
    properties
}

fn offer_background(config: &Config, properties: &mut Value) {
    if config.agent.jobs {
        properties["run_in_background"] = json!({"type": "boolean", "description": "Start a job, return its id"});
    }
}

fn object(properties: Value, required: &[&str]) -> Value {
    let mut schema = json!({"type": "object"});
    schema["properties"] = properties;
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

fn string() -> Value {
    json!({"type": "string"})
}

fn integer() -> Value {
    json!({"type": "integer"})
}

fn positive() -> Value {
    json!({"type": "integer", "minimum": 1})
}

fn boolean() -> Value {
    json!({"type": "boolean"})
}
