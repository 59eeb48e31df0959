//! MCP servers: other people's, and a stand-in that misbehaves on request.

mod calls;
mod lifecycle;
mod names;
mod real;

use std::path::PathBuf;

use oda_tests::{Client, Fixture, programs, repository};
use serde_json::{Value, json};

fn script(name: &str) -> PathBuf {
    repository().join("tests/e2e/mcp").join(name)
}

/// Puts the stand-in under `[mcp_servers]`, and tells it its `name`.
fn configure(oda: &Fixture, name: &str, arguments: &[&str]) {
    let declared = stand_in(name, arguments);
    oda.config(&format!("[mcp_servers.{name:?}]\ncommand = {}\nargs = {}", declared["command"], declared["args"]));
}

/// The stand-in as an ACP client declares it.
fn stand_in(name: &str, arguments: &[&str]) -> Value {
    let script = script("stand_in.py");
    let args = [&["-S", script.to_str().unwrap(), "--label", name], arguments].concat();
    json!({"name": name, "command": programs::python(), "args": args, "env": []})
}

fn acp(oda: &Fixture) -> Client {
    let mut acp = oda.client(&["acp"]);
    acp.call("initialize", json!({"protocolVersion": 1}));
    acp
}

/// The names of the servers' own tools in the last request.
fn offered(oda: &Fixture) -> Vec<String> {
    let request = oda.mock.last_request();
    request.tool_names().into_iter().filter(|name| name.starts_with("mcp__")).map(str::to_owned).collect()
}
