//! Gemini requests.

use std::collections::VecDeque;

use serde_json::Value;

use super::{items, text, tool};
use crate::mock::rules::ensure;
use crate::mock::{Call, Image, Request, Role, Thought};

pub(super) fn read(body: &Value, request: &mut Request) -> Result<(), String> {
    let model = request.path.split_once("/v1beta/models/").and_then(|(_, rest)| rest.split_once(":streamGenerate"));
    request.model = model.map(|(model, _)| model.to_owned()).unwrap_or_default();
    request.system = items(&body["systemInstruction"]["parts"]).iter().map(|part| text(&part["text"])).collect();
    let declarations = items(&body["tools"]).iter().flat_map(|group| items(&group["functionDeclarations"]));
    request.tools = declarations.map(|declaration| tool(declaration, "parametersJsonSchema")).collect();

    let mut unanswered = VecDeque::new();
    for content in items(&body["contents"]) {
        let parts = items(&content["parts"]);
        ensure(!parts.is_empty(), "a content has no parts")?;
        match text(&content["role"]).as_str() {
            "model" => unanswered = read_model(parts, request)?,
            "user" => {
                parts.iter().try_for_each(|part| read_user(part, &mut unanswered, request))?;
                ensure(unanswered.is_empty(), "the calls of a turn are not all answered in the next one")?;
            }
            role => return Err(format!("the role {role:?} is not known")),
        }
    }
    Ok(())
}

/// Reads one turn of the model, and returns its calls.
fn read_model(parts: &[Value], request: &mut Request) -> Result<VecDeque<Call>, String> {
    let position = request.messages.len();
    let message = request.begun(Role::Assistant);
    for part in parts {
        let signature = part["thoughtSignature"].as_str().map(str::to_owned);
        let mut thought = String::new();
        if let Some(call) = part.get("functionCall") {
            ensure(signature.is_some() || !message.calls.is_empty(), "a function call has no `thoughtSignature`")?;
            let id = call["id"].as_str().map_or_else(|| format!("{position}.{}", message.calls.len()), str::to_owned);
            message.calls.push(Call { id, name: text(&call["name"]), arguments: call["args"].clone() });
        } else if part["thought"] == true {
            thought = text(&part["text"]);
        } else {
            ensure(signature.is_some() || !text(&part["text"]).is_empty(), "a part is empty")?;
            message.text += &text(&part["text"]);
        }
        if signature.is_some() || !thought.is_empty() {
            message.thoughts.push(Thought { text: thought, signature });
        }
    }
    Ok(message.calls.iter().cloned().collect())
}

fn read_user(part: &Value, unanswered: &mut VecDeque<Call>, request: &mut Request) -> Result<(), String> {
    if let Some(result) = part.get("functionResponse") {
        // Ids are optional, so results are paired with calls by their order.
        let call = unanswered.pop_front().ok_or("a function response answers no call")?;
        let matches = result["name"] == call.name && result.get("id").is_none_or(|id| *id == call.id);
        ensure(matches, format_args!("the call {} is answered out of order", call.id))?;
        let response = result["response"].as_object().ok_or("a function response is not an object")?;
        let message = request.begun_result(call.id);
        message.text = response.values().map(text).collect();
        message.images = items(&result["parts"]).iter().map(|part| image(&part["inlineData"])).collect();
    } else if let Some(data) = part.get("inlineData") {
        request.continued(Role::User).images.push(image(data));
    } else {
        request.add_text(Role::User, &text(&part["text"]));
    }
    Ok(())
}

fn image(data: &Value) -> Image {
    Image { mime: text(&data["mimeType"]), data: text(&data["data"]) }
}
