//! The two official Agent Client Protocol libraries, and the headless client `acpx`.

use oda_tests::{Fixture, Output, Process, Reply, programs};
use serde_json::{Value, json};

use super::{ANSWER, TASK, assert_the_command_ran, node, python, script_a_turn};

#[test]
fn the_python_library_completes_a_turn_with_a_tool_call() {
    let oda = Fixture::new();
    script_a_turn(&oda);
    let output = python(&oda, "acp_library.py", &[TASK]).finish().success();
    // The library logs a frame that does not fit its models, and goes on.
    assert!(!output.stderr.contains("Traceback"), "{output}");
    assert_turn(&output.json());
    assert_the_command_ran(&oda);
}

#[test]
fn the_typescript_library_completes_a_turn_with_a_tool_call() {
    let oda = Fixture::new();
    script_a_turn(&oda);
    assert_turn(&typescript_library(&oda, &[TASK])[0]);
    assert_the_command_ran(&oda);
}

#[test]
fn the_typescript_library_allows_one_call_and_rejects_the_next() {
    let oda = Fixture::new();
    let [allowed, rejected] = ["allowed", "rejected"].map(|name| oda.outside.join(name));
    script_a_write_outside(&oda, "allowed");
    script_a_write_outside(&oda, "rejected");

    let turns = typescript_library(&oda, &["allow_once", "reject_once"]);
    for (turn, status) in turns.iter().zip(["completed", "failed"]) {
        let (call, asked) = (updates(turn, "tool_call")[0], &turn["permissions"][0]["toolCall"]);
        assert_eq!((&asked["toolCallId"], &asked["kind"]), (&call["toolCallId"], &json!("edit")));
        assert_eq!(updates(turn, "tool_call_update").last().unwrap()["status"], status);
        assert_eq!(turn["stopReason"], "end_turn");
    }
    assert_eq!((oda.read(allowed).as_str(), rejected.exists()), ("written", false));
}

#[test]
fn the_typescript_library_cancels_a_turn_and_goes_on() {
    let oda = Fixture::new();
    oda.mock.script([Reply::text("Once upon").then_stall(), Reply::text(ANSWER)]);
    let turns = typescript_library(&oda, &["cancel", TASK]);
    assert_eq!(
        (&turns[0]["stopReason"], text(&turns[0], "agent_message_chunk")),
        (&json!("cancelled"), "Once upon".into())
    );
    assert_eq!((&turns[1]["stopReason"], text(&turns[1], "agent_message_chunk")), (&json!("end_turn"), ANSWER.into()));
    oda.mock.wait_for_hangups(1);
}

#[test]
fn acpx_completes_a_turn_with_a_tool_call() {
    let oda = Fixture::new();
    script_a_turn(&oda);
    let shown = acpx(&oda, "--deny-all").success().stdout;
    for part in ["A shell can multiply.", "tee answer.txt", "completed", ANSWER, "end_turn"] {
        assert!(shown.contains(part), "no {part:?} in {shown}");
    }
    assert_the_command_ran(&oda);
}

#[test]
fn acpx_decides_a_permission_by_its_policy() {
    for (policy, is_allowed) in [("--approve-all", true), ("--approve-reads", false)] {
        let oda = Fixture::new();
        script_a_write_outside(&oda, "file");
        let output = acpx(&oda, policy);
        assert_eq!((oda.mock.requests().len(), oda.outside.join("file").exists()), (2, is_allowed), "{output}");
    }
}

fn script_a_write_outside(oda: &Fixture, name: &str) {
    let write = json!({
        "file_path": oda.outside.join(name),
        "content": "written",
        "sandbox_permissions": "danger-full-access",
        "justification": "The file is outside the workspace.",
    });
    oda.mock.script([Reply::call("write", write), Reply::text("Done.")]);
}

/// Sends the prompts in one session, and returns what each turn showed.
fn typescript_library(oda: &Fixture, prompts: &[&str]) -> Vec<Value> {
    let output = node(oda, "acp_library.mjs", prompts).finish().success();
    // This library too only logs a frame that it cannot use.
    assert_eq!(output.stderr, "");
    let turns = output.json_lines();
    assert_eq!(turns.len(), prompts.len());
    turns
}

fn acpx(oda: &Fixture, policy: &str) -> Output {
    let agent = format!("'{}' acp", programs::oda().display());
    Process::spawn(oda.program(programs::npm_bin("acpx")).args(["--agent", &agent, policy, "exec", TASK])).finish()
}

#[track_caller]
fn assert_turn(turn: &Value) {
    assert_eq!(turn["stopReason"], "end_turn");
    assert_eq!(text(turn, "agent_thought_chunk"), "A shell can multiply.");
    assert_eq!(text(turn, "agent_message_chunk"), ANSWER);
    assert_eq!(updates(turn, "tool_call")[0]["kind"], "execute");
    let end = updates(turn, "tool_call_update").pop().unwrap();
    assert_eq!(end["status"], "completed");
    assert!(end["content"][0]["content"]["text"].as_str().unwrap().contains("42"), "{end}");
}

fn updates<'a>(turn: &'a Value, kind: &str) -> Vec<&'a Value> {
    turn["updates"].as_array().unwrap().iter().filter(|update| update["sessionUpdate"] == kind).collect()
}

fn text(turn: &Value, kind: &str) -> String {
    updates(turn, kind).iter().map(|update| update["content"]["text"].as_str().unwrap()).collect()
}
