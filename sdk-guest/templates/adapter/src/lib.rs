//! A model adapter for Oda. It speaks plain Chat Completions; change its three methods to speak your provider's format.

use std::collections::HashMap;

use oda_guest::{
    adapter::{Adapter, AdapterSettings, BlockId, Endpoint, Event, Reply, Stop, Turn, stream_failure},
    events::{Failure, Usage, code},
};
use serde_json::{Value, json};

/// The `options` of the provider's entry in the configuration.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
struct MyAdapter {
    temperature: Option<f64>,
}

impl Adapter for MyAdapter {
    const FORMAT: &str = "my-format";

    /// The tool calls of one response, by the provider's index.
    type State = HashMap<Option<u64>, BlockId>;

    fn endpoint(&self, settings: &AdapterSettings) -> Result<Endpoint, String> {
        let tools: Vec<Value> =
            settings.tools.iter().map(|tool| json!({"type": "function", "function": tool})).collect();
        let body = json!({
            "model": settings.model,
            "max_tokens": settings.max_tokens,
            "temperature": self.temperature,
            "stream": true,
            "stream_options": {"include_usage": true},
            "tools": (!tools.is_empty()).then_some(tools),
            "messages": [{"role": "system", "content": settings.system}],
        });
        Ok(Endpoint::post("/chat/completions", body, "messages"))
    }

    fn encode(&self, turn: Turn<'_>) -> Vec<Value> {
        match turn {
            Turn::User(content) => vec![json!({"role": "user", "content": content.text()})],
            Turn::Assistant(answer) => {
                let calls = answer.calls().map(|call| {
                    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}})
                });
                let calls: Option<Value> = answer.calls().next().map(|_| calls.collect());
                vec![json!({"role": "assistant", "content": answer.text(), "tool_calls": calls})]
            }
            Turn::Results(results) => results
                .iter()
                .map(|result| json!({"role": "tool", "tool_call_id": result.id, "content": result.content.text()}))
                .collect(),
        }
    }

    fn decode(&self, calls: &mut Self::State, event: Event<'_>, reply: &mut Reply) -> Result<(), Failure> {
        if event.data == "[DONE]" {
            reply.finish();
            return Ok(());
        }
        let chunk: Value = event.json()?;
        if !chunk["error"].is_null() {
            return Err(stream_failure(event.data));
        }
        let (choice, usage) = (&chunk["choices"][0], &chunk["usage"]);
        reply.reasoning(text(&choice["delta"]["reasoning_content"]));
        reply.text(text(&choice["delta"]["content"]));
        for call in choice["delta"]["tool_calls"].as_array().into_iter().flatten() {
            let (index, id, function) = (call["index"].as_u64(), text(&call["id"]), &call["function"]);
            match calls.get(&index) {
                Some(&block) if id.is_empty() => reply.append(block, text(&function["arguments"])),
                _ => _ = calls.insert(index, reply.call(id, text(&function["name"]), text(&function["arguments"]))),
            }
        }
        if let (Some(input_tokens), Some(output_tokens)) =
            (usage["prompt_tokens"].as_u64(), usage["completion_tokens"].as_u64())
        {
            reply.usage = Some(Usage { input_tokens, output_tokens, ..Usage::default() });
        }
        match text(&choice["finish_reason"]) {
            "" => {}
            "length" => reply.stop(Stop::CutOff),
            "content_filter" => return Err(Failure::new(code::REFUSAL, "the provider filtered the reply")),
            _ => reply.stop(Stop::Complete),
        }
        Ok(())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

oda_guest::export_adapter!(MyAdapter);
