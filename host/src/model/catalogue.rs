//! What is known about the built-in providers' models. Only the part that is asked for is parsed.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::config::ModelSettings;

type Entries = BTreeMap<&'static str, &'static RawValue>;

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
struct Catalogue {
    providers: Entries,
}

static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| parse(include_str!("catalogue.json")));

/// The names of the models of `provider`.
pub(super) fn names(provider: &str) -> Vec<&'static str> {
    entries(provider).into_keys().collect()
}

/// One model of `provider`.
pub(super) fn model(provider: &str, name: &str) -> Option<ModelSettings> {
    entries(provider).get(name).map(|entry| parse(entry.get()))
}

fn entries(provider: &str) -> Entries {
    CATALOGUE.providers.get(provider).map(|entries| parse(entries.get())).unwrap_or_default()
}

fn parse<T: Deserialize<'static>>(json: &'static str) -> T {
    serde_json::from_str(json).expect("the catalogue is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_is_a_model_with_a_window() {
        assert!(!CATALOGUE.providers.is_empty());
        for provider in CATALOGUE.providers.keys() {
            for name in names(provider) {
                assert!(model(provider, name).unwrap().context_window.is_some(), "{provider}/{name}");
            }
        }
    }
}
