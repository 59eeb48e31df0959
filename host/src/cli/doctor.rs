//! `oda doctor`: tries what a session needs, and says what works, what is enforced and how to mend the rest.

use std::{env, fmt::Display, path::Path, rc::Rc, time::Duration};

use anyhow::{Context, Result, ensure};
use oda_events::Mode;
use tokio_util::sync::CancellationToken;

use super::{deploy, print, probe::probe};
use crate::{
    config::{Config, RouteName},
    model::{KeySource, Models},
    process::{Command, Enforcement, Launcher, Tail, Terminal, shell_name},
    serve::console,
    session::Store,
    tools::skills::{install_python, python_runtime},
};

const SHELL_TIME_LIMIT: Duration = Duration::from_secs(60);

/// The options of `oda doctor`.
#[derive(clap::Args)]
pub struct Options {
    /// Also send one small request to this model
    #[arg(long, value_name = "ROUTE")]
    probe: Option<RouteName>,
    /// Set up the Python runtime for Office documents
    #[arg(long)]
    install_python: bool,
}

/// Prints a line for each finding, and says whether none is a failure.
pub async fn run(options: Options, config: Rc<Config>) -> Result<bool> {
    let mut report = Report { healthy: true };
    let workspace = env::current_dir().context("cannot find the current folder")?;

    report.verdict("sessions", sessions(&config))?;
    report.verdict("plugins", plugins(&config).await)?;
    route(&mut report, &config)?;
    commands(&mut report, &config, &workspace).await?;
    if options.install_python {
        report.verdict("python", install_python(&config).map(|python| python.display().to_string()))?;
    } else if let Some(python) = python_runtime(&config) {
        report.line("ok", "python", python.display())?;
    } else if config.primary_runtime.as_ref().is_none_or(|python| !python.as_os_str().is_empty()) {
        report.line(
            "note",
            "python",
            "no runtime for Office documents; if you need one, run `oda doctor --install-python`",
        )?;
    }
    if let Some(route) = options.probe {
        let answer = probe(route.clone(), Rc::clone(&config)).await;
        report.verdict("probe", answer.map(|answer| format!("{route} answered: {answer}")))?;
    }
    Ok(report.healthy)
}

struct Report {
    healthy: bool,
}

impl Report {
    fn verdict(&mut self, topic: &str, finding: Result<String>) -> Result<()> {
        self.healthy &= finding.is_ok();
        match finding {
            Ok(text) => self.line("ok", topic, text),
            Err(error) => self.line("fail", topic, format_args!("{error:#}")),
        }
    }

    fn line(&self, status: &str, topic: &str, text: impl Display) -> Result<()> {
        print(&format!("{status:<4}  {topic:<8}  {}", console::one_line(&text.to_string())))
    }
}

fn sessions(config: &Config) -> Result<String> {
    Store::new(config.sessions.clone()).prepare().map_err(|failure| anyhow::Error::msg(failure.message))?;
    Ok(config
        .sessions
        .as_ref()
        .map_or_else(|| "not stored".to_owned(), |store| format!("stored in {}", store.display())))
}

async fn plugins(config: &Config) -> Result<String> {
    let deployment = deploy(config).await?;
    Ok(format!("{} registered", deployment.registry().snapshot().iter().count()))
}

fn route(report: &mut Report, config: &Rc<Config>) -> Result<()> {
    let models = Models::new(Rc::clone(config));
    let model = match models.resolve(None) {
        Ok(model) => model,
        // Clients can name a route themselves, so having no default is no fault.
        Err(failure) if config.model.is_none() => return report.line("warn", "model", failure.message),
        Err(failure) => return report.verdict("model", Err(anyhow::Error::msg(failure.message))),
    };
    let route = model.route();
    let key = match models.key_source(&route.provider) {
        Some(KeySource::Variable(name)) => format!("with the key in {name}"),
        Some(KeySource::Command) => "with the key from api_key_command".to_owned(),
        Some(KeySource::Login) => "with the key that `oda login` stored".to_owned(),
        None => format!("with no key; if it needs one, run `oda login {}`", route.provider),
    };
    report.line("ok", "model", format_args!("{}/{}, {key}", route.provider, route.model))
}

