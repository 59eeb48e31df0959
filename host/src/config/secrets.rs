//! Keeping secrets out of what Oda prints: by their type where a setting is known to hold one, and
//! otherwise by their name.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

const SECRET_WORDS: [&str; 6] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL", "CREDENTIALS"];

/// Text that may hold a credential. It is never printed or serialised.
#[derive(Clone, Eq, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    /// What stands in its place.
    pub const HIDDEN: &str = "<hidden>";

    /// Wraps `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(Self::HIDDEN)
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(Self::HIDDEN)
    }
}

/// Whether the name of a variable or an option suggests that it holds a secret.
pub fn looks_secret(name: &str) -> bool {
    name.starts_with("ODA_")
        || name.split('_').any(|word| SECRET_WORDS.iter().any(|secret| word.eq_ignore_ascii_case(secret)))
}

/// A URL without its user, password and query.
pub(super) fn hide_in_url<S: Serializer>(url: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    let hide = |url: &String| {
        let (address, query) = match url.split_once('?') {
            Some((address, _)) => (address, format!("?{}", Secret::HIDDEN)),
            None => (url.as_str(), String::new()),
        };
        match (address.split_once("//"), address.rsplit_once('@')) {
            (Some((scheme, _)), Some((_, host))) => format!("{scheme}//{}@{host}{query}", Secret::HIDDEN),
            _ => format!("{address}{query}"),
        }
    };
    url.as_ref().map(hide).serialize(serializer)
}

/// A plugin's options without the texts whose names look secret.
pub(super) fn hide_in_options<S: Serializer>(options: &Map<String, Value>, serializer: S) -> Result<S::Ok, S::Error> {
    fn hide(options: &Map<String, Value>) -> Map<String, Value> {
        let shown = |(name, value): (&String, &Value)| match value {
            Value::String(_) if looks_secret(&name.replace('-', "_")) => (name.clone(), Secret::HIDDEN.into()),
            Value::Object(options) => (name.clone(), hide(options).into()),
            _ => (name.clone(), value.clone()),
        };
        options.iter().map(shown).collect()
    }
    hide(options).serialize(serializer)
}

/// A program's arguments without the values of options such as `--token`.
pub(super) fn hide_in_arguments<S: Serializer>(arguments: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    let is_secret = |option: &str| option.starts_with('-') && looks_secret(&option.replace('-', "_"));
    let previous = [""].into_iter().chain(arguments.iter().map(String::as_str));
    serializer.collect_seq(previous.zip(arguments).map(|(previous, argument)| match argument.split_once('=') {
        _ if is_secret(previous) && !previous.contains('=') => Secret::HIDDEN.to_owned(),
        Some((option, _)) if is_secret(option) => format!("{option}={}", Secret::HIDDEN),
        _ => argument.clone(),
    }))
}
