//! Reads the JSON in events without copying it.

use std::{borrow::Cow, fmt, marker::PhantomData, ops::Deref};

use oda_events::{Failure, code};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error, IgnoredAny, SeqAccess, Visitor},
};

use super::{Event, failure::excerpt};

impl<'a> Event<'a> {
    /// The data, parsed. Skipping a garbled event could lose part of the reply, so it is a failure that is retried.
    pub fn json<T: Deserialize<'a>>(&self) -> Result<T, Failure> {
        serde_json::from_str(self.data).map_err(|error| {
            let message = format_args!("the stream has an event that cannot be read: {}", excerpt(self.data));
            Failure::new(code::SERVER, format_args!("{message} (at column {})", error.column()))
        })
    }

    /// As [`json`](Self::json), but none for an event that does not fit `T` because it is something else: one whose
    /// `type` is not a `Kind`, or a named one, such as a gateway's heartbeat, that holds no JSON object.
    pub fn known_json<Kind: DeserializeOwned, T: Deserialize<'a>>(&self) -> Result<Option<T>, Failure> {
        #[derive(Deserialize)]
        struct Typed {
            r#type: serde_json::Value,
        }

        self.json().map(Some).or_else(|failure| {
            let is_unknown = match self.json::<Typed>() {
                Ok(typed) => Kind::deserialize(typed.r#type).is_err(),
                Err(_) => !matches!(self.name, "" | "message") && !self.data.trim_start().starts_with('{'),
            };
            if is_unknown { Ok(None) } else { Err(failure) }
        })
    }
}

/// A string field that borrows from its event where it can, and is empty if it is null or absent. Mark it
/// `#[serde(borrow)]`.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Text<'a>(Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_option(TextVisitor(PhantomData))
    }
}

struct TextVisitor<'a>(PhantomData<Text<'a>>);

impl<'de: 'a, 'a> Visitor<'de> for TextVisitor<'a> {
    type Value = Text<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string or null")
    }

    fn visit_none<E: Error>(self) -> Result<Text<'a>, E> {
        Ok(Text::default())
    }

    // Asked for a string, the parser would refuse half a surrogate pair, which servers in JavaScript can send.
    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Text<'a>, D::Error> {
        deserializer.deserialize_bytes(self)
    }

    fn visit_borrowed_bytes<E: Error>(self, bytes: &'de [u8]) -> Result<Text<'a>, E> {
        Ok(Text(String::from_utf8_lossy(bytes)))
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Text<'a>, E> {
        Ok(Text(String::from_utf8_lossy(bytes).into_owned().into()))
    }
}

/// The first item of an array field that may be null, absent or empty, such as a list of choices. Unlike a `Vec`, it
/// costs no allocation.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct First<T>(pub Option<T>);

impl<T> Default for First<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for First<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_option(FirstVisitor(PhantomData))
    }
}

struct FirstVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for FirstVisitor<T> {
    type Value = First<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array or null")
    }

    fn visit_none<E: Error>(self) -> Result<First<T>, E> {
        Ok(First(None))
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<First<T>, D::Error> {
        deserializer.deserialize_seq(self)
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<First<T>, S::Error> {
        let first = items.next_element()?;
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(First(first))
    }
}
