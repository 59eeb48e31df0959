//! `--grant` and `--option`: a plugin's terms on the command line.

use anyhow::{Context, Result, anyhow, ensure};
use toml::{Table, Value};

use crate::{
    config::Grants,
    plugin::{Kind, Terms},
};

/// Grants and options, spelt as in `config.toml`.
#[derive(Debug, clap::Args)]
pub struct TermArguments {
    /// For a tool: workspace=read|write, hosts=HOST,..., env=NAME,... For a profile: approve, folders,
    /// listen, sessions, spawn, max_mode=MODE. Repeatable; together they replace earlier grants
    #[arg(long = "grant", value_name = "GRANT")]
    grants: Vec<String>,
    /// An option of a tool or a profile; the value is TOML, or else plain text. Repeatable
    #[arg(long = "option", value_name = "KEY=VALUE")]
    options: Vec<String>,
}

impl TermArguments {
    /// Lays what was given over `terms`.
    pub(super) fn apply(&self, terms: &mut Terms) -> Result<()> {
        if let Some(grants) = self.grants()? {
            terms.grants = grants;
        }
        for (key, value) in self.options()? {
            terms.options.insert(key, serde_json::to_value(value)?);
        }
        Ok(())
    }

    /// The grants, if any was given.
    pub(super) fn grants(&self) -> Result<Option<Grants>> {
        let mut table = Table::new();
        for grant in &self.grants {
            match grant.split_once('=') {
                Some((key @ ("hosts" | "env"), items)) => {
                    if let Value::Array(list) = table.entry(key).or_insert_with(|| Value::Array(Vec::new())) {
                        list.extend(items.split(',').map(|item| Value::from(item.trim())));
                    }
                }
                Some((key, value)) => _ = table.insert(key.to_owned(), parse_value(value)),
                None => _ = table.insert(grant.clone(), true.into()),
            }
            // Reading the table as it grows blames the grant that broke it.
            table.clone().try_into::<Grants>().map_err(|error| anyhow!("--grant {grant}: {}", error.message()))?;
        }
        Ok(if table.is_empty() { None } else { Some(table.try_into()?) })
    }

    pub(super) fn options(&self) -> Result<Table> {
        let parse = |option: &String| {
            let (key, value) = option.split_once('=').with_context(|| format!("--option {option}: write KEY=VALUE"))?;
            Ok((key.to_owned(), parse_value(value)))
        };
        self.options.iter().map(parse).collect()
    }
}

fn parse_value(text: &str) -> Value {
    text.parse().unwrap_or_else(|_| text.into())
}

/// Refuses grants that a plugin of `kind` could not use, since the operator expects something of them.
pub(super) fn require_usable(grants: &Grants, kind: Kind) -> Result<()> {
    let none = Grants::default();
    let Grants { workspace, hosts, env, .. } = grants.clone();
    let unusable = match kind {
        Kind::Tool => Grants { workspace: None, hosts: Vec::new(), env: Vec::new(), ..grants.clone() },
        Kind::Profile => Grants { workspace, hosts, env, ..none.clone() },
        Kind::Adapter | Kind::Check => grants.clone(),
    };
    ensure!(unusable == none, "a plugin of the {kind} world cannot be granted {unusable}");
    Ok(())
}
