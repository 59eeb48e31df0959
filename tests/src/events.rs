//! Session events, as a log holds them and as the SDK profiles publish them.

use std::ops::Deref;

use serde_json::Value;

/// A run of one session's events, in order.
#[derive(Debug, Clone, PartialEq)]
pub struct Events(pub Vec<Value>);

/// The outcome of one tool call.
#[derive(Debug, Clone)]
pub struct ToolResult {
    /// The text blocks, joined.
    pub text: String,
    /// Whether the call failed.
    pub is_error: bool,
    /// The failure's code, if it has one.
    pub code: Option<String>,
    /// The whole `tool/result` event.
    pub event: Value,
}

impl Events {
    /// Each event's type.
    pub fn types(&self) -> Vec<&str> {
        self.iter().filter_map(|event| event["type"].as_str()).collect()
    }

    /// The events of one type.
    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.iter().filter(|event| event["type"] == kind).collect()
    }

    /// The last event of a type that has to be there.
    #[track_caller]
    pub fn find_last(&self, kind: &str) -> &Value {
        let Some(event) = self.all(kind).pop() else { panic!("no {kind} among {:?}", self.types()) };
        event
    }

    /// The text of the last assistant message.
    #[track_caller]
    pub fn answer(&self) -> String {
        let Some(event) = self.all("assistant/message").pop() else { panic!("no answer, but {}", self.reason()) };
        text_of(&event["data"]["message"])
    }

    /// Why the last turn ended.
    #[track_caller]
    pub fn reason(&self) -> &Value {
        &self.find_last("turn/end")["data"]["reason"]
    }

    /// The outcome of each tool call.
    pub fn tool_results(&self) -> Vec<ToolResult> {
        self.all("tool/result").into_iter().map(ToolResult::of).collect()
    }
}

impl Deref for Events {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0
    }
}

impl ToolResult {
    /// The text of a call that has to have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(!self.is_error, "the tool failed ({:?}): {}", self.code, self.text);
        self.text
    }

    /// The text of a call that has to have failed.
    #[track_caller]
    pub fn err(self) -> String {
        assert!(self.is_error, "the tool succeeded: {}", self.text);
        self.text
    }

    fn of(event: &Value) -> Self {
        let data = &event["data"];
        Self {
            text: text_of(&data["message"]),
            is_error: data["message"]["isError"] == true,
            code: data["error"]["code"].as_str().map(str::to_owned),
            event: event.clone(),
        }
    }
}

fn text_of(message: &Value) -> String {
    let blocks = message["content"].as_array().into_iter().flatten();
    blocks.filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str()).collect()
}
