//! Children at work: what they inherit, and how their results come back.

use oda_tests::{Api, Finish, Fixture, Gate, Reply, Role, SESSION};
use serde_json::json;

use super::{GOAL, delegate, is_parent, next_child, outcomes, reports, script_child, script_parent, verify_all};

#[test]
fn three_children_work_side_by_side_and_the_parent_is_idle_only_after_their_reports() {
    let oda = Fixture::new();
    let (tasks, gate) = (["Task A", "Task B", "Task C"], Gate::new());
    script_parent(&oda, delegate(&tasks));
    for task in tasks {
        script_child(&oda, task, [Reply::empty().and_wait(&gate).and_text(format!("Result of {task}"))]);
    }
    let has_all =
        move |request: &oda_tests::Request| tasks.iter().all(|task| request.mentions(&format!("Result of {task}")));
    oda.mock.push_when(has_all, Reply::text("All three are done."));

    let mut sdk = oda.sdk();
    let receipt = sdk.send_prompt(SESSION, GOAL);
    gate.wait_until_reached_by(3);
    sdk.wait_for_event(SESSION, "turn/end");
    gate.open();
    let events = sdk.wait_idle(&receipt);
    assert_eq!(events.answer(), "All three are done.");
    assert_eq!(outcomes(&mut sdk), ["ok completed"; 3]);

    for _ in tasks {
        let child = next_child(&mut sdk);
        assert!(events.tool_results().iter().any(|result| result.text.contains(&child)));
        assert_eq!(sdk.events(&child), oda.log(&child));
        let answer = oda.log(&child).answer();
        let frames = sdk.frames();
        let first = frames.iter().find(|frame| frame.to_string().contains(&child)).unwrap();
        assert_eq!(first["params"], json!({"parentSessionId": SESSION, "childSessionId": child}));
        let finished = json!({
            "provider": "spawn", "agentId": child, "parentSessionId": SESSION, "childSessionId": child,
            "status": "ok", "stopReason": "completed", "lastAssistantMessage": [{"type": "text", "text": answer}],
        });
        assert!(sdk.notifications("subagent.finished").contains(&finished));
    }
    sdk.shutdown();
    verify_all(&oda);
}

#[test]
fn a_child_knows_only_its_prompt_and_inherits_the_route_and_the_token_cap() {
    let oda = Fixture::new();
    oda.add_provider("other", Api::Messages);
    script_parent(&oda, delegate(&["Task A"]));
    script_child(&oda, "Task A", [Reply::text("Done.")]);
    oda.sdk_with(&["sdk"], json!({"provider": "other", "maxTokens": 777})).prompt(SESSION, GOAL);
    let requests = oda.mock.requests();
    let child = requests.iter().find(|request| !is_parent(request)).unwrap();
    assert_eq!((child.api, &child.body["max_tokens"]), (Api::Messages, &json!(777)));
    assert_eq!((child.texts(Role::User)[0], child.replies()), ("Task A", 0));
}

#[test]
fn a_child_has_a_shell_of_its_own() {
    let oda = Fixture::new();
    oda.config("shell.persistent = true");
    let export = Reply::bash("export WHO=parent");
    script_parent(&oda, export.and_call("subagent", json!({"description": "look", "prompt": "Task A"})));
    script_child(&oda, "Task A", [Reply::bash("echo \"[$WHO] $ODA_SESSION_ID\""), Reply::text("Done.")]);
    let mut sdk = oda.sdk();
    sdk.prompt(SESSION, GOAL);
    let child = next_child(&mut sdk);
    assert!(sdk.events(&child).tool_results()[0].text.starts_with(&format!("[] {child}")));
}

