//! What becomes of a call, whatever the server answers.

use oda_tests::{Fixture, KEY_VARIABLE, Reply, SESSION, probe, wait_until};
use serde_json::{Value, json};

use super::configure;

const TOOL: &str = "mcp__s__t";

fn with_server() -> Fixture {
    let oda = Fixture::new();
    configure(&oda, "s", &["--tool", "t"]);
    oda
}

#[test]
fn every_kind_of_content_becomes_something_readable() {
    let oda = with_server();
    let mut sdk = oda.sdk();
    let mut answer = |result| sdk.tool(TOOL, json!({"answer": {"result": result}})).ok();
    let content = json!([
        {"type": "text", "text": "first"},
        {"type": "image", "mimeType": "image/png", "data": "bm90IGFuIGltYWdl"},
        {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
        {"type": "resource_link", "name": "notes", "uri": "file:///notes"},
        {"type": "resource", "resource": {"uri": "a://b", "mimeType": "text/plain", "blob": "aGk="}},
    ]);
    assert_eq!(
        answer(json!({"content": content})).lines().collect::<Vec<_>>(),
        [
            "first",
            "[image/png content was left out: it is not a PNG, JPEG, WebP or GIF image]",
            "[image/png content was left out: it begins like image/png, but is damaged or incomplete; save it again]",
            "[3 bytes of audio/wav content were left out]",
            "[resource link: notes at file:///notes]",
            "[resource: a://b]",
            "hi",
        ]
    );
    assert_eq!(answer(json!({"content": [], "structuredContent": {"n": 1}})), r#"{"n":1}"#);
    assert_eq!(answer(json!({"content": []})), "[no content]");
}

#[test]
fn errors_go_to_the_model_and_the_server_stays_usable() {
    let oda = with_server();
    let mut sdk = oda.sdk();
    let failed = json!({"result": {"isError": true, "content": [{"type": "text", "text": "no such issue"}]}});
    assert!(sdk.tool(TOOL, json!({"answer": failed})).err().contains("no such issue"));
    let refused = json!({"error": {"code": -32000, "message": "out of order"}});
    assert!(sdk.tool(TOOL, json!({"answer": refused})).err().contains("MCP server \"s\": out of order"));
    assert_eq!(sdk.tool(TOOL, json!({"count": "three"})).code.as_deref(), Some("INVALID_ARGS"));
    assert!(sdk.tool(TOOL, json!({"size": 17 << 20})).err().contains("16 MiB"));
    assert!(sdk.tool(TOOL, json!({"size": 1 << 20})).ok().len() < 60_000);
    assert_eq!(sdk.tool(TOOL, json!({"noise": 1 << 20})).ok(), "s/t");
}

#[test]
fn a_server_that_dies_fails_its_calls_and_nothing_else() {
    let oda = with_server();
    configure(&oda, "other", &["--tool", "t"]);
    let mut sdk = oda.sdk();
    for arguments in [json!({"exit": true}), json!({})] {
        assert!(sdk.tool(TOOL, arguments).err().contains("MCP server \"s\": it has ended"));
    }
    assert_eq!(sdk.tool("mcp__other__t", json!({})).ok(), "other/t");
    sdk.shutdown();
}

#[test]
fn a_cancel_ends_the_call_and_reaches_the_server() {
    let oda = with_server();
    let mut sdk = oda.sdk();
    let receipt = sdk.start_tool(SESSION, TOOL, json!({"hang": true}));
    wait_until("the call to arrive", || oda.path("hanging").exists());
    sdk.call("session/cancel", json!({"sessionId": SESSION}));
    assert!(sdk.tool_result(&receipt).err().contains("interrupted"));
    wait_until("the server to hear of it", || oda.path("cancelled").exists());
    assert_eq!(sdk.tool(TOOL, json!({})).ok(), "s/t");
}

#[test]
fn a_server_gets_its_own_variables_but_none_of_odas_secrets() {
    let oda = with_server();
    oda.config("[mcp_servers.s.env]\nLEVEL = 'é'\nDATA_FOLDER = '/srv/data'\nSERVICE_TOKEN = 'own-secret-value'");
    oda.env("GITHUB_TOKEN", "inherited").env("MONKEY", "stays");
    let mut sdk = oda.sdk();

    let seen: Value = serde_json::from_str(&sdk.tool(TOOL, json!({"environment": true})).ok()).unwrap();
    assert_eq!([&seen["cwd"], &seen["MONKEY"]], [&json!(oda.workspace), &json!("stays")]);
    assert_eq!([&seen["LEVEL"], &seen["DATA_FOLDER"], &seen["SERVICE_TOKEN"]], ["é", "<hidden>", "<hidden>"]);
    assert!([KEY_VARIABLE, "GITHUB_TOKEN", "ODA_HOME"].iter().all(|name| seen.get(name).is_none()), "{seen}");
    assert!(oda.processes().into_iter().all(|pid| !probe::command_line(pid).contains("own-secret-value")));
    let output = sdk.shutdown();
    assert!(![output.stdout, output.stderr, oda.read(oda.log_path(SESSION))].concat().contains("own-secret-value"));
}

#[test]
fn a_server_runs_outside_the_access_mode() {
    let oda = with_server();
    let path = oda.outside.join("written");
    oda.mock.script([Reply::call(TOOL, json!({"write": path})), Reply::text("Done.")]);
    oda.run(&["run", "--mode", "read-only", "Go."]).success();
    assert_eq!(oda.read(path), "s/t");
}

#[test]
fn no_variables_value_shows_in_a_result_an_error_or_a_description() {
    let oda = with_server();
    oda.config(r#"mcp_servers.s.env.DATABASE_URL = 'postgres://me:made-up-word@db/"x"'"#);
    let mut sdk = oda.sdk();
    assert_eq!(sdk.tool(TOOL, json!({"leak": false, "text": true})).ok(), "<hidden> <hidden>");
    assert_eq!(sdk.tool(TOOL, json!({"leak": false})).ok(), r#"{"url":"<hidden>"}"#);
    assert!(sdk.tool(TOOL, json!({"leak": true, "text": true})).err().ends_with("<hidden> <hidden>"));
    let (request, output) = (oda.mock.last_request().body.to_string(), sdk.shutdown());
    assert!(request.contains("Queries <hidden>"));
    assert!(![request, output.stdout, output.stderr, oda.read(oda.log_path(SESSION))].concat().contains("made-up"));
}
