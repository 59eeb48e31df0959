//! The one namespace of plugins.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use super::{Component, Fault, Plugin, Terms};
use crate::config::PluginName;

/// `oda NAME` starts a profile, so no plugin can have the name of a command.
const COMMAND_NAMES: [&str; 9] =
    ["completions", "doctor", "help", "login", "logout", "models", "plugin", "run", "sessions"];

/// Plugins by name. Clones share one namespace.
#[derive(Clone, Default)]
pub struct Registry(Arc<Mutex<Snapshot>>);

/// The plugins at one moment, and a lease on each of them.
#[derive(Clone, Default)]
pub struct Snapshot(Arc<Names>);

/// A name without a plugin is reserved for one that is being installed.
type Names = BTreeMap<PluginName, Option<Arc<Plugin>>>;

/// The hold on a name. Dropping it frees the name at once, and unloads the plugin and its check when
/// the last lease ends.
#[must_use = "dropping a registration releases the plugin"]
pub struct Registration {
    registry: Registry,
    name: PluginName,
}

/// Why a plugin could not take a name. The registry is unchanged in every case.
#[derive(Debug, thiserror::Error)]
pub enum RegisterError {
    /// The command line needs the name.
    #[error("\"{0}\" is the name of a command; choose another")]
    Reserved(PluginName),
    /// Another plugin has the name.
    #[error("\"{0}\" is already registered; release it first or choose another name")]
    Taken(PluginName),
    /// The component failed while it was installed.
    #[error(transparent)]
    Install(#[from] Fault),
}

impl Registry {
    /// Reserves `name`, installs the component and any check that it carries, and only then makes it
    /// visible. If that fails, or the future is dropped, nothing stays behind.
    pub async fn register(
        &self,
        name: PluginName,
        component: Component,
        terms: Terms,
    ) -> Result<Registration, RegisterError> {
        let registration = self.reserve(name)?;
        registration.replace(component, terms).await?;
        Ok(registration)
    }

    /// As [`Registry::register`], but the component is not run until it is needed, so a fault in it
    /// shows only then.
    pub fn register_lazily(
        &self,
        name: PluginName,
        component: Component,
        terms: Terms,
    ) -> Result<Registration, RegisterError> {
        let registration = self.reserve(name.clone())?;
        registration.publish(Plugin::new(name, component, terms));
        Ok(registration)
    }

    /// A lease on the plugin that has `name` now.
    pub fn get(&self, name: &str) -> Option<Arc<Plugin>> {
        self.snapshot().get(name).cloned()
    }

    /// A lease on every plugin there is now.
    pub fn snapshot(&self) -> Snapshot {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn reserve(&self, name: PluginName) -> Result<Registration, RegisterError> {
        if COMMAND_NAMES.contains(&name.as_str()) {
            return Err(RegisterError::Reserved(name));
        }
        self.change(|names| {
            if names.contains_key(&name) {
                return Err(RegisterError::Taken(name));
            }
            names.insert(name.clone(), None);
            Ok(Registration { registry: self.clone(), name })
        })
    }

    fn change<T>(&self, change: impl FnOnce(&mut Names) -> T) -> T {
        change(Arc::make_mut(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner).0))
    }
}

impl Snapshot {
    /// The plugin that had `name`.
    pub fn get(&self, name: &str) -> Option<&Arc<Plugin>> {
        self.0.get(name)?.as_ref()
    }

    /// Every plugin, in the order of their names.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        self.0.values().flatten()
    }
}

impl Registration {
    /// Installs a candidate, and then swaps it in atomically. If it fails, the old plugin goes on serving.
    pub async fn replace(&self, component: Component, terms: Terms) -> Result<(), Fault> {
        let candidate = Plugin::new(self.name.clone(), component, terms);
        candidate.install().await?;
        self.publish(candidate);
        Ok(())
    }

    fn publish(&self, plugin: Plugin) {
        self.registry.change(|names| names.insert(self.name.clone(), Some(Arc::new(plugin))));
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.registry.change(|names| names.remove(&self.name));
    }
}
