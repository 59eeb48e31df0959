//! Where an adapter's replies come from.

use oda_events::{Failure, Message};
use serde_json::{Map, Value};

use super::Reply;

/// What all the requests of a conversation have in common.
pub struct Endpoint(pub(super) Target);

pub(super) enum Target {
    Provider(Post),
    Local(Box<Play>),
}

pub(super) type Play = dyn Fn(&[Message], &mut Reply) -> Result<(), Failure>;

pub(super) struct Post {
    pub(super) path: String,
    pub(super) headers: Vec<(String, String)>,
    pub(super) fields: Map<String, Value>,
    pub(super) list: &'static str,
}

impl Endpoint {
    /// A `POST` of the JSON object `body` to `path`, beneath the provider's base URL. The encoded turns are
    /// appended to the array in the field `list`, which may be absent. Top-level fields that are null are left out.
    pub fn post(path: impl Into<String>, body: Value, list: &'static str) -> Self {
        let mut fields = if let Value::Object(fields) = body { fields } else { Map::new() };
        fields.retain(|_, value| !value.is_null());
        Self(Target::Provider(Post { path: path.into(), headers: Vec::new(), fields, list }))
    }

    /// Sends nothing: `play` is shown the conversation and writes each reply itself.
    pub fn local(play: impl Fn(&[Message], &mut Reply) -> Result<(), Failure> + 'static) -> Self {
        Self(Target::Local(Box::new(play)))
    }

    /// Adds a header to every request. The host adds the credential and the content type.
    #[must_use]
    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Target::Provider(post) = &mut self.0 {
            post.headers.push((name.to_owned(), value.to_owned()));
        }
        self
    }

    /// Lays the operator's `extra_body` option over the body, table by table.
    pub fn extra_body(mut self, extra: &Map<String, Value>) -> Result<Self, String> {
        if let Target::Provider(post) = &mut self.0 {
            if let Some(field) = [post.list, "stream", "tools"].into_iter().find(|field| extra.contains_key(*field)) {
                return Err(format!("options.extra_body.{field}: the adapter writes this field itself; remove it"));
            }
            merge(&mut post.fields, extra);
        }
        Ok(self)
    }
}

fn merge(fields: &mut Map<String, Value>, extra: &Map<String, Value>) {
    for (name, value) in extra {
        match (fields.entry(name).or_insert(Value::Null), value) {
            (Value::Object(inner), Value::Object(extra)) => merge(inner, extra),
            (field, _) => *field = value.clone(),
        }
    }
}
