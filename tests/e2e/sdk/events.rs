//! Which notifications a turn brings, and in what order.

use std::collections::BTreeSet;

use oda_tests::{Events, Finish, Fixture, Gate, Reply, Role, SESSION, guest};
use serde_json::{Value, json};

use super::timeline;

const OPENING: &str = "agent/inbox/spliced running turn/start agent/inbox/spliced step/start user/message";

/// Plays `replies` in a session's second turn, and checks what follows the opening.
#[track_caller]
fn check(replies: impl IntoIterator<Item = Reply>, expected: &str) -> Events {
    let oda = Fixture::new();
    oda.mock.push(Reply::text("First."));
    let mut sdk = oda.sdk();
    sdk.prompt(SESSION, "One");
    let before = timeline(&mut sdk).len();
    oda.mock.script(replies);
    let events = sdk.prompt(SESSION, "Two");
    assert_eq!(timeline(&mut sdk)[before..].join(" "), format!("{OPENING} {expected} step/end turn/end idle"));
    assert_eq!(sdk.events(SESSION), oda.log(SESSION));

    oda.mock.push(Reply::text("Still usable."));
    assert_eq!(sdk.prompt(SESSION, "Three").answer(), "Still usable.");
    events
}

#[test]
fn the_first_turn_also_logs_all_that_the_model_is_told() {
    let oda = Fixture::new();
    oda.write("AGENTS.md", "Be brief.");
    oda.env("ODA_PRIMARY_RUNTIME", "");
    oda.mock.push(Reply::reasoning("Hmm.").and_text("Hello.").usage(40, 3));
    let mut sdk = oda.sdk();
    let receipt = sdk.send_prompt(SESSION, "Please say hello to the world");
    sdk.wait_idle(&receipt);
    let expected = "sandbox/mode agent/inbox/spliced running turn/start agent/inbox/spliced step/start system/message \
        user/message user/message user/message request/header request/context session/title assistant/message \
        step/end turn/end idle";
    assert_eq!(timeline(&mut sdk).join(" "), expected);

    let events = sdk.events(SESSION);
    assert!(events.iter().enumerate().all(|(seq, event)| event["seq"] == seq && event["time"].is_u64()));
    let messages = events.all("user/message");
    let sources: Vec<&Value> = messages.iter().map(|event| &event["data"]["source"]["kind"]).collect();
    assert_eq!(sources, ["user", "runtime-context", "agent-instructions"]);
    assert_eq!((&messages[0]["data"]["id"], &messages[0]["surfaceOp"]), (&json!(receipt.message_id), &json!("append")));
    assert_eq!(events.find_last("session/title")["data"]["title"], "Please say hello to the");
    let reply = &events.find_last("assistant/message")["data"];
    assert_eq!(
        reply["message"]["content"],
        json!([{"type": "reasoning", "text": "Hmm."}, {"type": "text", "text": "Hello."}])
    );
    assert_eq!((&reply["usage"]["inputTokens"], &reply["usage"]["outputTokens"]), (&json!(40), &json!(3)));

    // A client that asked for no addition sees the base protocol.
    let methods: BTreeSet<&str> = sdk.frames().iter().filter_map(|frame| frame["method"].as_str()).collect();
    assert_eq!(methods, BTreeSet::from(["session.event", "session.status"]));
}

#[test]
fn text() {
    assert_eq!(*check([Reply::text("Hi.")], "assistant/message").reason(), json!({"kind": "completed"}));
}

#[test]
fn tools() {
    let calls = Reply::bash("echo 1").and_call("bash", json!({"command": "echo 2"}));
    let expected =
        "assistant/message tool/call tool/result tool/call tool/result step/end step/start assistant/message";
    let events = check([calls, Reply::text("Done.")], expected);
    for (call, result) in events.all("tool/call").iter().zip(events.all("tool/result")) {
        assert_eq!(result["sourceEventSeqs"], json!([call["seq"]]));
        assert_eq!(result["data"]["message"]["toolCallId"], call["data"]["callId"]);
    }
}

#[test]
fn a_failure() {
    let events = check([Reply::error(401, "no")], "assistant/attempt");
    assert_eq!(
        *events.reason(),
        json!({"kind": "error", "error": events.find_last("assistant/attempt")["data"]["failure"]})
    );
    assert_eq!((&events.reason()["error"]["code"], &events.reason()["error"]["status"]), (&json!("AUTH"), &json!(401)));
}

#[test]
fn the_token_limit() {
    let reply = Reply::text("So").and_call("bash", json!({"command": "ls"})).finish(Finish::MaxTokens);
    assert_eq!(*check([reply], "assistant/message").reason(), json!({"kind": "max-tokens"}));
}

#[test]
fn retries() {
    let replies = [Reply::error(500, "busy"), Reply::error(429, "slow down"), Reply::text("Hi.")];
    check(replies, &format!("{}assistant/message", "assistant/attempt llm/retry llm/retry-started ".repeat(2)));
}

