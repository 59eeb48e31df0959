//! The `sdk` and `sdk-minimal` profiles, driven as a program drives them.

mod approvals;
mod connection;
mod events;
mod manual;
mod minimal;
mod sessions;

use oda_tests::Client;
use serde_json::{Value, json};

/// Makes a request that has to be refused with this code, by a one-line message that names `culprit`.
#[track_caller]
fn refused(client: &mut Client, method: &str, params: Value, code: i64, culprit: &str) -> Value {
    let error = client.refusal(method, params);
    let message = error["message"].as_str().unwrap();
    assert!(error["code"] == code && message.contains(culprit) && !message.contains('\n'), "{method}: {error}");
    error
}

fn text_prompt(session: &str, text: &str) -> Value {
    json!({"sessionId": session, "contentBlocks": [{"type": "text", "text": text}]})
}

/// Each event's type and each status so far, in the order sent.
fn timeline(client: &mut Client) -> Vec<String> {
    let params = client.frames().iter().map(|frame| &frame["params"]);
    params.filter_map(|it| it["event"]["type"].as_str().or(it["status"].as_str())).map(str::to_owned).collect()
}
