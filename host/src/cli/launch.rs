//! Starting a profile: find it, parse the command line that it declares, lay the settings over its
//! defaults, and serve it.

use std::{
    collections::{BTreeMap, HashSet},
    env,
    io::{self, IsTerminal},
    path::Path,
    rc::Rc,
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches, ValueHint};
use oda_events::{
    Failure, code,
    profile::{Argument, Manifest, Start},
};
use serde_json::Value;

use super::{
    arguments::{Invocation, LAUNCHER, Launcher, usage_error},
    deploy, dump, login, print,
};
use crate::{
    config::{Config, Layers, read_text},
    plugin::{Deployment, Engine, EngineOptions, Kind, Plugin, profile::Profile},
    serve::{self, console},
    session::Store,
};

/// The id of the words after a profile's options. No option can have it, since it holds a space.
const WORDS: &str = "the words";

/// All that a profile is served with.
struct Launch {
    plugin: Arc<Plugin>,
    start: Start,
    config: Config,
    deployment: Deployment,
}

/// Says whether the profile succeeded.
pub(super) async fn run(invocation: Invocation) -> Result<bool> {
    let mut profile = None;
    match (prepare(&invocation, &mut profile).await, profile) {
        (Ok(Some(Launch { plugin, start, config, deployment })), Some(profile)) => {
            serve::serve(plugin, profile, start, Rc::new(config), deployment).await
        }
        (Ok(_), _) => Ok(true),
        (Err(error), profile) => {
            let profile = if profile.is_some() { profile } else { built_in_profile(invocation.plugin()).await };
            if let Some(profile) = profile {
                // Help is most wanted when something is wrong.
                if matches!(parse(&invocation, profile.manifest()), Ok(None)) {
                    return Ok(true);
                }
                serve::refuse(profile, invocation.own, Failure::new(code::INVALID_ARGUMENT, format!("{error:#}")))
                    .await;
            }
            Err(error)
        }
    }
}

/// None if the command line asked for something else, which is done. `profile` is set as soon as there is one.
async fn prepare(invocation: &Invocation, profile: &mut Option<Profile>) -> Result<Option<Launch>> {
    let launcher = match invocation.launcher.is_empty() {
        true => Launcher::default(),
        false => Launcher::from_arg_matches(
            &LAUNCHER.clone().try_get_matches_from(&invocation.launcher).map_err(|error| usage_error(&error))?,
        )?,
    };
    if launcher.version {
        return print(env!("CARGO_PKG_VERSION")).map(|()| None);
    }
    let layers = Layers::read(&launcher.overrides())?;
    let config = layers.resolve()?;
    if launcher.login {
        return login::login(None, &config).map(|()| None);
    }
    let (deployment, name) = (deploy(&config).await?, invocation.plugin());
    let plugin = find(&deployment, name)?;
    let manifest = profile.insert(Profile::new(&plugin).await?).manifest();

    let Some(matches) = parse(invocation, manifest)? else { return Ok(None) };
    let config = match manifest.defaults.is_empty() {
        true => config,
        false => layers
            .resolve_for_profile(&manifest.defaults, plugin.terms().grants.max_mode)
            .with_context(|| format!("profile \"{name}\""))?,
    };
    if launcher.dump_config {
        return dump(&config).map(|()| None);
    }
    let start = start(&plugin, manifest, &matches, &config)?;
    Store::new(config.sessions.clone()).prepare().map_err(|failure| anyhow::Error::msg(failure.message))?;
    Ok(Some(Launch { plugin, start, config, deployment }))
}

/// None if help was asked for. It goes to standard error, since standard output is the protocol's alone.
fn parse(invocation: &Invocation, manifest: &Manifest) -> Result<Option<ArgMatches>> {
    let command =
        command(&invocation.name, manifest).with_context(|| format!("profile \"{}\"", invocation.plugin()))?;
    match command.try_get_matches_from(&invocation.own) {
        Err(help) if !help.use_stderr() => {
            console::page(&help.to_string());
            Ok(None)
        }
        matches => matches.map(Some).map_err(|error| usage_error(&error)),
    }
}

