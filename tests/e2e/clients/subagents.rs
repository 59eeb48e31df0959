//! One `run()` covers the work of the sub-agents that its agent starts.

use oda_tests::{Fixture, Reply, wait_until};
use serde_json::{Value, json};

use super::{node, on_the_default_route, python};

const TASK: &str = "Split the work in three.";
const PARTS: [&str; 3] = ["north", "south", "west"];
const ANSWER: &str = "All three have reported.";

/// No child gets past this until all three are in it, which proves that they work side by side.
const MEET: &str = "touch $part; until [ -e north -a -e south -a -e west ]; do sleep 0.02; done; echo met";

#[test]
fn our_typescript_client_returns_the_parents_answer() {
    let oda = delegating(MEET);
    let run = node(&oda, "oda_sdk.mjs", &[TASK]).finish().success().json();
    assert_eq!(run["status"], "ok");
    assert_three_children_worked(&run);
}

#[test]
fn the_deepseek_python_client_returns_the_parents_answer() {
    let oda = delegating(MEET);
    assert_three_children_worked(&python(&oda, "deepseek.py", &[TASK, "sdk"]).finish().success().json());
}

#[test]
fn aborting_the_parents_run_ends_the_children_and_their_processes() {
    let oda = delegating("sleep 600");
    let sleepers = || oda.running("sleep 600").len();
    let mut client = node(&oda, "oda_sdk.mjs", &[TASK]);
    wait_until("every child's command", || sleepers() == PARTS.len());

    client.write("abort\n");
    client.wait_for_stdout("\n");
    wait_until("the commands to end while the runtime lives on", || sleepers() == 0);

    let run = client.finish().success().json();
    assert_eq!(run["rejected"], "AbortError");
    assert_eq!(field_of_each(&run, "subagent.finished", "stopReason"), ["aborted"; 3]);
}

/// The parent starts a child for each part and answers once all have reported. Each child runs `command`.
fn delegating(command: &'static str) -> Fixture {
    let oda = on_the_default_route();
    let prompt = |part: &str| format!("Survey the {part}.");
    let report = |part: &str| format!("The {part} is quiet.");
    oda.mock.respond(move |request| {
        let part = PARTS.into_iter().find(|part| !request.mentions(TASK) && request.mentions(&prompt(part)));
        match (part, request.replies()) {
            (Some(part), 0) => Reply::call("bash", json!({"command": format!("part={part}; {command}")})),
            (Some(part), _) if request.fresh_mentions("met\n") => Reply::text(report(part)),
            (Some(_), _) => Reply::text("The others never came."),
            (None, 0) => PARTS.into_iter().fold(Reply::empty(), |reply, part| {
                reply.and_call("subagent", json!({"description": part, "prompt": prompt(part)}))
            }),
            (None, _) if PARTS.iter().all(|part| request.mentions(&report(part))) => Reply::text(ANSWER),
            (None, _) => Reply::text("Still waiting."),
        }
    });
    oda
}

#[track_caller]
fn assert_three_children_worked(run: &Value) {
    assert_eq!((&run["finalResponse"], &run["finishReason"]), (&json!(ANSWER), &json!("completed")));
    assert_eq!(field_of_each(run, "subagent.started", "parentSessionId"), [&run["sessionId"]; 3]);
    assert_eq!(field_of_each(run, "subagent.finished", "status"), ["ok"; 3]);
    let reporters = field_of_each(run, "session.event", "sessionId");
    for child in field_of_each(run, "subagent.started", "childSessionId") {
        assert!(reporters.contains(&child), "no event of {child} was delivered");
    }
    let own_events = reporters.iter().filter(|id| **id == &run["sessionId"]).count();
    assert_eq!(run["events"].as_array().unwrap().len(), own_events);
}

fn field_of_each<'a>(run: &'a Value, method: &str, field: &str) -> Vec<&'a Value> {
    let notifications = run["notifications"].as_array().unwrap().iter();
    notifications.filter(|item| item["method"] == method).map(|item| &item["params"][field]).collect()
}
