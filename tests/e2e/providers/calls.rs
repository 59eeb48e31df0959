//! Tool calls as providers really send them: in parallel, in fragments, mislabelled and cut off.

use oda_tests::{Api, Finish, Fixture, Reply};
use serde_json::{Value, json};

use super::{only_log, sse};

const CUT_OFF: &str = r#"{"command":"touch ran; echo bui"#;

for_each_api!(
    parallel_calls_each_get_their_result,
    calls_run_whatever_the_finish_reason_says,
    empty_arguments_are_an_empty_object,
    ids_that_a_provider_repeats_stay_distinct,
    a_call_to_a_misnamed_tool_leaves_a_valid_history,
    calls_of_a_reply_cut_by_the_token_limit_do_not_run,
    broken_arguments_do_not_run,
);

fn parallel_calls_each_get_their_result(api: Api) {
    let reply = Reply::text("Both at once.")
        .and_call("bash", json!({"command": "printf one"}))
        .and_call("bash", json!({"command": "printf two"}));
    check_results(api, reply, &["one", "two"]);
}

fn calls_run_whatever_the_finish_reason_says(api: Api) {
    check_results(api, Reply::bash("printf one").finish(Finish::Stop), &["one"]);
}

fn empty_arguments_are_an_empty_object(api: Api) {
    let oda = Fixture::with_api(api);
    oda.mock.script([Reply::empty().and_call_as("call_a", "job_list", ""), Reply::text("Done.")]);
    oda.run(&["run", "Go"]).success();
    assert!(!only_log(&oda).tool_results()[0].is_error);
    let request = oda.mock.last_request();
    assert_eq!(request.messages.iter().flat_map(|message| &message.calls).next().unwrap().arguments, json!({}));
}

fn ids_that_a_provider_repeats_stay_distinct(api: Api) {
    let oda = Fixture::with_api(api);
    let call = |word: &str| Reply::empty().and_call_as("call_0", "bash", command(word));
    oda.mock.script([call("one"), call("two"), Reply::text("Done.")]);
    oda.run(&["run", "Go"]).success();
    assert_eq!(oda.mock.last_request().tool_results(), ["one", "two"]);
}

fn a_call_to_a_misnamed_tool_leaves_a_valid_history(api: Api) {
    let oda = Fixture::with_api(api);
    oda.mock.script([Reply::call("functions.run shell", json!({})), Reply::text("Sorry.")]);
    oda.run(&["run", "Go"]).success();
    assert_eq!(only_log(&oda).tool_results()[0].code.as_deref(), Some("UNKNOWN_TOOL"));
}

fn calls_of_a_reply_cut_by_the_token_limit_do_not_run(api: Api) {
    let oda = Fixture::with_api(api);
    let cut = Reply::bash("touch ran").and_call_as("call_cut", "bash", CUT_OFF).finish(Finish::MaxTokens);
    oda.mock.script([cut, Reply::text("Shorter, then.")]);
    let mut sdk = oda.sdk();
    assert_eq!(sdk.prompt("s", "Go").reason(), &json!({"kind": "max-tokens"}));
    assert_eq!(sdk.prompt("s", "Again").answer(), "Shorter, then.");
    assert!(!oda.path("ran").exists());
    assert!(oda.mock.last_request().messages.iter().all(|message| message.calls.is_empty()));
}

fn broken_arguments_do_not_run(api: Api) {
    let oda = Fixture::with_api(api);
    oda.mock.script([Reply::empty().and_call_as("call_cut", "bash", CUT_OFF), Reply::text("Sorry.")]);
    assert_eq!(oda.run(&["run", "Go"]).success().stdout, "Sorry.\n");
    assert!(!oda.path("ran").exists());
    let log = only_log(&oda);
    if api == Api::Gemini {
        // Gemini withholds such a call, and reports the reply as malformed.
        assert_eq!(log.all("assistant/attempt").len(), 1);
    } else {
        assert_eq!(log.tool_results()[0].code.as_deref(), Some("INVALID_ARGS"));
    }
}

#[test]
fn calls_that_share_an_index_are_told_apart_by_id() {
    check_fragments([
        json!({"index": 0, "id": "a", "function": {"name": "bash", "arguments": command("one")}}),
        json!({"index": 0, "id": "b", "function": {"name": "bash", "arguments": command("two")}}),
    ]);
}

#[test]
fn empty_ids_and_null_names_in_later_fragments_change_nothing() {
    check_fragments([
        json!({"index": 0, "id": "a", "function": {"name": "bash", "arguments": r#"{"command":"#}}),
        json!({"index": 1, "id": "b", "function": {"arguments": r#"{"command":"#}}),
        json!({"index": 0, "id": "", "function": {"name": null, "arguments": r#""printf one"}"#}}),
        json!({"index": 1, "id": null, "function": {"name": "bash", "arguments": r#""printf two"}"#}}),
    ]);
}

#[test]
fn calls_without_ids_are_given_some() {
    for api in [Api::ChatCompletions, Api::Gemini] {
        let reply = Reply::empty().and_call_as("", "bash", command("one")).and_call_as("", "bash", command("two"));
        check_results(api, reply, &["one", "two"]);
    }
}

fn command(word: &str) -> String {
    json!({"command": format!("printf {word}")}).to_string()
}

/// These Chat Completions fragments make two calls, which print "one" and "two".
#[track_caller]
fn check_fragments<const N: usize>(fragments: [Value; N]) {
    let events = sse(fragments.map(|fragment| json!({"choices": [{"delta": {"tool_calls": [fragment]}}]})));
    check_results(Api::ChatCompletions, Reply::empty().and_raw(events).finish(Finish::Stop), &["one", "two"]);
}

#[track_caller]
fn check_results(api: Api, reply: Reply, results: &[&str]) {
    let oda = Fixture::with_api(api);
    oda.mock.script([reply, Reply::text("Done.")]);
    assert_eq!(oda.run(&["run", "Go"]).success().stdout, "Done.\n");
    assert_eq!(oda.mock.last_request().tool_results(), results);
}
