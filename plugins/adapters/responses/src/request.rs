//! Writes requests.

use oda_guest::{
    adapter::{AdapterSettings, Answer, Content, Part, ToolResult, Turn, cache_key, data_url, is_off},
    events::tool::ToolSpec,
};
use serde_json::{Value, json};

use crate::{Responses, Summary};

const MIN_OUTPUT_TOKENS: u64 = 16;

pub(crate) fn body(options: &Responses, settings: &AdapterSettings) -> Value {
    let reasoning = settings.reasoning_effort.as_deref().map(|effort| match options.reasoning_summary {
        _ if is_off(effort) => json!({"effort": "none"}),
        Summary::Off => json!({"effort": effort}),
        summary => json!({"effort": effort, "summary": summary}),
    });
    let tools: Vec<Value> = settings.tools.iter().map(tool).collect();
    json!({
        "model": settings.model,
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": cache_key(settings),
        "max_output_tokens": settings.max_tokens.map(|cap| cap.max(MIN_OUTPUT_TOKENS)),
        "reasoning": reasoning,
        "instructions": (!settings.system.is_empty()).then_some(&settings.system),
        "tools": (!tools.is_empty()).then_some(tools),
    })
}

/// Strict mode, the default, would make every optional argument required.
fn tool(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
}

pub(crate) fn items(turn: Turn<'_>) -> Vec<Value> {
    match turn {
        Turn::User(content) => vec![json!({"type": "message", "role": "user", "content": parts(&content)})],
        Turn::Assistant(answer) => output(answer),
        Turn::Results(results) => results.iter().map(result).collect(),
    }
}

fn parts(content: &Content<'_>) -> Vec<Value> {
    content.encode(
        |text| json!({"type": "input_text", "text": text}),
        |image| json!({"type": "input_image", "image_url": data_url(image), "detail": "auto"}),
    )
}

fn result(ToolResult { id, content, .. }: &ToolResult<'_>) -> Value {
    let output: Value = if content.has_images() { parts(content).into() } else { content.text().into() };
    json!({"type": "function_call_output", "call_id": id, "output": output})
}

fn output(Answer { mut parts, .. }: Answer<'_>) -> Vec<Value> {
    parts.retain(|part| !matches!(part, Part::Text("", _)));
    // Reasoning is refused without the item that followed it, which a reply that was cut off may lack.
    while parts.pop_if(|part| matches!(part, Part::Reasoning(..))).is_some() {}
    // An item's id ties it to the reasoning before it, and is refused if that is missing.
    let keeps_ids = parts
        .iter()
        .all(|part| if let Part::Reasoning(_, item) = part { item.is_some_and(stands_alone) } else { true });

    let item = |part: Part<'_>| {
        let (mut item, replay) = match part {
            Part::Reasoning(_, item) => return item.filter(|item| stands_alone(item)).cloned(),
            Part::Text(text, replay) => {
                let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
                (json!({"type": "message", "role": "assistant", "status": "completed", "content": content}), replay)
            }
            Part::Call(call, replay) => (
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}),
                replay,
            ),
        };
        let fields = replay.and_then(Value::as_object).into_iter().flatten();
        for (field, value) in fields.filter(|(field, _)| keeps_ids || *field != "id") {
            item[field] = value.clone();
        }
        Some(item)
    };
    parts.into_iter().filter_map(item).collect()
}

/// Whether a reasoning item holds its content. One that has only an id refers to something that was never stored.
fn stands_alone(item: &Value) -> bool {
    item["encrypted_content"].as_str().is_some_and(|content| !content.is_empty()) || item["content"].get(0).is_some()
}
