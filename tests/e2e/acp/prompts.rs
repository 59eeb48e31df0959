//! What a prompt may hold, what streams back, and how it settles.

use std::collections::HashSet;
use std::net::TcpStream;

use base64::{Engine, engine::general_purpose::STANDARD};
use oda_tests::{Finish, Fixture, Gate, Reply, Role};
use serde_json::{Value, json};

use super::editor::{Editor, PIXEL, text_prompt};

fn blocks(session: &str, blocks: Value) -> Value {
    json!({"sessionId": session, "prompt": blocks})
}

#[test]
fn text_and_reasoning_stream_as_they_arrive() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let gate = Gate::new();
    oda.mock.push(Reply::reasoning("Hmm.").and_text("Hel").and_wait(&gate).and_text("lo").usage(900, 20));
    let prompt = editor.send_prompt(&session, "Please greet me in a friendly way");
    assert_eq!(editor.wait_for_update("agent_message_chunk")["content"]["text"], "Hel");
    gate.open();

    let turn = editor.turn(&prompt);
    assert_eq!(
        (turn.stop_reason(), &*turn.joined("agent_thought_chunk"), &*turn.answer()),
        ("end_turn", "Hmm.", "Hello")
    );
    let chunks = turn.all("agent_message_chunk");
    assert!(chunks[0]["messageId"].is_string() && chunks[0]["messageId"] == chunks[1]["messageId"]);
    assert_eq!(turn.all("usage_update"), [&json!({"sessionUpdate": "usage_update", "used": 920, "size": 128_000})]);
    assert_eq!(turn.all("session_info_update")[0]["title"], "Please greet me in a");
    assert_eq!(turn.all("user_message_chunk").len(), 0);
    assert!(editor.notifications("session/update").iter().all(|params| params["sessionId"] == session));
    editor.finish_after(&turn.response);
}

#[test]
fn usage_is_what_fills_the_window_and_not_a_running_total() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let call = || Reply::call("job_list", json!({}));
    oda.mock.script([call().usage(1000, 10), call().without_usage(), Reply::text("Done.").usage(1100, 5)]);
    let turn = editor.prompt(&session, "Look");
    assert_eq!(turn.all("usage_update").iter().map(|update| &update["used"]).collect::<Vec<_>>(), [1010, 1105]);
}

#[test]
fn a_retry_after_visible_output_starts_a_new_message() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let gate = Gate::new();
    oda.mock.script([Reply::text("Half a").and_wait(&gate).then_close(), Reply::text("Whole.")]);
    let prompt = editor.send_prompt(&session, "Hello");
    editor.wait_for_update("agent_message_chunk");
    gate.open();
    let turn = editor.turn(&prompt);
    let ids: HashSet<&Value> = turn.all("agent_message_chunk").iter().map(|chunk| &chunk["messageId"]).collect();
    assert_eq!((turn.stop_reason(), ids.len()), ("end_turn", 2));
}

#[test]
fn the_model_sees_links_and_embedded_resources_with_their_uris() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    oda.mock.push(Reply::text("Seen."));
    let blob =
        |uri, bytes: &[u8]| json!({"type": "resource", "resource": {"uri": uri, "blob": STANDARD.encode(bytes)}});
    let content = json!([
        {"type": "text", "text": "Compare ", "_meta": {"editor": true}},
        {"type": "resource_link", "name": "café.rs", "uri": "file:///src/caf%C3%A9.rs"},
        {"type": "resource", "resource": {"uri": "file:///notes.md", "text": "unsaved words"}},
        blob("file:///data.csv", b"a,b"),
        blob("file:///data.bin", b"\xff\xfe\x00"),
    ]);
    assert_eq!(editor.exchange("session/prompt", blocks(&session, content)).stop_reason(), "end_turn");
    let request = oda.mock.last_request();
    for text in
        ["[café.rs](file:///src/caf%C3%A9.rs)", "file:///notes.md\">\nunsaved words", "data.csv\">\na,b", "3 bytes"]
    {
        assert!(request.mentions(text), "no {text:?} in {:?}", request.texts(Role::User));
    }
}

