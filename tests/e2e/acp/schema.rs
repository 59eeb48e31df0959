//! The published JSON Schema of the protocol. One validator process serves all tests.

use std::process::Command;
use std::process::Stdio;
use std::sync::{LazyLock, Mutex, PoisonError};

use oda_tests::{Client, Process, programs, repository};
use serde_json::{Value, json};

/// It ends when the tests do, since that closes its input.
static VALIDATOR: LazyLock<Mutex<Client>> = LazyLock::new(|| {
    let mut command = Command::new(programs::node());
    command.arg(repository().join("tests/e2e/acp/schema.mjs")).arg(programs::node_modules());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Mutex::new(Client::new(Process::spawn(&mut command)))
});

/// What is wrong with these frames. Each comes with the method of the request that it answers, if any.
pub fn faults(frames: &[(&Value, Option<&str>)]) -> Vec<String> {
    let mut validator = VALIDATOR.lock().unwrap_or_else(PoisonError::into_inner);
    validator.send_line(json!(frames).to_string());
    serde_json::from_value(validator.wait_for("the validator's verdict", |_| true)).unwrap()
}

#[test]
fn the_validator_finds_wrong_and_private_fields() {
    let response = |result| json!({"jsonrpc": "2.0", "id": 1, "result": result});
    let count = |frame: Value| faults(&[(&frame, Some("session/prompt"))]).len();
    assert_eq!(count(response(json!({"stopReason": "end_turn"}))), 0);
    assert_eq!(count(response(json!({"stopReason": "failed"}))), 1);
    assert_eq!(count(response(json!({"stopReason": "end_turn", "turn": 1}))), 1);

    let update = |content| {
        let update = json!({"sessionUpdate": "agent_message_chunk", "content": content});
        json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": "s", "update": update}})
    };
    assert_eq!(count(update(json!({"type": "text", "text": "hi"}))), 0);
    assert_eq!(count(update(json!({"type": "text", "text": "hi", "step": 1}))), 1);
    assert_eq!(count(update(json!({"type": "text", "text": "hi", "_meta": {}}))), 1);
}
