//! Replies that arrive whole, odd or broken.

use oda_tests::{Api, Finish, Fixture, Gate, Reply, Role};
use serde_json::json;

use super::{failed_attempts, only_log, sse};

for_each_api!(
    text_reasoning_and_usage_are_recorded,
    missing_usage_is_not_zero,
    text_is_passed_on_before_the_reply_ends,
    a_stream_that_closes_early_is_retried,
    a_stream_that_always_closes_early_fails,
    a_silent_stream_times_out,
    an_error_inside_a_stream_is_retried,
    a_garbled_event_is_retried,
    an_empty_reply_is_retried,
    harmless_events_are_skipped,
    a_refused_reply_is_not_retried,
    a_reply_cut_by_the_token_limit_is_no_answer,
);

fn text_reasoning_and_usage_are_recorded(api: Api) {
    let oda = Fixture::with_api(api);
    oda.mock.push(Reply::reasoning("Let me think.").and_text("Grüße, ").and_text("内 🌍").usage(40, 3));
    assert_eq!(oda.run(&["run", "Greet me"]).success().says("Let me think.").stdout, "Grüße, 内 🌍\n");

    let log = only_log(&oda);
    let reply = &log.find_last("assistant/message")["data"];
    let blocks = json!([{"type": "reasoning", "text": "Let me think."}, {"type": "text", "text": "Grüße, 内 🌍"}]);
    assert_eq!(reply["message"]["content"], blocks);
    assert_eq!((&reply["usage"]["inputTokens"], &reply["usage"]["outputTokens"]), (&json!(40), &json!(3)));
    let request = oda.mock.last_request();
    assert_eq!((request.model.as_str(), request.texts(Role::User)[0]), ("model", "Greet me"));
    assert_eq!(request.system, log.find_last("system/message")["data"]["message"]["content"][0]["text"]);
}

fn missing_usage_is_not_zero(api: Api) {
    let oda = Fixture::with_api(api);
    oda.mock.push(Reply::text("Hello.").without_usage());
    oda.run(&["run", "Hi"]).success();
    assert_eq!(only_log(&oda).find_last("assistant/message")["data"].get("usage"), None);
}

fn text_is_passed_on_before_the_reply_ends(api: Api) {
    let oda = Fixture::with_api(api);
    let gate = Gate::new();
    oda.mock.push(Reply::text("Early").and_wait(&gate).and_text(", late."));
    let mut sdk = oda.sdk_with(&["sdk"], json!({"stream": true}));
    let receipt = sdk.send_prompt("s", "Hi");
    assert_eq!(sdk.wait_for_method("session.delta")["params"]["text"], "Early");
    gate.open();
    assert_eq!(sdk.wait_idle(&receipt).answer(), "Early, late.");
}

fn a_stream_that_closes_early_is_retried(api: Api) {
    check_retried(&Fixture::with_api(api), fragment().then_close(), "TRANSPORT");
}

fn a_stream_that_always_closes_early_fails(api: Api) {
    let oda = Fixture::with_api(api);
    oda.mock.respond(|_| fragment().then_close());
    assert_eq!(oda.run(&["run", "Hi"]).failure().says("oda: TRANSPORT: ").stdout, "");
    assert!(only_log(&oda).all("assistant/message").is_empty());
}

fn a_silent_stream_times_out(api: Api) {
    let oda = Fixture::with_api(api);
    oda.config("retry = { idle_timeout_ms = 100, max_retries = 1 }");
    oda.mock.respond(|_| fragment().then_stall());
    assert_eq!(oda.run(&["run", "Hi"]).failure().says("oda: TIMEOUT: ").stdout, "");
    let log = only_log(&oda);
    assert_eq!(failed_attempts(&log), ["TIMEOUT", "TIMEOUT"]);
    assert!(log.all("assistant/message").is_empty());
}

fn an_error_inside_a_stream_is_retried(api: Api) {
    let oda = Fixture::with_api(api);
    check_retried(&oda, fragment().and_error("the engine is busy"), "SERVER");
    let failure = only_log(&oda).find_last("assistant/attempt")["data"]["failure"].to_string();
    assert!(failure.contains("the engine is busy"), "{failure}");
}

fn a_garbled_event_is_retried(api: Api) {
    check_retried(&Fixture::with_api(api), fragment().and_raw("data: {\"lost\n\n").and_text("wer."), "SERVER");
}

fn an_empty_reply_is_retried(api: Api) {
    check_retried(&Fixture::with_api(api), Reply::empty(), "EMPTY_RESPONSE");
}

