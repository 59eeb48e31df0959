//! Values that are validated as they are read, so that an error can name their line.

use std::{fmt, str::FromStr};

use regex::Regex;
use serde::{Deserialize, Serialize, Serializer};

/// Declares tables of settings. Each key stands once, with its type and its default, and unknown keys
/// are refused.
macro_rules! table {
    ($($(#[$meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* $field:ident: $type:ty = $default:expr,)*
    })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }
    )*};
}
pub(super) use table;

/// A `NonZero` constant.
macro_rules! positive {
    ($value:expr) => {
        const { std::num::NonZero::new($value).unwrap() }
    };
}
pub(super) use positive;

/// Lets serde read a type through `FromStr` and write it through `Display`.
macro_rules! as_string {
    ($($name:ty),*) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    )*};
}
pub(super) use as_string;

/// `provider/model`. The model's part may hold slashes.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct RouteName {
    /// A key of `[providers]`.
    pub provider: String,
    /// The provider's name for the model.
    pub model: String,
}

impl FromStr for RouteName {
    type Err = String;

    fn from_str(route: &str) -> Result<Self, String> {
        match route.split_once('/') {
            Some((provider, model)) if !provider.is_empty() && !model.is_empty() => {
                Ok(Self { provider: provider.to_owned(), model: model.to_owned() })
            }
            _ => Err(format!("{route:?} is not a route; write PROVIDER/MODEL, as `oda models` lists them")),
        }
    }
}

impl fmt::Display for RouteName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.provider, self.model)
    }
}

as_string!(RouteName);

/// Distinct regular expressions, each of which may match anywhere in a name.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Patterns(Vec<Regex>);

impl Patterns {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any matches `name`.
    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.is_match(name))
    }

    fn entries(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(Regex::as_str)
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = String;

    fn try_from(entries: Vec<String>) -> Result<Self, String> {
        let compile = |(position, entry): (usize, &String)| {
            let fault = if entry.is_empty() {
                "is empty".to_owned()
            } else if entry.trim() != entry {
                "has surrounding whitespace".to_owned()
            } else if entries[..position].contains(entry) {
                "is repeated".to_owned()
            } else {
                match Regex::new(entry) {
                    Ok(pattern) => return Ok(pattern),
                    // The lines before the last only draw an arrow under the pattern.
                    Err(error) => {
                        let error = error.to_string();
                        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                        format!("is not a valid regular expression: {cause}")
                    }
                }
            };
            Err(format!("the entry {entry:?} {fault}"))
        };
        entries.iter().enumerate().map(compile).collect::<Result<_, _>>().map(Self)
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.entries().eq(other.entries())
    }
}

impl Serialize for Patterns {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.entries())
    }
}
