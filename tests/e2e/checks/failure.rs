//! What a finding does to a running turn, and to everything else.

use oda_tests::{Events, Fixture, guest};
use serde_json::json;

fn with_test_check() -> Fixture {
    let oda = Fixture::answering();
    oda.config(&format!("plugins.obedient.path = {:?}", guest("check")));
    oda
}

#[track_caller]
fn violation(events: &Events) -> &str {
    let reason = events.reason();
    assert_eq!((&reason["kind"], &reason["error"]["code"]), (&json!("error"), &json!("INVARIANT")), "{reason}");
    reason["error"]["message"].as_str().unwrap()
}

#[test]
fn a_refused_event_is_neither_stored_nor_sent_and_the_session_goes_on() {
    let oda = with_test_check();
    let mut sdk = oda.sdk();
    let events = sdk.prompt("main", "check object");
    let expected = "invariant violated by \"obedient\": objection to prompt 1 of this instance, which joined at 0";
    assert_eq!(violation(&events), expected);
    assert!(events.all("user/message").is_empty() && oda.log("main").all("user/message").is_empty());
    assert!(events.types().ends_with(&["step/end", "turn/end"]), "{:?}", events.types());
    assert!(oda.mock.requests().is_empty());

    assert_eq!(sdk.prompt("main", "Hello.").answer(), "Done.");
    assert_eq!(sdk.prompt("other", "Hello.").answer(), "Done.");
    sdk.shutdown();
    oda.run(&["sessions", "verify", "main"]).success();
}

#[test]
fn a_run_reports_the_code_the_part_and_the_finding() {
    let output = with_test_check().run(&["run", "check object"]).failure();
    assert_eq!(output.says("INVARIANT").says("invariant violated by \"obedient\": objection").stdout.trim(), "");
}

#[test]
fn the_llm_check_stops_an_adapter_that_breaks_the_grammar_of_replies() {
    let oda = Fixture::new();
    oda.config(&format!("plugins.wayward.path = {:?}\nproviders.mock.adapter = 'wayward'", guest("adapter")));
    let mut sdk = oda.sdk();
    let faults = [
        ("open open", "block 0 of the reply opens twice"),
        ("delta", "block 0 of the reply gets a delta, but is not open"),
        ("open thought", "block 0 of the reply holds text, but gets a delta of reasoning"),
        ("open delta finish", "the reply finishes with block 0 open"),
        ("open delta close finish finish", "the reply goes on after its outcome"),
        ("open delta close", "the reply ends without an outcome"),
    ];
    for (pieces, finding) in faults {
        let events = sdk.prompt("main", &format!("pieces {pieces}"));
        assert_eq!(violation(&events), format!("invariant violated by \"llm\": {finding}"));
        assert!(events.all("llm/retry").is_empty() && events.all("assistant/message").is_empty());
    }
    assert_eq!(sdk.prompt("main", "Hello.").answer(), "served by edition A");
}

#[test]
fn checks_change_no_request() {
    let oda = with_test_check();
    oda.run(&["run", "Hello."]).success();
    oda.config("invariants.enabled = false").run(&["run", "Hello."]).success();
    let requests = oda.mock.requests();
    assert_eq!(requests[0].body, requests[1].body);
}
