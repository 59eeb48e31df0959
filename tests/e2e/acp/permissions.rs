//! Requests for wider access. Only an explicit yes grants any, and only once.

use oda_tests::Fixture;
use serde_json::{Value, json};

use super::editor::Editor;

/// The arguments of a `write` outside the workspace.
fn escalation(oda: &Fixture) -> Value {
    json!({
        "file_path": oda.outside.join("a.txt"), "content": "hi\n",
        "sandbox_permissions": "danger-full-access", "justification": "The user keeps notes there.",
    })
}

fn selected(option: &str) -> Value {
    json!({"outcome": {"outcome": "selected", "optionId": option}})
}

fn last_outcome(oda: &Fixture, session: &str) -> Value {
    oda.log(session).find_last("approval/decided")["data"]["outcome"].clone()
}

#[test]
fn the_request_follows_its_pending_call_and_a_yes_covers_that_call_alone() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let path = oda.outside.join("a.txt");
    let prompt = editor.start_tool(&session, "write", escalation(&oda));
    let request = editor.wait_for_method("session/request_permission");
    let updates = editor.notifications("session/update");
    let shown: Vec<&Value> =
        updates.iter().map(|params| &params["update"]).filter(|it| it["toolCallId"].is_string()).collect();
    let [call] = shown[..] else { panic!("{shown:?}") };
    assert_eq!((&call["status"], &call["rawInput"]), (&json!("pending"), &escalation(&oda)));

    let params = &request["params"];
    assert_eq!(params["sessionId"], session);
    for field in ["toolCallId", "title", "kind", "rawInput"] {
        assert_eq!(params["toolCall"][field], call[field], "{field}");
    }
    let content = &params["toolCall"]["content"];
    assert_eq!(content[0], json!({"type": "diff", "path": path, "newText": "hi\n"}));
    assert_eq!(content[1]["content"]["text"], "This call asks for danger-full-access: The user keeps notes there.");
    let options = json!([
        {"optionId": "allow-once", "name": "Allow once", "kind": "allow_once"},
        {"optionId": "reject-once", "name": "Reject", "kind": "reject_once"},
    ]);
    assert_eq!(params["options"], options);
    assert!(!path.exists());

    editor.reply(&request, selected("allow-once"));
    assert_eq!(editor.turn(&prompt).statuses(0), ["pending", "in_progress", "completed"]);
    assert_eq!((oda.read(&path), last_outcome(&oda, &session)), ("hi\n".to_owned(), json!("allowed-once")));

    let prompt = editor.start_tool(&session, "write", escalation(&oda));
    let again = editor.wait_for_method("session/request_permission");
    editor.reply(&request, selected("allow-once"));
    editor.reply(&again, selected("reject-once"));
    assert_eq!(editor.turn(&prompt).statuses(0), ["pending", "failed"]);
}

#[test]
fn any_other_reply_fails_the_call_and_the_turn_goes_on() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let error = json!({"code": -32603, "message": "no window"});
    for (mut reply, outcome) in [
        (json!({"result": selected("reject-once")}), "rejected"),
        (json!({"result": selected("allow-always")}), "rejected"),
        (json!({"result": {"outcome": {"outcome": "cancelled"}}}), "cancelled"),
        (json!({"error": error}), "unavailable"),
        (json!({"error": error, "result": selected("allow-once")}), "unavailable"),
        (json!({"result": {"optionId": "allow-once"}}), "unavailable"),
        (json!({"result": null}), "unavailable"),
        (json!({}), "unavailable"),
    ] {
        let prompt = editor.start_tool(&session, "write", escalation(&oda));
        reply["id"] = editor.wait_for_method("session/request_permission")["id"].take();
        reply["jsonrpc"] = json!("2.0");
        editor.send_line(reply.to_string());
        let turn = editor.turn(&prompt);
        assert_eq!((turn.stop_reason(), turn.statuses(0)), ("end_turn", vec!["pending", "failed"]), "{reply}");
        assert_eq!(last_outcome(&oda, &session), outcome, "{reply}");
        assert!(!oda.outside.join("a.txt").exists());
    }
}

#[test]
fn a_cancel_ends_the_wait_and_a_late_yes_grants_nothing() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let prompt = editor.start_tool(&session, "write", escalation(&oda));
    let request = editor.wait_for_method("session/request_permission");
    editor.cancel(&session);
    editor.reply(&request, selected("allow-once"));
    let turn = editor.turn(&prompt);
    assert_eq!((turn.stop_reason(), turn.statuses(0)), ("cancelled", vec!["pending", "failed"]));
    editor.finish_after(&turn.response);
    assert_eq!(last_outcome(&oda, &session), "cancelled");
    assert!(!oda.outside.join("a.txt").exists());
}

#[test]
fn a_disconnection_ends_the_wait() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    editor.start_tool(&session, "write", escalation(&oda));
    editor.wait_for_method("session/request_permission");
    editor.finish().success();
    assert_eq!(last_outcome(&oda, &session), "cancelled");
    assert!(!oda.outside.join("a.txt").exists());
}
