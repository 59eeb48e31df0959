//! The launcher's arguments, and telling them from a profile's.

use std::{path::PathBuf, sync::LazyLock};

use anyhow::anyhow;
use clap::{
    Args, Parser, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};
use oda_events::Mode;

use super::{doctor, plugin, sessions};
use crate::config::{Overrides, RouteName};

const PROFILES_AND_EXAMPLES: &str = "\
Profiles (`oda NAME --help` tells more, for a plugin's too):
  run          Answer one task, then exit
  acp          Serve an editor over the Agent Client Protocol
  sdk          Serve a program over the SDK protocol
  sdk-minimal  The same with only a shell, unconfined, for isolated workspaces
  webhook      Open a chat for each matching GitHub delivery

Examples:
  oda run --model script/tour \"Show me around\"    Watch Oda work, with no key
  oda login                                       Store a provider's key
  oda run \"Make the failing test pass\"
  git diff | oda run --mode read-only";

/// An AI-agent runtime for scripts, editors and programs.
#[derive(Parser)]
#[command(name = "oda", override_usage = "oda [OPTIONS] <PROFILE|COMMAND> ...", after_help = PROFILES_AND_EXAMPLES)]
pub(super) struct Cli {
    #[command(flatten)]
    pub launcher: Launcher,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// List, install, write and test plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// List, read and verify stored sessions
    #[command(subcommand)]
    Sessions(sessions::Command),
    /// Store a provider's key, from a hidden prompt or standard input
    Login {
        /// Asked for if it is left out
        provider: Option<String>,
    },
    /// Remove a provider's stored key
    Logout {
        /// As `oda models` names it
        provider: String,
    },
    /// List the routes, and which have a credential
    Models,
    /// Say what works and what is enforced on this machine
    Doctor(doctor::Options),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// The options that go before or after any profile's name.
#[derive(Args, Default)]
#[command(next_help_heading = "Launcher options", about = None, long_about = None)]
pub(super) struct Launcher {
    /// The route
    #[arg(long, global = true, value_name = "PROVIDER/MODEL", overrides_with = "model")]
    model: Option<RouteName>,
    /// The model's reasoning effort
    #[arg(long, global = true, value_name = "LEVEL", overrides_with = "effort")]
    effort: Option<String>,
    /// read-only, workspace-write or danger-full-access
    #[arg(long, global = true, overrides_with = "mode", hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(Mode::ALL.map(Mode::name)).try_map(|name| name.parse::<Mode>()))]
    mode: Option<Mode>,
    /// A TOML file laid over config.toml; may be repeated
    #[arg(long = "patch", global = true, value_name = "FILE")]
    patches: Vec<PathBuf>,
    /// Pick up changed plugins before each turn
    #[arg(long, global = true)]
    reload_plugins: bool,
    /// Store no session
    #[arg(long, global = true)]
    ephemeral: bool,
    /// Print the merged settings, without secrets, and exit
    #[arg(long, global = true)]
    pub dump_config: bool,
    /// Start this profile; the same as `oda NAME`
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Run `oda login` instead, for editors
    #[arg(long)]
    pub login: bool,
    /// Print the version
    #[arg(long, short = 'V')]
    pub version: bool,
}

/// A command line that starts a profile.
#[derive(Debug, PartialEq)]
pub(super) struct Invocation {
    /// The profile's name as it was typed.
    pub name: String,
    /// The launcher's options, which must be read before the profile can be found.
    pub launcher: Vec<String>,
    /// The rest.
    pub own: Vec<String>,
}

/// A parser of the launcher's options alone.
pub(super) static LAUNCHER: LazyLock<clap::Command> =
    LazyLock::new(|| Launcher::augment_args(clap::Command::new("oda").no_binary_name(true)));

impl Launcher {
    pub(super) fn overrides(&self) -> Overrides {
        let Self { model, effort, mode, patches, reload_plugins, ephemeral, .. } = self;
        let (model, effort, patches) = (model.clone(), effort.clone(), patches.clone());
        Overrides { patches, model, effort, mode: *mode, reload_plugins: *reload_plugins, ephemeral: *ephemeral }
    }
}

impl Invocation {
    /// None if the arguments name one of Oda's own commands, or nothing.
    pub(super) fn of_profile(arguments: &[String]) -> Option<Self> {
        let (mut launcher, mut own, mut name) = (Vec::new(), Vec::new(), None);
        let mut arguments = arguments.iter().cloned();
        while let Some(argument) = arguments.next() {
            let (flag, inline) =
                argument.split_once('=').map_or((&*argument, None), |(flag, value)| (flag, Some(value)));
            let is_flag = |option: &&clap::Arg| match flag.strip_prefix("--") {
                Some(long) => option.get_long() == Some(long),
                None => option.get_short().is_some_and(|short| flag.chars().eq(['-', short])),
            };
            match LAUNCHER.get_arguments().find(is_flag) {
                Some(_) if flag == "--profile" && name.is_none() => {
                    name = Some(inline.map(str::to_owned).or_else(|| arguments.next())?)
                }
                Some(option) if flag != "--profile" => {
                    let has_value = option.get_action().takes_values() && inline.is_none();
                    launcher
                        .extend([Some(argument), has_value.then(|| arguments.next()).flatten()].into_iter().flatten());
                }
                _ if argument == "--" => own.extend([argument].into_iter().chain(arguments.by_ref())),
                _ if name.is_some() || argument.starts_with('-') => own.push(argument),
                _ if Command::has_subcommand(&argument) || argument == "help" => return None,
                _ => name = Some(argument),
            }
        }
        Some(Self { name: name?, launcher, own })
    }

    /// The name that the profile is registered under.
    pub(super) fn plugin(&self) -> &str {
        if self.name == "run" { "headless" } else { &self.name }
    }
}

/// Clap's message as one line, without its usage block.
pub(super) fn usage_error(error: &clap::Error) -> anyhow::Error {
    let text = error.render().to_string();
    if error.kind() == clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        let commands = text
            .lines()
            .skip_while(|line| *line != "Commands:")
            .skip(1)
            .map_while(|line| line.split_whitespace().next());
        return anyhow!("a subcommand is missing; use one of {}", commands.collect::<Vec<_>>().join(", "));
    }
    let is_said = |line: &&str| !line.starts_with("Usage:") && !line.starts_with("For more information");
    let lines: Vec<_> = text
        .trim_start_matches("error: ")
        .lines()
        .take_while(is_said)
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    anyhow!("{}; see --help", lines.join(" "))
}
