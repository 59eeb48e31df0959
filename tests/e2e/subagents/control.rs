//! The tools with which a parent steers its children, and the limits on them.

use oda_tests::{Fixture, Gate, Reply, Role, SESSION};
use serde_json::json;

use super::{GOAL, delegate, is_parent, next_child, outcomes, reports, script_child, script_parent, verify_all};

#[test]
fn a_settled_child_takes_more_work_and_remembers_the_last() {
    let oda = Fixture::new();
    script_parent(&oda, delegate(&["Task A"]));
    script_child(&oda, "Task A", [Reply::text("First result."), Reply::text("Second result.")]);
    let mut sdk = oda.sdk();
    sdk.prompt(SESSION, GOAL);
    let child = next_child(&mut sdk);
    let listed = sdk.tool("list_agents", json!({})).ok();
    assert!(listed.contains(&child) && !listed.contains("running"), "{listed}");

    sdk.tool("send_message", json!({"agent_id": child, "message": "Once more"})).ok();
    assert_eq!(next_child(&mut sdk), child);
    assert_eq!(outcomes(&mut sdk), ["ok completed"; 2]);
    assert!(reports(&mut sdk).contains("Second result."));
    let requests = oda.mock.requests();
    let last = requests.iter().rfind(|request| !is_parent(request)).unwrap();
    assert!(last.texts(Role::Assistant) == ["First result."] && last.fresh_mentions("Once more"));
    sdk.shutdown();
    verify_all(&oda);
}

#[test]
fn an_interrupted_child_stops_and_its_parent_is_told() {
    let oda = Fixture::new();
    script_parent(&oda, delegate(&["Task A"]));
    let gate = Gate::new();
    script_child(&oda, "Task A", [Reply::empty().and_wait(&gate).and_text("Never.")]);
    let mut sdk = oda.sdk();
    sdk.send_prompt(SESSION, GOAL);
    let child = next_child(&mut sdk);
    gate.wait_until_reached();

    let calls = Reply::call("list_agents", json!({})).and_call("interrupt_agent", json!({"agent_id": child}));
    oda.mock.push_when(|request| request.fresh_mentions("Stop it"), calls);
    let results = sdk.prompt(SESSION, "Stop it").tool_results();
    let [.., listed, interrupted] = &results[..] else { panic!("{results:?}") };
    assert!(listed.text.contains("running") && !interrupted.is_error, "{results:?}");
    assert_eq!(outcomes(&mut sdk), ["error aborted"]);
    assert_eq!(*sdk.events(&child).reason(), json!({"kind": "aborted", "reason": {"kind": "parent"}}));
    assert!(reports(&mut sdk).contains(&child));
}

#[test]
fn an_unknown_child_or_folder_is_an_error_that_names_it() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    sdk.tool_in("stranger", "list_agents", json!({})).ok();
    for (tool, arguments, culprit) in [
        ("send_message", json!({"agent_id": "stranger", "message": "Hello"}), "stranger"),
        ("interrupt_agent", json!({"agent_id": "stranger"}), "stranger"),
        ("subagent", json!({"description": "lost", "prompt": "Task A", "cwd": "no-such-folder"}), "no-such-folder"),
        ("subagent", json!({"description": "mute", "prompt": " "}), "prompt"),
    ] {
        let error = sdk.tool(tool, arguments).err();
        assert!(error.contains(culprit), "{error}");
    }
    assert_eq!(sdk.notifications("subagent.started").len(), 0);
}

#[test]
fn a_child_cannot_have_children() {
    let oda = Fixture::new();
    script_parent(&oda, delegate(&["Task A"]));
    script_child(&oda, "Task A", [delegate(&["Task B"]), Reply::text("Alone.")]);
    let mut sdk = oda.sdk();
    sdk.prompt(SESSION, GOAL);
    let child = next_child(&mut sdk);
    let error = sdk.events(&child).tool_results().remove(0).err();
    assert!(error.contains("depth"), "{error}");
    assert_eq!(oda.session_ids().len(), 2);
}

#[test]
fn eight_children_may_be_active_and_a_settled_one_makes_room() {
    let oda = Fixture::new();
    let gate = Gate::new();
    script_parent(&oda, delegate(&["Task A"; 9]));
    script_child(&oda, "Task A", vec![Reply::empty().and_wait(&gate).and_text("Done."); 9]);
    let mut sdk = oda.sdk();
    let receipt = sdk.send_prompt(SESSION, GOAL);
    sdk.wait_for_event(SESSION, "turn/end");
    gate.open();
    let errors: Vec<String> =
        sdk.wait_idle(&receipt).tool_results().into_iter().filter(|it| it.is_error).map(|it| it.text).collect();
    assert!(errors.len() == 1 && errors[0].contains('8'), "{errors:?}");

    sdk.tool("subagent", json!({"description": "ninth", "prompt": "Task A"})).ok();
    assert_eq!(outcomes(&mut sdk), ["ok completed"; 9]);
}
