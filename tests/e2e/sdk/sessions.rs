//! Session ids, content blocks, and closing and resuming.

use std::process::Stdio;

use oda_tests::{Client, Fixture, Gate, Process, Reply, Role, SESSION, Signal};
use serde_json::{Value, json};

use super::{refused, text_prompt};

/// A one-pixel PNG, padded with zeros to at least this size.
fn image(bytes: usize) -> Value {
    let pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJgggAA";
    let data = format!("{pixel}{}", "AAAA".repeat((bytes - 72).div_ceil(3)));
    json!({"type": "image", "mimeType": "image/png", "data": data})
}

#[test]
fn unusable_ids_and_blocks_are_refused_and_nothing_is_stored() {
    let oda = Fixture::new();
    oda.config("providers.mock.models.sighted.images = true");
    let mut sdk = oda.sdk_with(&["sdk"], json!({"model": "sighted"}));
    for id in ["", "../escape", ".hidden", "two words", &"x".repeat(129)] {
        refused(&mut sdk, "session/prompt", text_prompt(id, "Hello"), -32602, "session id");
    }
    let prompt = |blocks| json!({"sessionId": SESSION, "contentBlocks": blocks});
    for (blocks, culprit) in [
        (json!([]), "empty"),
        (json!([{"type": "text", "text": " \n"}]), "empty"),
        (json!([{"type": "text"}]), "text"),
        (json!([{"type": "reasoning", "text": "Mine"}]), "reasoning"),
        (json!([{"type": "image", "mimeType": "image/png", "data": "%%"}]), "image"),
        (json!(vec![image(100); 21]), "20"),
        (json!([image((20 << 20) + 1)]), "20 MiB"),
    ] {
        refused(&mut sdk, "session/prompt", prompt(blocks), -32602, culprit);
    }
    refused(&mut oda.sdk(), "session/prompt", prompt(json!([image(100)])), -32602, "image");
    assert_eq!((oda.session_ids().len(), sdk.events(SESSION).len()), (0, 0));
}

