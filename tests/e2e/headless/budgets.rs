//! `--max-steps`, `--max-total-tokens` and `--max-time`.

use oda_tests::{Fixture, Reply, wait_until};
use serde_json::json;

use super::check_sound;

/// Asserts that a run spends the budget `option`, and leaves a session that can go on.
#[track_caller]
fn check_spent(oda: &Fixture, option: &str, limit: &str) -> usize {
    let output = oda.run(&["run", option, limit, "Work"]).failure().says("oda: BUDGET: ").says(option);
    assert_eq!(output.stdout, "");
    let log = oda.log(&output.session_id());
    assert_eq!([&log.reason()["kind"], &log.reason()["error"]["code"]], ["error", "BUDGET"]);
    assert_eq!(log.all("tool/call").len(), log.all("tool/result").len());
    wait_until("its commands to end", || oda.processes().is_empty());
    oda.run(&["sessions", "verify", &output.session_id()]).success();

    let calls = oda.mock.requests().len();
    oda.mock.respond(|_| Reply::text("Going on."));
    oda.run(&["run", "--session-id", &output.session_id(), "Go on"]).success();
    calls
}

#[test]
fn the_model_is_called_at_most_max_steps_times() {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::bash("true"));
    assert_eq!(check_spent(&oda, "--max-steps", "3"), 3);
}

#[test]
fn tokens_count_input_and_output_and_are_tested_before_each_call() {
    for (limit, calls) in [("100", 1), ("101", 2)] {
        let oda = Fixture::new();
        oda.mock.respond(|_| Reply::bash("true").usage(60, 40));
        assert_eq!(check_spent(&oda, "--max-total-tokens", limit), calls);
    }
}

#[test]
fn time_interrupts_a_model_call() {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::text("Slow").then_stall());
    check_spent(&oda, "--max-time", "1.5");
}

#[test]
fn time_interrupts_a_command() {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::call("bash", json!({"command": "sleep 600", "timeoutMs": 600_000})));
    check_spent(&oda, "--max-time", "2");
}

#[test]
fn time_interrupts_the_wait_for_a_retry() {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::error(429, "later").header("retry-after", "60"));
    assert!(check_spent(&oda, "--max-time", "1") <= 1);
}

#[test]
fn an_answer_that_uses_up_a_budget_still_counts() {
    let oda = Fixture::new();
    oda.mock.script([Reply::bash("true").usage(5, 5), Reply::text("Just made it.").usage(500, 500)]);
    let output = oda.run(&["run", "--max-steps", "2", "--max-total-tokens", "11", "--max-time", "1e9", "Work"]);
    check_sound(&oda, &output.success().session_id());
}

#[test]
fn earlier_runs_of_the_session_do_not_count() {
    let oda = Fixture::answering();
    oda.mock.script([Reply::bash("true").usage(900, 900), Reply::bash("true").usage(900, 900)]);
    let session = oda.run(&["run", "Work"]).success().session_id();
    oda.run(&["run", "--session-id", &session, "--max-steps", "1", "--max-total-tokens", "100", "More"]).success();
}
