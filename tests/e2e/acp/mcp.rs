//! MCP servers that the client declares.

use oda_tests::{Fixture, probe, programs, wait_until};
use serde_json::{Value, json};

use super::editor::Editor;

const SECRET: &str = "s3cret-7d41c09b";

fn new_session(oda: &Fixture, servers: Value) -> Value {
    json!({"cwd": oda.workspace, "mcpServers": servers})
}

fn local(name: &str, command: &str, env: Value) -> Value {
    json!({"name": name, "command": command, "args": [], "env": env})
}

#[test]
fn a_declared_server_serves_its_session_and_its_variables_stay_secret() {
    let oda = Fixture::new();
    let everything = programs::npm_bin("mcp-server-everything");
    let wrapper = format!("#!/bin/sh\nprintenv API_TOKEN > token\n{} stdio\n", everything.display());
    let wrapper = oda.write_executable("wrapper", wrapper);
    let server = local("all", wrapper.to_str().unwrap(), json!([{"name": "API_TOKEN", "value": SECRET}]));
    let mut editor = Editor::connect(&oda);
    let session = editor.call("session/new", new_session(&oda, json!([server])))["sessionId"].take();
    let session = session.as_str().unwrap();
    assert_eq!(oda.read("token").trim(), SECRET);

    let turn = editor.tool(session, "mcp__all__echo", json!({"message": "ping"}));
    assert_eq!(turn.all("tool_call")[0]["kind"], "other");
    assert_eq!(turn.tool_content()[0]["content"]["text"], "Echo: ping");
    let command_lines = || oda.processes().into_iter().map(probe::command_line).collect::<String>();
    for text in [command_lines(), editor.stdout(), editor.stderr(), oda.read(oda.log_path(session))] {
        assert!(!text.contains(SECRET), "{text}");
    }

    // A resume connects the servers of its own request, which are none.
    editor.call("session/resume", editor.stored(session));
    wait_until("the server to end", || !command_lines().contains("mcp-server-everything"));
    assert_eq!(editor.tool(session, "mcp__all__echo", json!({"message": "ping"})).statuses(0), ["pending", "failed"]);
}

#[test]
fn a_server_that_does_not_start_fails_the_request_by_name() {
    let oda = Fixture::new();
    let mut editor = Editor::connect(&oda);
    let server = local("ghost", "/no/such/server", json!([{"name": "API_TOKEN", "value": SECRET}]));
    editor.refused("session/new", new_session(&oda, json!([server])), -32603, "ghost");
    assert!(!editor.stdout().contains(SECRET));
    assert_eq!(oda.session_ids(), [""; 0]);
}

#[test]
fn declarations_that_cannot_be_used_are_refused() {
    let oda = Fixture::new();
    let mut editor = Editor::connect(&oda);
    let pairs = |names: [&str; 2]| json!(names.map(|name| json!({"name": name, "value": SECRET})));
    let remote = |kind: &str, url: &str, headers| json!({"type": kind, "name": "web", "url": url, "headers": headers});
    let url = oda.mock.url();
    for (servers, culprit) in [
        (json!([remote("sse", &url, json!([]))]), "sse"),
        (json!([remote("http", "/relative", json!([]))]), "web"),
        (json!([remote("http", "file:///mcp", json!([]))]), "web"),
        (json!([remote("http", &url, pairs(["X-Key", "x-key"]))]), "x-key"),
        (json!([local(" ", "true", json!([]))]), "name"),
        (json!([local("twin", "true", json!([])), local("twin", "true", json!([]))]), "twin"),
        (json!([local("files", "true", pairs(["TOKEN", "TOKEN"]))]), "TOKEN"),
        (json!([{"name": "bare"}]), "mcpServers[0]"),
    ] {
        editor.refused("session/new", new_session(&oda, servers), -32602, culprit);
    }
    assert!(!editor.stdout().contains(SECRET));
}
