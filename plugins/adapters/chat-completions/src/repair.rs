//! Rewrites the oddly shaped chunks that some servers send. Only a chunk that failed to parse comes here, so the
//! usual ones pay nothing.

use serde_json::{Value, json};

/// The chunk in the usual shape, or none if it is not JSON.
pub(crate) fn repair(data: &str) -> Option<String> {
    let mut chunk: Value = serde_json::from_str(data).ok()?;
    if chunk.is_null() {
        chunk = json!({});
    }
    tidy(&mut chunk);
    if let Some(delta) = chunk.pointer_mut("/choices/0/delta")
        && let Some(parts) = delta.get_mut("content").filter(|content| content.is_array()).map(Value::take)
    {
        delta["content"] = text_of(&parts).into();
        let thoughts: String = parts.as_array()?.iter().map(|part| text_of(&part["thinking"])).collect();
        if !thoughts.is_empty() {
            delta["reasoning_content"] = thoughts.into();
        }
    }
    Some(chunk.to_string())
}

/// Drops the nulls in lists, and makes counts and indices integers.
fn tidy(value: &mut Value) {
    match value {
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(tidy);
        }
        // A call's arguments are the model's own.
        Value::Object(fields) => {
            fields.iter_mut().filter(|(name, _)| *name != "function").for_each(|(_, field)| tidy(field));
        }
        Value::Number(number) if number.is_f64() => *value = number.as_f64().map(|count| count as u64).into(),
        _ => {}
    }
}

/// The text of a string, of a part, or of a list of either.
fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text_of).collect(),
        part => part["text"].as_str().unwrap_or_default().to_owned(),
    }
}
