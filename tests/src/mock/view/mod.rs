//! Reads each API's request into the neutral [`Request`], refusing what does not fit that API's schema.

mod chat;
mod gemini;
mod messages;
mod responses;

use std::time::Instant;

use serde_json::Value;

use super::http::Incoming;
use super::rules::ensure;
use super::{Api, Call, Image, Message, Request, Role, Tool};

pub(super) fn read(incoming: Incoming, connection: usize) -> Result<Request, String> {
    let Incoming { method, target, headers, body } = incoming;
    let api = Api::at(&target).filter(|_| method == "POST").ok_or(format!("nothing is served at {method} {target}"))?;
    let body: Value = serde_json::from_slice(&body).map_err(|error| format!("the body is not JSON: {error}"))?;
    let mut request = Request {
        api,
        path: target,
        headers,
        body: Value::Null,
        model: text(&body["model"]),
        system: String::new(),
        tools: Vec::new(),
        messages: Vec::new(),
        connection,
        received: Instant::now(),
    };
    let is_json = request.header("content-type").is_some_and(|kind| kind.starts_with("application/json"));
    ensure(is_json, "the content type is not application/json")?;
    ensure(api == Api::Gemini || body["stream"] == true, "the mock only streams")?;
    match api {
        Api::ChatCompletions => chat::read(&body, &mut request),
        Api::Responses => responses::read(&body, &mut request),
        Api::Messages => messages::read(&body, &mut request),
        Api::Gemini => gemini::read(&body, &mut request),
    }?;
    ensure(!request.model.is_empty(), "no model is named")?;
    Ok(Request { body, ..request })
}

/// A string's content; empty for anything else.
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// An array's items; none for anything else.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Content that may be one string or a list of blocks, as a list of blocks.
fn blocks(content: &Value) -> Vec<Value> {
    match content {
        Value::String(_) => vec![serde_json::json!({"type": "text", "text": content})],
        _ => items(content).to_vec(),
    }
}

fn tool(declaration: &Value, schema_field: &str) -> Tool {
    let schema = declaration[schema_field].clone();
    Tool { name: text(&declaration["name"]), description: text(&declaration["description"]), schema }
}

/// A call in OpenAI's form, whose arguments are JSON inside a string.
fn function_call(id: &Value, function: &Value) -> Result<Call, String> {
    let arguments = serde_json::from_str(&text(&function["arguments"]))
        .map_err(|error| format!("the arguments of {id} are not JSON: {error}"))?;
    Ok(Call { id: text(id), name: text(&function["name"]), arguments })
}

fn data_url(url: &Value) -> Result<Image, String> {
    let parts = url.as_str().and_then(|url| url.strip_prefix("data:")?.split_once(";base64,"));
    let (mime, data) = parts.ok_or("an image is not a Base64 data URL")?;
    Ok(Image { mime: mime.to_owned(), data: data.to_owned() })
}

impl Request {
    /// The message that content from `role` belongs to: the last one if that has the same role, or else a new one.
    fn continued(&mut self, role: Role) -> &mut Message {
        if self.messages.last().is_none_or(|last| last.role != role) {
            return self.begun(role);
        }
        self.messages.last_mut().expect("it was just looked at")
    }

    fn begun(&mut self, role: Role) -> &mut Message {
        self.messages.push_mut(Message { role, ..Message::default() })
    }

    fn begun_result(&mut self, call_id: String) -> &mut Message {
        self.messages.push_mut(Message { role: Role::Tool, call_id, ..Message::default() })
    }

    fn add_text(&mut self, role: Role, text: &str) {
        let message = if role == Role::User { self.begun(role) } else { self.continued(role) };
        message.text.push_str(text);
    }
}
