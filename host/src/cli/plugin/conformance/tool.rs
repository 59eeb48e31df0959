//! The suite of the `tool` world: schemas that providers accept, and an answer to every valid call.
//!
//! Calls run in an empty temporary workspace, and reach no host and no variable.

use std::{
    collections::BTreeMap,
    fs,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use oda_events::tool::ToolSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Report, Subject};
use crate::{
    config::{Grants, WorkspaceAccess},
    plugin::{Fault, Plugin, Registry, Terms, tool::Workspace},
};

/// A call, the files that it finds, and a part of the text that it must give.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fixture {
    tool: String,
    arguments: Value,
    #[serde(default)]
    files: BTreeMap<PathBuf, String>,
    result: Option<String>,
    error: Option<String>,
}

pub(super) async fn run(subject: &Subject, report: &mut Report) -> Result<()> {
    let fixtures = subject.json_fixtures::<Fixture>()?;
    let plugin = &*subject.plugin;
    let specs = plugin.tools().await?;
    let (ungranted, granted) = (offline(plugin, None)?, offline(plugin, Some(WorkspaceAccess::Write))?);

    report.case("describes the same tools each time", is_steady(plugin, specs).await);
    for spec in specs {
        let name = &spec.name;
        report.case(format!("{name} has a description and a valid schema"), is_well_described(spec));
        // A schema may ask for more than can be guessed from it, and then only fixtures can call the tool.
        let arguments = example_of(&spec.parameters);
        if validate(spec, &arguments).is_ok() {
            for (plugin, grants) in [(&ungranted, "nothing granted"), (&granted, "an empty workspace")] {
                let answered = call(plugin, name, &arguments, &BTreeMap::new()).await;
                report.case(format!("{name} answers {arguments} with {grants}"), answered.map(drop));
            }
        }
    }
    for (name, fixture) in fixtures {
        report.case(name, meets(&granted, specs, &fixture).await);
    }
    Ok(())
}

/// The same component with no grant but `workspace`.
fn offline(plugin: &Plugin, workspace: Option<WorkspaceAccess>) -> Result<Arc<Plugin>> {
    twin(plugin, Terms { grants: Grants { workspace, ..Grants::default() }, ..plugin.terms().clone() })
}

fn twin(plugin: &Plugin, terms: Terms) -> Result<Arc<Plugin>> {
    let registry = Registry::default();
    let _registration = registry.register_lazily(plugin.name().clone(), plugin.component().clone(), terms)?;
    registry.get(plugin.name().as_str()).context("the plugin was released")
}

/// Tools are part of every request, so a changing description defeats the provider's cache.
async fn is_steady(plugin: &Plugin, specs: &[ToolSpec]) -> Result<()> {
    ensure!(twin(plugin, plugin.terms().clone())?.tools().await? == specs, "a second instance described others");
    Ok(())
}

fn is_well_described(spec: &ToolSpec) -> Result<()> {
    ensure!(!spec.description.trim().is_empty(), "its description is empty");
    jsonschema::validator_for(&spec.parameters).map(drop).map_err(|error| anyhow!("its schema is invalid: {error}"))
}

fn validate(spec: &ToolSpec, arguments: &Value) -> Result<()> {
    jsonschema::validator_for(&spec.parameters)
        .map_err(|error| anyhow!("its schema is invalid: {error}"))?
        .validate(arguments)
        .map_err(|error| anyhow!("the arguments do not fit the schema: {error}"))
}

async fn meets(plugin: &Plugin, specs: &[ToolSpec], fixture: &Fixture) -> Result<()> {
    let Fixture { tool, arguments, files, result, error } = fixture;
    validate(
        specs.iter().find(|spec| spec.name == *tool).with_context(|| format!("it has no tool {tool:?}"))?,
        arguments,
    )?;
    let (text, expected) = match (call(plugin, tool, arguments, files).await?, result, error) {
        (_, Some(_), Some(_)) | (_, None, None) => bail!("the fixture must have either \"result\" or \"error\""),
        (Ok(text), Some(expected), _) | (Err(text), _, Some(expected)) => (text, expected),
        (Ok(text), ..) => bail!("it succeeded with {text:?}"),
        (Err(text), ..) => bail!("it failed with {text:?}"),
    };
    ensure!(text.contains(expected), "it answered {text:?}, not {expected:?}");
    Ok(())
}

/// The tool's own answer, which may be a failure. A crash is an error.
async fn call(
    plugin: &Plugin,
    tool: &str,
    arguments: &Value,
    files: &BTreeMap<PathBuf, String>,
) -> Result<Result<String, String>> {
    let folder = tempfile::tempdir()?;
    let root = folder.path().canonicalize()?;
    for (path, text) in files {
        write_beneath(&root, path, text).with_context(|| format!("cannot write the file {}", path.display()))?;
    }
    let workspace = Workspace { root, guard: Arc::new(|_, _| Ok(())) };
    match plugin.call_tool(tool, &arguments.to_string(), workspace).await?.result {
        Err(text) if text.starts_with(&Fault::new(plugin.name(), "").to_string()) => bail!(text),
        result => Ok(result),
    }
}

fn write_beneath(root: &Path, path: &Path, text: &str) -> Result<()> {
    ensure!(path.components().all(|part| matches!(part, Component::Normal(_))), "it must lie inside the workspace");
    let path = root.join(path);
    fs::create_dir_all(path.parent().unwrap_or(root))?;
    Ok(fs::write(path, text)?)
}

/// The simplest value that is likely to fit `schema`.
fn example_of(schema: &Value) -> Value {
    let given =
        ["/const", "/default", "/examples/0", "/enum/0", "/minimum"].into_iter().find_map(|at| schema.pointer(at));
    if let Some(given) = given {
        return given.clone();
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("object") => {
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            required.map(|key| (key, example_of(&schema["properties"][key]))).collect()
        }
        Some("array") => json!([example_of(&schema["items"])]),
        Some("integer" | "number") => json!(1),
        Some("boolean") => json!(false),
        _ => json!("example"),
    }
}
