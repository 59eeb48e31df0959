//! The mock is only worth something if it refuses what it claims to. Each case spoils one thing in a valid request.

use serde_json::{Value, json};

use super::http::Incoming;
use super::replay::Ledger;
use super::rules::Rules;
use super::{Api, KEY, Request, view};

const SIGNATURE: &str = "Signed+/00000001";

#[test]
fn valid_requests_are_served() {
    for api in Api::ALL {
        assert_eq!(judge(&rules(), api, conversation(api)), Ok(()), "{api:?}");
    }
}

#[test]
fn chat_completions_refuses() {
    check(Api::ChatCompletions, "/messages/2", json!({"role": "user", "content": "Hi"}), "have no result");
    check(Api::ChatCompletions, "/messages/2/tool_call_id", json!("other"), "answers no open call");
    check(Api::ChatCompletions, "/messages/1/tool_calls/0/function/arguments", json!("{\"a"), "not JSON");
    check(Api::ChatCompletions, "/messages/1/tool_calls/0/function/arguments", json!("[]"), "not an object");
    check(Api::ChatCompletions, "/messages/0/content", json!(""), "is empty");
    check(Api::ChatCompletions, "/tools/0/function/name", json!("docs.find"), "not valid");
    let call = &conversation(Api::ChatCompletions)["messages"][1]["tool_calls"][0];
    check(Api::ChatCompletions, "/messages/1/tool_calls", json!([call, call]), "is repeated");
}

#[test]
fn responses_refuses() {
    check(Api::Responses, "/store", json!(true), "`store`");
    check(Api::Responses, "/input/3/call_id", json!("other"), "answers no open call");
    check(Api::Responses, "/input/1/encrypted_content", json!("Signed"), "never issued");
    check(Api::Responses, "/input/1", json!({"role": "assistant", "content": "Hm."}), "not sent back");
    check(Api::Responses, "/model", json!("sibling"), "another model");
}

#[test]
fn messages_refuses() {
    check(Api::Messages, "/max_tokens", Value::Null, "`max_tokens`");
    check(Api::Messages, "/messages/0/content", json!(" "), "blank");
    check(Api::Messages, "/messages/1/content/0/thinking", json!("Aha."), "was changed");
    check(Api::Messages, "/messages/1/content/0/signature", json!(""), "no signature");
    check(Api::Messages, "/messages/1/content/0", json!({"type": "text", "text": "Hm."}), "not sent back");
    check(Api::Messages, "/messages/0/content", json!("Reworded"), "bound to a different conversation");
    check(Api::Messages, "/tools/0/name", json!("other"), "bound to a different conversation");
    check(Api::Messages, "/messages/1/content/1/id", json!("functions.ls:0"), "not valid");
}

#[test]
fn gemini_refuses() {
    check(Api::Gemini, "/contents/1/parts/0/thoughtSignature", Value::Null, "no `thoughtSignature`");
    check(Api::Gemini, "/contents/1/parts/0/thoughtSignature", json!("skip_thought_signature_validator"), "not sent");
    check(Api::Gemini, "/contents/2/parts/0/functionResponse/name", json!("other"), "out of order");
    check(Api::Gemini, "/contents/2/parts/0", json!({"text": "Hi"}), "not all answered");
}

#[test]
fn the_key_and_the_window_are_enforced() {
    for api in Api::ALL {
        let wrong_key = judge(&Rules { key: Some("another".into()), ..rules() }, api, conversation(api));
        assert!(wrong_key.unwrap_err().contains("does not hold the key"));
        let too_long = judge(&Rules { window: Some(1), ..rules() }, api, conversation(api));
        assert_eq!(too_long, Err(api.overflow_message(read(api, &conversation(api)).unwrap().tokens(), 1)));
    }
}

#[track_caller]
fn check(api: Api, pointer: &str, spoiled: Value, reason: &str) {
    let mut body = conversation(api);
    *body.pointer_mut(pointer).unwrap() = spoiled;
    let refusal = judge(&rules(), api, body).unwrap_err();
    assert!(refusal.contains(reason), "{refusal}");
}

fn rules() -> Rules {
    Rules { key: Some(KEY.into()), ..Rules::default() }
}

/// Judges a request that follows the reply in [`conversation`].
fn judge(rules: &Rules, api: Api, body: Value) -> Result<(), String> {
    let mut ledger = Ledger::default();
    if api != Api::ChatCompletions {
        let mut first = read(api, &conversation(api))?;
        first.messages.truncate(1);
        let signature = ledger.sign(&first, "Hm.");
        ledger.tie("c1", &[signature]);
    }
    let request = read(api, &body)?;
    rules.check(&request).map_err(|refusal| refusal.message)?;
    ledger.check(&request)
}

fn read(api: Api, body: &Value) -> Result<Request, String> {
    let target = match api {
        Api::ChatCompletions => "/chat/completions",
        Api::Responses => "/responses",
        Api::Messages => "/v1/messages",
        Api::Gemini => "/v1beta/models/m:streamGenerateContent?alt=sse",
    };
    let (key_header, key) = api.key_header(KEY);
    let headers = [("content-type", "application/json"), ("anthropic-version", "2023-06-01"), (key_header, &key)];
    let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    view::read(Incoming { method: "POST".into(), target: target.into(), headers, body: body.to_string().into() }, 1)
}

/// A prompt, a reply with signed reasoning and a call, and the call's result.
fn conversation(api: Api) -> Value {
    let (prompt, schema) = (json!({"role": "user", "content": "Go"}), json!({"type": "object"}));
    match api {
        Api::ChatCompletions => json!({
            "model": "m", "stream": true, "tools": [{"function": {"name": "ls", "parameters": schema}}],
            "messages": [
                prompt,
                {"role": "assistant", "tool_calls": [
                    {"id": "c1", "type": "function", "function": {"name": "ls", "arguments": "{}"}},
                ]},
                {"role": "tool", "tool_call_id": "c1", "content": "ok"},
            ],
        }),
        Api::Responses => json!({
            "model": "m", "stream": true, "store": false, "tools": [{"name": "ls", "parameters": schema}],
            "input": [
                prompt,
                {"type": "reasoning", "summary": [], "encrypted_content": SIGNATURE},
                {"type": "function_call", "call_id": "c1", "name": "ls", "arguments": "{}"},
                {"type": "function_call_output", "call_id": "c1", "output": "ok"},
            ],
        }),
        Api::Messages => json!({
            "model": "m", "stream": true, "max_tokens": 100, "tools": [{"name": "ls", "input_schema": schema}],
            "messages": [
                prompt,
                {"role": "assistant", "content": [
                    {"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE},
                    {"type": "tool_use", "id": "c1", "name": "ls", "input": {}},
                ]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "ok"}]},
            ],
        }),
        Api::Gemini => json!({
            "contents": [
                {"role": "user", "parts": [{"text": "Go"}]},
                {"role": "model", "parts": [
                    {"functionCall": {"id": "c1", "name": "ls", "args": {}}, "thoughtSignature": SIGNATURE},
                ]},
                {"role": "user", "parts": [{"functionResponse": {"name": "ls", "response": {"output": "ok"}}}]},
            ],
        }),
    }
}
