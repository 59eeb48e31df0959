//! `approval/request`, which only a client that asked for it gets.

use oda_tests::{Events, Fixture, SESSION};
use serde_json::{Value, json};

fn escalation(oda: &Fixture) -> Value {
    json!({
        "command": format!("echo x >> {}/count", oda.outside.display()),
        "sandbox_permissions": "danger-full-access", "justification": "It lives outside.",
    })
}

fn outcome(events: &Events) -> &Value {
    &events.find_last("approval/decided")["data"]["outcome"]
}

#[test]
fn only_a_yes_runs_the_call_and_each_call_asks_again() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk_with(&["sdk"], json!({"approvals": true}));
    for (mut reply, expected) in [
        (json!({"result": {"optionId": "allow-once"}}), "allowed-once"),
        (json!({"result": {"optionId": "reject-once"}}), "rejected"),
        (json!({"result": {"optionId": "allow-always"}}), "rejected"),
        (json!({"result": ["allow-once"]}), "unavailable"),
        (json!({"result": true}), "unavailable"),
        (json!({"error": {"code": -32601, "message": "unknown"}}), "unavailable"),
    ] {
        let receipt = sdk.start_tool(SESSION, "bash", escalation(&oda));
        let request = sdk.wait_for_method("approval/request");
        let asked = sdk.events(SESSION).find_last("approval/asked")["data"].clone();
        let params = json!({
            "sessionId": SESSION, "id": asked["id"], "toolName": "bash", "callId": asked["callId"],
            "input": escalation(&oda), "mode": "danger-full-access", "reason": "It lives outside.",
        });
        assert_eq!(request["params"], params);
        (reply["jsonrpc"], reply["id"]) = (json!("2.0"), request["id"].clone());
        sdk.send_line(reply.to_string());

        let events = sdk.wait_idle(&receipt);
        assert_eq!((outcome(&events), &events.reason()["kind"]), (&json!(expected), &json!("completed")));
        assert_eq!(events.tool_results()[0].is_error, expected != "allowed-once");
        assert_eq!(oda.read(oda.outside.join("count")), "x\n");
    }
}

#[test]
fn a_cancel_ends_the_wait_and_a_late_yes_grants_nothing() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk_with(&["sdk"], json!({"approvals": true}));
    let receipt = sdk.start_tool(SESSION, "bash", escalation(&oda));
    let request = sdk.wait_for_method("approval/request");
    sdk.call("session/cancel", json!({"sessionId": SESSION}));
    sdk.reply(&request, json!({"optionId": "allow-once"}));
    assert_eq!(outcome(&sdk.wait_idle(&receipt)), "cancelled");
    sdk.shutdown();
    assert!(!oda.outside.join("count").exists());
}

#[test]
fn a_client_that_did_not_offer_is_never_asked() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    let receipt = sdk.start_tool(SESSION, "bash", escalation(&oda));
    assert_eq!(outcome(&sdk.wait_idle(&receipt)), "unavailable");
    assert_eq!(sdk.notifications("approval/request").len(), 0);
    assert!(!oda.outside.join("count").exists());
}
