//! The layers of settings, later over earlier: built-in providers, a profile's defaults, `config.toml`,
//! patches, variables and options.

use std::{
    collections::BTreeMap,
    env,
    path::{self, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};
use oda_events::Mode;
use toml::{Table, Value};

use super::{
    Config, Home, PluginName, PluginSettings, RouteName, Settings,
    files::{read_optional_text, read_text},
    merge::{merge, parse_file},
};

const BUILT_IN_PROVIDERS: &str = include_str!("providers.toml");

/// Each variable, and the setting that it stands for.
const VARIABLES: [(&str, &str); 6] = [
    ("ODA_MODEL", "model"),
    ("ODA_PERMISSION_MODE", "mode"),
    ("ODA_MAX_TOKENS_AS_SUCCESS", "max_tokens_as_success"),
    ("ODA_CONTEXT_WINDOW", "context_window"),
    ("ODA_SYSTEM_PROMPT", "system_prompt"),
    ("ODA_PRIMARY_RUNTIME", "primary_runtime"),
];

/// What the command line says about settings.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// Files laid over `config.toml`, in order.
    pub patches: Vec<PathBuf>,
    /// The default route.
    pub model: Option<RouteName>,
    /// Its reasoning effort.
    pub effort: Option<String>,
    /// The access mode.
    pub mode: Option<Mode>,
    /// Turns `reload_plugins` on.
    pub reload_plugins: bool,
    /// Stores no session.
    pub ephemeral: bool,
}

/// Everything that the operator set, read once.
#[derive(Debug)]
pub struct Layers {
    built_in: Table,
    operator: Table,
    secret_files: Vec<PathBuf>,
    home: Home,
    overrides: Overrides,
}

impl Layers {
    /// Reads `config.toml`, the patches and the variables. An error names the file, line and key, or the variable.
    pub fn read(overrides: &Overrides) -> Result<Self> {
        let root = path_variable("ODA_HOME").or_else(|| Some(env::home_dir()?.join(".oda")));
        let home = Home::new(path::absolute(root.context("there is no home folder; set ODA_HOME")?)?);
        let patches = overrides.patches.iter().map(path::absolute).collect::<Result<_, _>>().context("--patch")?;
        let overrides = Overrides { patches, ..overrides.clone() };

        let (mut operator, mut secret_files) = read_files(&home, &overrides.patches)?;
        secret_files.push(home.credentials());
        for (variable, key) in VARIABLES {
            merge(&mut operator, &variable_layer(variable, key)?);
        }
        merge(&mut operator, &overrides.layer());
        Ok(Self { built_in: BUILT_IN_PROVIDERS.parse()?, operator, secret_files, home, overrides })
    }

    /// Reads the `[plugins]` table of `config`'s files again.
    pub fn reread_plugins(config: &Config) -> Result<BTreeMap<PluginName, PluginSettings>> {
        Ok(settings_from(read_files(&config.home, &config.patches)?.0)?.plugins)
    }

    /// The settings with no profile's defaults.
    pub fn resolve(&self) -> Result<Config> {
        self.resolve_over(&Table::new())
    }

    /// The settings over a profile's `defaults`, which may ask for no mode wider than the default one
    /// or `max_mode`.
    pub fn resolve_for_profile(&self, defaults: &impl serde::Serialize, max_mode: Option<Mode>) -> Result<Config> {
        let defaults = Table::try_from(defaults)?;
        for (key, value) in &defaults {
            let only =
                |keys: &[&str]| value.as_table().is_some_and(|table| table.keys().all(|key| keys.contains(&&**key)));
            let is_allowed = match key.as_str() {
                "agent" | "shell" | "invariants" | "system_prompt" | "context_window" => true,
                "terminal" => only(&["enabled", "dialect"]),
                "sandbox" => only(&["network"]),
                "mode" => {
                    let mode: Mode = value.clone().try_into()?;
                    if mode > Mode::default() && Some(mode) > max_mode {
                        bail!(
                            "it asks for the mode {mode}; to allow that, give it grants = {{ max_mode = \"{mode}\" }}"
                        );
                    }
                    true
                }
                _ => false,
            };
            if !is_allowed {
                bail!("its defaults set {key} = {value}, which only the operator may set");
            }
        }
        self.resolve_over(&defaults)
    }

    fn resolve_over(&self, defaults: &Table) -> Result<Config> {
        let mut merged = self.built_in.clone();
        merge(&mut merged, defaults);
        merge(&mut merged, &self.operator);
        let settings = settings_from(merged)?;
        settings.validate().map_err(|fault| anyhow!(fault))?;

        let sessions = path_variable("ODA_SESSIONS_DIR").unwrap_or_else(|| self.home.root().join("sessions"));
        let providers = self.operator.get("providers").and_then(Value::as_table);
        Ok(Config {
            settings,
            declared_providers: providers.into_iter().flat_map(Table::keys).cloned().collect(),
            home: self.home.clone(),
            sessions: (!self.overrides.ephemeral).then_some(path::absolute(sessions)?),
            patches: self.overrides.patches.clone(),
            secret_files: self.secret_files.clone(),
            mode_is_explicit: self.overrides.mode.is_some(),
        })
    }
}

impl Overrides {
    fn layer(&self) -> Table {
        let entries = [
            ("model", self.model.as_ref().map(|route| route.to_string().into())),
            ("effort", self.effort.clone().map(Value::from)),
            ("mode", self.mode.map(|mode| mode.name().into())),
            ("reload_plugins", self.reload_plugins.then_some(true.into())),
        ];
        entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }
}

/// The files merged, and those of them that hold a secret.
fn read_files(home: &Home, patches: &[PathBuf]) -> Result<(Table, Vec<PathBuf>)> {
    let mut files = vec![(home.config(), read_optional_text(&home.config())?)];
    for patch in patches {
        files.push((
            patch.clone(),
            read_text(patch).with_context(|| format!("cannot read the patch {}", patch.display()))?,
        ));
    }
    let (mut merged, mut secret_files) = (Table::new(), Vec::new());
    for (path, text) in files {
        let (layer, holds_a_secret) = parse_file(&path, &text)?;
        merge(&mut merged, &layer);
        secret_files.extend(holds_a_secret.then_some(path));
    }
    Ok((merged, secret_files))
}

fn variable_layer(variable: &str, key: &str) -> Result<Table> {
    let text = match env::var(variable) {
        Err(env::VarError::NotPresent) => return Ok(Table::new()),
        text => text.context(variable.to_owned())?,
    };
    let value = match key {
        // The empty value turns that feature off. For the others it is how CI systems spell "unset".
        "primary_runtime" => text.into(),
        _ if text.is_empty() => return Ok(Table::new()),
        "max_tokens_as_success" | "context_window" => text.trim().parse().unwrap_or(Value::String(text)),
        _ => text.into(),
    };
    let layer = Table::from_iter([(key.to_owned(), value)]);
    settings_from(layer.clone()).context(variable.to_owned())?;
    Ok(layer)
}

fn settings_from(table: Table) -> Result<Settings> {
    serde_path_to_error::deserialize(table).map_err(|error| anyhow!("{}: {}", error.path(), error.inner().message()))
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
