//! The `tool` world: give the model new tools.

use std::marker::PhantomData;

use oda_events::to_json;
pub use oda_events::tool::{ToolSettings, ToolSpec};
use serde_json::Value;

use crate::bindings::tool::exports::oda::plugin::toolset as wit;

/// One or more tools. Each call runs in a new instance, with what the operator granted: the workspace
/// through `std::fs`, variables through `std::env`, and HTTP hosts through `wasi:http`.
pub trait Tool {
    /// The tools on offer. An error says which of the operator's options is wrong.
    fn describe(settings: &ToolSettings) -> Result<Vec<ToolSpec>, String>;

    /// Runs the tool `name` with arguments that fit its schema. The model reads either text.
    fn call(settings: &ToolSettings, name: &str, arguments: Value) -> Result<String, String>;
}

/// Exports a [`Tool`](crate::tool::Tool) from the component.
#[macro_export]
macro_rules! export_tool {
    ($tool:ty) => {
        $crate::export_world!(tool, export_tool_bindings, $tool);
    };
}

#[doc(hidden)]
pub struct Glue<T>(PhantomData<T>);

impl<T: Tool> wit::Guest for Glue<T> {
    fn describe(settings: String) -> Result<String, String> {
        T::describe(&parse(&settings)?).map(|specs| to_json(&specs))
    }

    fn call(settings: String, name: String, arguments: String) -> Result<String, String> {
        T::call(&parse(&settings)?, &name, parse(&arguments)?)
    }
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| error.to_string())
}
