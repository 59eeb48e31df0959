//! Writes requests.

use oda_guest::adapter::{
    AdapterSettings, Answer, Content, GEMINI_STAND_IN, Part, ToolResult, Turn, cache_key, data_url, is_off,
};
use serde_json::{Value, json};

use crate::options::{ChatCompletions, Dialect, EffortStyle, ReasoningReplay};

pub(crate) fn body(options: &ChatCompletions, settings: &AdapterSettings) -> Value {
    let tools: Vec<Value> = settings.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    let mut body = json!({
        "model": settings.model,
        "stream": true,
        "stream_options": options.stream_usage().then(|| json!({"include_usage": true})),
        options.max_tokens_field(): settings.max_tokens,
        "tools": (!tools.is_empty()).then_some(tools),
        "messages": (!settings.system.is_empty()).then(|| json!([{"role": "system", "content": settings.system}])),
    });
    if let Some(effort) = &settings.reasoning_effort {
        add_effort(&mut body, options.effort_style(), effort);
    }
    match options.dialect {
        Dialect::OpenAi => body["prompt_cache_key"] = cache_key(settings).into(),
        Dialect::OpenRouter => {
            body["session_id"] = cache_key(settings).into();
            // Anthropic's models cache only when they are asked to.
            body["cache_control"] = settings.model.contains("anthropic/").then(|| json!({"type": "ephemeral"})).into();
        }
        _ => {}
    }
    body
}

fn add_effort(body: &mut Value, style: EffortStyle, effort: &str) {
    match (style, is_off(effort)) {
        (EffortStyle::ReasoningEffort, off) => body["reasoning_effort"] = if off { "none" } else { effort }.into(),
        (EffortStyle::Reasoning, off) => body["reasoning"] = json!({"effort": if off { "none" } else { effort }}),
        (EffortStyle::Thinking, true) => body["thinking"] = json!({"type": "disabled"}),
        (EffortStyle::Thinking, false) => {
            body["thinking"] = json!({"type": "enabled"});
            body["reasoning_effort"] = effort.into();
        }
        (EffortStyle::ChatTemplateKwargs, true) => body["chat_template_kwargs"] = json!({"enable_thinking": false}),
        (EffortStyle::ChatTemplateKwargs, false) => {
            body["chat_template_kwargs"] = json!({"enable_thinking": true, "reasoning_effort": effort});
        }
    }
}

pub(crate) fn messages(options: &ChatCompletions, turn: Turn<'_>) -> Vec<Value> {
    match turn {
        Turn::User(content) => vec![user(&content)],
        Turn::Assistant(answer) => vec![assistant(options, &answer)],
        Turn::Results(results) => {
            results.iter().map(result).chain(Content::pictures_of(&results).as_ref().map(user)).collect()
        }
    }
}

fn user(content: &Content<'_>) -> Value {
    // Every server takes a string, but not every one a list.
    if !content.has_images() {
        return json!({"role": "user", "content": content.text()});
    }
    let parts = content.encode(
        |text| json!({"type": "text", "text": text}),
        |image| json!({"type": "image_url", "image_url": {"url": data_url(image)}}),
    );
    json!({"role": "user", "content": parts})
}

fn result(result: &ToolResult<'_>) -> Value {
    json!({"role": "tool", "tool_call_id": result.id, "content": result.content.text()})
}

fn assistant(options: &ChatCompletions, answer: &Answer<'_>) -> Value {
    let (mut reasoning, mut noted, mut calls) = (String::new(), &Value::Null, Vec::new());
    for part in &answer.parts {
        match part {
            Part::Text(..) => {}
            Part::Reasoning(text, replay) => {
                reasoning += text;
                noted = replay.unwrap_or(noted);
            }
            Part::Call(call, replay) => {
                let function = json!({"name": call.name, "arguments": call.arguments});
                let mut call = json!({"id": call.id, "type": "function", "function": function});
                if let Some(&extra_content) = replay.as_ref() {
                    call["extra_content"] = extra_content.clone();
                } else if options.dialect == Dialect::Gemini && calls.is_empty() {
                    call["extra_content"] = json!({"google": {"thought_signature": GEMINI_STAND_IN}});
                }
                calls.push(call);
            }
        }
    }

    let text = answer.text();

    let mut message = json!({"role": "assistant", "content": (!text.is_empty()).then_some(text)});
    match (options.reasoning_replay(), noted.get("details")) {
        (ReasoningReplay::Never, _) => {}
        (_, Some(details)) => message["reasoning_details"] = details.clone(),
        (ReasoningReplay::Echo, None) if reasoning.is_empty() => {}
        (_, None) => message[noted["field"].as_str().unwrap_or("reasoning_content")] = reasoning.into(),
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}
