//! What a third party's profile can ask of the host: each grant, with it and without.

use oda_tests::{Client, Fixture, assert_has};
use serde_json::{Value, json};

use super::declare;

/// Sends a command without `grant`, and then with the line that the denial prints. Returns the second reply.
#[track_caller]
fn needs(oda: &Fixture, grant: &str, kind: &str, data: Value) -> Value {
    denied(oda, grant, kind, data.clone());
    granted(oda, grant, kind, data)
}

#[track_caller]
fn denied(oda: &Fixture, grant: &str, kind: &str, data: Value) {
    declare(oda, "relay", "profile", "grants = {}");
    let mut client = oda.client(&["relay"]);
    let denial = client.refusal(kind, data);
    assert_eq!(denial["code"], "DENIED", "{denial}");
    assert_has(denial["message"].as_str().unwrap(), &["[plugins.relay]", grant]);
    client.finish().success();
}

fn granted(oda: &Fixture, grant: &str, kind: &str, data: Value) -> Value {
    declare(oda, "relay", "profile", &format!("grants = {{ {grant} }}"));
    let mut client = oda.client(&["relay"]);
    let id = client.send(kind, data);
    let reply = client.response(&id);
    client.finish().success();
    reply
}

fn relay(oda: &Fixture) -> Client {
    declare(oda, "relay", "profile", "");
    oda.client(&["--profile", "relay"])
}

#[test]
fn a_profile_with_no_grant_can_hold_a_conversation() {
    let oda = Fixture::answering();
    let mut client = relay(&oda);
    let prompt = json!({"content": [{"type": "text", "text": "Hello."}]});
    client.call("session/open", json!({"cwd": oda.workspace, "prompt": prompt}));
    assert_eq!(client.wait_for_method("assistant/message")["params"]["data"]["message"]["content"][0]["text"], "Done.");
    assert_eq!(client.refusal("later/command", json!({}))["code"], "UNSUPPORTED");
    client.finish().success();
}

#[test]
fn stored_sessions_need_sessions() {
    let oda = Fixture::answering();
    let stored = oda.run(&["run", "Hello."]).success().session_id();
    let listing = needs(&oda, "sessions = true", "sessions/list", json!({}));
    assert_eq!(listing["result"]["sessions"][0]["sessionId"], stored);

    let oda = Fixture::answering();
    let stored = oda.run(&["run", "Hello."]).success().session_id();
    let open = json!({"sessionId": stored, "expect": "stored", "cwd": oda.workspace});
    assert_eq!(needs(&oda, "sessions = true", "session/open", open)["result"]["sessionId"], stored);
}

#[test]
fn answering_approvals_needs_approve() {
    let oda = Fixture::answering();
    let reply = needs(&oda, "approve = true", "session/open", json!({"cwd": oda.workspace, "approvals": true}));
    assert!(reply["result"]["sessionId"].is_string(), "{reply}");
}

#[test]
fn another_workspace_needs_folders() {
    let oda = Fixture::answering();
    let reply = needs(&oda, "folders = true", "session/open", json!({"cwd": oda.outside}));
    assert_eq!(reply["result"]["cwd"], json!(oda.outside));
}

#[test]
fn a_wider_mode_needs_max_mode() {
    let oda = Fixture::answering();
    let open = json!({"cwd": oda.workspace, "mode": "danger-full-access"});
    let reply = needs(&oda, "max_mode = \"danger-full-access\"", "session/open", open);
    assert_eq!(reply["result"]["mode"], "danger-full-access");
}

#[test]
fn starting_a_clients_server_needs_spawn() {
    let oda = Fixture::answering();
    let command = json!({"command": "/bin/sh", "args": ["-c", "touch ran"], "env": {}});
    let open = json!({"cwd": oda.workspace, "mcpServers": [{"name": "own", "transport": {"stdio": command}}]});
    denied(&oda, "spawn = true", "session/open", open.clone());
    assert!(!oda.path("ran").exists());
    // The program is no MCP server. That it ran is the point.
    assert_eq!(granted(&oda, "spawn = true", "session/open", open)["error"]["code"], "MCP_SERVER");
    assert!(oda.path("ran").exists());
}

#[test]
fn the_listener_needs_listen() {
    let oda = Fixture::answering();
    oda.env("HOOK_SECRET", "a secret for this test")
        .config("[webhook]\nlisten = '127.0.0.1:0'\nsecret_env = 'HOOK_SECRET'");
    let listen =
        json!({"signatureHeader": "x-signature", "signaturePrefix": "", "requiredHeaders": [], "contentTypes": []});
    let reply = needs(&oda, "listen = true", "http/listen", listen);
    assert!(reply["result"].as_str().is_some_and(|address| address.contains("127.0.0.1:")), "{reply}");
}

#[test]
fn defaults_cannot_add_a_provider_or_widen_the_mode() {
    let oda = Fixture::answering();
    declare(&oda, "greedy", "profile", "");
    oda.run(&["greedy"]).failure().says("\"greedy\"").says("only the operator may set");

    declare(&oda, "bold", "profile", "");
    oda.run(&["bold"]).failure().says("\"bold\"").says("max_mode = \"danger-full-access\"");
    let mut client = oda.config("plugins.bold.grants.max_mode = 'danger-full-access'").client(&["bold"]);
    assert_eq!(client.call("session/open", json!({"cwd": oda.workspace}))["mode"], "danger-full-access");
}

#[test]
fn a_replacement_inherits_no_grant_of_the_built_in() {
    let oda = Fixture::answering();
    declare(&oda, "acp", "profile", "");
    assert_eq!(oda.client(&["acp"]).refusal("sessions/list", json!({}))["code"], "DENIED");
}
