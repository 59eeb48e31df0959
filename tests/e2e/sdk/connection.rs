//! The handshake, the framing, and shutting down.

use oda_tests::{Api, Fixture, KEY, KEY_VARIABLE, PROVIDER, Reply, SESSION, Signal, wait_until};
use serde_json::{Value, json};

use super::{refused, text_prompt, timeline};

#[test]
fn the_handshake_names_the_runtime_and_its_additions() {
    let oda = Fixture::new();
    let version = oda.run(&["--version"]).success().stdout;
    let expected = json!({
        "serverInfo": {"name": "oda-sdk-runtime", "version": version.trim()},
        "capabilities": {"cancel": true, "close": true, "resume": true, "stream": true, "approvals": true},
    });
    assert_eq!(
        oda.sdk_with(&["--profile", "sdk"], json!({"reasoningEffort": null, "stream": null})).handshake,
        expected
    );
}

#[test]
fn a_handshake_that_cannot_be_served_fails_and_may_be_tried_again() {
    let oda = Fixture::new();
    let mut client = oda.client(&["sdk"]);
    for (field, value, culprit) in [
        ("cwd", json!("relative"), "relative"),
        ("cwd", json!("/no/such/folder"), "/no/such/folder"),
        ("cwd", Value::Null, "cwd"),
        ("provider", json!("nobody"), "nobody"),
        ("model", json!("imagined"), "imagined"),
        ("reasoningEffort", json!("extreme"), "extreme"),
        ("maxTokens", json!(0), "maxTokens"),
        ("maxTokens", json!(-1), "maxTokens"),
        ("maxTokens", json!(1.5), "maxTokens"),
        ("approvals", json!("yes"), "approvals"),
    ] {
        let mut params = oda.handshake();
        params[field] = value;
        refused(&mut client, "initialize", params, -32602, culprit);
    }
    for method in ["session/prompt", "session/cancel", "session/close", "session/resume"] {
        refused(&mut client, method, text_prompt(SESSION, "Hello"), -32600, "initialize");
    }
    client.call("initialize", oda.handshake());
    refused(&mut client, "initialize", oda.handshake(), -32600, "already");
}