fn find(deployment: &Deployment, name: &str) -> Result<Arc<Plugin>> {
    let plugins = deployment.registry().snapshot();
    if let Some(plugin) = plugins.get(name).filter(|plugin| plugin.kind() == Kind::Profile) {
        return Ok(plugin.clone());
    }
    ensure!(name != "headless", "`oda run` needs the profile \"headless\", which [plugins.headless] has turned off");
    let profiles: Vec<_> =
        plugins.iter().filter(|plugin| plugin.kind() == Kind::Profile).map(|plugin| plugin.name().as_str()).collect();
    bail!(
        "{name:?} is not a command or a profile; the profiles are {}. To run a task, use: oda run \"TASK\"",
        profiles.join(", ")
    )
}

/// When the configuration cannot be read, only a built-in profile can be asked to report that.
async fn built_in_profile(name: &str) -> Option<Profile> {
    let deployment = Deployment::start(Engine::new(EngineOptions::default()).ok()?, &BTreeMap::new()).await.ok()?;
    Profile::new(&*find(&deployment, name).ok()?).await.ok()
}

/// The command line that `manifest` declares. The launcher's options are there for its help.
pub(super) fn command(name: &str, manifest: &Manifest) -> Result<clap::Command> {
    let mut taken: HashSet<&str> = LAUNCHER
        .get_arguments()
        .flat_map(|option| [option.get_id().as_str(), option.get_long().unwrap_or("help")])
        .collect();
    taken.extend(["help", "Launcher"]);
    let mut command = clap::Command::new(name.to_owned())
        .bin_name(format!("oda {name}"))
        .no_binary_name(true)
        .args_override_self(true)
        .after_help(manifest.help.clone());
    for Argument { name, value, file, help } in &manifest.options {
        let is_word = name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        ensure!(is_word && taken.insert(name), "it declares the option {name:?}, which is malformed or taken");
        let option = Arg::new(name.clone()).long(name.clone()).help(help.clone());
        command = command.arg(match value {
            Some(value) if *file => option.value_name(value.clone()).value_hint(ValueHint::FilePath),
            Some(value) => option.value_name(value.clone()).allow_negative_numbers(true),
            None => option.num_args(0).default_missing_value("").action(ArgAction::Set),
        });
    }
    if let Some(Argument { name, value, help, .. }) = &manifest.words {
        let shown = value.clone().unwrap_or_else(|| name.to_uppercase());
        command = command.arg(Arg::new(WORDS).value_name(shown).help(help.clone()).action(ArgAction::Append));
    }
    Ok(Launcher::augment_args(command).about(manifest.about.clone()))
}

fn start(plugin: &Plugin, manifest: &Manifest, matches: &ArgMatches, config: &Config) -> Result<Start> {
    let (mut options, mut files) = (BTreeMap::new(), BTreeMap::new());
    for Argument { name, value: takes_value, file, .. } in &manifest.options {
        let Some(value) = matches.get_one::<String>(name) else { continue };
        options.insert(name.clone(), value.clone());
        if *file && takes_value.is_some() {
            files.insert(
                name.clone(),
                read_text(Path::new(value)).with_context(|| format!("--{name}: cannot read {value}"))?,
            );
        }
    }
    let mut settings = match plugin.terms().grants.listen.then(|| serde_json::to_value(&config.webhook)).transpose()? {
        Some(Value::Object(webhook)) => webhook,
        _ => Default::default(),
    };
    settings.extend(plugin.terms().options.clone());
    let cwd = env::current_dir().context("cannot use the current folder; change to one that exists")?;
    Ok(Start {
        profile: plugin.name().to_string(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        cwd: cwd.to_string_lossy().into_owned(),
        options,
        files,
        words: matches.try_get_many(WORDS).ok().flatten().into_iter().flatten().cloned().collect(),
        stdin_is_terminal: io::stdin().is_terminal(),
        stderr_is_terminal: io::stderr().is_terminal(),
        mode: config.mode,
        max_tokens_as_success: config.max_tokens_as_success,
        settings,
    })
}
