//! Chat Completions requests.

use serde_json::Value;

use super::{blocks, data_url, function_call, items, text, tool};
use crate::mock::rules::ensure;
use crate::mock::{Request, Role, Thought};

pub(super) fn read(body: &Value, request: &mut Request) -> Result<(), String> {
    ensure(body["tools"].as_array().is_none_or(|tools| !tools.is_empty()), "`tools` is an empty array")?;
    request.tools = items(&body["tools"]).iter().map(|entry| tool(&entry["function"], "parameters")).collect();
    for message in items(&body["messages"]) {
        let content = &message["content"];
        match text(&message["role"]).as_str() {
            "system" => request.system += &only_text(content)?,
            "user" => read_user(content, request)?,
            "assistant" => read_assistant(message, request)?,
            "tool" => request.begun_result(text(&message["tool_call_id"])).text = only_text(content)?,
            role => return Err(format!("the role {role:?} is not known")),
        }
    }
    Ok(())
}

fn read_user(content: &Value, request: &mut Request) -> Result<(), String> {
    let blocks = blocks(content);
    ensure(!blocks.is_empty(), "a user message has no content")?;
    for block in blocks {
        match text(&block["type"]).as_str() {
            "text" => request.add_text(Role::User, &text(&block["text"])),
            "image_url" => request.continued(Role::User).images.push(data_url(&block["image_url"]["url"])?),
            kind => return Err(format!("the content type {kind:?} is not known")),
        }
    }
    Ok(())
}

fn read_assistant(wire: &Value, request: &mut Request) -> Result<(), String> {
    ensure(wire["tool_calls"].as_array().is_none_or(|calls| !calls.is_empty()), "`tool_calls` is an empty array")?;
    let message = request.begun(Role::Assistant);
    message.text = only_text(&wire["content"])?;
    let reasoning = wire["reasoning_content"].as_str().or(wire["reasoning"].as_str());
    message.thoughts.extend(reasoning.map(|text| Thought { text: text.to_owned(), signature: None }));
    for call in items(&wire["tool_calls"]) {
        ensure(call["type"] == "function", "a call's type is not `function`")?;
        message.calls.push(function_call(&call["id"], &call["function"])?);
    }
    Ok(())
}

fn only_text(content: &Value) -> Result<String, String> {
    let blocks = blocks(content);
    ensure(blocks.iter().all(|block| block["type"] == "text"), "only user messages may hold more than text")?;
    Ok(blocks.iter().map(|block| text(&block["text"])).collect())
}