#[test]
fn the_handshake_sets_the_route_of_every_session() {
    let oda = Fixture::with_api(Api::Messages);
    oda.config(r#"providers.mock.models.other = { efforts = ["low", "high"], default_effort = "high" }"#);
    oda.mock.respond(|_| Reply::text("Yes."));
    let mut sdk = oda.sdk_with(&["sdk"], json!({"model": "other", "reasoningEffort": "low", "maxTokens": 4321}));
    for session in ["one", "two"] {
        let events = sdk.prompt(session, "Hello");
        let config = json!({"provider": PROVIDER, "model": "other", "maxTokens": 4321, "reasoningEffort": "low"});
        assert_eq!(events.find_last("request/header")["data"]["header"]["config"], config);
        assert_eq!(oda.mock.last_request().body["max_tokens"], 4321);
    }

    // The configured effort belongs to the configured route, which the handshake replaces.
    let mut sdk = oda.sdk_with(&["sdk", "--model", "mock/other", "--effort", "low"], json!({"model": "other"}));
    let events = sdk.prompt("three", "Hello");
    assert_eq!(events.find_last("request/header")["data"]["header"]["config"]["reasoningEffort"], "high");
}

#[test]
fn the_default_route_of_the_deepseek_clients_is_served() {
    let oda = Fixture::with_api(Api::Messages);
    oda.env("DEEPSEEK_BASE_URL", oda.mock.url()).env("DEEPSEEK_API_KEY", KEY);
    oda.mock.push(Reply::text("Yes."));
    let mut sdk = oda.sdk_with(&["sdk"], json!({"provider": "deepseek-official", "model": "deepseek-v4-flash"}));
    let events = sdk.prompt(SESSION, "Hello");
    assert_eq!(events.answer(), "Yes.");
    assert_eq!(events.find_last("request/context")["data"]["contextWindow"], 1_000_000);
    let request = oda.mock.last_request();
    assert_eq!((request.path.as_str(), &request.body["max_tokens"]), ("/v1/messages", &json!(256_000)));
    assert_eq!(request.body["thinking"], json!({"type": "enabled"}));
    assert_eq!(request.body["output_config"], json!({"effort": "high"}));
}

#[test]
fn without_a_key_the_handshake_succeeds_and_the_turn_fails() {
    let oda = Fixture::new();
    oda.unset(KEY_VARIABLE);
    assert_eq!(oda.sdk().prompt(SESSION, "Hello").reason()["error"]["code"], "MISSING_CREDENTIAL");
}

#[test]
fn the_connection_survives_what_it_cannot_use() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    sdk.send_line("\r");
    sdk.notify("session/prompt", text_prompt(SESSION, "A notification is ignored"));
    for (line, code) in
        [("{oops", -32700), ("[]", -32600), (r#"{"jsonrpc":"2.0","id":null,"method":"shutdown"}"#, -32600)]
    {
        sdk.send_line(line);
        assert_eq!(sdk.response(&Value::Null)["error"]["code"], code, "{line}");
    }
    sdk.send_line(" ".repeat((64 << 20) - 1) + "{}");
    assert_eq!(sdk.response(&Value::Null)["error"]["code"], -32600);
    refused(&mut sdk, "session/new", json!({}), -32601, "session/new");
    refused(&mut sdk, "session/prompt", Value::Null, -32602, "sessionId");
    assert_eq!(sdk.frames().len(), 7);
    assert_eq!(oda.session_ids(), [""; 0]);

    // As the Python client sends it.
    sdk.send_line(r#"{"jsonrpc":"2.0","id":"last","method":"shutdown"}"#);
    assert_eq!(sdk.response(&json!("last"))["result"], json!({}));
    sdk.wait().success();
}

#[test]
fn a_prompt_may_follow_the_handshake_without_waiting() {
    let oda = Fixture::new();
    oda.mock.push(Reply::text("Yes."));
    let mut client = oda.client(&["sdk"]);
    client.send("initialize", oda.handshake());
    assert!(client.call("session/prompt", text_prompt(SESSION, "Hello"))["messageId"].is_string());
}

#[test]
fn a_shutdown_stores_the_stopped_turn_but_does_not_report_it() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    sdk.start_tool(SESSION, "bash", json!({"command": "trap '' TERM HUP; touch started; sleep 600"}));
    wait_until("the command to start", || oda.path("started").exists());
    let request = |id: &str, method: &str| json!({"jsonrpc": "2.0", "id": id, "method": method, "params": {"sessionId": SESSION}});
    sdk.send_line(format!("{}\n{}", request("a", "shutdown"), request("b", "session/cancel")));
    assert_eq!(sdk.response(&json!("a"))["result"], json!({}));
    assert_eq!(sdk.response(&json!("b"))["error"]["code"], -32600);
    sdk.wait().success();

    assert_eq!(timeline(&mut sdk).last().unwrap(), "tool/call");
    let log = oda.log(SESSION);
    assert_eq!(log.types()[log.len() - 3..], ["tool/result", "step/end", "turn/end"]);
    assert_eq!(*log.reason(), json!({"kind": "aborted", "reason": {"kind": "disposed"}}));
    wait_until("every process to end", || oda.processes().is_empty());
}

#[test]
fn the_end_of_input_and_signals_are_a_clean_shutdown() {
    for signal in [None, Some(Signal::TERM), Some(Signal::INT)] {
        let oda = Fixture::new();
        oda.mock.push(Reply::text("Half").then_stall());
        let mut sdk = oda.sdk_with(&["sdk"], json!({"stream": true}));
        sdk.send_prompt(SESSION, "Hello");
        sdk.wait_for_method("session.delta");
        match signal {
            Some(signal) => sdk.signal(signal),
            None => sdk.close_stdin(),
        }
        sdk.wait().success();
        let log = oda.log(SESSION);
        let reason = json!({"kind": "aborted", "reason": {"kind": if signal.is_some() { "user" } else { "disposed" }}});
        assert_eq!((log.answer().as_str(), log.reason()), ("Half", &reason));
        oda.run(&["sessions", "verify", SESSION]).success();
    }
}

#[test]
fn help_goes_to_stderr_without_reading_input() {
    let oda = Fixture::new();
    for (profile, text) in [("sdk", "JSON-RPC"), ("sdk-minimal", "isolated workspace")] {
        assert_eq!(oda.spawn(&[profile, "--help"]).wait().success().says(text).stdout, "");
    }
}
