//! Logs and plugins from released versions, which every later version has to take. They are never edited.

use oda_tests::{Fixture, Process, Reply, Role, build_components, repository};
use serde_json::json;

/// Each was recorded in `/srv/app`, and holds a retry, file and shell calls, a to-do list, a sub-agent, a compaction,
/// an approval and a job.
const LOGS: [&str; 1] = [include_str!("releases/0.1.0.jsonl")];
/// Each is the source of a tool that carries a check, with the WIT of its release.
const PLUGINS: [&str; 1] = ["0.1.0-plugin"];

#[test]
fn each_releases_log_verifies_and_continues() {
    for log in LOGS {
        let oda = Fixture::answering();
        oda.write(oda.log_path("recorded"), log.replace("/srv/app", oda.workspace.to_str().unwrap()));
        oda.run(&["sessions", "verify", "recorded"]).success();
        assert!(oda.run(&["sessions", "show", "recorded"]).success().stdout.contains("The notes are written."));

        oda.run(&["run", "--session-id", "recorded", "Go on"]).success();
        let request = oda.mock.last_request();
        assert!(request.mentions("The notes were written and counted."), "the summary stands in for the first turns");
        assert!(request.texts(Role::User).contains(&"Start the job") && request.tool_results().contains(&"kept"));
        oda.run(&["sessions", "verify", "recorded"]).success();
    }
}

#[test]
fn each_releases_plugin_builds_and_serves() {
    let target = repository().join("target/test-crates");
    for plugin in PLUGINS {
        let oda = Fixture::answering();
        let source = repository().join("tests/e2e/survival/releases").join(plugin);
        Process::spawn(oda.program("cp").arg("-r").arg(source).arg("crate")).finish().success();
        build_components(&oda.path("crate"), &target, &["--release"]);
        let built = target.join("wasm32-wasip2/release/frozen_plugin.wasm");
        let terms = ["--grant", "workspace=read", "--option", "prefix=Quoted:"];
        oda.run(&[&["plugin", "add", "frozen", built.to_str().unwrap()][..], &terms].concat()).success();

        oda.write("notes.txt", "kept");
        oda.mock.push(Reply::call("quote", json!({"path": "notes.txt"})));
        oda.run(&["run", "Quote it"]).success();
        assert_eq!(oda.mock.last_request().tool_results(), ["Quoted:kept"]);
        oda.mock.push(Reply::call("forbidden", json!({})));
        oda.run(&["run", "Go too far"]).failure().says("the forbidden tool was called");
    }
}
