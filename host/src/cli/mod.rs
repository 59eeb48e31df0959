//! The command line: Oda's own commands, and launching a profile. It does not know how a turn runs.

mod arguments;
mod completions;
mod diagnostics;
mod doctor;
mod launch;
mod login;
mod models;
mod output;
mod plugin;
mod probe;
mod sessions;

use std::{
    env,
    io::{self, Write},
    process::ExitCode,
    rc::Rc,
};

use anyhow::{Context, Result};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use self::{
    arguments::{Cli, Command, Invocation},
    output::print,
};
use crate::{
    config::{Config, Layers},
    plugin::{COMPILE_ARGUMENT, Compiler, Deployment, Engine, EngineOptions, compile_stdin},
    process,
    serve::console,
};

/// Runs the `oda` command with the arguments of this process. The exit code is 0 or 1.
pub fn main() -> ExitCode {
    process::run_helper_if_asked();
    if env::args_os().nth(1).is_some_and(|argument| argument == COMPILE_ARGUMENT) {
        return compile_stdin().map_or_else(|error| compiler_failure(&error), |()| ExitCode::SUCCESS);
    }
    process::prepare_host();
    diagnostics::install();
    let outcome = block_on(run()).inspect_err(|error| console::diagnostic(&format!("{error:#}")));
    console::flush();
    if matches!(outcome, Ok(true)) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The parent quotes this, so it has no prefix.
fn compiler_failure(error: &anyhow::Error) -> ExitCode {
    let _ = write!(io::stderr(), "{error:#}");
    ExitCode::FAILURE
}

fn block_on(work: impl Future<Output = Result<bool>>) -> Result<bool> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build_local(Default::default()).context("cannot start")?;
    let outcome = runtime.block_on(work);
    // The process is about to end. Waiting for abandoned threads and unmapping every instance would only take time.
    std::mem::forget(runtime);
    outcome
}

/// Says whether it succeeded. If not, and there is no error, that has been explained already.
async fn run() -> Result<bool> {
    // With a handler, a write past `ulimit -f` fails like one to a full disk, and does not kill the process.
    drop(signal(SignalKind::from_raw(libc::SIGXFSZ)).context("cannot watch for signals")?);
    let arguments = env::args_os().skip(1).map(|argument| argument.into_string().ok()).collect::<Option<Vec<_>>>();
    let arguments = arguments.context("an argument is not UTF-8")?;
    if let Some(invocation) = Invocation::of_profile(&arguments) {
        return launch::run(invocation).await;
    }
    let Cli { launcher, command } = match Cli::try_parse_from(["oda".to_owned()].into_iter().chain(arguments)) {
        Ok(cli) => cli,
        Err(help) if !help.use_stderr() => return print(help.to_string().trim_end()).map(|()| true),
        Err(error) => return Err(arguments::usage_error(&error)),
    };
    if launcher.version {
        return print(env!("CARGO_PKG_VERSION")).map(|()| true);
    }
    let layers = Layers::read(&launcher.overrides())?;
    if launcher.dump_config {
        return dump(&layers.resolve()?).map(|()| true);
    }
    let config = Rc::new(layers.resolve()?);
    match command
        .context("say what to do, such as: oda run \"Explain this project\"; `oda --help` lists the commands")?
    {
        Command::Plugin(command) => plugin::run(command, &layers, &engine(&config)?).await?,
        Command::Sessions(command) => sessions::run(command, &config).await?,
        Command::Login { provider } => login::login(provider, &config)?,
        Command::Logout { provider } => login::logout(&provider, &config)?,
        Command::Models => models::run(config)?,
        Command::Doctor(options) => return doctor::run(options, config).await,
        Command::Completions { shell } => completions::print(shell, &config).await?,
    }
    Ok(true)
}

/// The engine that compiles in a child process, into the home folder's cache.
fn engine(config: &Config) -> Result<Engine> {
    // The link names this very binary, even if an upgrade has replaced the file since.
    let compiler = Compiler::Child("/proc/self/exe".into());
    let cache = (config.sessions.is_some() || config.home.root().is_dir()).then(|| config.home.cache());
    Engine::new(EngineOptions { cache, compiler }).context("cannot start the WebAssembly engine")
}

/// Registers the plugins of `config`.
async fn deploy(config: &Config) -> Result<Deployment> {
    Deployment::start(engine(config)?, &config.plugins).await
}

fn dump(config: &Config) -> Result<()> {
    print(toml::to_string(&config.settings)?.trim_end())
}