/// Runs a real command and a real terminal under the configured mode.
async fn commands(report: &mut Report, config: &Rc<Config>, workspace: &Path) -> Result<()> {
    let launcher = Rc::new(Launcher::new(Rc::clone(config), workspace, config.mode, "doctor"));
    let name = shell_name(config.shell.dialect);
    let ran = run_command(&launcher, workspace).await;
    report.verdict("shell", ran.map(|()| format!("{name} runs commands under {}", config.mode)))?;
    if config.terminal.enabled {
        report.verdict(
            "terminal",
            open_terminal(&launcher, workspace).await.map(|()| "a shell starts on a PTY".to_owned()),
        )?;
    }
    if let Some(enforcement) = launcher.enforcement().await {
        sandbox(report, config, &enforcement)?;
    } else if config.mode == Mode::DangerFullAccess {
        report.line("warn", "sandbox", "none: under danger-full-access, commands can do whatever you can")?;
    }
    launcher.close().await;
    Ok(())
}

async fn run_command(launcher: &Launcher, workspace: &Path) -> Result<()> {
    let mut command = Command::start(launcher, "exit 0", workspace.to_owned()).await?;
    let mut output = Tail::new(500);
    let exit = tokio::time::timeout(SHELL_TIME_LIMIT, command.run(&mut |_, bytes| output.push(bytes))).await;
    let exit = exit.context("the shell does not answer")?;
    command.release(launcher);
    ensure!(exit.success(), "the shell does not work ({exit}): {}", output.take_text(false));
    Ok(())
}

async fn open_terminal(launcher: &Rc<Launcher>, workspace: &Path) -> Result<()> {
    let (terminal, _) = Terminal::open(Rc::clone(launcher), workspace.to_owned(), &CancellationToken::new()).await?;
    Ok(terminal.close(Duration::ZERO).await?)
}

fn sandbox(report: &Report, config: &Config, enforcement: &Enforcement) -> Result<()> {
    let line = |status: &str, text: &str| report.line(status, "sandbox", text);
    let means = if enforcement.no_namespaces.is_none() { "and namespaces" } else { "alone" };
    line(
        "ok",
        &format!(
            "Landlock {} {means}; the network is {}",
            enforcement.landlock,
            if config.sandbox.network { "open" } else { "cut" }
        ),
    )?;
    line(
        "ok",
        "enforced: no writes outside the allowed places or to Oda's files, no reading its keys, no signals to it",
    )?;

    let with_namespaces = "read-only .git/hooks and .git/config, and fixed permissions and times of outside files";
    match &enforcement.no_namespaces {
        None => line("ok", &format!("enforced: {with_namespaces}"))?,
        Some(reason) => {
            line(
                "warn",
                &format!("not enforced for commands: {with_namespaces}. These need namespaces, but {reason}"),
            )?;
            if config.sandbox.namespaces {
                line(
                    "note",
                    "to allow namespaces: on Ubuntu, give oda an AppArmor profile with `userns,` or run `sysctl \
                     kernel.apparmor_restrict_unprivileged_userns=0`; elsewhere raise `sysctl user.max_user_namespaces`; \
                     in a container, use a seccomp profile that allows unshare and mount",
                )?;
            }
        }
    }
    match (enforcement.covers_sockets(), enforcement.no_namespaces.is_none()) {
        (true, _) => line("ok", "enforced: no connections to the Unix sockets of outside programs")?,
        (false, true) => line(
            "warn",
            "outside Unix sockets are hidden only if they have a path and exist when a session starts; Landlock 9 covers all",
        )?,
        (false, false) => line(
            "warn",
            "not enforced: commands can reach outside Unix sockets, such as Docker's; this needs namespaces or Landlock 9",
        )?,
    }
    enforcement
        .frozen_note()
        .map_or(Ok(()), |note| line("warn", &format!("{note} Move those files, or work in another folder.")))
}
