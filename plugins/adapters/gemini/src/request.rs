//! Writes requests.

use oda_guest::{
    adapter::{AdapterSettings, Answer, Content, GEMINI_STAND_IN, Part, ToolResult, Turn, is_off, thinking_budget},
    events::tool::ToolSpec,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::Thinking;

pub(crate) fn path(model: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    // Google's own list of models gives the names with this prefix.
    let model = utf8_percent_encode(model.strip_prefix("models/").unwrap_or(model), RESERVED);
    format!("/v1beta/models/{model}:streamGenerateContent?alt=sse")
}

pub(crate) fn body(thinking: Thinking, settings: &AdapterSettings) -> Result<Value, String> {
    let mut config = json!({});
    if let Some(cap) = settings.max_tokens {
        config["maxOutputTokens"] = cap.into();
    }
    if let Some(thinking) = thinking_config(thinking, settings.reasoning_effort.as_deref())? {
        config["thinkingConfig"] = thinking;
    }
    let tools: Vec<Value> = settings.tools.iter().map(declaration).collect();
    Ok(json!({
        "generationConfig": config,
        "systemInstruction": (!settings.system.is_empty()).then(|| json!({"parts": [{"text": settings.system}]})),
        "tools": (!tools.is_empty()).then(|| json!([{"functionDeclarations": tools}])),
    }))
}

fn thinking_config(thinking: Thinking, effort: Option<&str>) -> Result<Option<Value>, String> {
    Ok(Some(match (thinking, effort) {
        (Thinking::Unsupported, _) => return Ok(None),
        (_, None) => json!({"includeThoughts": true}),
        (_, Some(effort)) if is_off(effort) => json!({"thinkingBudget": 0}),
        (Thinking::Level, Some(effort)) => {
            json!({"includeThoughts": true, "thinkingLevel": effort.to_ascii_uppercase()})
        }
        (Thinking::Budget, Some(effort)) => {
            json!({"includeThoughts": true, "thinkingBudget": thinking_budget(effort)?})
        }
    }))
}

fn declaration(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters})
}

pub(crate) fn contents(turn: Turn<'_>) -> Vec<Value> {
    match turn {
        Turn::User(content) => vec![user(&content)],
        Turn::Assistant(answer) => vec![model(answer)],
        Turn::Results(results) => {
            let responses = json!({"role": "user", "parts": results.iter().map(response).collect::<Value>()});
            // Only newer models take pictures inside a response; all take them in a turn of their own.
            [responses].into_iter().chain(Content::pictures_of(&results).as_ref().map(user)).collect()
        }
    }
}

fn user(content: &Content<'_>) -> Value {
    let parts = content.encode(
        |text| json!({"text": text}),
        |image| json!({"inlineData": {"mimeType": image.mime_type, "data": image.data}}),
    );
    json!({"role": "user", "parts": parts})
}

fn response(result: &ToolResult<'_>) -> Value {
    let field = if result.is_error { "error" } else { "output" };
    json!({"functionResponse": {"id": result.id, "name": result.name, "response": {field: result.content.text()}}})
}

fn model(answer: Answer<'_>) -> Value {
    let stand_in = Value::from(GEMINI_STAND_IN);
    // Of parallel calls, only the first is signed.
    let mut stand_in = Some(&stand_in);
    let mut parts = Vec::new();
    for part in answer.parts {
        let (mut part, signature) = match part {
            Part::Text(text, signature) => (json!({"text": text}), signature),
            // The text of a thought is only a summary for the reader.
            Part::Reasoning(_, None) => continue,
            Part::Reasoning(text, signature) => (json!({"text": text, "thought": true}), signature),
            Part::Call(call, signature) => {
                let call = json!({"functionCall": {"id": call.id, "name": call.name, "args": call.input}});
                (call, signature.or(stand_in.take()))
            }
        };
        if let Some(signature) = signature {
            part["thoughtSignature"] = signature.clone();
        }
        parts.push(part);
    }
    json!({"role": "model", "parts": parts})
}
