//! The environment of child processes: Oda's own, without its secrets.

use std::ffi::{OsStr, OsString};

use crate::config::{Config, looks_secret};

/// The variables that a keeper, and so each program that it starts, is given.
pub struct Environment(Vec<(OsString, OsString)>);

impl Environment {
    /// Oda's variables, less those that hold or look like secrets, except the ones in `sandbox.pass_env`.
    pub fn scrubbed(config: &Config) -> Self {
        let is_kept = |name: &str| {
            config.sandbox.pass_env.iter().any(|passed| passed == name)
                || !(looks_secret(name) || config.secret_variables().any(|secret| secret == name))
        };
        Self(std::env::vars_os().filter(|(name, _)| is_kept(&name.to_string_lossy())).collect())
    }

    /// The environment of the model's commands, which also tells programs that nobody is watching.
    pub fn for_commands(config: &Config, session_id: &str) -> Self {
        let mut environment = Self::scrubbed(config);
        let plain = [("TERM", "dumb"), ("NO_COLOR", "1"), ("PAGER", "cat"), ("GIT_PAGER", "cat"), ("ODA_SHELL", "1")];
        for (name, value) in plain.into_iter().chain([("ODA_SESSION_ID", session_id)]) {
            environment.set(name, value);
        }
        environment
    }

    /// Sets a variable, over any earlier value.
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.push((name.into(), value.into()));
    }

    /// The variables; of two with one name, the later counts.
    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }
}
