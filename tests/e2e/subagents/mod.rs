//! Sub-agents, as an SDK client sees them.

mod control;
mod running;
mod stopping;

use oda_tests::{Fixture, Reply, Request, SESSION, Sdk};
use serde_json::{Value, json};

/// The parent's prompt. No child is told it.
const GOAL: &str = "Share out the work";

fn is_parent(request: &Request) -> bool {
    request.mentions(GOAL)
}

/// A reply that starts one child for each task.
fn delegate(tasks: &[&str]) -> Reply {
    let call = |reply: Reply, task: &&str| reply.and_call("subagent", json!({"description": "a part", "prompt": task}));
    tasks.iter().fold(Reply::empty(), call)
}

/// Has the parent open with `first`, and afterwards just acknowledge whatever it is told.
fn script_parent(oda: &Fixture, first: Reply) {
    oda.mock.push_when(is_parent, first);
    oda.mock.respond(
        |request| if is_parent(request) { Reply::text("Noted.") } else { Reply::error(400, "unscripted child") },
    );
}

/// Queues replies for the child with this task.
fn script_child(oda: &Fixture, task: &str, replies: impl IntoIterator<Item = Reply>) {
    for reply in replies {
        let task = task.to_owned();
        oda.mock.push_when(move |request| !is_parent(request) && request.mentions(&task), reply);
    }
}

/// Waits for the next child to start, and returns its id.
fn next_child(sdk: &mut Sdk) -> String {
    sdk.wait_for_method("subagent.started")["params"]["childSessionId"].as_str().unwrap().to_owned()
}

/// The status and the stop reason of each run that has finished.
fn outcomes(sdk: &mut Sdk) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    sdk.notifications("subagent.finished")
        .iter()
        .map(|it| text(&it["status"]) + " " + &text(&it["stopReason"]))
        .collect()
}

/// What the parent has been told about settled children.
fn reports(sdk: &mut Sdk) -> String {
    let events = sdk.events(SESSION);
    let reports =
        events.all("user/message").into_iter().filter(|it| it["data"]["source"]["kind"] == "subagent-settled");
    reports.map(|event| event["data"]["content"].to_string()).collect()
}

fn verify_all(oda: &Fixture) {
    for session in oda.session_ids() {
        oda.run(&["sessions", "verify", &session]).success();
    }
}
