//! `oda plugin list` and `inspect`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use oda_events::to_json;
use serde::Serialize;

use super::{lease, load};
use crate::{
    cli::output::{print_table, say},
    config::{Config, Grants, PluginName},
    plugin::{Declaration, Engine, Kind, Plugin, profile::Profile},
    serve::console::one_line,
};

/// Built-in tools are not registered until the configuration has an entry for them, but are worth knowing of.
const BUILT_IN_TOOLS: [&str; 1] = ["fetch"];

/// The WASI packages that give a tool nothing without a grant, and that grant.
const GRANTED_BY: [(&str, &str); 3] =
    [("wasi:filesystem/", "workspace"), ("wasi:http/", "hosts"), ("wasi:cli/environment", "env")];

#[derive(Serialize)]
struct Row {
    name: PluginName,
    kind: Option<Kind>,
    source: String,
    sha256: Option<String>,
    grants: Grants,
    /// Why it does not load.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

/// Every plugin that is built in or configured, and not disabled.
pub(super) fn declarations(config: &Config) -> Result<Vec<Declaration>> {
    let mut table = config.plugins.clone();
    for name in BUILT_IN_TOOLS {
        table.entry(name.parse().map_err(anyhow::Error::msg)?).or_default();
    }
    Declaration::all(&table)
}

/// Lists every plugin, and then fails if one of them does not load.
pub(super) async fn list(config: &Config, engine: &Engine, json: bool) -> Result<()> {
    let mut rows = Vec::new();
    for declaration in declarations(config)? {
        let loaded = load(&declaration, engine).await;
        rows.push(Row {
            kind: loaded.as_ref().ok().map(|component| component.kind()),
            sha256: loaded.as_ref().ok().map(|component| component.sha256().to_owned()),
            error: loaded.err().map(|error| format!("{error:#}")),
            source: source_of(&declaration),
            name: declaration.name,
            grants: declaration.terms.grants,
        });
    }
    rows.sort_by(|one, other| (one.kind, &one.name).cmp(&(other.kind, &other.name)));
    if json {
        say(&to_json(&rows))?;
    } else {
        print_table(["NAME", "KIND", "SHA256", "SOURCE", "GRANTS"], rows.iter().map(Row::cells))?;
    }

    let errors: Vec<String> = rows.into_iter().filter_map(|row| row.error).collect();
    ensure!(errors.is_empty(), errors.join("; "));
    Ok(())
}

fn source_of(declaration: &Declaration) -> String {
    declaration.path.as_ref().map_or_else(|| "built-in".to_owned(), |path| path.display().to_string())
}

impl Row {
    fn cells(&self) -> [String; 5] {
        [
            self.name.to_string(),
            self.kind.map_or_else(|| "broken".to_owned(), |kind| kind.to_string()),
            self.sha256.as_deref().map_or("-", |digest| &digest[..12]).to_owned(),
            self.source.clone(),
            if self.grants == Grants::default() { "-".to_owned() } else { self.grants.to_string() },
        ]
    }
}

/// Prints what the component itself shows, and then what it says when it is run with nothing granted.
pub(super) async fn inspect(declaration: &Declaration, engine: &Engine) -> Result<()> {
    let component = load(declaration, engine).await?;
    let (kind, imports) = (component.kind(), component.imports().await?);
    let carries_check = kind != Kind::Check && component.has_check();
    field("kind", &format!("{kind}{}", if carries_check { ", with a check of its own" } else { "" }))?;
    field("source", &source_of(declaration))?;
    field("sha256", component.sha256())?;
    let packages = imports.iter().map(|import| import.split_once('/').map_or(&**import, |(package, _)| package));
    field("imports", &join(packages.collect::<BTreeSet<_>>()))?;
    if kind == Kind::Tool {
        let is_imported = |package: &str| imports.iter().any(|import| import.starts_with(package));
        field(
            "can use",
            &join(GRANTED_BY.iter().filter(|(package, _)| is_imported(package)).map(|(_, grant)| *grant)),
        )?;
    }
    field("grants", &declaration.terms.grants.to_string())?;

    match lease(declaration.name.clone(), component, declaration.terms.clone()).await {
        Ok(plugin) => describe(&plugin).await,
        // It may only lack an option, or the name that it is meant to have.
        Err(error) => field("install", &format!("{error:#}")),
    }
}

async fn describe(plugin: &Plugin) -> Result<()> {
    match plugin.kind() {
        Kind::Tool => {
            let tools = plugin.tools().await?;
            tools.iter().try_for_each(|tool| field("tool", &format!("{}: {}", tool.name, tool.description)))
        }
        Kind::Profile => {
            let profile = Profile::new(plugin).await?;
            let manifest = profile.manifest();
            field("about", &manifest.about)?;
            field("defaults", &to_json(&manifest.defaults))?;
            manifest
                .options
                .iter()
                .try_for_each(|option| field("option", &format!("--{}: {}", option.name, option.help)))
        }
        Kind::Adapter | Kind::Check => Ok(()),
    }
}

fn field(label: &str, text: &str) -> Result<()> {
    say(&format!("{label:9}{}", one_line(text)))
}

fn join<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    let items: Vec<&str> = items.into_iter().collect();
    if items.is_empty() { "nothing".to_owned() } else { items.join(", ") }
}
