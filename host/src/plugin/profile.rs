//! The `profile` world. `wit/profile.wit` describes its inputs and actions.

pub use bindings::exports::oda::plugin::protocol::{Action, Framing, Input, Report, Style};
use oda_events::profile::Manifest;

use super::{Fault, Plugin, instance::Instance};

#[allow(missing_docs, reason = "generated code")]
mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "profile",
        exports: { default: async },
        additional_derives: [PartialEq],
    });
}

/// An instance of a profile, which serves one process.
pub struct Profile {
    instance: Instance<bindings::Profile>,
    manifest: Manifest,
}

impl Profile {
    /// A new instance, which has described itself.
    pub async fn new(plugin: &Plugin) -> Result<Self, Fault> {
        let instantiate = async |code, store: &mut _| bindings::ProfilePre::new(code)?.instantiate_async(store).await;
        let mut instance = Instance::new(plugin, instantiate).await?;
        let name = plugin.name();
        let json =
            instance.call(async |guest, store| guest.oda_plugin_protocol().call_describe(store, name.as_str()).await);
        let manifest = serde_json::from_str(&json.await?)
            .map_err(|error| Fault::new(name, format!("its manifest is malformed: {error}")))?;
        Ok(Self { instance, manifest })
    }

    /// Its command line and defaults.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Gives it a batch of inputs.
    pub async fn handle(&mut self, inputs: &[Input]) -> Result<Vec<Action>, Fault> {
        self.instance.call(async |guest, store| guest.oda_plugin_protocol().call_handle(store, inputs).await).await
    }
}
