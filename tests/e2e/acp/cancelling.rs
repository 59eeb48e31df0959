//! A cancel stops the work, and never looks like success.

use oda_tests::{Fixture, Reply, probe, wait_until};
use serde_json::json;

use super::editor::Editor;

#[test]
fn a_cancel_while_text_streams_stops_the_request_and_the_next_prompt_runs() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    oda.mock.script([Reply::text("Once upon").then_stall(), Reply::text("Next.")]);
    let prompt = editor.send_prompt(&session, "Tell a story");
    editor.wait_for_update("agent_message_chunk");
    editor.cancel(&session);
    editor.cancel(&session);
    assert_eq!(editor.turn(&prompt).stop_reason(), "cancelled");
    oda.mock.wait_for_hangups(1);

    let next = editor.prompt(&session, "Another");
    assert_eq!((next.stop_reason(), &*next.answer()), ("end_turn", "Next."));
}

#[test]
fn a_cancel_during_the_first_of_two_calls_fails_both_and_nothing_follows_the_response() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    oda.mock.push(Reply::bash("sleep 600").and_call("bash", json!({"command": "touch second"})));
    let prompt = editor.send_prompt(&session, "Run both");
    let sleep = oda.wait_for_process("sleep 600");
    editor.cancel(&session);
    let turn = editor.turn(&prompt);
    assert_eq!(turn.stop_reason(), "cancelled");
    assert_eq!(
        (turn.statuses(0), turn.statuses(1)),
        (vec!["pending", "in_progress", "failed"], vec!["pending", "failed"])
    );
    assert!(!probe::is_alive(sleep));
    editor.finish_after(&turn.response);

    let mut editor = Editor::connect(&oda);
    editor.call("session/resume", editor.stored(&session));
    oda.mock.push(Reply::text("Back."));
    assert_eq!(editor.prompt(&session, "Go on").answer(), "Back.");
    assert_eq!(oda.mock.last_request().tool_results().iter().filter(|text| text.contains("interrupted")).count(), 2);
    assert!(!oda.path("second").exists());
}

#[test]
fn a_cancel_right_behind_its_prompt_always_settles_it() {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::empty().then_stall());
    let (mut editor, session) = Editor::open(&oda);
    for _ in 0..30 {
        let prompt = editor.send_prompt(&session, "Never mind");
        editor.cancel(&session);
        assert_eq!(editor.turn(&prompt).stop_reason(), "cancelled");
    }
}

#[test]
fn cancelling_the_request_cancels_that_prompt_and_no_other() {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::empty().then_stall());
    let (mut editor, session) = Editor::open(&oda);
    let other_session = editor.new_session();
    let (prompt, other) = (editor.send_prompt(&session, "One"), editor.send_prompt(&other_session, "Two"));
    oda.mock.wait_for_requests(2);
    editor.notify("$/cancel_request", json!({"requestId": other.to_string()}));
    editor.notify("$/cancel_request", json!({"requestId": prompt}));
    assert_eq!(editor.turn(&prompt).stop_reason(), "cancelled");
    editor.call("session/list", json!({}));
    assert!(!editor.frames().iter().any(|frame| frame["id"] == other));
}

#[test]
fn a_cancel_with_no_prompt_stops_what_the_agent_began_and_spares_the_next_prompt() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    editor.cancel(&session);
    let job = json!({"command": "until [ -e go ]; do sleep 0.01; done", "run_in_background": true});
    assert_eq!(editor.tool(&session, "bash", job).stop_reason(), "end_turn");

    oda.mock.script([Reply::text("The job").then_stall(), Reply::text("Next.")]);
    oda.write("go", "");
    editor.wait_for("the agent to wake", |frame| frame["params"]["update"]["content"]["text"] == "The job");
    editor.cancel(&session);
    let next = editor.prompt(&session, "Something else");
    assert_eq!((next.stop_reason(), &*next.answer()), ("end_turn", "The jobNext."));
    assert_eq!(oda.log(&session).all("turn/end")[1]["data"]["reason"]["kind"], "aborted");
}

#[test]
fn a_cancel_while_only_a_sub_agent_works_is_still_a_cancel() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    oda.mock.push_when(|request| request.fresh_mentions("Sleep"), Reply::bash("sleep 600"));
    let prompt = editor.start_tool(&session, "subagent", json!({"description": "rest", "prompt": "Sleep"}));
    let sleep = oda.wait_for_process("sleep 600");
    wait_until("the parent's turn to end", || oda.read(oda.log_path(&session)).contains("turn/end"));
    editor.cancel(&session);
    let turn = editor.turn(&prompt);
    assert_eq!((turn.stop_reason(), probe::is_alive(sleep)), ("cancelled", false));
    editor.finish_after(&turn.response);
}
