//! `oda completions`: a script that knows Oda's commands, and the options of each registered profile.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use oda_events::profile::{Argument, Manifest};

use super::{arguments::Cli, deploy, launch};
use crate::{
    config::Config,
    plugin::{Kind, profile::Profile},
};

pub(super) async fn print(shell: Shell, config: &Config) -> Result<()> {
    let mut cli = Cli::command();
    for plugin in deploy(config).await?.registry().snapshot().iter().filter(|plugin| plugin.kind() == Kind::Profile) {
        let name = if plugin.name().as_str() == "headless" { "run" } else { plugin.name().as_str() };
        cli = cli.subcommand(launch::command(name, &inert(Profile::new(plugin).await?.manifest()))?);
    }
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut cli, "oda", &mut script);
    super::print(String::from_utf8_lossy(&script).trim_end())
}

/// The operator's shell runs the script, so a plugin's texts keep only what no shell gives a meaning.
fn inert(manifest: &Manifest) -> Manifest {
    let plain = |text: &str| {
        text.chars().filter(|&letter| letter.is_ascii_alphanumeric() || " .,-_/".contains(letter)).collect()
    };
    let argument = |argument: &Argument| Argument {
        name: plain(&argument.name),
        value: argument.value.as_deref().map(plain),
        file: argument.file,
        help: plain(&argument.help),
    };
    let (options, words) = (manifest.options.iter().map(argument).collect(), manifest.words.as_ref().map(argument));
    Manifest { about: plain(&manifest.about), options, words, ..Manifest::default() }
}