#[test]
fn images_are_advertised_and_sent_when_the_model_takes_them() {
    let oda = Fixture::new();
    oda.config("providers.mock.models.model.images = true");
    let mut editor = Editor::start(&oda, &[]);
    assert_eq!(editor.initialize()["agentCapabilities"]["promptCapabilities"]["image"], true);
    let session = editor.new_session();
    let image = |mime, data| blocks(&session, json!([{"type": "image", "mimeType": mime, "data": data}]));
    editor.refused("session/prompt", image("image/png", "not base64!"), -32602, "image");
    editor.refused("session/prompt", image("image/tiff", PIXEL), -32602, "image/tiff");

    oda.mock.push(Reply::text("A dot."));
    assert_eq!(editor.exchange("session/prompt", image("image/png", PIXEL)).answer(), "A dot.");
    assert!(
        oda.mock.last_request().messages.iter().any(|message| message.images.iter().any(|sent| sent.data == PIXEL))
    );
    let loaded = editor.exchange("session/load", editor.stored(&session));
    assert_eq!(loaded.all("user_message_chunk")[0]["content"]["data"], PIXEL);
}

#[test]
fn prompts_that_cannot_be_used_are_refused_and_not_stored() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    for (content, culprit) in [
        (json!([]), "empty"),
        (json!([{"type": "text", "text": ""}]), "empty"),
        (json!([{"type": "audio", "mimeType": "audio/wav", "data": "AAAA"}]), "audio"),
        (json!([{"type": "image", "mimeType": "image/png", "data": PIXEL}]), "image"),
        (json!([{"type": "resource", "resource": {"uri": "file:///a", "blob": "?"}}]), "base64"),
    ] {
        editor.refused("session/prompt", blocks(&session, content), -32602, culprit);
    }
    assert_eq!(oda.log(&session).types(), ["sandbox/mode"]);
    oda.mock.push(Reply::text("Fine."));
    assert_eq!(editor.prompt(&session, "Hello").answer(), "Fine.");
}

#[test]
fn a_session_takes_one_prompt_at_a_time() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let gate = Gate::new();
    oda.mock.push(Reply::empty().and_wait(&gate).and_text("First."));
    let first = editor.send_prompt(&session, "One");
    editor.refused("session/prompt", text_prompt(&session, "Two"), -32602, "in flight");
    gate.open();
    assert_eq!(editor.turn(&first).answer(), "First.");
}

