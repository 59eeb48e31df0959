//! The tool `probe`, which tries whatever its argument `act` says. It carries the test check.
//!
//! The option `describe` names an act for while it installs, `name` and `description` replace its own, and
//! `act` overrides the argument.

use std::{env, fs, io, net::TcpStream};

use oda_guest::tool::{Tool, ToolSettings, ToolSpec};
use oda_test_guests::{Obedient, misbehave};
use serde_json::{Value, json};

oda_guest::export_tool!(Probe);
oda_guest::export_check!(Obedient);

struct Probe;

impl Tool for Probe {
    fn describe(settings: &ToolSettings) -> Result<Vec<ToolSpec>, String> {
        let option =
            |key: &str, default: &str| settings.options.get(key).and_then(Value::as_str).unwrap_or(default).to_owned();
        misbehave(&option("describe", ""));
        let parameters = json!({"type": "object", "properties": {"act": {"type": "string"}}, "required": ["act"]});
        Ok(vec![ToolSpec::new(option("name", "probe"), option("description", "Tries things."), parameters)])
    }

    fn call(settings: &ToolSettings, _: &str, arguments: Value) -> Result<String, String> {
        let text = |key: &str| settings.options.get(key).unwrap_or(&arguments[key]).as_str().unwrap_or_default();
        let (target, done) = (text("target"), |()| "done".to_owned());
        let result = match text("act") {
            "read" => fs::read_to_string(target),
            "write" => fs::write(target, "written by the probe").map(done),
            "remove" => fs::remove_file(target).map(done),
            "rename" => fs::rename(text("from"), target).map(done),
            "link" => fs::hard_link(text("from"), target).map(done),
            "variable" => env::var(target).map_err(io::Error::other),
            "connect" => TcpStream::connect(target).map(drop).map(done),
            // The file tells a test that the call has begun.
            "touch-and-loop" => fs::write(target, "").map(|()| misbehave("loop").unwrap_or_default()),
            act => Ok(misbehave(act).unwrap_or_else(|| "behaved".to_owned())),
        };
        result.map_err(|error| format!("the probe failed: {error}"))
    }
}
