//! What stops a parent stops its children, and leaves sessions that can be continued.

use oda_tests::{Fixture, Receipt, Reply, Role, SESSION, Sdk, Signal, assert_has, probe, wait_for, wait_until};
use serde_json::json;

use super::{GOAL, delegate, is_parent, next_child, outcomes, script_child, script_parent, verify_all};

/// Starts two children that each run a long command, and waits until the parent has nothing to do but wait.
/// Returns the receipt and the commands' processes.
fn busy_family<'a>(oda: &'a Fixture) -> (Sdk<'a>, Receipt, Vec<u32>) {
    script_parent(oda, delegate(&["Task A"; 2]));
    script_child(oda, "Task A", vec![Reply::call("bash", json!({"command": "sleep 600", "timeoutMs": 600_000})); 2]);
    let mut sdk = oda.sdk();
    let receipt = sdk.send_prompt(SESSION, GOAL);
    sdk.wait_for_event(SESSION, "turn/end");
    let commands = wait_for("both commands", || {
        let found = oda.running("sleep 600");
        (found.len() == 2).then_some(found)
    });
    (sdk, receipt, commands)
}

#[test]
fn cancelling_the_parent_ends_its_children_and_their_processes_and_starts_no_turn() {
    let oda = Fixture::new();
    let (mut sdk, receipt, commands) = busy_family(&oda);
    let requests = oda.mock.requests().len();
    sdk.call("session/cancel", json!({"sessionId": SESSION}));
    sdk.wait_idle(&receipt);
    assert!(!commands.into_iter().any(probe::is_alive));
    assert_eq!(outcomes(&mut sdk), ["error aborted"; 2]);
    assert_eq!(*oda.log(&next_child(&mut sdk)).reason(), json!({"kind": "aborted", "reason": {"kind": "parent"}}));
    assert_eq!(oda.mock.requests().len(), requests);

    assert_eq!(sdk.prompt(SESSION, "Go on").answer(), "Noted.");
    sdk.shutdown();
    verify_all(&oda);
}

#[test]
fn a_cancel_while_children_start_finishes_each_that_started() {
    let oda = Fixture::new();
    // Large prompts keep the children opening for longer.
    let task = "word ".repeat(8000);
    let eight = delegate(&[task.as_str(); 8]);
    oda.mock.respond(move |request| match (is_parent(request), request.replies()) {
        (true, 0) => eight.clone(),
        _ => Reply::empty().then_stall(),
    });
    let mut sdk = oda.sdk();
    for round in 0..16 {
        let session = format!("round-{round}");
        let receipt = sdk.send_prompt(&session, GOAL);
        for _ in 0..=round % 4 {
            sdk.wait_for("a child to start", |frame| {
                frame["method"] == "subagent.started" && frame["params"]["parentSessionId"] == session
            });
        }
        sdk.call("session/cancel", json!({"sessionId": session}));
        sdk.wait_idle(&receipt);
        let starts = sdk.notifications("subagent.started").len();
        assert_eq!(outcomes(&mut sdk), vec!["error aborted"; starts], "in round {round}");
    }
    sdk.shutdown();
}

#[test]
fn closing_the_parent_ends_them_too() {
    let oda = Fixture::new();
    let (mut sdk, receipt, commands) = busy_family(&oda);
    sdk.call("session/close", json!({"sessionId": SESSION}));
    assert!(!commands.into_iter().any(probe::is_alive));
    sdk.wait_idle(&receipt);
    assert_eq!(outcomes(&mut sdk), ["error aborted"; 2]);
    verify_all(&oda);
}

#[test]
fn a_background_job_of_a_child_ends_with_the_parent() {
    let oda = Fixture::new();
    script_parent(&oda, delegate(&["Task A"]));
    let job = Reply::call("bash", json!({"command": "sleep 600", "run_in_background": true}));
    script_child(&oda, "Task A", [job, Reply::text("Started.")]);
    let mut sdk = oda.sdk();
    sdk.prompt(SESSION, GOAL);
    sdk.call("session/close", json!({"sessionId": SESSION}));
    assert!(!oda.processes().into_iter().any(|pid| probe::command_line(pid).contains("sleep 600")));
}

#[test]
fn a_crash_during_a_child_leaves_sessions_that_verify_and_a_parent_that_goes_on() {
    let oda = Fixture::new();
    let (sdk, ..) = busy_family(&oda);
    sdk.signal(Signal::KILL);
    wait_until("every process to end", || oda.processes().is_empty());
    verify_all(&oda);

    let mut sdk = oda.sdk();
    assert_eq!(sdk.prompt(SESSION, "Go on").answer(), "Noted.");
    assert!(!sdk.tool("list_agents", json!({})).ok().contains("running"));
    sdk.shutdown();
    verify_all(&oda);
}

#[test]
fn after_a_crash_the_model_is_told_once_of_the_job_and_the_child_that_were_lost() {
    let oda = Fixture::new();
    let job = json!({"command": "sleep 600", "run_in_background": true});
    script_parent(&oda, delegate(&["Task A"]).and_call("bash", job));
    script_child(&oda, "Task A", [Reply::empty().then_stall()]);
    let mut sdk = oda.sdk();
    sdk.send_prompt(SESSION, GOAL);
    let child = next_child(&mut sdk);
    sdk.wait_for_event(SESSION, "turn/end");
    oda.mock.wait_for_requests(3);
    sdk.signal(Signal::KILL);
    sdk.wait();

    for _ in 0..2 {
        oda.run(&["run", "--session-id", SESSION, "Go on"]).success();
        let told = oda.mock.last_request().texts(Role::User).concat();
        assert_has(&told, &["(sleep 600) was lost", &format!("Sub-agent {child} was lost")]);
        assert_eq!(told.matches("was lost").count(), 2, "{told}");
    }
    verify_all(&oda);
}

#[test]
fn children_spend_the_budget_of_the_run() {
    let oda = Fixture::new();
    script_parent(&oda, delegate(&["Task A"]));
    script_child(&oda, "Task A", vec![Reply::call("job_list", json!({})); 20]);
    let session = oda.run(&["run", "--max-steps", "6", GOAL]).failure().says("BUDGET").session_id();
    assert_eq!(oda.mock.requests().len(), 6);
    verify_all(&oda);
    assert_eq!(oda.run(&["run", "--session-id", &session, "Go on"]).success().stdout, "Noted.\n");
}

#[test]
fn cancelling_the_parent_also_ends_what_a_child_left_in_the_background() {
    let oda = Fixture::new();
    script_parent(&oda, delegate(&["Task A"]));
    let job = Reply::call("bash", json!({"command": "sleep 600", "run_in_background": true}));
    script_child(&oda, "Task A", [job.and_call("terminal_open", json!({})), Reply::empty().then_stall()]);
    let mut sdk = oda.sdk();
    let receipt = sdk.send_prompt(SESSION, GOAL);
    oda.mock.wait_for_requests(4);
    sdk.call("session/cancel", json!({"sessionId": SESSION}));
    sdk.wait_idle(&receipt);
    let mut left: Vec<String> = oda.processes().into_iter().map(probe::command_line).collect();
    left.retain(|command| command.contains("sleep 600") || command.contains("--norc"));
    assert_eq!(left, [""; 0]);
}