#[test]
fn the_token_limit_is_its_own_stop_reason_and_cut_off_calls_are_not_shown() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    oda.mock.push(Reply::text("So").and_call_as("cut", "bash", r#"{"command":"rm -r bui"#).finish(Finish::MaxTokens));
    let turn = editor.prompt(&session, "Clean up");
    assert_eq!((turn.stop_reason(), turn.all("tool_call").len()), ("max_tokens", 0));
}

#[test]
fn a_failed_turn_is_an_error_with_its_cause_and_the_session_goes_on() {
    let oda = Fixture::new();
    oda.config("retry.max_retries = 1");
    let (mut editor, session) = Editor::open(&oda);
    let broken = || Reply::error(500, "on fire");
    for (replies, code) in [
        (vec![Reply::error(401, "bad\nkey")], "AUTH"),
        (vec![broken(), broken()], "SERVER"),
        (vec![Reply::empty().then_close(), Reply::empty().then_close()], "TRANSPORT"),
    ] {
        oda.mock.script(replies);
        let turn = editor.prompt(&session, "Hello");
        let message = &oda.log(&session).reason()["error"]["message"].clone();
        assert_eq!(turn.response["error"], json!({"code": -32603, "message": message, "data": {"code": code}}));
        assert_eq!(turn.answer(), "");
    }
    oda.mock.push(Reply::text("Recovered."));
    assert_eq!(editor.prompt(&session, "Hello").answer(), "Recovered.");
}

#[test]
fn a_provider_that_refuses_connections_is_an_error() {
    let oda = Fixture::new();
    // The near end of a connection has a port that is taken, and on which nothing listens.
    let taken = TcpStream::connect(oda.mock.address()).unwrap();
    oda.config(&format!("providers.mock.base_url = \"http://{}\"", taken.local_addr().unwrap()));
    let (mut editor, session) = Editor::open(&oda);
    let error = editor.refused("session/prompt", text_prompt(&session, "Hello"), -32603, "refused");
    assert_eq!(error["data"]["code"], "TRANSPORT");
}

#[test]
fn a_prompt_settles_once_its_sub_agents_have_and_they_send_no_updates() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let gate = Gate::new();
    let child_reply = Reply::empty().and_wait(&gate).and_text("Child's report.");
    oda.mock.push(Reply::call("subagent", json!({"description": "count", "prompt": "Count the files"})));
    oda.mock.push_when(|request| !request.mentions("Delegate this"), child_reply);
    oda.mock.respond(|request| Reply::text(if request.mentions("Child's report.") { "Final." } else { "Waiting." }));
    let prompt = editor.send_prompt(&session, "Delegate this");
    editor.wait_for_update("agent_message_chunk");
    gate.open();

    let turn = editor.turn(&prompt);
    assert_eq!((turn.stop_reason(), &*turn.answer()), ("end_turn", "Waiting.Final."));
    assert!(editor.notifications("session/update").iter().all(|params| params["sessionId"] == session));
    let child = oda.session_ids().into_iter().find(|id| *id != session).unwrap();
    editor.refused("session/prompt", text_prompt(&child, "Hello"), -32002, &child);
    editor.refused("session/load", editor.stored(&child), -32002, &child);
    assert_eq!(editor.call("session/list", json!({}))["sessions"].as_array().unwrap().len(), 1);
}

#[test]
fn a_prompt_waits_for_work_that_the_agent_began_by_itself() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let job = json!({"command": "until [ -e go ]; do sleep 0.01; done", "run_in_background": true});
    editor.tool(&session, "bash", job);
    let gate = Gate::new();
    oda.mock.script([Reply::empty().and_wait(&gate).and_text("The job ended."), Reply::error(400, "no")]);
    oda.write("go", "");
    gate.wait_until_reached();
    let prompt = editor.send_prompt(&session, "And this?");
    gate.open();
    assert_eq!(editor.turn(&prompt).response["error"]["data"]["code"], "INVALID_REQUEST");
}

#[test]
fn a_turn_that_fell_short_is_not_made_good_by_a_sub_agents_report() {
    let setbacks = [
        (Reply::error(400, "boom"), "/error/code", json!(-32603)),
        (Reply::text("Cut").finish(Finish::MaxTokens), "/result/stopReason", json!("max_tokens")),
    ];
    for (setback, field, expected) in setbacks {
        let oda = Fixture::new();
        let (mut editor, session) = Editor::open(&oda);
        let gate = Gate::new();
        oda.mock.push(Reply::call("subagent", json!({"description": "count", "prompt": "Count the files"})));
        oda.mock.push_when(|request| !request.mentions("Delegate"), Reply::empty().and_wait(&gate).and_text("Three."));
        oda.mock.push_when(|request| request.mentions("Delegate"), setback);
        oda.mock.respond(|_| Reply::text("Noted."));
        let prompt = editor.send_prompt(&session, "Delegate this");
        let log = oda.log_path(&session);
        oda_tests::wait_until("the first turn's end", || log.exists() && oda.read(&log).contains("turn/end"));
        gate.open();

        let turn = editor.turn(&prompt);
        assert!(turn.answer().ends_with("Noted."));
        assert_eq!(turn.response.pointer(field), Some(&expected), "{}", turn.response);
        assert_eq!(editor.prompt(&session, "And now?").stop_reason(), "end_turn");
    }
}
