//! A component under a name, with all that it has installed.

use std::fmt;

use oda_events::tool::ToolSpec;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use super::{
    Component, Fault, Kind,
    adapter::{Adapter, Parked},
    check::Check,
    profile::Profile,
};
use crate::config::{Grants, Limits, PluginName};

/// What the operator allows a plugin, and tells it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    /// What it may do.
    pub grants: Grants,
    /// How much it may use.
    pub limits: Limits,
    /// For a tool or a profile, which validates them.
    pub options: Map<String, Value>,
}

/// A registered component. Holding one is a lease: it keeps working after its name is released.
pub struct Plugin {
    name: PluginName,
    component: Component,
    terms: Terms,
    pub(super) check: Check,
    pub(super) tools: OnceCell<Vec<ToolSpec>>,
    pub(super) parked: Parked,
}

impl Plugin {
    pub(super) fn new(name: PluginName, component: Component, terms: Terms) -> Self {
        Self { name, component, terms, check: Check::default(), tools: OnceCell::new(), parked: Parked::default() }
    }

    /// Runs the component once, so that a broken one is found before it serves.
    pub(super) async fn install(&self) -> Result<(), Fault> {
        match self.kind() {
            Kind::Adapter => drop(Adapter::new(self).await?),
            Kind::Profile => drop(Profile::new(self).await?),
            Kind::Tool => drop(self.tools().await?),
            Kind::Check => {}
        }
        if self.component.has_check() { self.install_check(&mut None).await } else { Ok(()) }
    }

    /// The name that it was registered under.
    pub fn name(&self) -> &PluginName {
        &self.name
    }

    /// Its world.
    pub fn kind(&self) -> Kind {
        self.component.kind()
    }

    /// Its code.
    pub fn component(&self) -> &Component {
        &self.component
    }

    /// Its grants, limits and options.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// Says that it may not do `what`, with the line that would allow it once `widen` has changed its grants.
    pub fn denial(&self, what: impl fmt::Display, widen: impl FnOnce(&mut Grants)) -> String {
        let (name, mut grants) = (&self.name, self.terms.grants.clone());
        widen(&mut grants);
        let key = toml_edit::Key::new(name.as_str());
        format!("plugin \"{name}\" may not {what}; to allow it, set under [plugins.{key}]: grants = {grants}")
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({:?})", self.name, self.component)
    }
}
