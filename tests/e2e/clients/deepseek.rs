//! The two clients of DeepSeek Harness, on their default route.

use oda_tests::{Fixture, Process, programs};
use serde_json::{Value, json};

use super::{ANSWER, TASK, assert_the_command_ran, node, on_the_default_route, python, script_a_turn};

#[test]
fn the_python_client_completes_a_turn_with_a_tool_call() {
    for profile in ["sdk", "sdk-minimal"] {
        let oda = on_the_default_route();
        script_a_turn(&oda);
        let run = python(&oda, "deepseek.py", &[TASK, profile]).finish().success().json();
        assert_eq!(run["finishReason"], "completed");
        assert_run(&oda, &run);
    }
}

#[test]
fn the_python_client_has_no_runtime_of_its_own_to_fall_back_on() {
    let oda = Fixture::new();
    let mut importer = oda.program(programs::python());
    let output = Process::spawn(importer.args(["-c", "import deepseek_harness_runtime"])).finish();
    output.failure().says("ModuleNotFoundError");
}

#[test]
fn the_typescript_client_completes_a_turn_with_a_tool_call() {
    let oda = on_the_default_route();
    script_a_turn(&oda);
    assert_run(&oda, &node(&oda, "deepseek.mjs", &[TASK]).finish().success().json());
}

#[track_caller]
fn assert_run(oda: &Fixture, run: &Value) {
    assert_eq!(run["finalResponse"], ANSWER);
    assert_the_command_ran(oda);

    let log = oda.log(run["sessionId"].as_str().unwrap());
    let receipt = log.iter().position(|event| event["type"] == "agent/inbox/spliced").unwrap();
    assert_eq!(run["events"], json!(log[receipt..]), "the client saw exactly what was stored");

    let request = oda.mock.last_request();
    assert_eq!((request.path.as_str(), request.model.as_str()), ("/v1/messages", "deepseek-v4-flash"));
    assert_eq!(request.body["thinking"]["type"], "enabled");
    assert_eq!(request.body["output_config"]["effort"], "high");
    assert_eq!(oda.processes(), [0; 0], "closing the client ends the runtime");
}
