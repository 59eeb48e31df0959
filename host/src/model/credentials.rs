//! Where a provider's key comes from: its variable, its command, or `oda login`, in that order.

use std::{env, fmt, time::Duration};

use anyhow::{Context, Result, ensure};
use oda_events::{Failure, code, event::Route};
use tokio::io::AsyncReadExt;

use super::Models;
use crate::{
    config::{Auth, Credentials, ProviderSettings, Secret},
    process::{Program, spawn_piped},
};

const COMMAND_TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_KEY_BYTES: u64 = 64 << 10;

/// Where a provider's key is.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum KeySource {
    /// In this variable.
    Variable(String),
    /// `api_key_command` prints it.
    Command,
    /// `oda login` stored it.
    Login,
}

impl Models {
    /// Where the key of the provider `name` would come from; none if it has or takes none.
    pub fn key_source(&self, name: &str) -> Option<KeySource> {
        let provider = self.config.providers.get(name).filter(|provider| provider.auth != Auth::None)?;
        if variable_key(provider).is_some() {
            return provider.api_key_env.clone().map(KeySource::Variable);
        }
        if self.key_command(provider).is_some() {
            return Some(KeySource::Command);
        }
        // A damaged file counts, so that the request that needs it reports it.
        self.stored_key(name).map_or(true, |key| key.is_some()).then_some(KeySource::Login)
    }

    /// The key for a request; none if the provider can do without.
    pub(super) async fn key(&self, route: &Route, provider: &ProviderSettings) -> Result<Option<Secret>, Failure> {
        let Route { provider: name, model, .. } = route;
        let missing = |cause: fmt::Arguments| {
            Failure::new(code::MISSING_CREDENTIAL, format!("{name}/{model} has no key: {cause}"))
        };
        if provider.auth == Auth::None {
            return Ok(None);
        }
        let key = match (variable_key(provider), self.key_command(provider)) {
            (Some(key), _) => Ok(Some(key)),
            (None, Some(command)) => self.command_key(name, command).await.map(Some),
            (None, None) => self.stored_key(name),
        };
        let key = key.map_err(|error| missing(format_args!("{error:#}")))?;
        if key.is_some() || provider.api_key_optional {
            return Ok(key);
        }
        Err(match (&provider.api_key_env, self.config.agent.managed_credentials) {
            (Some(variable), true) => missing(format_args!("set {variable}, or run `oda login {name}`")),
            (Some(variable), false) => {
                missing(format_args!("set {variable}; this profile takes no key from `oda login`"))
            }
            (None, true) => missing(format_args!("run `oda login {name}`, or set providers.{name}.api_key_env")),
            (None, false) => {
                missing(format_args!("set providers.{name}.api_key_env; this profile takes no key from `oda login`"))
            }
        })
    }

    /// Forgets a key that the provider refused, and says whether asking again may give another.
    pub(super) async fn forget_key(&self, name: &str, refused: &Secret) -> bool {
        let mut keys = self.command_keys.lock().await;
        keys.retain(|provider, key| provider != name || key != refused);
        self.key_source(name) == Some(KeySource::Command)
    }

    fn key_command<'a>(&self, provider: &'a ProviderSettings) -> Option<&'a Secret> {
        provider.api_key_command.as_ref().filter(|_| self.config.agent.managed_credentials)
    }

    fn stored_key(&self, name: &str) -> Result<Option<Secret>> {
        if self.config.agent.managed_credentials { Credentials::new(&self.config.home).get(name) } else { Ok(None) }
    }

    async fn command_key(&self, name: &str, command: &Secret) -> Result<Secret> {
        let mut keys = self.command_keys.lock().await;
        if let Some(key) = keys.get(name) {
            return Ok(key.clone());
        }
        let run = tokio::time::timeout(COMMAND_TIME_LIMIT, self.run_key_command(command));
        let key = run.await.context("api_key_command ran for more than 60 s")??;
        keys.insert(name.to_owned(), key.clone());
        Ok(key)
    }

    async fn run_key_command(&self, command: &Secret) -> Result<Secret> {
        let program = Program {
            path: "/bin/sh".into(),
            args: vec!["-c".into(), command.expose().into()],
            // The operator's own command gets the whole environment, where a vault's token usually is.
            env: env::vars_os().collect(),
            // It runs unconfined, so not in a folder that the agent can write.
            cwd: if self.config.home.root().is_dir() { self.config.home.root().into() } else { "/".into() },
        };
        let mut child = spawn_piped(&self.config, program).await.context("api_key_command did not start")?;
        drop(child.stdin);
        let (mut key, mut stdout, mut nowhere) = (String::new(), child.stdout.take(MAX_KEY_BYTES), tokio::io::sink());
        // What it says on stderr could hold the key, so it is not shown.
        let discard = async {
            let _ = tokio::io::copy(&mut child.stderr, &mut nowhere).await;
            std::future::pending().await
        };
        tokio::select! {
            read = stdout.read_to_string(&mut key) => read.context("api_key_command did not print text")?,
            never = discard => never,
        };
        let exit = child.tree.exited().await;
        ensure!(exit.success(), "api_key_command failed ({exit}); run it by hand to see why");
        ensure!(!key.trim().is_empty(), "api_key_command printed nothing");
        Ok(Secret::new(key.trim()))
    }
}

fn variable_key(provider: &ProviderSettings) -> Option<Secret> {
    variable(provider.api_key_env.as_ref()?).map(Secret::new)
}

/// A variable that is set and not blank.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
