//! Background jobs.

use oda_tests::{Fixture, SESSION, Sdk, assert_has};
use serde_json::json;

use super::job_id;

fn start(sdk: &mut Sdk<'_>, command: &str) -> String {
    job_id(&sdk.tool("bash", json!({"command": command, "run_in_background": true})).ok())
}

#[test]
fn a_job_is_logged_read_in_pieces_and_announced_to_an_idle_agent() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    let command = "echo one; touch printed; until [ -e go ]; do sleep 0.01; done; echo two; exit 4";
    let id =
        job_id(&sdk.tool("bash", json!({"command": command, "description": "Count", "run_in_background": true})).ok());
    assert!(id.starts_with("bash-"));
    assert_eq!(sdk.tool("job_list", json!({})).ok(), format!("{id} [bash] running: Count"));
    oda_tests::wait_until("the first line", || oda.path("printed").exists());
    assert_eq!(sdk.tool("job_output", json!({"job_id": id})).ok(), "one\n[status: running]");
    let waited = sdk.tool("job_output", json!({"job_id": id, "wait": true, "timeout_ms": 20})).ok();
    assert_eq!(waited, "(no new output)\n[status: running]");

    oda.write("go", "");
    let settled = sdk.wait_for_event(SESSION, "job/settled");
    assert_eq!(
        json!([settled["data"]["jobId"], settled["data"]["owner"], settled["data"]["status"]]),
        json!([id, SESSION, "completed"])
    );
    let news = sdk.wait_for("the news", |frame| {
        let event = &frame["params"]["event"];
        event["type"] == "user/message" && event["data"]["source"]["kind"] == "tool-jobs"
    });
    assert_has(&news.to_string(), &[&id, "Count", "exit code: 4"]);
    assert_eq!(sdk.tool("job_output", json!({"job_id": id})).ok(), "two\n[status: completed] [exit code: 4]");
    assert_has(&sdk.tool("job_kill", json!({"job_id": id})).ok(), &["already finished"]);
}

#[test]
fn killing_a_job_ends_its_whole_tree() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    let id = start(&mut sdk, "setsid sleep 301 & sleep 300");
    oda.wait_for_process("sleep 301");
    assert_has(
        &sdk.tool("job_kill", json!({"job_id": id, "reason": "enough"})).ok(),
        &["[status: killed]", "SIGTERM", "enough"],
    );
    assert_eq!([oda.running("sleep 300"), oda.running("sleep 301")].concat(), [0; 0]);
}

#[test]
fn a_job_is_its_own_agents_alone() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    let id = start(&mut sdk, "sleep 300");
    for tool in ["job_output", "job_kill"] {
        assert_has(&sdk.tool_in("other", tool, json!({"job_id": id})).err(), &["unknown job", &id]);
    }
    assert_eq!(sdk.tool_in("other", "job_list", json!({})).ok(), "There are no jobs.");
    sdk.shutdown();
    assert_eq!(oda.log(SESSION).find_last("job/settled")["data"]["status"], "killed");
    oda.run(&["sessions", "verify", SESSION]).success();
}

#[test]
fn ten_jobs_may_run_and_a_slow_command_is_then_killed() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    let ids: Vec<_> = (0..10).map(|_| start(&mut sdk, "sleep 300")).collect();
    assert_has(&sdk.tool("bash", json!({"command": "touch ran", "run_in_background": true})).err(), &["10 jobs"]);
    assert_has(&sdk.tool("bash", json!({"command": "sleep 300", "timeoutMs": 50})).ok(), &["[timed out after 50ms]"]);
    assert!(!oda.path("ran").exists());
    sdk.tool("job_kill", json!({"job_id": ids[0]})).ok();
    start(&mut sdk, "true");
}

#[test]
fn a_job_keeps_the_end_of_its_output() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    let id = start(&mut sdk, "seq 1000000");
    let output = sdk.tool("job_output", json!({"job_id": id, "wait": true})).ok();
    assert!(
        output.ends_with("\n1000000\n[output truncated]\n[status: completed] [exit code: 0]")
            && !output.starts_with("1\n")
    );
}
