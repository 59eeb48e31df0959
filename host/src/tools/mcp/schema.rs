//! Schemas for servers' tools that every provider accepts. One that a provider refuses fails every request.

use serde_json::{Map, Value};

/// `schema` as a plain object with properties, which is all that providers allow at the top.
///
/// The properties of alternatives become optional ones, and the server judges how they combine.
pub fn portable(schema: &Map<String, Value>) -> Value {
    let mut schema = schema.clone();
    let mut properties = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    for keyword in ["allOf", "anyOf", "oneOf", "not", "enum"] {
        let removed = schema.shift_remove(keyword);
        let branches = removed.iter().filter_map(Value::as_array).flatten();
        let mut variants: Map<String, Value> = Map::new();
        for (name, property) in branches.filter_map(|branch| branch["properties"].as_object()).flatten() {
            match variants.get_mut(name) {
                // Branches that disagree leave the property open, so that no valid call is refused.
                Some(earlier) if earlier != property => *earlier = Value::Object(Map::new()),
                _ => drop(variants.insert(name.clone(), property.clone())),
            }
        }
        for (name, property) in variants {
            properties.entry(name).or_insert(property);
        }
    }
    schema.insert("type".to_owned(), "object".into());
    schema.insert("properties".to_owned(), properties.into());
    schema.into()
}
