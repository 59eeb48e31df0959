//! Creating, listing and closing sessions.

use std::collections::HashSet;
use std::os::unix::fs::symlink;

use oda_tests::{Fixture, Reply, probe};
use serde_json::{Value, json};

use super::editor::{Editor, setting, text_prompt};

fn ids(page: &Value) -> Vec<&str> {
    page["sessions"].as_array().unwrap().iter().map(|session| session["sessionId"].as_str().unwrap()).collect()
}

#[test]
fn a_new_session_has_its_own_uuid_and_is_stored_before_anything_is_said_about_it() {
    let oda = Fixture::new();
    let (mut editor, first) = Editor::open(&oda);
    assert!(oda.log_path(&first).exists());
    let second = editor.new_session();
    assert_ne!(first, second);
    assert_eq!(first.split('-').map(str::len).collect::<Vec<_>>(), [8, 4, 4, 4, 12]);
    assert_eq!(editor.notifications("session/update"), [Value::Null; 0]);
}

#[test]
fn a_session_works_in_the_folder_that_the_client_names() {
    let oda = Fixture::new();
    let mut editor = Editor::connect(&oda);
    let session = editor.call("session/new", json!({"cwd": oda.outside, "mcpServers": []}))["sessionId"].take();
    editor.tool(session.as_str().unwrap(), "bash", json!({"command": "echo hi > made"}));
    assert_eq!(oda.read(oda.outside.join("made")), "hi\n");
}

#[test]
fn folders_that_cannot_be_used_are_refused() {
    let oda = Fixture::new();
    let mut editor = Editor::connect(&oda);
    let file = oda.write("file.txt", "");
    for cwd in [".", "/no/such/folder", file.to_str().unwrap()] {
        editor.refused("session/new", json!({"cwd": cwd, "mcpServers": []}), -32602, cwd);
    }
    for (field, value) in
        [("additionalDirectories", json!([oda.outside])), ("systemPrompt", json!({"type": "append", "text": "Hi"}))]
    {
        editor.refused("session/new", json!({"cwd": oda.workspace, "mcpServers": [], field: value}), -32602, field);
    }
    assert_eq!(oda.session_ids(), [""; 0]);
    editor.call("session/new", json!({"cwd": oda.workspace, "mcpServers": [], "additionalDirectories": []}));
}

#[test]
fn unknown_and_closed_sessions_are_not_found() {
    let oda = Fixture::new();
    let (mut editor, closed) = Editor::open(&oda);
    for _ in 0..2 {
        assert_eq!(editor.call("session/close", json!({"sessionId": closed})), json!({}));
    }
    let mut calls = vec![
        ("session/resume", editor.stored("nobody")),
        ("session/load", editor.stored("nobody")),
        ("session/close", json!({"sessionId": "nobody"})),
    ];
    for session in ["nobody", &closed] {
        calls.push(("session/prompt", text_prompt(session, "Hello")));
        calls.push(("session/set_config_option", setting(session, "mode", "read-only")));
    }
    for (method, params) in calls {
        let session = params["sessionId"].as_str().unwrap().to_owned();
        assert_eq!(editor.refused(method, params, -32002, &session)["data"]["sessionId"], session);
    }
    editor.refused("session/load", editor.stored("../nobody"), -32602, "not a session id");
}

#[test]
fn closing_cancels_the_prompt_ends_the_commands_and_frees_the_session() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    editor.tool(&session, "bash", json!({"command": "sleep 601", "run_in_background": true}));
    let prompt = editor.start_tool(&session, "bash", json!({"command": "sleep 600"}));
    let commands = [oda.wait_for_process("sleep 600"), oda.wait_for_process("sleep 601")];

    let close = editor.send("session/close", json!({"sessionId": session}));
    let turn = editor.turn(&prompt);
    assert_eq!((turn.stop_reason(), turn.statuses(0)), ("cancelled", vec!["pending", "in_progress", "failed"]));
    let closed = editor.response(&close);
    assert_eq!(closed["result"], json!({}));
    assert!(!commands.into_iter().any(probe::is_alive));

    let mut other = Editor::connect(&oda);
    other.call("session/resume", other.stored(&session));
    editor.finish_after(&closed);
}

#[test]
fn requests_about_one_session_act_in_the_order_sent() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    oda.mock.push(Reply::text("In order."));
    let requests = [
        editor.send("session/close", json!({"sessionId": session})),
        editor.send("session/close", json!({"sessionId": session})),
        editor.send("session/resume", editor.stored(&session)),
        editor.send("session/set_config_option", setting(&session, "mode", "read-only")),
        editor.send_prompt(&session, "Hello"),
    ];
    for id in &requests {
        let response = editor.response(id);
        assert!(response.get("result").is_some(), "{response}");
    }
    assert!(oda.mock.last_request().mentions("read-only"));
}

#[test]
fn the_list_holds_the_sessions_of_every_profile_newest_first() {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::text("Yes."));
    let headless = oda.run(&["run", "Count the tests"]).success().session_id();
    let (mut editor, session) = Editor::open(&oda);
    editor.prompt(&session, "Fix the build");

    let page = editor.call("session/list", json!({}));
    assert_eq!(ids(&page), [&session, &headless]);
    assert_eq!(page.get("nextCursor"), None);
    let newest = &page["sessions"][0];
    assert_eq!((&newest["title"], &newest["cwd"]), (&json!("Fix the build"), &json!(oda.workspace)));
    assert!(newest["updatedAt"].as_str().unwrap().starts_with("20"));

    symlink(&oda.workspace, oda.outside.join("link")).unwrap();
    assert_eq!(ids(&editor.call("session/list", json!({"cwd": oda.outside.join("link")}))).len(), 2);
    for cwd in [oda.outside.clone(), oda.outside.join("gone")] {
        assert_eq!(editor.call("session/list", json!({"cwd": cwd})), json!({"sessions": []}));
    }
    editor.refused("session/list", json!({"cwd": "relative"}), -32602, "relative");
    editor.refused("session/list", json!({"cursor": "made-up"}), -32602, "cursor");
}

#[test]
fn the_list_comes_in_pages_of_100() {
    let oda = Fixture::new();
    let mut editor = Editor::connect(&oda);
    let created: HashSet<String> = (0..130).map(|_| editor.new_session()).collect();
    let first = editor.call("session/list", json!({}));
    let second = editor.call("session/list", json!({"cursor": first["nextCursor"]}));
    assert_eq!((ids(&first).len(), ids(&second).len(), second.get("nextCursor")), (100, 30, None));
    assert_eq!(ids(&first).into_iter().chain(ids(&second)).map(str::to_owned).collect::<HashSet<_>>(), created);
}
