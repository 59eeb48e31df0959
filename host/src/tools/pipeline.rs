//! From a model's call to one that can run: the tool exists, the arguments fit, and any request for
//! wider access is well-formed.

use std::{rc::Rc, sync::Arc};

use oda_events::{Mode, ToolCall, code, tool::Diff};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::{Call, Context, Menu, Output, ToolError, Toolbox, Toolset, menu::Owner, plugin};
use crate::{config::Config, plugin::Plugin};

pub(super) const PERMISSIONS: &str = "sandbox_permissions";
pub(super) const JUSTIFICATION: &str = "justification";

/// A call that is ready to run.
pub struct Prepared {
    /// Set if it must be approved first.
    pub escalation: Option<Escalation>,
    call: Call,
    runner: Runner,
}

/// A call's request for wider access.
#[derive(Debug)]
pub struct Escalation {
    /// The mode that it asks for.
    pub mode: Mode,
    /// The model's justification.
    pub reason: String,
    /// All the arguments, as the model gave them.
    pub input: Value,
}

enum Runner {
    Toolset(Rc<dyn Toolset>),
    Plugin(Arc<Plugin>, Rc<Config>),
}

impl Toolbox {
    /// Checks a call against `menu`. Nothing runs yet.
    pub fn prepare(
        &self,
        menu: &Menu,
        ToolCall { name, arguments, .. }: &ToolCall,
        context: Rc<dyn Context>,
        cancel: CancellationToken,
    ) -> Result<Prepared, ToolError> {
        let unknown = || {
            let known: Vec<_> = menu.specs().map(|spec| spec.name.as_str()).take(40).collect();
            ToolError::coded(code::UNKNOWN_TOOL, format!("unknown tool {name:?}; the tools are {}", known.join(", ")))
        };
        let (tool, owner) = menu.get(name).ok_or_else(unknown)?;
        let mut arguments = match arguments.trim() {
            "" => Map::new(),
            text => serde_json::from_str(text).map_err(|error| {
                ToolError::invalid(format!("the arguments of {name} are not a JSON object: {error}; nothing ran"))
            })?,
        };
        let escalation = if tool.escalates { take_escalation(&mut arguments, context.mode())? } else { None };
        let mut arguments = Value::Object(arguments);
        make_whole_numbers_integers(&mut arguments);
        // A server's schema may use what the validator does not know. The server then judges by itself.
        if tool.validated
            && let Ok(validator) = jsonschema::validator_for(&tool.spec.parameters)
            && let Some(violations) = first_violations(&validator, &arguments)
        {
            return Err(ToolError::invalid(format!("invalid arguments for {name}: {violations}")));
        }
        let runner = match owner {
            Owner::Toolset(position) => Runner::Toolset(self.toolsets().swap_remove(*position)),
            Owner::Plugin(plugin) => Runner::Plugin(plugin.upgrade().ok_or_else(unknown)?, self.config.clone()),
        };
        let mode = escalation.as_ref().map_or(context.mode(), |escalation| escalation.mode);
        Ok(Prepared { escalation, call: Call { name: name.clone(), arguments, mode, cancel, context }, runner })
    }
}

impl Prepared {
    /// The change that it would make, if that is known.
    pub fn preview(&self) -> Option<Diff> {
        if let Runner::Toolset(toolset) = &self.runner { toolset.preview(&self.call) } else { None }
    }

    /// Runs it, under the mode that it asked for. The caller must have had that approved.
    pub async fn run(self) -> Result<Output, ToolError> {
        match self.runner {
            Runner::Toolset(toolset) => toolset.call(self.call).await,
            Runner::Plugin(plugin, config) => plugin::call(plugin, &config, self.call).await,
        }
    }
}

/// The first few ways in which `instance` breaks a schema; none if it fits.
pub fn first_violations(validator: &jsonschema::Validator, instance: &Value) -> Option<String> {
    let describe = |error: jsonschema::ValidationError<'_>| match error.instance_path().as_str() {
        "" => format!("{:.300}", error.to_string()),
        path => format!("{path}: {:.300}", error.to_string()),
    };
    let violations: Vec<String> = validator.iter_errors(instance).take(5).map(describe).collect();
    (!violations.is_empty()).then(|| violations.join("; "))
}

/// To JSON Schema `10.0` is an integer, and some providers write every number that way. Parsers are stricter.
fn make_whole_numbers_integers(value: &mut Value) {
    const MAX_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        Value::Object(fields) => fields.values_mut().for_each(make_whole_numbers_integers),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() <= MAX_EXACT) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

fn take_escalation(arguments: &mut Map<String, Value>, current: Mode) -> Result<Option<Escalation>, ToolError> {
    let asks = arguments.get(PERMISSIONS).is_some_and(|mode| !mode.is_null());
    let input = asks.then(|| Value::Object(arguments.clone()));
    let (mode, reason) = (arguments.shift_remove(PERMISSIONS), arguments.shift_remove(JUSTIFICATION));
    let (Some(mode), Some(input)) = (mode, input) else { return Ok(None) };

    let mode: Mode = mode
        .as_str()
        .unwrap_or_default()
        .parse()
        .map_err(|fault| ToolError::invalid(format!("{PERMISSIONS}: {fault}")))?;
    if mode <= current {
        let message =
            format!("{PERMISSIONS} must be wider than the current mode, {current}; repeat the call without it");
        return Err(ToolError::invalid(message));
    }
    match reason.as_ref().and_then(Value::as_str).map(str::trim) {
        None | Some("") => {
            Err(ToolError::invalid(format!("{PERMISSIONS} needs a {JUSTIFICATION} that the user can read")))
        }
        Some(reason) => Ok(Some(Escalation { mode, reason: reason.to_owned(), input })),
    }
}
