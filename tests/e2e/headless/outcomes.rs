//! What each way of ending puts on stdout and stderr, and its exit code.

use std::net::TcpListener;

use oda_tests::{Api, Finish, Fixture, Gate, KEY_VARIABLE, ROUTE, Reply};
use serde_json::json;

use super::check_sound;

/// Asserts a failed run that wrote nothing on stdout and one diagnostic after the session's id, and returns that id.
#[track_caller]
fn check_fails(oda: &Fixture, diagnostic: &[&str]) -> String {
    let output = diagnostic.iter().fold(oda.run(&["run", "Hi"]).failure(), |output, part| output.says(part));
    assert_eq!(output.stdout, "");
    assert_eq!(output.stderr.lines().filter(|line| line.starts_with("oda: ")).count(), 2, "{output}");
    output.session_id()
}

#[test]
fn stdout_has_only_the_answer_and_stderr_only_the_session() {
    let oda = Fixture::new();
    oda.mock.script([
        Reply::bash("echo noise; echo more >&2").and_text("Looking."),
        Reply::text("All ").and_text("green."),
    ]);
    let output = oda.run(&["run", "Hi"]).success();
    assert_eq!(output.stdout, "All green.\n");
    assert_eq!(output.stderr, format!("oda: session: {}\n", output.session_id()));
}

#[test]
fn text_blocks_are_joined_with_nothing_between() {
    let oda = Fixture::with_api(Api::Messages);
    oda.mock.push(Reply::text("one").and_reasoning("Hm.").and_text("two"));
    assert_eq!(oda.run(&["run", "Hi"]).success().stdout, "onetwo\n");
}

#[test]
fn the_answer_is_the_last_message_that_has_text() {
    let oda = Fixture::new();
    oda.mock.script([
        Reply::bash("true").and_text("Early."),
        Reply::bash("true").and_text("Late."),
        Reply::reasoning("Nothing to add."),
    ]);
    assert_eq!(oda.run(&["run", "Hi"]).success().stdout, "Late.\n");
}

#[test]
fn a_piped_answer_is_exact_and_piped_stderr_has_no_escape_codes() {
    let oda = Fixture::new();
    let answer = "\x1b[1mbold\x1b[0m\r\n";
    oda.mock.push(Reply::reasoning("a\x1b[31mb\x07").and_text(answer));
    let output = oda.run(&["run", "Hi"]).success();
    assert_eq!(output.stdout, format!("{answer}\n"));
    assert_eq!(output.stderr, format!("oda: session: {}\nab\n", output.session_id()));
}

#[test]
fn reasoning_reaches_stderr_as_it_streams() {
    let oda = Fixture::new();
    let gate = Gate::new();
    oda.mock.script([
        Reply::reasoning("First thought.").and_wait(&gate).and_call("bash", json!({"command": "true"})),
        Reply::reasoning("Second thought.").and_text("Done."),
    ]);
    let mut process = oda.spawn(&["run", "Hi"]);
    process.wait_for_stderr("First thought.");
    gate.open();
    assert!(process.wait().success().stderr.ends_with("\nFirst thought.\nSecond thought.\n"));
}

#[test]
fn reasoning_alone_is_no_answer() {
    let oda = Fixture::new();
    oda.mock.push(Reply::reasoning("Hm."));
    check_fails(&oda, &["Hm.\noda: the model finished without an answer"]);
}

#[test]
fn a_stop_at_the_token_limit_fails_whatever_the_sdk_profiles_accept() {
    let oda = Fixture::new();
    oda.env("ODA_MAX_TOKENS_AS_SUCCESS", "true");
    oda.mock.push(Reply::text("The first half").finish(Finish::MaxTokens));
    let session = check_fails(&oda, &["token limit"]);
    assert_eq!(oda.log(&session).answer(), "The first half");
}

#[test]
fn a_provider_that_always_fails_is_a_failure_with_its_cause() {
    for (status, code) in [(401, "oda: AUTH: "), (500, "oda: SERVER: ")] {
        let oda = Fixture::new();
        oda.mock.respond(move |_| Reply::error(status, "the cause\non two lines"));
        let session = check_fails(&oda, &[code, "the cause on two lines"]);
        assert!(oda.log(&session).all("assistant/message").is_empty());
        check_sound(&oda, &session);
    }
}

#[test]
fn a_provider_that_hangs_up_is_a_failure() {
    let oda = Fixture::new();
    let dead = TcpListener::bind("127.0.0.1:0").unwrap();
    oda.config(&format!("providers.mock.base_url = \"http://{}\"", dead.local_addr().unwrap()));
    std::thread::spawn(move || dead.incoming().for_each(drop));
    check_fails(&oda, &["oda: TRANSPORT: "]);
}

#[test]
fn text_from_before_a_failure_is_not_an_answer() {
    let oda = Fixture::new();
    oda.mock.script([Reply::bash("true").and_text("So far, so good."), Reply::error(400, "no")]);
    check_fails(&oda, &["oda: INVALID_REQUEST: "]);
}

#[test]
fn a_missing_key_names_the_route_the_variable_and_the_command() {
    let oda = Fixture::new();
    oda.unset(KEY_VARIABLE);
    check_fails(&oda, &["oda: MISSING_CREDENTIAL: ", ROUTE, KEY_VARIABLE, "oda login"]);
}

#[test]
fn with_no_route_at_all_the_ways_to_get_going_are_listed() {
    let oda = Fixture::new();
    oda.write(oda.config_path(), "");
    oda.run(&["run", "Hi"]).failure().says("oda: MISSING_CREDENTIAL: ").says("oda login").says("script/tour");
}

#[test]
fn nobody_can_approve_so_a_request_for_wider_access_fails() {
    let oda = Fixture::answering();
    let target = oda.outside.join("file");
    let command = format!("touch {}", target.display());
    let arguments = json!({"command": command, "sandbox_permissions": "danger-full-access", "justification": "needed"});
    oda.mock.push(Reply::call("bash", arguments));
    let log = oda.log(&oda.run(&["run", "Hi"]).success().session_id());
    assert_eq!(log.find_last("approval/decided")["data"]["outcome"], "unavailable");
    assert!(log.tool_results()[0].is_error && !target.exists());
}

#[test]
fn a_command_cannot_read_stdin_or_write_stdout() {
    let oda = Fixture::answering();
    oda.mock.push(Reply::bash("cat; cat /dev/stdin; echo out > /dev/stdout; echo err > /dev/stderr"));
    let mut process = oda.spawn(&["run", "Hi"]);
    process.write("meant for the next program\n");
    let output = process.wait().success();
    assert_eq!((&*output.stdout, output.stderr.lines().count()), ("Done.\n", 1));
    let result = oda.log(&output.session_id()).tool_results().remove(0).ok();
    assert!(result.contains("out") && !result.contains("meant for"), "{result}");
}

#[test]
fn a_failed_turn_is_explained_although_a_later_one_completes() {
    let oda = Fixture::new();
    let gate = Gate::new();
    oda.mock.push(Reply::call("subagent", json!({"description": "count", "prompt": "Count the files"})));
    oda.mock.push_when(|request| !request.mentions("Delegate"), Reply::empty().and_wait(&gate).and_text("Three."));
    oda.mock.push_when(|request| request.mentions("Delegate"), Reply::error(400, "boom"));
    oda.mock.respond(|_| Reply::text("Noted."));
    let mut run = oda.spawn(&["run", "Delegate this"]);
    oda.mock.wait_for_requests(3);
    gate.open();
    let output = run.finish().success();
    assert_eq!((output.stdout.as_str(), output.stderr.matches("boom").count()), ("Noted.\n", 1));
}
