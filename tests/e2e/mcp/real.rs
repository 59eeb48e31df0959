//! Servers that other people wrote, of both generations, over stdio and HTTP.

use oda_tests::{Fixture, Process, Reply, Sdk, programs};
use serde_json::{Value, json};

use super::{acp, offered, script};

#[test]
fn the_reference_server_works_over_stdio() {
    let oda = Fixture::new();
    let command = programs::npm_bin("mcp-server-everything");
    oda.config(&format!("[mcp_servers.all]\ncommand = {command:?}\nargs = ['stdio']"));
    oda.config("providers.mock.models.model.images = true");
    let mut sdk = oda.sdk();

    assert_eq!(sdk.tool("mcp__all__echo", json!({"message": "héllo"})).ok(), "Echo: héllo");
    let weather = sdk.tool("mcp__all__get-structured-content", json!({"location": "Chicago"})).ok();
    assert!(serde_json::from_str::<Value>(&weather).unwrap()["temperature"].is_number());
    sdk.tool("mcp__all__get-tiny-image", json!({})).ok();
    assert!(oda.mock.last_request().messages.iter().any(|message| !message.images.is_empty()));
    let slow = sdk.tool("mcp__all__trigger-long-running-operation", json!({"duration": 0.1, "steps": 2})).ok();
    assert!(slow.contains("completed"), "{slow}");

    let listed: Value = serde_json::from_str(&sdk.tool("list_mcp_resources", json!({"server": "all"})).ok()).unwrap();
    let uri = listed["resources"][0]["uri"].as_str().unwrap();
    let resource = sdk.tool("read_mcp_resource", json!({"server": "all", "uri": uri})).ok();
    assert!(resource.starts_with(&format!("[resource: {uri}]\n#")), "{resource}");
    sdk.shutdown();
}

fn exercise_python_server(oda: &Fixture, sdk: &mut Sdk, version: &str) {
    assert_eq!(sdk.tool("mcp__py__add", json!({"a": 2, "b": 40})).ok(), format!("42 by {version}"));
    assert_eq!(offered(oda), ["mcp__py__add"]);
    assert!(sdk.tool("list_mcp_resources", json!({"server": "py"})).ok().contains("notes://welcome"));
    assert!(sdk.tool("list_mcp_resource_templates", json!({"server": "py"})).ok().contains("notes://person/{name}"));
    let mut read = |server, uri| sdk.tool("read_mcp_resource", json!({"server": server, "uri": uri}));
    assert_eq!(read("py", "notes://welcome").ok(), "[resource: notes://welcome]\nBienvenue à tous");
    assert!(read("py", "notes://absent").err().contains("notes://absent"));
    assert!(read("absent", "notes://welcome").err().contains("unknown MCP server \"absent\""));
}

#[test]
fn a_python_server_works_over_stdio() {
    let oda = Fixture::new();
    oda.config(&format!("[mcp_servers.py]\ncommand = 'python'\nargs = [{:?}]", script("python_server.py")));
    exercise_python_server(&oda, &mut oda.sdk(), "2026-07-28");
}

/// Starts the Python server on loopback, configures it, and gives it with its address.
fn serve_http(oda: &Fixture, style: &str) -> (Process, String) {
    let server = Process::spawn(oda.program(programs::python()).arg(script("python_server.py")).arg(style));
    let url = format!("http://127.0.0.1:{}/mcp", server.wait_for_stdout("is the port").split(' ').next().unwrap());
    oda.config(&format!("[mcp_servers.py]\nurl = '{url}'\nheaders.Authorization = 'Bearer open-sesame'"));
    (server, url)
}

#[test]
fn a_python_server_works_over_http() {
    let oda = Fixture::new();
    let _server = serve_http(&oda, "sse");
    exercise_python_server(&oda, &mut oda.sdk(), "2026-07-28");
}

#[test]
fn an_old_server_works_over_http_and_hears_the_session_end() {
    let oda = Fixture::new();
    let (server, _) = serve_http(&oda, "old");
    let mut sdk = oda.sdk();
    exercise_python_server(&oda, &mut sdk, "2025-11-25");
    sdk.shutdown();
    server.wait_for_stdout("DELETE");
}

#[test]
fn a_client_declares_a_remote_server_whose_secrets_never_show() {
    let oda = Fixture::new();
    let (server, url) = serve_http(&oda, "json");
    let mut acp = acp(&oda);
    let declare = |token: &str| {
        let headers = json!([{"name": "Authorization", "value": format!("Bearer {token}")}]);
        let server =
            json!({"type": "http", "name": "far", "url": format!("{url}?key=query-secret"), "headers": headers});
        json!({"cwd": oda.workspace, "mcpServers": [server]})
    };

    let session = acp.call("session/new", declare("open-sesame"))["sessionId"].take();
    oda.mock.script([Reply::call("mcp__far__add", json!({"a": 1, "b": 1})), Reply::text("Done.")]);
    acp.call("session/prompt", json!({"sessionId": session, "prompt": [{"type": "text", "text": "Go."}]}));
    assert_eq!(oda.mock.last_request().tool_results(), ["2 by 2026-07-28"]);
    assert_eq!(offered(&oda), ["mcp__far__add"]);

    let refused = acp.refusal("session/new", declare("wrong-token")).to_string();
    assert!(refused.contains("far") && refused.contains("401"), "{refused}");
    drop(server);
    let unreachable = acp.refusal("session/new", declare("open-sesame")).to_string();
    assert!(unreachable.contains("Connection refused"), "{unreachable}");

    let output = acp.finish();
    let shown = [output.stdout, output.stderr, oda.read(oda.log_path(session.as_str().unwrap()))].concat();
    assert!(["open-sesame", "wrong-token", "query-secret"].iter().all(|secret| !shown.contains(secret)), "{shown}");
}
