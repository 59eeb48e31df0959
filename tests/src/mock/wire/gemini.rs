//! Gemini streams.

use serde_json::{Value, json};

use super::{Encoder, Signer, Usage, WireCall, data};
use crate::mock::{Api, Finish};

pub(super) struct Stream {
    model: String,
    has_reasoned: bool,
    /// A call arrives whole, so one whose arguments are not JSON does not arrive at all.
    has_lost_a_call: bool,
}

impl Stream {
    pub(super) fn new(model: String) -> Self {
        Self { model, has_reasoned: false, has_lost_a_call: false }
    }

    fn response(&self, part: Value) -> Value {
        json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0}], "modelVersion": self.model})
    }
}

impl Encoder for Stream {
    fn start(&mut self, _: Option<Usage>) -> String {
        String::new()
    }

    fn text(&mut self, text: &str) -> String {
        data(&self.response(json!({"text": text})))
    }

    fn reasoning(&mut self, text: &str, _: &mut Signer<'_>) -> String {
        self.has_reasoned = true;
        data(&self.response(json!({"text": text, "thought": true})))
    }

    fn call(&mut self, call: &WireCall<'_>, signer: &mut Signer<'_>) -> String {
        let arguments = if call.arguments.is_empty() { "{}" } else { call.arguments };
        let Ok(arguments) = serde_json::from_str::<Value>(arguments) else {
            self.has_lost_a_call = true;
            return String::new();
        };
        let mut part = json!({"functionCall": {"name": call.name, "args": arguments}});
        if !call.id.is_empty() {
            part["functionCall"]["id"] = call.id.into();
        }
        // Of parallel calls, only the first is signed.
        if signer.issued.is_empty() {
            part["thoughtSignature"] = signer.sign("").into();
        }
        data(&self.response(part))
    }

    fn error(&mut self, message: &str) -> String {
        data(&Api::Gemini.error_body(500, message))
    }

    fn finish(&mut self, finish: Finish, usage: Option<Usage>, signer: &mut Signer<'_>) -> String {
        let mut part = json!({"text": ""});
        if self.has_reasoned && signer.issued.is_empty() {
            part["thoughtSignature"] = signer.sign("").into();
        }
        let mut response = self.response(part);
        response["candidates"][0]["finishReason"] = json!(match finish {
            Finish::MaxTokens => "MAX_TOKENS",
            Finish::Refusal => "SAFETY",
            Finish::Stop | Finish::ToolCalls if self.has_lost_a_call => "MALFORMED_FUNCTION_CALL",
            Finish::Stop | Finish::ToolCalls => "STOP",
        });
        if let Some(Usage { input, output }) = usage {
            response["usageMetadata"] =
                json!({"promptTokenCount": input, "candidatesTokenCount": output, "totalTokenCount": input + output});
        }
        data(&response)
    }
}
