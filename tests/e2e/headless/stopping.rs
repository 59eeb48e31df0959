//! SIGINT and SIGTERM.

use oda_tests::{Api, Fixture, Reply, Signal, wait_until};
use serde_json::json;

use super::check_sound;

#[test]
fn a_signal_while_text_streams_stores_the_partial_text() {
    for (signal, name) in [(Signal::INT, "SIGINT"), (Signal::TERM, "SIGTERM")] {
        let oda = Fixture::with_api(Api::Messages);
        // Once the reasoning has been shown, the text before it has arrived too.
        oda.mock.push(Reply::text("Half of it").and_reasoning("Seen.").then_stall());
        let mut process = oda.spawn(&["run", "Hi"]);
        process.wait_for_stderr("Seen.");
        process.signal(signal);
        let output = process.wait().failure().says(&format!("\noda: stopped by {name}\n"));
        assert_eq!(output.stdout, "");
        let log = oda.log(&output.session_id());
        assert_eq!(log.reason(), &json!({"kind": "aborted", "reason": {"kind": "user"}}));
        assert_eq!(log.answer(), "Half of it");
        check_sound(&oda, &output.session_id());
    }
}

#[test]
fn a_signal_during_a_command_ends_it_and_completes_the_stream() {
    let oda = Fixture::new();
    oda.mock.push(Reply::bash("sleep 600 & touch started; wait").and_text("Waiting."));
    let mut process = oda.spawn(&["run", "--json", "Hi"]);
    wait_until("the command to start", || oda.path("started").exists());
    process.signal(Signal::INT);
    let output = process.wait().failure();
    let lines = output.json_lines();
    let [.., result, step_end, turn_end, last] = lines.as_slice() else { panic!("{output}") };
    assert_eq!([&result["status"], &step_end["phase"], &turn_end["reason"]["kind"]], ["error", "step_end", "aborted"]);
    assert_eq!(last, &json!({"type": "final", "text": "Waiting."}));
    wait_until("the command to end", || oda.processes().is_empty());
    check_sound(&oda, &output.session_id());
}

#[test]
fn a_signal_before_the_task_has_arrived_starts_nothing() {
    let oda = Fixture::new();
    let mut process = oda.spawn(&["run", "--json"]);
    // More than a pipe holds, so the write returns only once Oda is reading.
    process.write(vec![b'x'; 1 << 20]);
    process.signal(Signal::TERM);
    assert_eq!(process.wait().failure().says("stopped by SIGTERM").json()["type"], "error");
    assert!(oda.session_ids().is_empty());
}
