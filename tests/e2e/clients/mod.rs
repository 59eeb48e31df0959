//! Clients that other people wrote, as their registries ship them, and our own TypeScript client, driving Oda.
//!
//! Each script in `scripts/` uses one client as its users would, and prints what it saw as JSON.

mod acp;
mod deepseek;
mod subagents;

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use oda_tests::{Api, Fixture, KEY, Process, Reply, programs, repository};
use serde_json::json;

const TASK: &str = "Work out the answer.";
const ANSWER: &str = "It is 42, naïvely 🙂";

/// Has the model think, run a command, and answer.
fn script_a_turn(oda: &Fixture) {
    let command = json!({"command": "echo $((6 * 7)) | tee answer.txt"});
    oda.mock.script([Reply::reasoning("A shell can multiply.").and_call("bash", command), Reply::text(ANSWER)]);
}

/// Asserts that the command of [`script_a_turn`] ran in the workspace, and that the model saw its output.
#[track_caller]
fn assert_the_command_ran(oda: &Fixture) {
    assert_eq!(oda.read("answer.txt"), "42\n");
    let requests = oda.mock.requests();
    assert!(requests[0].mentions(TASK));
    assert_eq!(requests[1].tool_results()[0].lines().next(), Some("42"));
}

/// A fixture in which the SDK clients' default route, the built-in `deepseek-official`, leads to the mock.
fn on_the_default_route() -> Fixture {
    let oda = Fixture::with_api(Api::Messages);
    oda.write(oda.config_path(), "");
    oda.env("DEEPSEEK_BASE_URL", oda.mock.url()).env("DEEPSEEK_API_KEY", KEY);
    oda
}

/// Starts a Python script, with the binary's path as its first argument.
fn python(oda: &Fixture, name: &str, arguments: &[&str]) -> Process {
    Process::spawn(oda.program(programs::python()).arg(script(name)).arg(programs::oda()).args(arguments))
}

/// Starts a Node.js script likewise, from a copy beside which it finds the installed packages and `oda-sdk`.
fn node(oda: &Fixture, name: &str, arguments: &[&str]) -> Process {
    let project = oda.user_home.join("project");
    let copy = oda.write(project.join("scripts").join(name), oda.read(script(name)));
    symlink(programs::node_modules(), project.join("scripts/node_modules")).unwrap();
    std::fs::create_dir(project.join("node_modules")).unwrap();
    symlink(repository().join("host/clients/typescript"), project.join("node_modules/oda-sdk")).unwrap();
    Process::spawn(oda.program(programs::node()).arg(copy).arg(programs::oda()).args(arguments))
}

fn script(name: &str) -> PathBuf {
    repository().join("tests/e2e/clients/scripts").join(name)
}
