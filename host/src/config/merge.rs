//! One layer of settings as a TOML table: reading it, and laying it over another.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use toml::{Table, Value};

use super::{Settings, files::place};

/// The keys that hold paths. `*` is every key of a table, or every item of an array.
const PATH_KEYS: [&str; 5] =
    ["plugins.*.path", "providers.*.ca_file", "sandbox.writable.*", "skills.paths.*", "webhook.rules.*.workspace"];

/// The keys that hold programs, where a bare name is looked up on `PATH`.
const PROGRAM_KEYS: [&str; 3] = ["primary_runtime", "terminal.shell_path", "mcp_servers.*.command"];

/// Parses the file at the absolute `path`, and says whether it holds a secret. It is validated alone,
/// while its lines are still known.
pub(super) fn parse_file(path: &Path, text: &str) -> Result<(Table, bool)> {
    // A multi-line string keeps the file's own line endings.
    let text = &text.replace("\r\n", "\n");
    let located = |error: &toml::de::Error| place(path, text, error.span().map(|span| span.start));
    let unreadable = |error: toml::de::Error| anyhow!("{}: {}", located(&error), error.message());
    let document = toml::de::Deserializer::parse(text).map_err(unreadable)?;
    let settings: Settings = serde_path_to_error::deserialize(document)
        .map_err(|error| anyhow!("{}: {}: {}", located(error.inner()), error.path(), error.inner().message()))?;

    let mut layer = Value::Table(text.parse().map_err(unreadable)?);
    let folder = path.parent().unwrap_or(path);
    let anchor = |value: &mut String| *value = anchored(folder, value).to_string_lossy().into_owned();
    for key in PATH_KEYS {
        visit(&mut layer, key, &anchor);
    }
    for key in PROGRAM_KEYS {
        visit(&mut layer, key, &|value| {
            if value.contains('/') {
                anchor(value);
            }
        });
    }
    Ok((layer.try_into()?, settings.hold_a_secret()))
}

/// Lays `over` on `base`, key by key. Anything but a table is replaced whole.
pub(super) fn merge(base: &mut Table, over: &Table) {
    for (key, value) in over {
        match (base.get_mut(key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

fn anchored(folder: &Path, path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

fn visit(value: &mut Value, key: &str, act: &dyn Fn(&mut String)) {
    let (first, rest) = key.split_once('.').unwrap_or((key, ""));
    match (first, value) {
        ("", Value::String(text)) => act(text),
        ("*", Value::Array(items)) => items.iter_mut().for_each(|item| visit(item, rest, act)),
        ("*", Value::Table(table)) => table.iter_mut().for_each(|(_, item)| visit(item, rest, act)),
        (name, Value::Table(table)) => table.get_mut(name).into_iter().for_each(|item| visit(item, rest, act)),
        _ => {}
    }
}