#[test]
fn the_operator_may_accept_the_token_limit() {
    let oda = Fixture::new();
    oda.env("ODA_MAX_TOKENS_AS_SUCCESS", "true").mock.respond(|_| Reply::text("So").finish(Finish::MaxTokens));
    for profile in ["sdk", "sdk-minimal"] {
        let events = oda.sdk_with(&[profile], json!({})).prompt(profile, "Hello");
        assert_eq!(*events.reason(), json!({"kind": "max-tokens", "accepted": true}));
    }
}

#[test]
fn a_cancel_keeps_the_partial_text_and_drops_waiting_prompts() {
    let oda = Fixture::new();
    oda.mock.script([Reply::text("Half").then_stall(), Reply::text("Next.")]);
    let mut sdk = oda.sdk_with(&["sdk"], json!({"stream": true}));
    let receipt = sdk.send_prompt(SESSION, "One");
    sdk.wait_for_method("session.delta");
    sdk.send_prompt(SESSION, "Dropped");
    assert_eq!(sdk.call("session/cancel", json!({"sessionId": SESSION})), json!({}));
    let events = sdk.wait_idle(&receipt);
    assert_eq!(*events.reason(), json!({"kind": "aborted", "reason": {"kind": "user"}}));
    assert_eq!(
        (events.answer().as_str(), &events.find_last("assistant/message")["data"]["interrupted"]),
        ("Half", &json!(true))
    );
    assert_eq!(events.find_last("agent/inbox/spliced")["data"]["removedCount"], 1);

    // It does nothing to an idle session.
    let before = timeline(&mut sdk);
    sdk.call("session/cancel", json!({"sessionId": SESSION}));
    assert_eq!(timeline(&mut sdk), before);
    assert_eq!(sdk.prompt(SESSION, "Two").answer(), "Next.");
    assert!(!oda.mock.last_request().mentions("Dropped"));
}

#[test]
fn prompts_during_a_turn_get_turns_of_their_own_with_no_idle_between() {
    let oda = Fixture::new();
    let gate = Gate::new();
    oda.mock.script([Reply::empty().and_wait(&gate).and_call("job_list", json!({})), Reply::text("1")]);
    oda.mock.script([Reply::text("2"), Reply::text("3")]);
    let mut sdk = oda.sdk();
    let first = sdk.send_prompt(SESSION, "Prompt one");
    gate.wait_until_reached();
    sdk.send_prompt(SESSION, "Prompt two");
    sdk.send_prompt(SESSION, "Prompt three");
    gate.open();
    assert_eq!(sdk.wait_idle(&first).all("turn/end").len(), 3);
    assert_eq!(sdk.notifications("session.status").len(), 2);
    let prompts_seen = |request: &oda_tests::Request| {
        request.texts(Role::User).iter().filter(|text| text.starts_with("Prompt")).count()
    };
    assert_eq!(oda.mock.requests().iter().map(|request| prompts_seen(request)).collect::<Vec<_>>(), [1, 1, 2, 3]);
}

#[test]
fn deltas_name_the_attempt_that_commits_or_discards_them() {
    let oda = Fixture::new();
    let gate = Gate::new();
    oda.mock.script([Reply::text("Lost").and_wait(&gate).then_close(), Reply::reasoning("Hmm.").and_text("Kept")]);
    let mut sdk = oda.sdk_with(&["sdk"], json!({"stream": true}));
    let receipt = sdk.send_prompt(SESSION, "Hello");
    sdk.wait_for_method("session.delta");
    gate.open();
    let events = sdk.wait_idle(&receipt);
    let lost = &events.find_last("assistant/attempt")["data"]["messageId"];
    let kept = &events.find_last("assistant/message")["data"]["message"]["id"];
    let expected = [(lost, "text", "Lost"), (kept, "reasoning", "Hmm."), (kept, "text", "Kept")].map(|(id, kind, text)| {
        json!({"sessionId": SESSION, "turn": 1, "step": 1, "messageId": id, "kind": kind, "text": text})
    });
    assert_eq!(sdk.notifications("session.delta"), expected);
    assert_ne!(lost, kept);
}

#[test]
fn deltas_of_a_reply_that_a_check_refuses_are_discarded() {
    let oda = Fixture::answering();
    oda.config(&format!("plugins.censor.path = {:?}", guest("censor")));
    let mut sdk = oda.sdk_with(&["sdk"], json!({"stream": true}));
    let events = sdk.prompt(SESSION, "Hello");
    let [delta] = sdk.notifications("session.delta").try_into().unwrap();
    let attempt = &events.find_last("assistant/attempt")["data"];
    assert_eq!((&attempt["messageId"], &attempt["failure"]["code"]), (&delta["messageId"], &json!("INVARIANT")));
    assert!(events.all("assistant/message").is_empty());
    sdk.shutdown();
    oda.run(&["sessions", "verify", SESSION]).success();
}
