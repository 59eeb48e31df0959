//! The tools that one turn offers the model.

use std::{
    collections::HashMap,
    rc::Rc,
    sync::{Arc, Weak},
};

use oda_events::{Digest, Mode, to_json, tool::ToolSpec};
use serde_json::json;

use super::{
    Tool, Toolset,
    pipeline::{JUSTIFICATION, PERMISSIONS},
};
use crate::{
    plugin::{Fault, Plugin},
    session::estimate_tokens,
};

/// Tools by name, in an order that is the same after a restart.
#[derive(Default)]
pub struct Menu {
    tools: Vec<(Tool, Owner)>,
    positions: HashMap<String, usize>,
    /// Weak, so that a menu which is kept between turns does not keep a released plugin.
    plugins: Vec<Weak<Plugin>>,
    digest: Digest,
    tokens: u64,
}

/// Who runs a tool.
#[derive(Clone)]
pub(super) enum Owner {
    /// The toolbox's toolset at this position.
    Toolset(usize),
    Plugin(Weak<Plugin>),
}

impl Menu {
    pub(super) async fn new(toolsets: &[Rc<dyn Toolset>], plugins: &[&Arc<Plugin>]) -> Result<Self, Fault> {
        let mut menu = Self { plugins: plugins.iter().copied().map(Arc::downgrade).collect(), ..Self::default() };
        for (position, toolset) in toolsets.iter().enumerate() {
            toolset.tools().into_iter().for_each(|tool| menu.add(tool, Owner::Toolset(position)));
        }
        for plugin in plugins {
            for ToolSpec { name, description, parameters } in plugin.tools().await? {
                if menu.positions.contains_key(name) {
                    tracing::warn!(
                        "plugin \"{}\" offers the tool {name}, but that name is taken; it is left out",
                        plugin.name()
                    );
                    continue;
                }
                let tool = Tool::new(name, description, parameters.clone()).validating();
                menu.add(tool, Owner::Plugin(Arc::downgrade(plugin)));
            }
        }
        let json = to_json(&menu.specs().collect::<Vec<_>>());
        (menu.digest, menu.tokens) = (Digest::of(&json), estimate_tokens(&json));
        Ok(menu)
    }

    /// What the model is told.
    pub fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tools.iter().map(|(tool, _)| &tool.spec)
    }

    /// The digest of the specs as a JSON array.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// An estimate of their size.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// The plugins whose tools it has.
    pub fn plugins(&self) -> impl Iterator<Item = Arc<Plugin>> {
        self.plugins.iter().filter_map(Weak::upgrade)
    }

    /// Whether a tool of this name is on offer.
    pub fn has(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    /// Whether calls of `name` may run beside their neighbours.
    pub fn overlaps(&self, name: &str) -> bool {
        self.get(name).is_some_and(|(tool, _)| tool.overlaps)
    }

    pub(super) fn get(&self, name: &str) -> Option<&(Tool, Owner)> {
        self.tools.get(*self.positions.get(name)?)
    }

    pub(super) fn serves(&self, plugins: &[&Arc<Plugin>]) -> bool {
        self.plugins.iter().map(Weak::as_ptr).eq(plugins.iter().copied().map(Arc::as_ptr))
    }

    fn add(&mut self, mut tool: Tool, owner: Owner) {
        if tool.escalates {
            let properties = &mut tool.spec.parameters["properties"];
            let modes = [Mode::WorkspaceWrite, Mode::DangerFullAccess];
            properties[PERMISSIONS] = json!({"type": "string", "enum": modes, "description": "Only after a denial"});
            properties[JUSTIFICATION] = json!({"type": "string"});
        }
        self.positions.insert(tool.spec.name.clone(), self.tools.len());
        self.tools.push((tool, owner));
    }
}
