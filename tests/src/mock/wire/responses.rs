//! Responses streams.

use serde_json::{Value, json};

use super::{Encoder, Signer, Usage, WireCall, halves, typed};
use crate::mock::Finish;

pub(super) struct Stream {
    number: usize,
    model: String,
    /// The position of the item that is being sent.
    index: usize,
    /// The text so far of an open message item.
    message: Option<String>,
}

impl Stream {
    pub(super) fn new(number: usize, model: String) -> Self {
        Self { number, model, index: 0, message: None }
    }

    fn response(&self, status: &str) -> Value {
        json!({"id": format!("resp_{}", self.number), "object": "response", "model": self.model, "status": status})
    }

    fn item_id(&self) -> String {
        format!("item_{}_{}", self.number, self.index)
    }

    fn item(&self, event: &str, mut item: Value) -> String {
        item["id"] = self.item_id().into();
        typed(&json!({"type": event, "output_index": self.index, "item": item}))
    }

    fn open(&mut self, item: Value) -> String {
        self.close_message() + &self.item("response.output_item.added", item)
    }

    fn delta(&self, event: &str, delta: &str) -> String {
        let (id, index) = (self.item_id(), self.index);
        typed(&json!({
            "type": event, "item_id": id, "output_index": index, "content_index": 0, "summary_index": 0, "delta": delta,
        }))
    }

    fn close(&mut self, item: Value) -> String {
        let event = self.item("response.output_item.done", item);
        self.index += 1;
        event
    }

    fn close_message(&mut self) -> String {
        let Some(text) = self.message.take() else { return String::new() };
        self.close(message("completed", json!([{"type": "output_text", "text": text, "annotations": []}])))
    }
}

impl Encoder for Stream {
    fn start(&mut self, _: Option<Usage>) -> String {
        typed(&json!({"type": "response.created", "response": self.response("in_progress")}))
    }

    fn text(&mut self, text: &str) -> String {
        let opening = if self.message.is_none() { self.open(message("in_progress", json!([]))) } else { String::new() };
        self.message.get_or_insert_default().push_str(text);
        opening + &self.delta("response.output_text.delta", text)
    }

    fn reasoning(&mut self, text: &str, signer: &mut Signer<'_>) -> String {
        // Only the closing event has the whole encrypted content, as at OpenAI.
        let signature = signer.sign(text);
        let summary = json!([{"type": "summary_text", "text": text}]);
        self.open(json!({"type": "reasoning", "summary": [], "encrypted_content": halves(&signature)[0]}))
            + &self.delta("response.reasoning_summary_text.delta", text)
            + &self.close(json!({"type": "reasoning", "summary": summary, "encrypted_content": signature}))
    }

    fn call(&mut self, call: &WireCall<'_>, _: &mut Signer<'_>) -> String {
        let item =
            |text: &str| json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": text});
        self.open(item(""))
            + &halves(call.arguments).map(|half| self.delta("response.function_call_arguments.delta", half)).concat()
            + &self.close(item(call.arguments))
    }

    fn error(&mut self, message: &str) -> String {
        let mut response = self.response("failed");
        response["error"] = json!({"code": "server_error", "message": message});
        typed(&json!({"type": "response.failed", "response": response}))
    }

    fn finish(&mut self, finish: Finish, usage: Option<Usage>, _: &mut Signer<'_>) -> String {
        let (status, details) = match finish {
            Finish::Stop | Finish::ToolCalls => ("completed", Value::Null),
            Finish::MaxTokens => ("incomplete", json!({"reason": "max_output_tokens"})),
            Finish::Refusal => ("incomplete", json!({"reason": "content_filter"})),
        };
        let mut response = self.response(status);
        response["incomplete_details"] = details;
        if let Some(Usage { input, output }) = usage {
            response["usage"] = json!({"input_tokens": input, "output_tokens": output, "total_tokens": input + output});
        }
        self.close_message() + &typed(&json!({"type": format!("response.{status}"), "response": response}))
    }
}

fn message(status: &str, content: Value) -> Value {
    json!({"type": "message", "role": "assistant", "status": status, "content": content})
}
