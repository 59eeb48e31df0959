//! The keys that `oda login` stores: `[PROVIDER]` tables with an `api_key`, readable by their owner only.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Result, anyhow};
use serde::Deserialize;

use super::{
    Home, Secret,
    files::{edit_toml, place, read_optional_text},
};

/// The stored keys. The file is read on each use, so a new key serves the next request.
#[derive(Debug)]
pub struct Credentials {
    path: PathBuf,
}

#[derive(Deserialize)]
struct Entry {
    api_key: Secret,
}

impl Credentials {
    /// The keys in `home`.
    pub fn new(home: &Home) -> Self {
        Self { path: home.credentials() }
    }

    /// The key of `provider`, if one is stored.
    pub fn get(&self, provider: &str) -> Result<Option<Secret>> {
        let text = read_optional_text(&self.path)?;
        let mut entries: BTreeMap<String, Entry> = toml::from_str(&text).map_err(|error| {
            // The parser's own message could quote a key.
            let place = place(&self.path, &text, error.span().map(|span| span.start));
            anyhow!(
                "{place}: expected [PROVIDER] and api_key = \"...\"; mend the file, or delete it and run `oda login`"
            )
        })?;
        Ok(entries.remove(provider).map(|entry| entry.api_key))
    }

    /// Stores the key of `provider`.
    pub fn set(&self, provider: &str, key: &Secret) -> Result<()> {
        edit_toml(&self.path, |document| {
            document[provider] = toml_edit::Table::from_iter([("api_key", key.expose())]).into();
            Ok(())
        })
    }

    /// Removes the key of `provider`, and says whether there was one.
    pub fn remove(&self, provider: &str) -> Result<bool> {
        Ok(self.path.exists() && edit_toml(&self.path, |document| Ok(document.remove(provider).is_some()))?)
    }
}