#[test]
fn a_prompt_near_the_line_limit_reaches_the_model() {
    let oda = Fixture::new();
    oda.config("providers.mock.models.model.images = true").mock.push(Reply::text("Pictures."));
    // Writing and reading this much through `Value` would take an unoptimised test many seconds.
    let mut client = Client::new(Process::spawn(oda.command(&["sdk"]).stdout(Stdio::null())));
    client.send("initialize", oda.handshake());
    let blocks = vec![image(5 << 19).to_string(); 19].join(",");
    let params = format!(r#"{{"sessionId":"{SESSION}","contentBlocks":[{blocks}]}}"#);
    assert!(params.len() > 63 << 20);
    client.send_line(format!(r#"{{"jsonrpc":"2.0","id":2,"method":"session/prompt","params":{params}}}"#));
    let request = oda.mock.wait_for_requests(1).remove(0);
    assert_eq!(request.messages.iter().map(|message| message.images.len()).sum::<usize>(), 19);
    client.finish().success();
}

#[test]
fn a_closed_session_is_unlocked_and_a_prompt_resumes_it() {
    let oda = Fixture::new();
    oda.mock.script([Reply::empty().then_stall(), Reply::text("Two."), Reply::text("Three.")]);
    let (mut first, mut second) = (oda.sdk(), oda.sdk());
    let receipt = first.send_prompt(SESSION, "One");
    oda.mock.wait_for_requests(1);
    let error = refused(&mut second, "session/prompt", text_prompt(SESSION, "Mine"), -32603, "another process");
    assert_eq!(error["data"]["code"], "SESSION_LOCKED");
    for _ in 0..2 {
        assert_eq!(first.call("session/close", json!({"sessionId": SESSION})), json!({}));
    }
    assert_eq!(*first.wait_idle(&receipt).reason(), json!({"kind": "aborted", "reason": {"kind": "disposed"}}));

    let stored = oda.log(SESSION).len();
    let events = second.prompt(SESSION, "Two");
    assert_eq!((&events[0]["seq"], &events.find_last("turn/end")["data"]["turn"]), (&json!(stored), &json!(2)));
    assert_eq!(events.find_last("request/header")["data"]["reason"], "resume");
    second.shutdown();
    assert_eq!(first.prompt(SESSION, "Three").answer(), "Three.");
    assert_eq!(oda.mock.last_request().texts(Role::Assistant), ["Two."]);
}

#[test]
fn a_resume_opens_only_a_stored_session_of_this_folder_and_replays_nothing() {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::text("Yes."));
    let session = oda.run(&["run", "Hello"]).success().session_id();
    let params = json!({"sessionId": session});

    let mut elsewhere = oda.sdk_with(&["sdk"], json!({"cwd": oda.outside}));
    for folder in [&oda.outside, &oda.workspace] {
        refused(&mut elsewhere, "session/resume", params.clone(), -32602, folder.to_str().unwrap());
    }
    let mut sdk = oda.sdk();
    refused(&mut sdk, "session/resume", json!({"sessionId": "nobody"}), -32602, "nobody");
    for _ in 0..2 {
        assert_eq!(sdk.call("session/resume", params.clone()), json!({}));
    }
    assert_eq!(sdk.frames().len(), 4);
    oda.run(&["run", "--session-id", &session, "Mine"]).failure().says("another process");
}

#[test]
fn a_receipted_prompt_survives_a_kill() {
    let oda = Fixture::new();
    oda.mock.push(Reply::empty().then_stall());
    oda.mock.respond(|_| Reply::text("Yes."));
    let mut sdk = oda.sdk();
    sdk.send_prompt(SESSION, "Running");
    oda.mock.wait_for_requests(1);
    sdk.send_prompt(SESSION, "Waiting");
    sdk.signal(Signal::KILL);
    sdk.wait();

    oda.sdk().prompt(SESSION, "Later");
    let request = oda.mock.last_request();
    let mut prompts = request.texts(Role::User);
    prompts.retain(|text| ["Running", "Waiting", "Later"].contains(text));
    assert_eq!(prompts, ["Running", "Waiting", "Later"]);
    assert_eq!(oda.log(SESSION).all("turn/end")[0]["data"]["reason"], json!({"kind": "interrupted"}));
}

#[test]
fn sessions_run_independently() {
    let oda = Fixture::new();
    let gate = Gate::new();
    oda.mock.script([Reply::empty().and_wait(&gate).and_text("Slow."), Reply::text("Quick.")]);
    let mut sdk = oda.sdk();
    let slow = sdk.send_prompt("slow", "Take your time");
    gate.wait_until_reached();
    assert_eq!(sdk.prompt("quick", "Hurry").answer(), "Quick.");
    assert!(!oda.mock.last_request().mentions("Take your time"));
    sdk.call("session/close", json!({"sessionId": "quick"}));
    gate.open();
    assert_eq!(sdk.wait_idle(&slow).answer(), "Slow.");
}

#[test]
fn pipelined_prompts_create_their_session_once_and_keep_their_order() {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::text("Yes."));
    let mut sdk = oda.sdk();
    let texts: Vec<String> = (0..10).map(|number| format!("Prompt {number}")).collect();
    for text in &texts {
        sdk.send("session/prompt", text_prompt(SESSION, text));
    }
    let requests = oda.mock.wait_for_requests(texts.len());
    let mut seen = requests[9].texts(Role::User);
    seen.retain(|text| text.starts_with("Prompt"));
    assert_eq!(seen, texts);
}

#[test]
fn a_thousand_prompts_may_wait_and_no_more() {
    let oda = Fixture::answering();
    oda.mock.push(Reply::empty().then_stall());
    let mut sdk = oda.sdk_with(&["sdk", "--ephemeral"], json!({}));
    sdk.send_prompt(SESSION, "Running");
    oda.mock.wait_for_requests(1);
    for _ in 0..1000 {
        sdk.send_prompt(SESSION, "Waiting");
    }
    refused(&mut sdk, "session/prompt", text_prompt(SESSION, "One more"), -32602, "1000 prompts wait");
    assert_eq!(sdk.prompt("other", "Hello").answer(), "Done.");
    sdk.call("session/cancel", json!({"sessionId": SESSION}));
    sdk.wait_for_event(SESSION, "turn/end");
    assert_eq!(sdk.prompt(SESSION, "Again").answer(), "Done.");
}
