//! The adapters against mock providers that other people wrote, and so against another reading of each API.

use std::io::{Read, Write};
use std::net::TcpStream;

use oda_tests::{Api, Events, Fixture, Process, programs, wait_for};
use serde_json::{Value, json};

use super::failed_attempts;

#[test]
fn aimock_serves_text_reasoning_and_parallel_calls_to_each_adapter() {
    let oda = Fixture::new();
    let calls = ["one", "two"].map(|word| json!({"name": "bash", "arguments": {"command": format!("printf {word}")}}));
    let fixtures = json!({"fixtures": [
        {"match": {"hasToolResult": true}, "response": {"reasoning": "Both came back.", "content": "One and two."}},
        {"match": {"hasToolResult": false}, "response": {"reasoning": "Two are needed.", "toolCalls": calls}},
    ]});
    let mut aimock = oda.program(programs::npm_bin("llmock"));
    aimock.args(["--host", "127.0.0.1", "--port", "0", "--chunk-size", "5", "--fixtures"]);
    let server = Process::spawn(aimock.arg(oda.write("fixtures.json", fixtures.to_string())));
    let address = announced_address(|| server.stdout());

    for api in Api::ALL {
        let path = if matches!(api, Api::ChatCompletions | Api::Responses) { "/v1" } else { "" };
        let log = run(&oda, api, &format!("http://{address}{path}"));
        let results: Vec<String> = log.tool_results().into_iter().map(|result| result.ok()).collect();
        assert_eq!(results, ["one", "two"], "{api:?}");
        let blocks =
            json!([{"type": "reasoning", "text": "Both came back."}, {"type": "text", "text": "One and two."}]);
        assert_eq!(log.find_last("assistant/message")["data"]["message"]["content"], blocks, "{api:?}");
        assert!(failed_attempts(&log).is_empty(), "{api:?}");
    }
}

#[test]
fn llmock_finds_no_fault_with_the_retries() {
    let oda = Fixture::new();
    oda.config("retry.initial_delay_ms = 100");
    let mut llmock = oda.program(programs::python_bin("llmock"));
    let server = Process::spawn(llmock.args(["serve", "--host", "127.0.0.1", "--port", "0", "--tool-mode", "off"]));
    let address = announced_address(|| server.stderr());

    let broken = |kind: &str| json!({"type": "stream_fault", "kind": kind, "after_chunks": 2});
    let scenarios = [
        vec![json!({"type": "fail", "status": 429, "retry_after": 0.3})],
        vec![json!({"type": "fail", "status": 503}), broken("truncate")],
        vec![broken("disconnect"), json!({"type": "fail", "status": 500})],
    ];
    for api in Api::ALL {
        let path = match api {
            Api::ChatCompletions | Api::Responses => "v1",
            Api::Messages => "anthropic",
            Api::Gemini => "gemini",
        };
        for faults in &scenarios {
            admin(&address, "POST /_llmock/reset", &json!({}));
            admin(&address, "POST /_llmock/scenario", &json!({"behaviors": faults}));
            let log = run(&oda, api, &format!("http://{address}/{path}"));
            let verdict = admin(&address, "GET /_llmock/verdict", &json!({}));
            assert_eq!(verdict["findings"], json!([]), "{api:?} under {faults:?}");
            assert_eq!(verdict["faults_injected"], faults.len(), "{api:?} under {faults:?}");
            assert!(failed_attempts(&log).len() >= faults.len(), "{api:?} under {faults:?}");
        }
    }
}

/// Runs a task against another server, and returns the session's log.
#[track_caller]
fn run(oda: &Fixture, api: Api, base_url: &str) -> Events {
    oda.add_provider("outside", api).config(&format!("providers.outside.base_url = '{base_url}'"));
    oda.log(&oda.run(&["run", "--model", "outside/model", "Count to two"]).success().session_id())
}

/// The address of the first URL that a server prints.
fn announced_address(output: impl Fn() -> String) -> String {
    wait_for("the server's address", || {
        let output = output();
        let (address, _) = output.split_once("http://")?.1.split_once(char::is_whitespace)?;
        Some(address.to_owned())
    })
}

/// Makes one request of a server's control API.
fn admin(address: &str, method_and_path: &str, body: &Value) -> Value {
    let mut stream = TcpStream::connect(address).unwrap();
    let body = body.to_string();
    let headers = format!("content-type: application/json\r\ncontent-length: {}", body.len());
    stream.write_all(format!("{method_and_path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
}
