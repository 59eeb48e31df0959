//! Retries are bounded, wait as they are told, and give way to a cancel.

use std::time::Duration;

use oda_tests::{Api, Events, Fixture, Reply};
use serde_json::json;

use super::{failed_attempts, only_log};

for_each_api!(
    retries_are_bounded_and_their_waits_double,
    a_short_retry_after_is_obeyed,
    a_wait_of_weeks_fails_at_once,
    a_spent_quota_is_not_retried,
    a_cancel_ends_the_wait,
);

fn retries_are_bounded_and_their_waits_double(api: Api) {
    let oda = Fixture::with_api(api);
    oda.config("retry.initial_delay_ms = 10");
    oda.mock.respond(|_| Reply::error(500, "down"));
    oda.run(&["run", "Hi"]).failure().says("oda: SERVER: ").says("down");
    assert_eq!(oda.mock.requests().len(), 6);
    let delays = delays(&only_log(&oda));
    assert_eq!(delays.len(), 5);
    for (delay, nominal) in delays.into_iter().zip([10, 20, 40, 80, 160]) {
        assert!(delay.abs_diff(nominal) <= nominal / 10 + 1, "{delay} ms in place of {nominal}");
    }
}

fn a_short_retry_after_is_obeyed(api: Api) {
    let oda = Fixture::with_api(api);
    let limited = || Reply::error(429, "slow down").header("retry-after", "1");
    oda.mock.script([limited().header("retry-after-ms", "50"), limited(), Reply::text("Now.")]);
    oda.run(&["run", "Hi"]).success();
    assert_eq!(delays(&only_log(&oda)), [50, 1000]);
    let requests = oda.mock.requests();
    assert!(requests[2].received - requests[1].received >= Duration::from_secs(1));
}

fn a_wait_of_weeks_fails_at_once(api: Api) {
    let oda = Fixture::with_api(api);
    oda.mock.push(Reply::error(429, "slow down").header("retry-after", "1209600"));
    oda.run(&["run", "Hi"]).failure().says("oda: RATE_LIMIT: ");
    assert_eq!(only_log(&oda).reason()["error"]["providerRetryAfterMs"], 1_209_600_000_u64);
}

fn a_spent_quota_is_not_retried(api: Api) {
    let oda = Fixture::with_api(api);
    let error = json!({"message": "Check your plan.", "type": "insufficient_quota", "code": "insufficient_quota"});
    oda.mock.push(Reply::status(429, json!({"error": error}).to_string()));
    oda.run(&["run", "Hi"]).failure().says("oda: QUOTA: ").says("Check your plan.");
}

fn a_cancel_ends_the_wait(api: Api) {
    let oda = Fixture::with_api(api);
    oda.mock.script([Reply::error(429, "slow down").header("retry-after", "60"), Reply::text("Now.")]);
    let mut sdk = oda.sdk();
    let receipt = sdk.send_prompt("s", "Hi");
    sdk.wait_for_event("s", "llm/retry");
    sdk.call("session/cancel", json!({"sessionId": "s"}));
    let events = sdk.wait_idle(&receipt);
    assert_eq!(events.reason()["kind"], "aborted");
    assert!(events.all("llm/retry-started").is_empty());
    assert_eq!(sdk.prompt("s", "Again").answer(), "Now.");
}

#[test]
fn retry_after_may_be_a_date() {
    let oda = Fixture::new();
    let until = |date| Reply::error(503, "later").header("retry-after", date);
    oda.mock.script([until("Thu, 01 Jan 2015 00:00:00 GMT"), until("Fri, 01 Jan 2100 00:00:00 GMT")]);
    oda.run(&["run", "Hi"]).failure();
    let log = only_log(&oda);
    assert_eq!(failed_attempts(&log).len(), 2);
    assert!(log.reason()["error"]["providerRetryAfterMs"].as_u64().unwrap() > 60_000);
}

#[test]
fn a_retry_after_that_makes_no_sense_is_ignored() {
    let oda = Fixture::new();
    oda.mock.script(["soon", "-5", "NaN"].map(|wait| Reply::error(503, "later").header("retry-after", wait)));
    oda.mock.push(Reply::text("Now."));
    assert_eq!(oda.run(&["run", "Hi"]).success().stdout, "Now.\n");
}

#[test]
fn gemini_gives_its_wait_in_the_body() {
    let oda = Fixture::with_api(Api::Gemini);
    let detail = json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.05s"});
    let error = json!({"code": 429, "message": "slow down", "status": "RESOURCE_EXHAUSTED", "details": [detail]});
    oda.mock.script([Reply::status(429, json!({"error": error}).to_string()), Reply::text("Now.")]);
    oda.run(&["run", "Hi"]).success();
    assert_eq!(delays(&only_log(&oda)), [50]);
}

#[test]
fn x_should_retry_overrides_the_status() {
    let oda = Fixture::new();
    oda.mock.push(Reply::error(400, "a blip").header("x-should-retry", "true"));
    oda.mock.push(Reply::error(500, "for good").header("x-should-retry", "false"));
    oda.run(&["run", "Hi"]).failure().says("for good");
}

#[test]
fn each_step_has_its_own_retries() {
    let oda = Fixture::new();
    oda.config("retry.max_retries = 1");
    oda.mock.script([Reply::error(500, "down"), Reply::bash("true"), Reply::error(500, "down"), Reply::text("Done.")]);
    assert_eq!(oda.run(&["run", "Go"]).success().stdout, "Done.\n");
}

fn delays(events: &Events) -> Vec<u64> {
    events.all("llm/retry").iter().map(|event| event["data"]["delayMs"].as_u64().unwrap()).collect()
}
