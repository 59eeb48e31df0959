//! `oda plugin`: what operators and authors do with components.

mod conformance;
mod document;
mod install;
mod scaffold;
mod show;
mod terms;

use std::{
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};

use self::terms::TermArguments;
use super::output::say;
use crate::{
    config::{Config, Layers, PluginName},
    plugin::{Component, Declaration, Engine, Kind, Plugin, Registry, Terms},
    serve::console,
};

/// A load that takes longer than this is compiling, and worth a word.
const QUIET_WAIT: Duration = Duration::from_millis(300);

/// The subcommands of `oda plugin`.
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List the plugins, with their kinds, sources, digests and grants
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Validate a component, copy it into the home folder, and pin it in config.toml
    #[command(after_help = "Examples:
  oda plugin add wordcount wordcount.wasm --grant workspace=read
  oda plugin add chat-completions patched.wasm --replace")]
    Add {
        /// The name to register it under
        name: PluginName,
        /// The component
        file: PathBuf,
        /// Take over from a plugin of the same kind, a built-in too
        #[arg(long)]
        replace: bool,
        /// Its grants and options.
        #[command(flatten)]
        terms: TermArguments,
    },
    /// Remove a plugin; a built-in that it replaced comes back
    Remove {
        /// The name that it is registered under
        name: PluginName,
    },
    /// Show what a component is and what it asks for
    Inspect {
        /// A component, or the name of a registered plugin
        #[arg(value_name = "FILE|NAME")]
        target: PathBuf,
        /// The grants and options to try it with.
        #[command(flatten)]
        terms: TermArguments,
    },
    /// Write a crate for a new plugin, which builds and passes `oda plugin test` as it stands
    New {
        /// The world of the plugin
        kind: Kind,
        /// A new or empty folder; the crate is named after it
        dir: PathBuf,
    },
    /// Run the conformance suite of a component's world, offline
    Test {
        /// A component, or the name of a registered plugin
        #[arg(value_name = "FILE|NAME")]
        target: PathBuf,
        /// A folder of your own cases: recorded streams, observations or tool calls
        #[arg(long, value_name = "DIR")]
        fixtures: Option<PathBuf>,
        /// The name to try a file under [default: the file's]
        #[arg(long)]
        name: Option<PluginName>,
        /// The grants and options to try it with.
        #[command(flatten)]
        terms: TermArguments,
    },
}

/// Runs `command`. It loads only the plugins that it is about, so a broken one can still be removed.
pub async fn run(command: Command, layers: &Layers, engine: &Engine) -> Result<()> {
    let config = layers.resolve()?;
    match command {
        Command::List { json } => show::list(&config, engine, json).await,
        Command::Add { name, file, replace, terms } => {
            install::add(&config, engine, name, &file, replace, &terms).await
        }
        Command::Remove { name } => install::remove(&config, engine, &name),
        Command::New { kind, dir } => scaffold::write(kind, &dir),
        Command::Inspect { target, terms } => show::inspect(&declare(&config, &target, None, &terms)?, engine).await,
        Command::Test { target, fixtures, name, terms } => {
            let declaration = declare(&config, &target, name, &terms)?;
            let component = load(&declaration, engine).await?;
            conformance::run(lease(declaration.name, component, declaration.terms).await?, fixtures, layers).await
        }
    }
}

/// The registered plugin that `target` names, or else the file.
fn declare(config: &Config, target: &Path, name: Option<PluginName>, terms: &TermArguments) -> Result<Declaration> {
    let registered = show::declarations(config)?.into_iter().find(|known| target.as_os_str() == known.name.as_str());
    let mut declaration = match registered {
        Some(declaration) => declaration,
        None => {
            let missing =
                || format!("{} is neither a file nor a plugin's name; see `oda plugin list`", target.display());
            target.metadata().with_context(missing)?;
            let name = name_after(target).parse().map_err(anyhow::Error::msg)?;
            Declaration { name, path: Some(target.to_owned()), sha256: None, terms: Terms::default() }
        }
    };
    // A built-in has no file, and is found by its name.
    if let (Some(name), Some(_)) = (name, &declaration.path) {
        declaration.name = name;
    }
    terms.apply(&mut declaration.terms)?;
    Ok(declaration)
}

/// A name for a plugin or a crate, made of the last part of `path`.
fn name_after(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let words: Vec<&str> =
        stem.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let name: String = words.join("-").chars().take(48).collect();
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) { name } else { format!("plugin{name}") }
}

async fn load(declaration: &Declaration, engine: &Engine) -> Result<Component> {
    with_progress(&declaration.name, declaration.load(engine)).await
}

/// Waits for a load, and says so if it is slow.
async fn with_progress<T>(name: &PluginName, load: impl Future<Output = T>) -> T {
    let mut load = pin!(load);
    if let Ok(loaded) = tokio::time::timeout(QUIET_WAIT, &mut load).await {
        return loaded;
    }
    console::spinner(&format!("compiling {name}"));
    let loaded = load.await;
    console::clear();
    loaded
}

/// Installs a component in a registry of its own, which validates it.
async fn lease(name: PluginName, component: Component, terms: Terms) -> Result<Arc<Plugin>> {
    let registry = Registry::default();
    let _registration = registry.register(name.clone(), component, terms).await?;
    registry.get(name.as_str()).context("the plugin was released")
}
