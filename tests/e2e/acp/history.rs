//! Resuming and loading stored sessions.

use oda_tests::{Fixture, Gate, Reply, Role, Signal, wait_until};
use serde_json::{Value, json};

use super::editor::Editor;

/// Stores a conversation with reasoning, text and tool calls. Returns its id and what the client saw.
fn converse(oda: &Fixture) -> (String, Vec<Value>) {
    oda.write("AGENTS.md", "Private instructions.");
    let (mut editor, session) = Editor::open(oda);
    let calls = Reply::reasoning("Think.")
        .and_text("Writing.")
        .and_call("write", json!({"file_path": "a.txt", "content": "one\n"}))
        .and_call("read", json!({"file_path": "missing.txt"}));
    oda.mock.script([calls, Reply::text("Written.")]);
    let updates = editor.prompt(&session, "Write a file").updates;
    editor.finish().success();
    (session, updates)
}

#[test]
fn a_resumed_session_replays_nothing_and_the_model_remembers_all() {
    let oda = Fixture::new();
    let (session, _) = converse(&oda);
    let mut editor = Editor::connect(&oda);
    let resumed = editor.exchange("session/resume", json!({"sessionId": session, "cwd": oda.workspace}));
    assert!(resumed.response["result"]["configOptions"].is_array(), "{}", resumed.response);
    assert_eq!(resumed.updates, [Value::Null; 0]);

    oda.mock.push(Reply::text("Still here."));
    let turn = editor.prompt(&session, "Again");
    assert_eq!((turn.answer().as_str(), turn.all("tool_call").len()), ("Still here.", 0));
    assert_eq!(oda.mock.last_request().texts(Role::Assistant), ["Writing.", "Written."]);
}

#[test]
fn a_load_replays_the_conversation_as_it_was_seen_before_it_replies() {
    let oda = Fixture::new();
    let (session, live) = converse(&oda);
    let mut editor = Editor::connect(&oda);
    let loaded = editor.exchange("session/load", editor.stored(&session));
    assert!(loaded.response["result"]["configOptions"].is_array(), "{}", loaded.response);

    let (prompt, rest) = loaded.updates.split_first().unwrap();
    assert_eq!(
        (&prompt["sessionUpdate"], &prompt["content"]["text"]),
        (&json!("user_message_chunk"), &json!("Write a file"))
    );
    let lasting: Vec<Value> = live.into_iter().filter(|update| update["status"] != "in_progress").collect();
    assert_eq!(rest, lasting);
    assert_eq!((loaded.statuses(0), loaded.statuses(1)), (vec!["pending", "completed"], vec!["pending", "failed"]));

    // Loading a session that is open and idle starts it afresh.
    assert_eq!(editor.exchange("session/load", editor.stored(&session)).updates, loaded.updates);
}

#[test]
fn a_load_replays_what_compaction_replaced_and_not_its_summary() {
    let oda = Fixture::new();
    oda.config("providers.mock.models.model.context_window = 8192");
    oda.mock.respond(|request| Reply::text(if request.asks_for_summary() { "A digest." } else { "Noted." }));
    let (mut editor, session) = Editor::open(&oda);
    let prompts: Vec<String> = (0..8).map(|number| format!("Part {number}: {}", "word ".repeat(600))).collect();
    for prompt in &prompts {
        assert_eq!(editor.prompt(&session, prompt).answer(), "Noted.");
    }
    assert!(oda.log(&session).types().contains(&"compaction/summary"));

    let loaded = editor.exchange("session/load", editor.stored(&session));
    assert_eq!(loaded.joined("user_message_chunk"), prompts.concat());
    assert_eq!(loaded.answer(), "Noted.".repeat(8));
}

#[test]
fn calls_that_a_kill_left_open_get_results_and_do_not_run_again() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let first = json!({"command": "echo ran >> first; sleep 600"});
    oda.mock.push(Reply::call("bash", first).and_call("bash", json!({"command": "touch second"})));
    editor.send_prompt(&session, "Run both");
    oda.wait_for_process("sleep 600");
    editor.signal(Signal::KILL);
    wait_until("every process to end", || oda.processes().is_empty());

    let mut editor = Editor::connect(&oda);
    let loaded = editor.exchange("session/load", editor.stored(&session));
    assert_eq!([loaded.statuses(0), loaded.statuses(1)], [["pending", "failed"]; 2]);
    oda.mock.push(Reply::text("Back."));
    assert_eq!(editor.prompt(&session, "Go on").answer(), "Back.");
    let request = oda.mock.last_request();
    assert_eq!(request.tool_results().iter().filter(|result| result.contains("interrupted")).count(), 2);
    assert_eq!((oda.read("first").as_str(), oda.path("second").exists()), ("ran\n", false));
}

#[test]
fn a_session_that_cannot_be_continued_is_refused_and_left_as_it_was() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let mut other = Editor::connect(&oda);
    let gate = Gate::new();
    oda.mock.push(Reply::empty().and_wait(&gate).and_text("Undisturbed."));
    let methods = ["session/resume", "session/load"];
    for method in methods {
        other.refused(method, other.stored(&session), -32603, "another process");
        let elsewhere = json!({"sessionId": session, "cwd": oda.outside, "mcpServers": []});
        editor.refused(method, elsewhere, -32602, oda.outside.to_str().unwrap());
    }

    let prompt = editor.send_prompt(&session, "Hello");
    gate.wait_until_reached();
    for method in methods {
        editor.refused(method, editor.stored(&session), -32602, "in flight");
    }
    gate.open();
    assert_eq!(editor.turn(&prompt).answer(), "Undisturbed.");
}

#[test]
fn a_log_that_fails_a_check_is_refused_with_its_code() {
    let oda = Fixture::new();
    let (session, _) = converse(&oda);
    let log = oda.log_path(&session);
    oda.write(&log, oda.read(&log).replacen(r#""mode":"workspace-write""#, r#""mode":"anything-goes""#, 1));
    let mut editor = Editor::connect(&oda);
    let error = editor.refused("session/resume", editor.stored(&session), -32603, "invariant violated by");
    assert_eq!(error["data"]["code"], "INVARIANT");
}
