//! Writes requests.

use oda_guest::{
    adapter::{AdapterSettings, Answer, Content, Part, ToolResult, Turn, is_off, portable_id, thinking_budget},
    events::tool::ToolSpec,
};
use serde_json::{Value, json};

use crate::{Cache, Messages, Thinking, ThinkingReplay};

/// The format requires a cap. Every model that speaks it allows this one, if its window has room.
const DEFAULT_MAX_TOKENS: u64 = 8192;

const MIN_BUDGET_TOKENS: u64 = 1024;

pub(crate) fn body(options: &Messages, settings: &AdapterSettings) -> Result<Value, String> {
    let room = Some(settings.context_window / 4).filter(|room| *room > 0).unwrap_or(DEFAULT_MAX_TOKENS);
    let max_tokens = settings.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS.min(room));
    let cache_control = match options.cache {
        Cache::FiveMinutes => Some(json!({"type": "ephemeral"})),
        Cache::OneHour => Some(json!({"type": "ephemeral", "ttl": "1h"})),
        Cache::Off => None,
    };
    // The mark on the system prompt shares it and the tools between sessions. The one on the request moves with the
    // last message, without a change to any earlier one.
    let system = match &cache_control {
        _ if settings.system.trim().is_empty() => Value::Null,
        Some(mark) => json!([{"type": "text", "text": settings.system, "cache_control": mark}]),
        None => json!(settings.system),
    };
    let tools: Vec<Value> = settings.tools.iter().map(tool).collect();
    let mut body = json!({
        "model": settings.model,
        "max_tokens": max_tokens,
        "stream": true,
        "cache_control": cache_control,
        "system": system,
        "tools": (!tools.is_empty()).then_some(tools),
    });
    if let Some(effort) = &settings.reasoning_effort {
        (body["thinking"], body["output_config"]) = thinking(options.thinking, effort, max_tokens)?;
    }
    Ok(body)
}

/// The fields `thinking` and `output_config`.
fn thinking(style: Thinking, effort: &str, max_tokens: u64) -> Result<(Value, Value), String> {
    let level = json!({"effort": effort});
    Ok(match style {
        _ if is_off(effort) => (json!({"type": "disabled"}), Value::Null),
        Thinking::Adaptive => (json!({"type": "adaptive", "display": "summarized"}), level),
        Thinking::Enabled => (json!({"type": "enabled"}), level),
        Thinking::Budget => {
            // The budget counts towards the cap, so half of that is kept for the answer.
            let budget = thinking_budget(effort)?.min(max_tokens / 2);
            let thinking = (budget >= MIN_BUDGET_TOKENS).then(|| json!({"type": "enabled", "budget_tokens": budget}));
            (thinking.into(), Value::Null)
        }
    })
}

fn tool(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
}

pub(crate) fn message(options: &Messages, turn: Turn<'_>) -> Value {
    let (role, content) = match turn {
        Turn::User(content) => ("user", blocks(&content)),
        Turn::Assistant(answer) => ("assistant", assistant(options.thinking_replay, answer)),
        Turn::Results(results) => ("user", results.iter().map(result).collect()),
    };
    json!({"role": role, "content": content})
}

fn blocks(content: &Content<'_>) -> Vec<Value> {
    content.encode(
        |text| json!({"type": "text", "text": text}),
        |image| json!({"type": "image", "source": {"type": "base64", "media_type": image.mime_type, "data": image.data}}),
    )
}

fn result(result: &ToolResult<'_>) -> Value {
    let mut content: Value =
        if result.content.has_images() { blocks(&result.content).into() } else { result.content.text().into() };
    // A failure without content is refused.
    if result.is_error && content == "" {
        content = "The call failed.".into();
    }
    json!({"type": "tool_result", "tool_use_id": portable_id(&result.id), "content": content, "is_error": result.is_error})
}

fn assistant(policy: ThinkingReplay, answer: Answer<'_>) -> Vec<Value> {
    let always = policy == ThinkingReplay::Always;
    let block = |part: Part<'_>| match part {
        Part::Text(text, _) => Some(json!({"type": "text", "text": text})),
        Part::Call(call, _) => {
            Some(json!({"type": "tool_use", "id": portable_id(&call.id), "name": call.name, "input": call.input}))
        }
        Part::Reasoning(text, None) => always.then(|| json!({"type": "thinking", "thinking": text})),
        Part::Reasoning(..) if !(always || answer.is_prefix_intact) => None,
        Part::Reasoning(text, Some(replay)) => Some(match replay.get("redacted") {
            Some(data) => json!({"type": "redacted_thinking", "data": data}),
            None => json!({"type": "thinking", "thinking": text, "signature": replay}),
        }),
    };
    answer.parts.into_iter().filter_map(block).collect()
}
