//! The `tool` world: the only one that does I/O, and only by grant.

mod access;
mod filesystem;
mod http;

use std::collections::HashSet;

pub(super) use access::Access;
pub use access::{Guard, Touch, Workspace};
use oda_events::{
    to_json,
    tool::{ToolSettings, ToolSpec},
};
use wasmtime::component::Linker;

use super::{
    Fault, Plugin,
    instance::{Instance, State},
};

#[allow(missing_docs, reason = "generated code")]
mod bindings {
    wasmtime::component::bindgen!({ path: "../wit", world: "tool", exports: { default: async } });
}

/// What a call gave.
#[derive(Debug)]
pub struct Answer {
    /// The text for the model, of a success or of a failure.
    pub result: Result<String, String>,
    /// What the tool was denied, each with the line that would grant it.
    pub denials: Vec<String>,
}

impl Plugin {
    /// The tools that it offers.
    pub async fn tools(&self) -> Result<&[ToolSpec], Fault> {
        let describe = async || {
            let (mut guest, settings) = (Instance::new(self, instantiate).await?, self.tool_settings());
            let described =
                guest.call(async |guest, store| guest.oda_plugin_toolset().call_describe(store, &settings).await);
            described.await?.and_then(|json| parse_specs(&json)).map_err(|cause| Fault::new(self.name(), cause))
        };
        self.tools.get_or_try_init(describe).await.map(Vec::as_slice)
    }

    /// Runs one of its tools in a new instance, with what it was granted. Dropping the future stops it.
    pub async fn call_tool(&self, name: &str, arguments: &str, workspace: Workspace) -> Result<Answer, Fault> {
        let (wasi, access) = Access::grant(self, workspace).map_err(|error| Fault::new(self.name(), error))?;
        let (mut guest, settings) =
            (Instance::with_access(self, wasi, access, instantiate).await?, self.tool_settings());
        let call = async |guest: &bindings::Tool, store: &mut _| {
            guest.oda_plugin_toolset().call_call(store, &settings, name, &arguments.to_owned()).await
        };
        // A guest that unwraps a denied request traps, and the operator still needs to hear of the denial.
        let result = guest.call(call).await.unwrap_or_else(|fault| Err(fault.to_string()));
        Ok(Answer { denials: guest.state().access.denials(self, result.is_err()), result })
    }

    fn tool_settings(&self) -> String {
        let hosts = self.terms().grants.hosts.iter().map(ToString::to_string).collect();
        to_json(&ToolSettings { options: self.terms().options.clone(), hosts })
    }
}

/// Adds what only tools may import, and the guards on it.
pub(super) fn link(mut linker: Linker<State>) -> wasmtime::Result<Linker<State>> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    linker.allow_shadowing(true);
    access::notice_attempts(&mut linker)?;
    filesystem::guard_paths(&mut linker)?;
    Ok(linker)
}

async fn instantiate(
    code: wasmtime::component::InstancePre<State>,
    store: &mut wasmtime::Store<State>,
) -> wasmtime::Result<bindings::Tool> {
    bindings::ToolPre::new(code)?.instantiate_async(store).await
}

/// One bad tool would make a provider refuse every request, so it is refused here.
fn parse_specs(json: &str) -> Result<Vec<ToolSpec>, String> {
    let specs: Vec<ToolSpec> =
        serde_json::from_str(json).map_err(|error| format!("its list of tools is malformed: {error}"))?;
    let mut names = HashSet::new();
    for ToolSpec { name, parameters, .. } in &specs {
        if !ToolSpec::is_valid_name(name) {
            return Err(format!("its tool name {name:?} does not match [A-Za-z0-9_-]{{1,64}}"));
        }
        if !names.insert(name) {
            return Err(format!("it declares the tool {name:?} twice"));
        }
        if parameters["type"] != "object" {
            return Err(format!("the schema of its tool {name:?} must have \"type\": \"object\""));
        }
    }
    Ok(specs)
}
