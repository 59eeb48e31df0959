//! Keeping a server's variables, headers and address out of what Oda shows, stores and sends to a model.

use std::cmp::Reverse;

use super::declaration::Endpoint;
use crate::{config::Secret, process::looks_secret};

/// Shorter values, such as `1` or `true`, occur in any text and hide nothing.
const MIN_VALUE_BYTES: usize = 6;

/// Replaces known values in text.
#[derive(Clone)]
pub struct Redactor {
    /// Longest first, so that no value is broken up by one inside it.
    values: Vec<String>,
}

impl Redactor {
    /// Hides every declared value: for errors and logs.
    pub fn for_diagnostics(endpoint: &Endpoint) -> Self {
        match endpoint {
            Endpoint::Local { .. } => Self::new(endpoint, |_| true, []),
            Endpoint::Remote { url, .. } => {
                Self::new(endpoint, |_| true, [Some(url.as_str()), url.query(), url.password()])
            }
        }
    }

    /// Hides only credentials: for results, which would be of no use without, say, a folder that a variable names.
    pub fn for_results(endpoint: &Endpoint) -> Self {
        Self::new(
            endpoint,
            |name| name == "authorization" || name == "cookie" || looks_secret(&name.replace('-', "_")),
            [],
        )
    }

    fn new<'a>(
        endpoint: &'a Endpoint,
        hides: fn(&str) -> bool,
        more: impl IntoIterator<Item = Option<&'a str>>,
    ) -> Self {
        let declared: Vec<(&str, &str)> = match endpoint {
            Endpoint::Local { env, .. } => env.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect(),
            Endpoint::Remote { headers, .. } => headers
                .iter()
                .filter_map(|(name, value)| Some((name.as_str(), str::from_utf8(value.as_bytes()).ok()?)))
                .collect(),
        };
        // A server may repeat one line of a value, or a token without its scheme.
        let parts = |value: &'a str| value.lines().chain([value]).chain(value.strip_prefix("Bearer "));
        let hidden = declared.into_iter().filter(|(name, _)| hides(name)).flat_map(|(_, value)| parts(value));
        let mut values: Vec<String> = hidden
            .chain(more.into_iter().flatten())
            .filter(|value| value.len() >= MIN_VALUE_BYTES)
            .map(str::to_owned)
            .collect();
        values.sort_by_key(|value| Reverse(value.len()));
        Self { values }
    }

    pub fn redact(&self, text: String) -> String {
        self.values
            .iter()
            .fold(text, |text, value| if text.contains(value) { text.replace(value, Secret::HIDDEN) } else { text })
    }
}
