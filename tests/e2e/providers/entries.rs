//! The manual's example entries, taken from the page itself, against a mock that demands what each real server does.

use oda_tests::{Fixture, KEY, Reply, Request, Role, examples, programs};
use serde_json::{Value, json};

use super::https::Front;
use super::{only_log, sse};

#[test]
fn azure_openai() {
    let oda = Fixture::new();
    add_entry(&oda, "azure", "https://my-resource.openai.azure.com", &oda.mock.url());
    oda.env("AZURE_OPENAI_API_KEY", KEY).mock.set_key(None);
    demand(&oda, "its own path", |request| request.path == "/openai/v1/responses");
    demand(&oda, "the deployment as the model", |request| request.model == "my-deployment");
    demand(&oda, "the key in api-key alone", |request| {
        [request.header("api-key"), request.header("authorization")] == [Some(KEY), None]
    });
    check_turn(&oda, "azure/my-deployment", Reply::reasoning("Look first."));
}

#[test]
fn vllm() {
    let oda = Fixture::new();
    add_entry(&oda, "vllm", "http://127.0.0.1:8000", &oda.mock.url());
    oda.mock.set_key(None);
    demand(&oda, "its own path", |request| request.path == "/v1/chat/completions");
    demand(&oda, "the served model's name", |request| request.model == "Qwen/Qwen3-32B");
    demand(&oda, "a prompt and cap within max_model_len", |request| {
        request.tokens() as u64 + request.body["max_tokens"].as_u64().unwrap_or(0) <= 40_960
    });
    let reasoning = || Reply::empty().and_raw(sse([json!({"choices": [{"delta": {"reasoning": "Look first."}}]})]));
    check_turn(&oda, "vllm/Qwen/Qwen3-32B", reasoning());
    assert_eq!(first_reply(&oda)["reasoning"], "Look first.");
    assert_eq!(oda.mock.last_request().header("authorization"), None);

    oda.env("VLLM_API_KEY", KEY).mock.set_key(Some(KEY));
    check_turn(&oda, "vllm/Qwen/Qwen3-32B", reasoning());
}

#[test]
fn llama_cpp() {
    let oda = Fixture::new();
    add_entry(&oda, "llama", "http://127.0.0.1:8080", &oda.mock.url());
    oda.mock.set_key(None);
    oda.mock.set_window(8192);
    demand(&oda, "its own path", |request| request.path == "/v1/chat/completions");
    demand(&oda, "one system message, first, as chat templates do", |request| {
        let roles = request.body["messages"].as_array().unwrap().iter().map(|message| &message["role"]);
        roles.enumerate().all(|(index, role)| (index == 0) == (role == "system"))
    });
    let session = check_turn(&oda, "llama/local", Reply::reasoning("Look first."));
    assert_eq!(first_reply(&oda)["reasoning_content"], "Look first.");

    let message = "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it";
    let overflow = json!({"error": {"code": 400, "message": message, "type": "exceed_context_size_error"}});
    oda.mock.push(Reply::status(400, overflow.to_string()));
    oda.mock.respond(|_| Reply::text("Shorter."));
    oda.run(&["run", "--model", "llama/local", "--session-id", &session, "More"]).success();
    assert_eq!(super::failed_attempts(&only_log(&oda)), ["CONTEXT_WINDOW_EXCEEDED"]);
}

#[test]
fn company_gateway() {
    let oda = Fixture::new();
    let front = Front::start(&oda, "IP:127.0.0.1");
    add_entry(&oda, "gateway", "https://llm.example.com", &front.url);
    oda.write(oda.home.join("company-ca.pem"), oda.read(oda.home.join("authority.pem")));
    // Its first token has already expired.
    let login = format!("#!/bin/sh\nif mkdir \"$TMPDIR/used\"; then echo expired; else echo {KEY}; fi\n");
    oda.write_executable(oda.outside.join("company-login"), login);
    oda.env("PATH", format!("{}:{}", oda.outside.display(), programs::path().display())).env("COST_CENTRE", "cc-4711");
    demand(&oda, "its API version", |request| request.path == "/v1/chat/completions?api-version=2026-06-01");
    demand(&oda, "its headers", |request| {
        [request.header("x-team"), request.header("x-cost-centre")] == [Some("platform"), Some("cc-4711")]
    });
    check_turn(&oda, "gateway/any/model", Reply::empty());
    assert_eq!(oda.mock.take_refusals().len(), 1);
}

#[test]
fn every_example_is_valid_configuration() {
    let oda = Fixture::new();
    for example in examples("docs/providers.md", "toml") {
        oda.write("example.toml", example);
        oda.run(&["--patch", "example.toml", "--dump-config"]).success();
    }
}

/// Makes the manual's entry for `provider` the whole configuration, with only its origin changed.
fn add_entry(oda: &Fixture, provider: &str, origin: &str, replacement: &str) {
    let heading = format!("[providers.{provider}]");
    let entry = examples("docs/providers.md", "toml").into_iter().find(|block| block.starts_with(&heading)).unwrap();
    assert!(entry.contains(origin), "the entry has another origin now: {entry}");
    oda.write(oda.config_path(), entry.replace(origin, replacement));
}

fn demand(oda: &Fixture, what: &'static str, holds: fn(&Request) -> bool) {
    oda.mock.demand(move |request| if holds(request) { Ok(()) } else { Err(format!("the server demands {what}")) });
}

/// Runs a turn whose first reply is `opening` and a call, and returns the session's id.
#[track_caller]
fn check_turn(oda: &Fixture, route: &str, opening: Reply) -> String {
    oda.mock.script([opening.and_call("bash", json!({"command": "printf one"})), Reply::bash("printf two")]);
    oda.mock.push(Reply::text("Done."));
    let output = oda.run(&["run", "--model", route, "Go"]).success();
    assert_eq!(oda.mock.last_request().texts(Role::Tool), ["one", "two"]);
    output.session_id()
}

/// The model's first reply, as the latest Chat Completions request sends it back.
fn first_reply(oda: &Fixture) -> Value {
    let request = oda.mock.last_request();
    request.body["messages"].as_array().unwrap().iter().find(|message| message["role"] == "assistant").unwrap().clone()
}
