//! A verified delivery. Only the fields that rules name are decoded, so a large payload costs little
//! more than its text.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap},
};

use serde_json::value::RawValue;

const DELIVERY_HEADER: &str = "x-github-delivery";
const EVENT_HEADER: &str = "x-github-event";
const FORM: &str = "application/x-www-form-urlencoded";

/// The headers without which the host refuses a request.
pub const HEADERS: [&str; 2] = [DELIVERY_HEADER, EVENT_HEADER];
/// The two ways in which GitHub sends a payload.
pub const CONTENT_TYPES: [&str; 2] = ["application/json", FORM];

type Object<'a> = HashMap<String, &'a RawValue>;

pub struct Delivery<'a> {
    pub id: &'a str,
    pub event: &'a str,
    payload: Object<'a>,
}

impl<'a> Delivery<'a> {
    /// None unless `json` is an object.
    pub fn parse(headers: &'a BTreeMap<String, String>, json: &'a str) -> Option<Self> {
        let payload = serde_json::from_str(json).ok()?;
        Some(Self { id: headers.get(DELIVERY_HEADER)?, event: headers.get(EVENT_HEADER)?, payload })
    }

    /// The JSON text of the field at a dotted path, in which a number picks an item of an array.
    pub fn field(&self, path: &str) -> Option<&'a str> {
        let mut keys = path.split('.');
        let top = self.payload.get(keys.next()?)?.get();
        keys.try_fold(top, |json, key| {
            let child = if json.starts_with('[') {
                *serde_json::from_str::<Vec<&RawValue>>(json).ok()?.get(key.parse::<usize>().ok()?)?
            } else {
                serde_json::from_str::<Object<'_>>(json).ok()?.remove(key)?
            };
            Some(child.get())
        })
    }

    /// The field at `path`, if it is a string.
    pub fn text(&self, path: &str) -> Option<String> {
        serde_json::from_str(self.field(path)?).ok()
    }
}

/// The JSON in a request's body: all of it, or the field `payload` of a form.
pub fn json_of<'a>(headers: &BTreeMap<String, String>, body: &'a str) -> Cow<'a, str> {
    if !headers.get("content-type").is_some_and(|kind| kind.to_ascii_lowercase().starts_with(FORM)) {
        return body.into();
    }
    let payload = form_urlencoded::parse(body.as_bytes()).find(|(name, _)| name == "payload");
    payload.map(|(_, json)| json).unwrap_or_default()
}
