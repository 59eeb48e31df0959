//! Anthropic Messages streams.

use std::mem;

use serde_json::{Value, json};

use super::{Encoder, Signer, Usage, WireCall, halves, typed};
use crate::mock::{Api, Finish};

pub(super) struct Stream {
    number: usize,
    model: String,
    /// The position of the block that is being sent.
    index: usize,
    in_text: bool,
}

impl Stream {
    pub(super) fn new(number: usize, model: String) -> Self {
        Self { number, model, index: 0, in_text: false }
    }

    fn open(&mut self, block: Value) -> String {
        self.close_text() + &typed(&json!({"type": "content_block_start", "index": self.index, "content_block": block}))
    }

    fn delta(&self, delta: Value) -> String {
        typed(&json!({"type": "content_block_delta", "index": self.index, "delta": delta}))
    }

    fn close(&mut self) -> String {
        let event = typed(&json!({"type": "content_block_stop", "index": self.index}));
        self.index += 1;
        event
    }

    fn close_text(&mut self) -> String {
        if mem::take(&mut self.in_text) { self.close() } else { String::new() }
    }
}

impl Encoder for Stream {
    fn start(&mut self, usage: Option<Usage>) -> String {
        let id = format!("msg_{}", self.number);
        let mut message = json!({"id": id, "type": "message", "role": "assistant", "model": self.model, "content": []});
        if let Some(usage) = usage {
            message["usage"] = json!({"input_tokens": usage.input, "output_tokens": 1});
        }
        typed(&json!({"type": "message_start", "message": message})) + &typed(&json!({"type": "ping"}))
    }

    fn text(&mut self, text: &str) -> String {
        let opening = if self.in_text { String::new() } else { self.open(json!({"type": "text", "text": ""})) };
        self.in_text = true;
        opening + &self.delta(json!({"type": "text_delta", "text": text}))
    }

    fn reasoning(&mut self, text: &str, signer: &mut Signer<'_>) -> String {
        self.open(json!({"type": "thinking", "thinking": "", "signature": ""}))
            + &self.delta(json!({"type": "thinking_delta", "thinking": text}))
            + &self.delta(json!({"type": "signature_delta", "signature": signer.sign(text)}))
            + &self.close()
    }

    fn call(&mut self, call: &WireCall<'_>, _: &mut Signer<'_>) -> String {
        let fragments = halves(call.arguments).map(|half| json!({"type": "input_json_delta", "partial_json": half}));
        self.open(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}))
            + &fragments.map(|fragment| self.delta(fragment)).concat()
            + &self.close()
    }

    fn error(&mut self, message: &str) -> String {
        typed(&Api::Messages.error_body(500, message))
    }

    fn finish(&mut self, finish: Finish, usage: Option<Usage>, _: &mut Signer<'_>) -> String {
        let reason = match finish {
            Finish::Stop => "end_turn",
            Finish::ToolCalls => "tool_use",
            Finish::MaxTokens => "max_tokens",
            Finish::Refusal => "refusal",
        };
        let mut delta = json!({"type": "message_delta", "delta": {"stop_reason": reason, "stop_sequence": null}});
        if let Some(usage) = usage {
            delta["usage"] = json!({"output_tokens": usage.output});
        }
        self.close_text() + &typed(&delta) + &typed(&json!({"type": "message_stop"}))
    }
}
