//! How a tool call is shown: its title, its kind and the files that it concerns.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{self as acp, ToolKind};
use oda_guest::events::{ToolCall, tool::Diff};
use serde_json::{Map, Value};

/// A title is one line of a list. The call's input has the rest.
const MAX_TITLE_CHARS: usize = 200;

/// What is known of a built-in tool: its kind, the words that open its title, the argument that
/// completes the title, and the argument that names a file or folder.
///
/// Clients may approve `read` and `search` unasked, so only tools that cannot write have those kinds.
fn built_in(name: &str) -> Option<(ToolKind, &'static str, Option<&'static str>, Option<&'static str>)> {
    let file = Some("file_path");
    Some(match name {
        "read" => (ToolKind::Read, "Read", file, file),
        "write" => (ToolKind::Edit, "Write", file, file),
        "edit" => (ToolKind::Edit, "Edit", file, file),
        "glob" => (ToolKind::Search, "Find files", Some("pattern"), Some("path")),
        "grep" => (ToolKind::Search, "Search for", Some("pattern"), Some("path")),
        "bash" | "pwsh" => (ToolKind::Execute, "Run", Some("command"), None),
        "terminal_open" => (ToolKind::Execute, "Open terminal", Some("name"), None),
        "terminal_send" => (ToolKind::Execute, "Type in a terminal", Some("text"), None),
        "terminal_signal" => (ToolKind::Execute, "Signal a terminal", Some("signal"), None),
        "terminal_read" => (ToolKind::Other, "Read terminal", Some("sessionId"), None),
        "terminal_close" => (ToolKind::Other, "Close terminal", Some("sessionId"), None),
        "terminal_list" => (ToolKind::Other, "List terminals", None, None),
        "job_output" => (ToolKind::Other, "Read job", Some("job_id"), None),
        "job_kill" => (ToolKind::Other, "Stop job", Some("job_id"), None),
        "job_list" => (ToolKind::Other, "List jobs", None, None),
        "todo_write" => (ToolKind::Think, "Update the to-do list", None, None),
        "skill" => (ToolKind::Other, "Load skill", Some("name"), None),
        "subagent" => (ToolKind::Other, "Delegate", Some("description"), None),
        "send_message" => (ToolKind::Other, "Message sub-agent", Some("agent_id"), None),
        "interrupt_agent" => (ToolKind::Other, "Interrupt sub-agent", Some("agent_id"), None),
        "list_agents" => (ToolKind::Other, "List sub-agents", None, None),
        _ => return None,
    })
}

/// The title, kind, input and locations of a call in a session whose folder is `cwd`.
pub fn describe(call: &ToolCall, cwd: &str) -> acp::ToolCallUpdateFields {
    let input = input_of(&call.arguments);
    let (kind, action, subject, path) = match built_in(&call.name) {
        Some(tool) => tool,
        None => (ToolKind::Other, call.name.as_str(), None, None),
    };
    let argument = |name: Option<&str>| input.get(name?)?.as_str();
    let title = one_line(&format!("{action} {}", argument(subject).unwrap_or_default()));
    let locations = argument(path).map(|path| {
        let line = input["offset"].as_u64().and_then(|line| u32::try_from(line).ok());
        vec![acp::ToolCallLocation::new(absolute(cwd, path)).line(line)]
    });
    acp::ToolCallUpdateFields::new().title(title).kind(kind).locations(locations).raw_input(input)
}

pub fn diff(diff: Diff) -> acp::ToolCallContent {
    acp::Diff::new(diff.path, diff.new_text).old_text(diff.old_text).into()
}

/// Broken arguments are shown as the text that the model wrote.
fn input_of(arguments: &str) -> Value {
    if arguments.trim().is_empty() {
        return Map::new().into();
    }
    serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into())
}

fn absolute(cwd: &str, path: &str) -> PathBuf {
    // A component's paths follow Unix, whatever the host runs on.
    let has_drive = |path: &str| path.as_bytes().get(1) == Some(&b':');
    if has_drive(cwd) && has_drive(path) { path.into() } else { Path::new(cwd).join(path).components().collect() }
}

fn one_line(text: &str) -> String {
    let mut characters = text.trim().chars().map(|character| match character {
        '\n' => '↵',
        _ if character.is_control() => ' ',
        _ => character,
    });
    let mut line: String = characters.by_ref().take(MAX_TITLE_CHARS).collect();
    line.extend(characters.next().map(|_| '…'));
    line
}