#[test]
fn a_child_cannot_write_more_than_its_parent_by_its_folder_or_by_asking() {
    let oda = Fixture::new();
    script_parent(&oda, Reply::call("subagent", json!({"description": "out", "prompt": "Task A", "cwd": oda.outside})));
    let asking =
        json!({"command": "touch asked", "sandbox_permissions": "danger-full-access", "justification": "Please."});
    let calls = Reply::bash("pwd; touch by-command")
        .and_call("write", json!({"file_path": "by-tool", "content": ""}))
        .and_call("bash", asking);
    script_child(&oda, "Task A", [calls, Reply::text("Could not.")]);
    let mut sdk = oda.sdk_with(&["sdk"], json!({"approvals": true}));
    sdk.prompt(SESSION, GOAL);
    let child = next_child(&mut sdk);
    assert!(sdk.events(&child).tool_results()[0].text.starts_with(oda.outside.to_str().unwrap()));
    assert_eq!((oda.outside.read_dir().unwrap().count(), sdk.notifications("approval/request").len()), (0, 0));
}

#[test]
fn a_child_inherits_a_read_only_mode() {
    let oda = Fixture::new();
    script_parent(&oda, delegate(&["Task A"]));
    script_child(&oda, "Task A", [Reply::bash("touch made"), Reply::text("Could not.")]);
    let mut sdk = oda.sdk_with(&["sdk", "--mode", "read-only"], json!({}));
    sdk.prompt(SESSION, GOAL);
    assert_eq!(oda.log(&next_child(&mut sdk))[0]["data"]["mode"], "read-only");
    assert!(!oda.path("made").exists());
}

#[test]
fn a_failed_child_is_reported_and_the_parent_goes_on() {
    let oda = Fixture::new();
    script_parent(&oda, delegate(&["Task A"]));
    script_child(&oda, "Task A", [Reply::error(400, "the child's request was bad")]);
    let mut sdk = oda.sdk();
    assert_eq!(*sdk.prompt(SESSION, GOAL).reason(), json!({"kind": "completed"}));
    assert_eq!(outcomes(&mut sdk), ["error error"]);
    assert_eq!(sdk.notifications("subagent.finished")[0].get("lastAssistantMessage"), None);
    assert!(reports(&mut sdk).contains("the child's request was bad"));
}

#[test]
fn a_child_at_the_token_limit_has_failed_unless_the_operator_accepts_that() {
    for (accepted, expected) in [(false, "error max-tokens"), (true, "ok max-tokens")] {
        let oda = Fixture::new();
        oda.config(&format!("max_tokens_as_success = {accepted}"));
        script_parent(&oda, delegate(&["Task A"]));
        script_child(&oda, "Task A", [Reply::text("So far").finish(Finish::MaxTokens)]);
        let mut sdk = oda.sdk();
        sdk.prompt(SESSION, GOAL);
        assert_eq!(outcomes(&mut sdk), [expected]);
        assert!(reports(&mut sdk).contains("So far"));
    }
}

#[test]
fn no_client_can_continue_a_child() {
    let oda = Fixture::new();
    script_parent(&oda, delegate(&["Task A"]));
    script_child(&oda, "Task A", [Reply::text("Done.")]);
    let mut sdk = oda.sdk();
    sdk.prompt(SESSION, GOAL);
    let child = next_child(&mut sdk);
    let prompt = json!({"sessionId": child, "contentBlocks": [{"type": "text", "text": "Hello"}]});
    assert_eq!(sdk.refusal("session/prompt", prompt.clone())["code"], -32602);
    sdk.shutdown();
    assert_eq!(oda.sdk().refusal("session/prompt", prompt)["code"], -32602);
    oda.run(&["run", "--session-id", &child, "Hello"]).failure().says("sub-agent");
}

#[test]
fn a_one_off_run_waits_for_children_and_prints_only_the_parent() {
    let oda = Fixture::new();
    script_parent(&oda, delegate(&["Task A"]));
    script_child(&oda, "Task A", [Reply::text("Forty-two.")]);
    oda.mock.push_when(|request| request.mentions("Forty-two."), Reply::text("It is 42."));
    assert_eq!(oda.run(&["run", GOAL]).success().stdout, "It is 42.\n");
}
