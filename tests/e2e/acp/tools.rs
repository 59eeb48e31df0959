//! How tool calls are shown.

use oda_tests::{Fixture, Reply};
use serde_json::{Value, json};

use super::editor::Editor;

#[test]
fn a_call_is_pending_then_in_progress_then_completed_with_its_output() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    oda.mock.script([Reply::empty().and_call_as("call-1", "bash", r#"{"command":"echo hi"}"#), Reply::text("Done.")]);
    let turn = editor.prompt(&session, "Greet");
    let expected = json!({
        "sessionUpdate": "tool_call", "toolCallId": "call-1", "title": "Run echo hi", "kind": "execute",
        "status": "pending", "rawInput": {"command": "echo hi"},
    });
    assert_eq!(turn.all("tool_call"), [&expected]);
    assert_eq!(turn.statuses(0), ["pending", "in_progress", "completed"]);
    let output = oda.mock.last_request().tool_results()[0].to_owned();
    assert_eq!(*turn.tool_content(), json!([{"type": "content", "content": {"type": "text", "text": output}}]));
}

#[test]
fn kinds_are_true_and_titles_and_locations_say_what_a_call_concerns() {
    let oda = Fixture::new();
    let file = oda.write("src/a.txt", "one\ntwo\n");
    let (mut editor, session) = Editor::open(&oda);
    let at = |path: &str| json!([{"path": oda.path(path)}]);
    let none = Value::Null;
    for (name, arguments, kind, title, locations) in [
        (
            "read",
            json!({"file_path": "./src/a.txt", "offset": 2}),
            "read",
            "Read ./src/a.txt",
            json!([{"path": file, "line": 2}]),
        ),
        ("glob", json!({"pattern": "*.txt", "path": "src"}), "search", "Find files *.txt", at("src")),
        ("grep", json!({"pattern": "two"}), "search", "Search for two", none.clone()),
        ("write", json!({"file_path": "b", "content": "x"}), "edit", "Write b", at("b")),
        ("edit", json!({"file_path": "b", "old_string": "x", "new_string": "y"}), "edit", "Edit b", at("b")),
        ("bash", json!({"command": "true\n: \u{1b}[2J"}), "execute", "Run true↵:  [2J", none.clone()),
        ("terminal_open", json!({}), "execute", "Open terminal", none.clone()),
        (
            "terminal_send",
            json!({"sessionId": "pty-1", "text": "ls"}),
            "execute",
            "Type in a terminal ls",
            none.clone(),
        ),
        ("terminal_read", json!({"sessionId": "pty-1"}), "other", "Read terminal pty-1", none.clone()),
        (
            "terminal_signal",
            json!({"sessionId": "pty-1", "signal": "SIGINT"}),
            "execute",
            "Signal a terminal SIGINT",
            none.clone(),
        ),
        ("todo_write", json!({"todos": []}), "think", "Update the to-do list", none.clone()),
        ("job_list", json!({}), "other", "List jobs", none.clone()),
    ] {
        let turn = editor.tool(&session, name, arguments);
        let call = turn.all("tool_call")[0];
        assert_eq!((&call["kind"], &call["title"], &call["locations"]), (&json!(kind), &json!(title), &locations));
        assert_eq!(turn.statuses(0).last(), Some(&"completed"), "{name}: {}", turn.tool_content());
    }
}

#[test]
fn every_built_in_tool_has_a_title_of_its_own() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    oda.mock.push(Reply::text("Hello."));
    editor.prompt(&session, "Hello");
    let request = oda.mock.last_request();
    let names: Vec<&str> = request.tool_names().into_iter().filter(|name| *name != "fetch").collect();
    let calls = names.iter().fold(Reply::empty(), |reply, name| reply.and_call_as(&format!("id-{name}"), name, "["));
    oda.mock.script([calls, Reply::text("Done.")]);
    let turn = editor.prompt(&session, "Call them all");
    for (name, call) in names.iter().zip(turn.all("tool_call")) {
        assert_ne!(call["title"], *name);
    }
    assert_eq!(turn.all("tool_call").len(), names.len());
}

#[test]
fn a_long_title_is_cut_between_characters() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let turn = editor.tool(&session, "bash", json!({"command": format!(": {}", "内".repeat(500))}));
    assert_eq!(turn.all("tool_call")[0]["title"], format!("Run : {}…", "内".repeat(194)));
}

#[test]
fn writes_and_edits_carry_a_diff() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let path = oda.path("a.txt");
    let created = editor.tool(&session, "write", json!({"file_path": "a.txt", "content": "one\n"}));
    assert_eq!(created.tool_content()[0], json!({"type": "diff", "path": path, "newText": "one\n"}));
    let edited = editor.tool(&session, "edit", json!({"file_path": path, "old_string": "one", "new_string": "two"}));
    assert_eq!(edited.tool_content()[0], json!({"type": "diff", "path": path, "oldText": "one\n", "newText": "two\n"}));
}

#[test]
fn unknown_tools_and_broken_arguments_fail_without_running() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let calls = Reply::call("teleport", json!({})).and_call_as("broken", "read", r#"{"file_path":"#);
    oda.mock.script([calls, Reply::text("Sorry.")]);
    let turn = editor.prompt(&session, "Go");
    assert_eq!([turn.statuses(0), turn.statuses(1)], [["pending", "failed"]; 2]);
    let calls = turn.all("tool_call");
    assert_eq!((&calls[0]["title"], &calls[0]["kind"]), (&json!("teleport"), &json!("other")));
    assert_eq!(calls[1]["rawInput"], r#"{"file_path":"#);
    assert_eq!(turn.stop_reason(), "end_turn");
}

#[test]
fn each_to_do_list_is_sent_whole_as_a_plan() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let statuses = ["completed", "in_progress", "pending"];
    let todos = statuses.map(|status| json!({"content": format!("Be {status}"), "status": status}));
    let entries =
        statuses.map(|status| json!({"content": format!("Be {status}"), "priority": "medium", "status": status}));
    let turn = editor.tool(&session, "todo_write", json!({"todos": todos}));
    assert_eq!(turn.all("plan"), [&json!({"sessionUpdate": "plan", "entries": entries})]);
}