fn harmless_events_are_skipped(api: Api) {
    let oda = Fixture::with_api(api);
    let odd = sse(match api {
        Api::ChatCompletions => vec![
            json!({"prompt_filter_results": []}),
            json!({"choices": []}),
            json!({"choices": [{"index": 0}]}),
            json!({"choices": [{"delta": {"content": null, "tool_calls": null}, "finish_reason": null}], "usage": null}),
        ],
        Api::Responses => {
            vec![json!({"type": "response.in_progress"}), json!({"type": "response.novelty", "delta": 7})]
        }
        Api::Messages => vec![json!({"type": "ping"}), json!({"type": "novelty", "index": "none"})],
        Api::Gemini => vec![json!({"modelVersion": "model"}), json!({"candidates": []}), json!({"candidates": [{}]})],
    });
    oda.mock.push(Reply::text("One").and_raw(": keep-alive\r\n\r\nid: 7\n\n").and_raw(odd).and_text(" piece."));
    assert_eq!(oda.run(&["run", "Hi"]).success().stdout, "One piece.\n");
}

fn a_refused_reply_is_not_retried(api: Api) {
    let oda = Fixture::with_api(api);
    oda.mock.push(fragment().finish(Finish::Refusal));
    assert_eq!(oda.run(&["run", "Hi"]).failure().says("oda: REFUSAL: ").stdout, "");
}

fn a_reply_cut_by_the_token_limit_is_no_answer(api: Api) {
    let oda = Fixture::with_api(api);
    oda.mock.push(fragment().finish(Finish::MaxTokens));
    assert_eq!(oda.run(&["run", "Hi"]).failure().stdout, "");
    let log = only_log(&oda);
    assert_eq!((log.reason(), log.answer().as_str()), (&json!({"kind": "max-tokens"}), "Half an ans"));
}

#[test]
fn a_response_that_ends_cleanly_without_an_end_marker_is_no_answer() {
    let events = sse([json!({"choices": [{"delta": {"content": "Half an ans"}}]})]);
    check_retried(&Fixture::new(), Reply::raw(events), "TRANSPORT");
}

#[test]
fn a_stream_may_be_split_anywhere() {
    let events = sse([json!({"choices": [{"delta": {"content": "内 🌍"}, "finish_reason": "stop"}]})]);
    let stream = (events + "data:[DONE]\n\n").replace('\n', "\r\n");
    let oda = Fixture::new();
    oda.mock.push(stream.bytes().fold(Reply::raw(""), |reply, byte| reply.and_raw([byte])));
    assert_eq!(oda.run(&["run", "Hi"]).success().stdout, "内 🌍\n");
}

fn fragment() -> Reply {
    Reply::text("Half ").and_text("an ans")
}

/// The broken reply is discarded under `code`, and the same request is made again.
#[track_caller]
fn check_retried(oda: &Fixture, broken: Reply, code: &str) {
    oda.mock.script([broken, Reply::text("The whole answer.")]);
    assert_eq!(oda.run(&["run", "Hi"]).success().stdout, "The whole answer.\n");
    let log = only_log(oda);
    assert_eq!(failed_attempts(&log), [code]);
    assert_eq!(log.all("assistant/message").len(), 1);
    let requests = oda.mock.requests();
    assert_eq!(requests[0].body, requests[1].body);
}

#[test]
fn oddly_shaped_chat_chunks_are_understood() {
    let oda = Fixture::new();
    let parts = json!([{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"type": "text", "text": "b"}, "c"]);
    oda.mock.push(Reply::raw(sse([
        json!(null),
        json!({"choices": [null]}),
        json!({"choices": [{"delta": {"content": "a", "tool_calls": [null]}}], "error": {}}),
        json!({"choices": [{"delta": {"content": parts}, "error": "", "finish_reason": "stop"}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 3.0, "completion_tokens": 2.0}}),
    ])));
    assert_eq!(oda.run(&["run", "Hi"]).success().says("Hm.").stdout, "abc\n");
    let log = only_log(&oda);
    assert_eq!(log.find_last("assistant/message")["data"]["usage"]["inputTokens"], 3);
}

#[test]
fn chat_calls_with_one_index_and_no_ids_stay_apart() {
    let oda = Fixture::answering();
    let fragments = [
        ("bash", r#"{"command":"echo 1"}"#),
        ("bash", ""),
        ("", r#"{"command":"#),
        ("bash", r#""echo 2"}"#),
        ("bash", r#"{"command":"echo 3"}"#),
        ("bash", ""),
        ("job_list", "{}"),
    ];
    let chunks = fragments.map(|(name, arguments)| {
        let call = json!({"index": 0, "id": "", "function": {"name": name, "arguments": arguments}});
        json!({"choices": [{"delta": {"tool_calls": [call]}}]})
    });
    oda.mock.push(Reply::raw(sse(chunks.into_iter().chain([json!({"choices": [{"finish_reason": "stop"}]})]))));
    oda.run(&["run", "Hi"]).success();
    let request = oda.mock.last_request();
    assert_eq!((request.tool_results().len(), &request.tool_results()[..3]), (4, &["1\n", "2\n", "3\n"][..]));
}
