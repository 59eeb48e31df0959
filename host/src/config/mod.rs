//! Layered, validated settings.
//!
//! [`Layers`] reads the files, variables and options once; [`Layers::resolve`] merges them over a
//! profile's defaults into a [`Config`]. This module knows nothing of what the settings are for.

mod commands;
mod credentials;
mod files;
mod layers;
mod merge;
mod plugins;
mod providers;
mod secrets;
mod settings;
mod values;

use std::{
    ops::Deref,
    path::{Path, PathBuf},
};

pub use commands::{Dialect, SandboxSettings, ShellSettings, TerminalSettings};
pub use credentials::Credentials;
pub use files::{create_private_folder, edit_toml, read_text, write_atomically};
pub use layers::{Layers, Overrides};
pub use plugins::{Grants, HostPattern, Limits, PluginName, PluginSettings, WorkspaceAccess};
pub use providers::{Auth, ModelSettings, ProviderSettings};
pub use secrets::{Secret, looks_secret};
pub use settings::{AgentSettings, InvariantSettings, McpServerSettings, RetrySettings, Settings, WebhookSettings};
pub use values::{Patterns, RouteName};

/// The settings of one process, and the places that it uses. It dereferences to its [`Settings`].
#[derive(Debug, Default)]
pub struct Config {
    /// The merged settings.
    pub settings: Settings,
    /// Where Oda keeps its own files.
    pub home: Home,
    /// The session store; none under `--ephemeral`.
    pub sessions: Option<PathBuf>,
    /// The patches that were read, as absolute paths.
    pub patches: Vec<PathBuf>,
    /// What no confined command may read: the stored keys, and each file of settings that holds a secret.
    pub secret_files: Vec<PathBuf>,
    /// The providers that the operator has an entry for.
    pub declared_providers: Vec<String>,
    /// Whether `--mode` was given, which also changes the mode of a stored session.
    pub mode_is_explicit: bool,
}

impl Config {
    /// What no confined command may change: Oda's folders, and each configuration or plugin file in
    /// use. Some may not exist yet.
    pub fn protected_paths(&self) -> impl Iterator<Item = PathBuf> {
        let plugins = self.plugins.values().filter_map(|plugin| plugin.path.as_deref());
        let authorities = self.providers.values().filter_map(|provider| provider.ca_file.as_deref());
        let files = self.patches.iter().map(PathBuf::as_path).chain(plugins).chain(authorities);
        // The files in the home folder are named too, since each may be a symlink that leads out of it.
        let own = [self.home.config(), self.home.credentials(), self.home.cache(), self.home.root().to_owned()];
        own.into_iter().chain(self.sessions.clone()).chain(files.map(Path::to_owned))
    }

    /// The variables that the settings name as holding a secret.
    pub fn secret_variables(&self) -> impl Iterator<Item = &str> {
        let of_providers = self
            .providers
            .values()
            .flat_map(|provider| provider.api_key_env.iter().chain(provider.headers_env.values()));
        of_providers.chain([&self.webhook.secret_env]).map(String::as_str)
    }
}

impl Deref for Config {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.settings
    }
}

/// Oda's home folder, which need not exist.
#[derive(Clone, Debug, Default)]
pub struct Home(PathBuf);

impl Home {
    /// The home folder at the absolute path `root`.
    pub fn new(root: PathBuf) -> Self {
        Self(root)
    }

    /// The folder itself.
    pub fn root(&self) -> &Path {
        &self.0
    }

    /// The operator's settings.
    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    /// The keys that `oda login` stores.
    pub fn credentials(&self) -> PathBuf {
        self.0.join("credentials.toml")
    }

    /// The components that `oda plugin add` copied.
    pub fn plugins(&self) -> PathBuf {
        self.0.join("plugins")
    }

    /// Compiled components.
    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }
}
