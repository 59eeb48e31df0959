//! `oda plugin test` with the built-in adapters, and with fixtures that an author wrote.

use oda_tests::{Fixture, Output};
use serde_json::{Value, json};

const BODY: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"Ja\"},\"finish_reason\":\"stop\"}]}\r\n\r\n";

fn check_built_in(adapter: &str, last_case: &str) {
    let output = Fixture::new().run(&["plugin", "test", adapter]).success();
    assert!(output.stdout.contains(&format!("ok      {last_case}\n")), "{}", output.stdout);
}

#[test]
fn chat_completions_passes() {
    check_built_in("chat-completions", "Chat Completions text, sent back");
}

#[test]
fn responses_passes() {
    check_built_in("responses", "Responses text, sent back");
}

#[test]
fn messages_passes() {
    check_built_in("messages", "Messages text, sent back");
}

#[test]
fn gemini_passes() {
    check_built_in("gemini", "Gemini text, sent back");
}

#[test]
fn script_passes() {
    check_built_in("script", "answers at every step of a conversation");
}

fn test_with(body: Option<&str>, expected: &Value) -> Output {
    let oda = Fixture::new();
    oda.write("fixtures/mine.json", format!("\u{feff}{expected}\r\n"));
    if let Some(body) = body {
        oda.write("fixtures/mine.body", body);
    }
    oda.run(&["plugin", "test", "chat-completions", "--fixtures", "fixtures"])
}

#[test]
fn an_authors_fixtures_take_the_place_of_the_built_in_ones() {
    let output = test_with(Some(BODY), &json!({"content": [{"type": "text", "text": "Ja"}]})).success();
    assert!(
        output.stdout.contains("ok      fixture mine, split anywhere") && !output.stdout.contains("Chat Completions")
    );
}

#[test]
fn each_part_of_an_expectation_is_compared() {
    let content = json!([{"type": "text", "text": "Ja"}]);
    let cases = [
        (json!({"content": [{"type": "text", "text": "Nein"}]}), "whole: it gives the reply"),
        (json!({"content": content, "cutOff": true}), "whole: it says that `cutOff` is false"),
        (json!({"content": content, "usage": {"inputTokens": 1}}), "whole: it gives inputTokens as null"),
        (json!({"content": content, "replayed": ["signature"]}), "sent back: the model that made"),
        (json!({"content": content, "replayed": ["Ja"]}), "sent back: another model is sent"),
        (json!({"content": content, "status": 500}), "whole: it gives the failure SERVER"),
        (json!({"failure": "SERVER"}), "whole: it gives the reply"),
        (json!({"failure": "SERVER", "status": 500, "message": "busy"}), "whole: the failure SERVER"),
    ];
    for (expected, finding) in cases {
        let output = test_with(Some(BODY), &expected).failure().says("failed 1 of");
        assert!(output.stdout.contains(&format!("FAILED  fixture mine, {finding}")), "{}", output.stdout);
    }
}

#[test]
fn a_fixture_that_cannot_be_used_is_named() {
    test_with(None, &json!({"failure": "SERVER"})).failure().says("mine.body");
    test_with(Some(BODY), &json!({})).failure().says("fixture mine needs either `content` or `failure`");
    test_with(Some(BODY), &json!({"contents": []})).failure().says("mine.json").says("unknown field `contents`");
}
