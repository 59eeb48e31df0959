//! Chat Completions streams.

use serde_json::{Value, json};

use super::{Encoder, Signer, Usage, WireCall, data, halves};
use crate::mock::{Finish, Request};

pub(super) struct Stream {
    id: String,
    model: String,
    /// Usage is only sent to a client that asks for it.
    include_usage: bool,
    calls: usize,
}

impl Stream {
    pub(super) fn new(number: usize, request: &Request) -> Self {
        let include_usage = request.body["stream_options"]["include_usage"] == true;
        Self { id: format!("chatcmpl-{number}"), model: request.model.clone(), include_usage, calls: 0 }
    }

    fn delta(&self, delta: Value) -> String {
        self.chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]), Value::Null)
    }

    fn chunk(&self, choices: Value, usage: Value) -> String {
        let Self { id, model, .. } = self;
        data(&json!({"id": id, "object": "chat.completion.chunk", "model": model, "choices": choices, "usage": usage}))
    }
}

impl Encoder for Stream {
    fn start(&mut self, _: Option<Usage>) -> String {
        self.delta(json!({"role": "assistant", "content": ""}))
    }

    fn text(&mut self, text: &str) -> String {
        self.delta(json!({"content": text}))
    }

    fn reasoning(&mut self, text: &str, _: &mut Signer<'_>) -> String {
        self.delta(json!({"reasoning_content": text}))
    }

    fn call(&mut self, call: &WireCall<'_>, _: &mut Signer<'_>) -> String {
        let index = self.calls;
        self.calls += 1;
        let function = json!({"name": call.name, "arguments": ""});
        let opening = json!({"index": index, "id": call.id, "type": "function", "function": function});
        let rest = halves(call.arguments).map(|half| json!({"index": index, "function": {"arguments": half}}));
        [opening].into_iter().chain(rest).map(|fragment| self.delta(json!({"tool_calls": [fragment]}))).collect()
    }

    fn error(&mut self, message: &str) -> String {
        data(&json!({"error": {"message": message, "code": 500}}))
    }

    fn finish(&mut self, finish: Finish, usage: Option<Usage>, _: &mut Signer<'_>) -> String {
        let reason = match finish {
            Finish::Stop => "stop",
            Finish::ToolCalls => "tool_calls",
            Finish::MaxTokens => "length",
            Finish::Refusal => "content_filter",
        };
        let mut events = self.chunk(json!([{"index": 0, "delta": {}, "finish_reason": reason}]), Value::Null);
        if let Some(Usage { input, output }) = usage.filter(|_| self.include_usage) {
            let usage = json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output});
            events += &self.chunk(json!([]), usage);
        }
        events + "data: [DONE]\n\n"
    }
}
