use oda_guest::{
    adapter::{
        AdapterSettings,
        testing::{Trial, picture, settings, stream},
    },
    events::Block,
};
use serde_json::{Value, json};

use crate::Responses;

fn trial() -> Trial<Responses> {
    Trial::new(settings(json!({}))).unwrap()
}

fn done(item: &Value) -> Value {
    json!({"type": "response.output_item.done", "item": item})
}

fn completed(output: &[&Value]) -> Value {
    json!({"type": "response.completed", "response": {"output": output}})
}

fn reasoning(encrypted_content: Option<&str>) -> Value {
    json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": encrypted_content})
}

fn message() -> Value {
    let content = json!([{"type": "output_text", "text": "Yes.", "annotations": []}]);
    json!({"type": "message", "id": "msg", "role": "assistant", "status": "completed", "phase": "commentary", "content": content})
}

/// How the reply with these events is sent back.
fn echo(events: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut trial = trial();
    trial.step(&stream(events));
    trial.request().body["input"].as_array().unwrap()[1..].to_vec()
}

#[test]
fn damaged_streams_end_in_one_outcome() {
    trial().survive_damage("fixtures");
}

#[test]
fn a_request_is_stateless_and_within_the_limits() {
    let settings = AdapterSettings { max_tokens: Some(1), reasoning_effort: Some("low".into()), ..settings(json!({})) };
    let body = Trial::<Responses>::new(settings).unwrap().request().body;
    assert_eq!((&body["store"], &body["max_output_tokens"]), (&json!(false), &json!(16)));
    assert_eq!(body["reasoning"], json!({"effort": "low", "summary": "auto"}));
    assert_eq!(body["tools"][0]["strict"], false);
}

#[test]
fn items_go_back_as_they_closed() {
    let items = [reasoning(Some("x")), message()];
    assert_eq!(echo([done(&items[0]), done(&items[1]), completed(&[])]), items);
}

#[test]
fn the_final_output_fills_in_what_the_events_left_out() {
    let items = [reasoning(Some("x")), message()];
    let end = completed(&[&items[0], &items[1]]);
    assert_eq!(echo([done(&reasoning(None)), done(&items[1]), end.clone()]), items);
    assert_eq!(echo([end]), items);
}

#[test]
fn reasoning_that_would_be_refused_is_left_out() {
    assert_eq!(echo([done(&message()), done(&reasoning(Some("x"))), completed(&[])]), [message()]);
    let items = echo([done(&reasoning(None)), done(&message()), completed(&[])]);
    assert_eq!((items.len(), &items[0]["id"], &items[0]["phase"]), (1, &Value::Null, &json!("commentary")));
}

#[test]
fn items_without_an_index_may_all_close_at_the_end() {
    let thought =
        json!({"type": "reasoning", "id": "rs", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm"}]});
    let events = [
        json!({"type": "response.reasoning_text.delta", "item_id": "rs", "delta": "Hm"}),
        json!({"type": "response.output_text.delta", "item_id": "msg", "delta": "Yes."}),
        done(&thought),
        done(&message()),
        completed(&[]),
    ];
    let mut trial = trial();
    trial.step(&stream(events.clone()));
    assert_eq!(trial.history[1].content, [Block::Reasoning { text: "Hm".into() }, Block::text("Yes.")]);
    assert_eq!(echo(events), [thought, message()]);
}

#[test]
fn a_result_names_the_call_and_may_hold_a_picture() {
    let mut trial = trial();
    trial.step(include_str!("../fixtures/reasoning.body"));
    trial.answer_calls(&[picture()]);
    let output = json!([{"type": "input_image", "image_url": "data:image/png;base64,UE5H", "detail": "auto"}]);
    let expected = json!({"type": "function_call_output", "call_id": "call_a", "output": output});
    assert_eq!(trial.request().body["input"][3], expected);
}
