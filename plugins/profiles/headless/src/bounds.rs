//! Keeps a line of the event stream small enough for any reader.

use std::{cell::Cell, fmt};

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, json};

const MAX_STRING_BYTES: usize = 8192;
/// The event itself is the first level.
const MAX_DEPTH: usize = 64;
/// With the newline.
const MAX_LINE_BYTES: usize = 32_768;

/// Cuts one event, and remembers whether it had to.
#[derive(Default)]
pub struct Bounds {
    was_cut: Cell<bool>,
}

impl Bounds {
    /// Parses JSON text as a field of the event. Unlike a plain parse, it takes any depth.
    pub fn parse_field(&self, text: &str) -> Option<Value> {
        let mut parser = serde_json::Deserializer::from_str(text);
        let value = Level { bounds: self, depth: 2 }.deserialize(&mut parser).ok().filter(|_| parser.end().is_ok());
        self.was_cut.set(self.was_cut.get() && value.is_some());
        value
    }

    /// The event as a line, without its newline.
    pub fn line(self, event: Value) -> String {
        let Ok(Value::Object(mut fields)) = Level { bounds: &self, depth: 1 }.deserialize(event) else {
            unreachable!("every event is an object");
        };
        let write = |fields: &mut Map<String, Value>, was_cut: bool| {
            if was_cut {
                fields.insert("truncated".to_owned(), true.into());
            }
            Some(oda_guest::events::to_json(fields)).filter(|line| line.len() < MAX_LINE_BYTES)
        };
        write(&mut fields, self.was_cut.get())
            .or_else(|| {
                fields.retain(|_, value| !value.is_object() && !value.is_array());
                write(&mut fields, true)
            })
            .unwrap_or_else(|| json!({"type": fields["type"], "truncated": true}).to_string())
    }

    fn cut(&self, text: &str) -> String {
        self.was_cut.set(self.was_cut.get() || text.len() > MAX_STRING_BYTES);
        text[..text.floor_char_boundary(MAX_STRING_BYTES)].to_owned()
    }

    fn too_deep(&self) -> Value {
        self.was_cut.set(true);
        "[truncated: depth]".into()
    }
}

/// Reads one value, cutting as it goes.
#[derive(Clone, Copy)]
struct Level<'a> {
    bounds: &'a Bounds,
    /// The level that an array or an object would have here.
    depth: usize,
}

impl Level<'_> {
    fn inner(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl<'de> DeserializeSeed<'de> for Level<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// Defines the visitor's methods for the values that are never cut.
macro_rules! keep {
    ($($method:ident($type:ty)),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Level<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    keep!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(self.bounds.cut(text).into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        if self.depth > MAX_DEPTH {
            return IgnoredAny.visit_seq(items).map(|_| self.bounds.too_deep());
        }
        std::iter::from_fn(|| items.next_element_seed(self.inner()).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        if self.depth > MAX_DEPTH {
            return IgnoredAny.visit_map(entries).map(|_| self.bounds.too_deep());
        }
        let mut fields = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            fields.insert(self.bounds.cut(&key), entries.next_value_seed(self.inner())?);
        }
        Ok(fields.into())
    }
}

#[cfg(test)]
mod tests {
    use oda_guest::damage::damaged;

    use super::*;

    #[test]
    fn damaged_arguments_give_one_bounded_line() {
        let deep = format!("{}1{}", "[".repeat(MAX_DEPTH - 2), "]".repeat(MAX_DEPTH - 2));
        let sample =
            format!(r#"{{"text":"内内内内内内内内\u0000\u0001\n","list":[1,2,3,-4.5,null,true],"deep":{deep}}}"#);
        let mut truncated = 0;
        for bytes in damaged(&sample) {
            let (bounds, text) = (Bounds::default(), String::from_utf8_lossy(&bytes));
            let input = bounds.parse_field(&text).unwrap_or_else(|| text.into());
            let line = bounds.line(json!({"type": "tool_call", "input": input}));
            let event: Value = serde_json::from_str(&line).unwrap();
            assert!(line.len() < MAX_LINE_BYTES && !line.contains('\n') && event["type"] == "tool_call", "{line}");
            truncated += usize::from(event["truncated"] == true);
        }
        assert!(truncated > 0, "no copy reached a bound");
    }
}
