//! Responses requests.

use serde_json::Value;

use super::{data_url, function_call, items, text, tool};
use crate::mock::rules::ensure;
use crate::mock::{Message, Request, Role, Thought};

pub(super) fn read(body: &Value, request: &mut Request) -> Result<(), String> {
    ensure(body["store"] == false, "the mock stores nothing, so `store` has to be false")?;
    ensure(body["max_output_tokens"].as_u64().is_none_or(|cap| cap >= 16), "`max_output_tokens` is below 16")?;
    request.system = text(&body["instructions"]);
    request.tools = items(&body["tools"]).iter().map(|entry| tool(entry, "parameters")).collect();
    for item in items(&body["input"]) {
        match item["type"].as_str().unwrap_or("message") {
            "message" => read_message(item, request)?,
            "reasoning" => request.continued(Role::Assistant).thoughts.push(thought(item)?),
            "function_call" => request.continued(Role::Assistant).calls.push(function_call(&item["call_id"], item)?),
            "function_call_output" => {
                let message = request.begun_result(text(&item["call_id"]));
                parts(&item["output"]).iter().try_for_each(|part| read_part(part, message))?;
            }
            kind => return Err(format!("the item type {kind:?} is not known")),
        }
    }
    Ok(())
}

fn read_message(item: &Value, request: &mut Request) -> Result<(), String> {
    for part in parts(&item["content"]) {
        match text(&item["role"]).as_str() {
            "system" | "developer" => request.system += &text(&part["text"]),
            "user" if part["type"] == "input_image" => read_part(&part, request.continued(Role::User))?,
            "user" => read_part(&part, request.begun(Role::User))?,
            "assistant" => {
                ensure(item["content"].is_string() || part["type"] == "output_text", "a reply is not `output_text`")?;
                request.add_text(Role::Assistant, &text(&part["text"]));
            }
            role => return Err(format!("the role {role:?} is not known")),
        }
    }
    Ok(())
}

fn read_part(part: &Value, message: &mut Message) -> Result<(), String> {
    match text(&part["type"]).as_str() {
        "input_text" => message.text += &text(&part["text"]),
        "input_image" => message.images.push(data_url(&part["image_url"])?),
        kind => return Err(format!("the input type {kind:?} is not known")),
    }
    Ok(())
}

fn parts(content: &Value) -> Vec<Value> {
    match content {
        Value::String(_) => vec![serde_json::json!({"type": "input_text", "text": content})],
        _ => items(content).to_vec(),
    }
}

fn thought(item: &Value) -> Result<Thought, String> {
    ensure(item["summary"].is_array(), "a reasoning item has no `summary`")?;
    let signature = item["encrypted_content"].as_str().ok_or("a reasoning item is neither stored nor encrypted")?;
    let text = items(&item["summary"]).iter().map(|part| text(&part["text"])).collect();
    Ok(Thought { text, signature: Some(signature.to_owned()) })
}
