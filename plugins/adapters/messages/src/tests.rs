use oda_guest::{
    adapter::{
        AdapterSettings,
        testing::{Trial, picture, settings, stream},
    },
    events::{Block, Message},
};
use serde_json::{Value, json};

use crate::Messages;

const REASONING: &str = include_str!("../fixtures/reasoning.body");

fn trial(options: Value) -> Trial<Messages> {
    Trial::new(settings(options)).unwrap()
}

/// The types of the blocks in each reply, when a new instance is given `history`.
fn replies(settings: AdapterSettings, history: &[Message]) -> Vec<String> {
    let mut trial = Trial::<Messages>::new(settings).unwrap();
    trial.history = history.to_vec();
    let body = trial.request().body;
    let replies = body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant");
    let types = |message: &Value| {
        let blocks = message["content"].as_array().unwrap();
        blocks.iter().map(|block| block["type"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    replies.map(types).collect()
}

#[test]
fn damaged_streams_end_in_one_outcome() {
    trial(json!({})).survive_damage("fixtures");
}

#[test]
fn an_effort_is_sent_as_the_model_takes_it() {
    let cases = [
        ("adaptive", "max", 9000, json!({"type": "adaptive", "display": "summarized"}), json!({"effort": "max"})),
        ("enabled", "high", 9000, json!({"type": "enabled"}), json!({"effort": "high"})),
        ("enabled", "off", 9000, json!({"type": "disabled"}), Value::Null),
        ("budget", "low", 9000, json!({"type": "enabled", "budget_tokens": 2048}), Value::Null),
        ("budget", "high", 9000, json!({"type": "enabled", "budget_tokens": 4500}), Value::Null),
        ("budget", "high", 1024, Value::Null, Value::Null),
    ];
    for (style, effort, cap, thinking, output_config) in cases {
        let (max_tokens, reasoning_effort) = (Some(cap), Some(effort.to_owned()));
        let settings = AdapterSettings { max_tokens, reasoning_effort, ..settings(json!({"thinking": style})) };
        let body = Trial::<Messages>::new(settings).unwrap().request().body;
        assert_eq!((&body["thinking"], &body["output_config"]), (&thinking, &output_config), "{style} {effort}");
    }
}

#[test]
fn the_default_cap_leaves_room_in_the_window() {
    for (context_window, cap) in [(0, 8192), (8192, 2048), (200_000, 8192)] {
        let settings = AdapterSettings { context_window, ..settings(json!({})) };
        assert_eq!(Trial::<Messages>::new(settings).unwrap().request().body["max_tokens"], cap);
    }
}

#[test]
fn caching_is_asked_for_unless_it_is_off() {
    let body = trial(json!({"cache": "1h"})).request().body;
    let mark = json!({"type": "ephemeral", "ttl": "1h"});
    assert_eq!((&body["cache_control"], &body["system"][0]["cache_control"]), (&mark, &mark));
    assert!(!trial(json!({"cache": "off"})).request().body.to_string().contains("cache_control"));
}

#[test]
fn thinking_goes_back_exactly_and_in_order() {
    let mut trial = trial(json!({}));
    trial.step(REASONING);
    trial.answer_calls(&[picture()]);
    let messages = &trial.request().body["messages"];
    let expected = json!([
        {"type": "thinking", "thinking": "Let me think.", "signature": "U2lnbmVk"},
        {"type": "redacted_thinking", "data": "SGlkZGVu"},
        {"type": "tool_use", "id": "toolu_a", "name": "bash", "input": {"command": "ls"}},
    ]);
    assert_eq!(messages[1]["content"], expected);
    assert_eq!(messages[2]["content"][0]["content"][0]["source"]["data"], "UE5H");
}

#[test]
fn thinking_is_dropped_once_anything_before_it_has_changed() {
    const KEPT: &str = "thinking redacted_thinking tool_use";
    let mut trial = trial(json!({}));
    for _ in 0..2 {
        trial.step(REASONING);
        trial.answer_calls(&[Block::text("long")]);
    }
    let same = || settings(json!({}));
    assert_eq!(replies(AdapterSettings { max_tokens: Some(5), ..same() }, &trial.history), [KEPT, KEPT]);
    assert_eq!(replies(AdapterSettings { system: "New.".into(), ..same() }, &trial.history), ["tool_use"; 2]);
    assert_eq!(replies(AdapterSettings { tools: Vec::new(), ..same() }, &trial.history), ["tool_use"; 2]);

    trial.history[2].content = vec![Block::text("short")];
    trial.step(REASONING);
    assert_eq!(replies(same(), &trial.history), [KEPT, "tool_use", KEPT]);
    assert_eq!(replies(settings(json!({"thinking_replay": "always"})), &trial.history), [KEPT; 3]);
}

#[test]
fn unsigned_thinking_is_dropped_and_signed_thinking_needs_no_text() {
    let blocks = [
        json!({"type": "thinking", "thinking": "Unsigned."}),
        json!({"type": "thinking", "thinking": "", "signature": "s"}),
        json!({"type": "text", "text": "\n\n"}),
        json!({"type": "server_tool_use", "id": "x", "name": "search"}),
        json!({"type": "tool_use", "id": "a|b", "name": "bash", "input": {"whole": true}}),
    ];
    let events = blocks.iter().enumerate().flat_map(|(index, block)| {
        let start = json!({"type": "content_block_start", "index": index, "content_block": block});
        [start, json!({"type": "content_block_stop", "index": index})]
    });
    let mut trial = trial(json!({}));
    trial.step(&stream(events.chain([json!({"type": "message_stop"})])));
    trial.answer_calls(&[]);
    let messages = &trial.request().body["messages"];
    let id = &messages[2]["content"][0]["tool_use_id"];
    assert!(id.as_str().unwrap().starts_with("call_"));
    let call = json!({"type": "tool_use", "id": id, "name": "bash", "input": {"whole": true}});
    assert_eq!(messages[1]["content"], json!([blocks[1], call]));
}
