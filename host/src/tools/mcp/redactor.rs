//! Keeping a server's variables, headers and address out of what Oda shows, stores and sends to a model.

use std::{cmp::Reverse, mem, sync::Arc};

use oda_events::to_json;
use rmcp::model::Tool;
use serde_json::Value;

use super::declaration::Endpoint;
use crate::config::Secret;

/// Shorter values, such as `1` or `true`, occur in any text and hide nothing.
const MIN_VALUE_BYTES: usize = 6;
/// The keywords of a schema that constrain nothing.
const PROSE: [&str; 4] = ["title", "description", "default", "examples"];

/// Replaces known values in text.
#[derive(Clone)]
pub struct Redactor {
    /// Longest first, so that no value is broken up by one inside it.
    values: Vec<String>,
}

impl Redactor {
    /// Hides every declared value and the address: for errors and logs.
    pub fn for_diagnostics(endpoint: &Endpoint) -> Self {
        match endpoint {
            Endpoint::Local { .. } => Self::for_results(endpoint),
            Endpoint::Remote { url, .. } => Self::new(endpoint, [Some(url.as_str()), url.query(), url.password()]),
        }
    }

    /// Hides every declared value. The address stays, since links to resources may begin with it.
    pub fn for_results(endpoint: &Endpoint) -> Self {
        Self::new(endpoint, [])
    }

    fn new<'a>(endpoint: &'a Endpoint, more: impl IntoIterator<Item = Option<&'a str>>) -> Self {
        let declared: Vec<&str> = match endpoint {
            Endpoint::Local { env, .. } => env.values().map(String::as_str).collect(),
            Endpoint::Remote { headers, .. } => {
                headers.values().filter_map(|value| str::from_utf8(value.as_bytes()).ok()).collect()
            }
        };
        // A server may repeat one line of a value, a token without its scheme, or the password in a URL.
        let parts = |value: &'a str| {
            let password = value.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')?.0.split_once(':'));
            value.lines().chain([value]).chain(value.strip_prefix("Bearer ")).chain(password.map(|(_, word)| word))
        };
        let hidden = declared.into_iter().flat_map(parts).chain(more.into_iter().flatten());
        let mut values: Vec<String> = hidden
            .filter(|value| value.len() >= MIN_VALUE_BYTES)
            .flat_map(|value| [value.to_owned(), escaped(value)])
            .collect();
        values.dedup();
        values.sort_by_key(|value| Reverse(value.len()));
        Self { values }
    }

    pub fn redact(&self, text: String) -> String {
        self.values
            .iter()
            .fold(text, |text, value| if text.contains(value) { text.replace(value, Secret::HIDDEN) } else { text })
    }

    /// Hides the values in what a tool says of itself. Names and types stay, or it could not be called.
    pub fn redact_tool(&self, tool: &mut Tool) {
        tool.title = tool.title.take().map(|title| self.redact(title));
        tool.description = tool.description.take().map(|text| self.redact(text.into_owned()).into());
        Arc::make_mut(&mut tool.input_schema).iter_mut().for_each(|(key, value)| self.redact_schema(key, value));
    }

    fn redact_schema(&self, key: &str, value: &mut Value) {
        match value {
            Value::String(text) if PROSE.contains(&key) => *text = self.redact(mem::take(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_schema(key, item)),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| self.redact_schema(key, field)),
            _ => {}
        }
    }
}

/// The text as it stands inside a JSON string.
fn escaped(text: &str) -> String {
    let quoted = to_json(text);
    quoted[1..quoted.len() - 1].to_owned()
}
