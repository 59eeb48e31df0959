//! Commands, shells, terminals and jobs, and the sandbox around them.

mod confinement;
mod doctor;
mod environment;
mod jobs;
mod machine;
mod modes;
mod one_shot;
mod ownership;
mod persistent;
mod powershell;
mod real_work;
mod terminals;

use oda_tests::{SESSION, Sdk};
use serde_json::json;

/// Runs a command with the `bash` tool, and gives the result, which must not be a tool error.
#[track_caller]
fn bash(sdk: &mut Sdk<'_>, command: &str) -> String {
    sdk.tool("bash", json!({"command": command})).ok()
}

/// Types a line into the first terminal.
#[track_caller]
fn send(sdk: &mut Sdk<'_>, text: &str) -> String {
    sdk.tool("terminal_send", json!({"sessionId": "pty-1", "text": text})).ok()
}

/// Cancels the turn that is running.
fn cancel(sdk: &mut Sdk<'_>) {
    sdk.call("session/cancel", json!({"sessionId": SESSION}));
}

/// The first job id in a result.
#[track_caller]
fn job_id(result: &str) -> String {
    let after = result.split_once("job ").unwrap_or_else(|| panic!("no job in {result:?}")).1;
    after.chars().take_while(|&letter| letter.is_ascii_alphanumeric() || letter == '-').collect()
}
