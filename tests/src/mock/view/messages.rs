//! Anthropic Messages requests.

use serde_json::Value;

use super::{blocks, items, text, tool};
use crate::mock::rules::{ensure, is_identifier};
use crate::mock::{Call, Image, Message, Request, Role, Thought};

pub(super) fn read(body: &Value, request: &mut Request) -> Result<(), String> {
    ensure(request.header("anthropic-version") == Some("2023-06-01"), "`anthropic-version` is missing")?;
    let cap = body["max_tokens"].as_u64().filter(|cap| *cap > 0).ok_or("`max_tokens` is required")?;
    let budget = body["thinking"]["budget_tokens"].as_u64();
    ensure(budget.is_none_or(|budget| (1024..cap).contains(&budget)), "`budget_tokens` is out of range")?;
    request.system = blocks(&body["system"]).iter().map(block_text).collect::<Result<_, _>>()?;
    request.tools = items(&body["tools"]).iter().map(|entry| tool(entry, "input_schema")).collect();
    for message in items(&body["messages"]) {
        let blocks = blocks(&message["content"]);
        ensure(!blocks.is_empty(), "a message has no content")?;
        match text(&message["role"]).as_str() {
            "user" => blocks.iter().try_for_each(|block| read_user(block, request))?,
            "assistant" => {
                let message = request.begun(Role::Assistant);
                blocks.iter().try_for_each(|block| read_assistant(block, message))?;
            }
            role => return Err(format!("the role {role:?} is not known")),
        }
    }
    Ok(())
}

fn read_user(block: &Value, request: &mut Request) -> Result<(), String> {
    match text(&block["type"]).as_str() {
        "tool_result" => {
            let message = request.begun_result(text(&block["tool_use_id"]));
            let content = if block["content"] == "" { Vec::new() } else { blocks(&block["content"]) };
            content.iter().try_for_each(|block| read_content(block, message))
        }
        "image" => read_content(block, request.continued(Role::User)),
        _ => read_content(block, request.begun(Role::User)),
    }
}

fn read_assistant(block: &Value, message: &mut Message) -> Result<(), String> {
    match text(&block["type"]).as_str() {
        "thinking" => message.thoughts.push(thought(text(&block["thinking"]), &block["signature"])?),
        "redacted_thinking" => message.thoughts.push(thought(String::new(), &block["data"])?),
        "tool_use" => {
            let id = text(&block["id"]);
            ensure(is_identifier(&id), format_args!("the call id {id:?} is not valid"))?;
            message.calls.push(Call { id, name: text(&block["name"]), arguments: block["input"].clone() });
        }
        _ => message.text += &block_text(block)?,
    }
    Ok(())
}

fn read_content(block: &Value, message: &mut Message) -> Result<(), String> {
    if block["type"] == "image" {
        message.images.push(Image { mime: text(&block["source"]["media_type"]), data: text(&block["source"]["data"]) });
    } else {
        message.text += &block_text(block)?;
    }
    Ok(())
}

fn block_text(block: &Value) -> Result<String, String> {
    ensure(block["type"] == "text", format_args!("a block of type {} is out of place", block["type"]))?;
    let text = text(&block["text"]);
    ensure(!text.trim().is_empty(), "a text block is blank")?;
    Ok(text)
}

fn thought(text: String, signature: &Value) -> Result<Thought, String> {
    let signature = signature.as_str().filter(|signature| !signature.is_empty());
    Ok(Thought { text, signature: Some(signature.ok_or("a thinking block has no signature")?.to_owned()) })
}
