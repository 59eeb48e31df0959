//! A provider's failure is reported as one, with its cause, and leaves the session usable.

use oda_tests::{Api, Fixture, Reply};
use serde_json::json;

use super::{failed_attempts, only_log};

for_each_api!(
    a_dead_provider_fails_the_run,
    each_status_has_its_code,
    error_bodies_need_not_be_json,
    a_failed_acp_prompt_is_an_error_and_the_next_one_works,
);

fn a_dead_provider_fails_the_run(api: Api) {
    let oda = Fixture::with_api(api);
    // The mock holds this port on 127.0.0.1, so no other test can be listening on it.
    oda.config(&format!("providers.mock.base_url = 'http://127.0.0.2:{}'", oda.mock.address().port()));
    let output = oda.run(&["run", "Hi"]).failure().says("oda: TRANSPORT: ").says("127.0.0.2").says("refused");
    assert_eq!(output.stdout, "");
    assert_eq!(failed_attempts(&only_log(&oda)), ["TRANSPORT"; 6]);
}

fn each_status_has_its_code(api: Api) {
    let oda = Fixture::with_api(api);
    oda.config("retry.max_retries = 1");
    let mut sdk = oda.sdk();
    for (status, code, attempts) in [
        (400, "INVALID_REQUEST", 1),
        (401, "AUTH", 1),
        (402, "QUOTA", 1),
        (403, "AUTH", 1),
        (404, "HTTP_404", 1),
        (408, "TIMEOUT", 2),
        (409, "SERVER", 2),
        (429, "RATE_LIMIT", 2),
        (500, "SERVER", 2),
        (529, "SERVER", 2),
    ] {
        oda.mock.respond(move |_| Reply::error(status, "the provider's\nown words"));
        let events = sdk.prompt("s", "Hi");
        assert_eq!(failed_attempts(&events), vec![code; attempts], "status {status}");
        let error = &events.reason()["error"];
        assert_eq!((&error["code"], &error["status"]), (&json!(code), &json!(status)));
        assert!(error["message"].as_str().unwrap().contains("the provider's own words"), "{error}");
        assert!(events.all("assistant/message").is_empty());
    }
    oda.mock.push(Reply::text("Back again."));
    assert_eq!(sdk.prompt("s", "Hi").answer(), "Back again.");
}

fn error_bodies_need_not_be_json(api: Api) {
    let oda = Fixture::with_api(api);
    oda.config("retry.max_retries = 0");
    let mut sdk = oda.sdk();
    let page = format!("<html>\r\n<h1>Bad Gateway</h1>\r\n{}</html>", "<br>".repeat(100_000));
    for (reply, cause) in [
        (Reply::status(502, page).header("content-type", "text/html"), "Bad Gateway"),
        (Reply::status(503, ""), "503"),
        (Reply::status(500, r#"[{"error":{"message":"wrapped"}}]"#), "wrapped"),
        (Reply::error(500, "mislabelled").header("content-type", "text/plain"), "mislabelled"),
    ] {
        oda.mock.push(reply);
        let error = sdk.prompt("s", "Hi").reason()["error"].clone();
        let message = error["message"].as_str().unwrap();
        assert_eq!(error["code"], "SERVER");
        assert!(message.contains(cause) && !message.contains('\n') && message.len() < 5000, "{message}");
    }
}

fn a_failed_acp_prompt_is_an_error_and_the_next_one_works(api: Api) {
    let oda = Fixture::with_api(api);
    let mut acp = oda.client(&["acp"]);
    acp.call("initialize", json!({"protocolVersion": 1}));
    let session = acp.call("session/new", json!({"cwd": oda.workspace, "mcpServers": []}));
    let prompt = json!({"sessionId": session["sessionId"], "prompt": [{"type": "text", "text": "Hi"}]});
    for (status, code) in [(401, "AUTH"), (500, "SERVER")] {
        oda.mock.respond(move |_| Reply::error(status, "out of order"));
        let error = acp.refusal("session/prompt", prompt.clone());
        assert_eq!((&error["code"], &error["data"]["code"]), (&json!(-32603), &json!(code)));
        assert!(error["message"].as_str().unwrap().contains("out of order"), "{error}");
    }
    let updates = acp.notifications("session/update");
    assert!(updates.iter().all(|params| params["update"]["sessionUpdate"] != "agent_message_chunk"));
    oda.mock.push(Reply::text("Back again."));
    assert_eq!(acp.call("session/prompt", prompt)["stopReason"], "end_turn");
}

#[test]
fn a_web_page_in_place_of_a_stream_is_a_failure() {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::status(200, "<html>Please sign in.</html>").header("content-type", "text/html"));
    assert_eq!(oda.run(&["run", "Hi"]).failure().stdout, "");
}

#[test]
fn the_providers_request_id_is_kept() {
    for (api, header) in [(Api::ChatCompletions, "x-request-id"), (Api::Messages, "request-id")] {
        let oda = Fixture::with_api(api);
        oda.mock.push(Reply::error(400, "no").header(header, "req_42"));
        oda.run(&["run", "Hi"]).failure();
        assert_eq!(only_log(&oda).reason()["error"]["requestId"], "req_42");
    }
}
