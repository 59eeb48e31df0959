//! Where the task comes from, and what is refused before anything starts.

use std::os::unix::fs::PermissionsExt;

use oda_tests::{Fixture, MODEL, Output};
use serde_json::Value;

use super::check_refused;

/// The prompt that a successful run stored and sent.
#[track_caller]
fn task_of(oda: &Fixture, output: Output) -> String {
    let log = oda.log(&output.success().session_id());
    let prompt = log.all("user/message").into_iter().find(|event| event["data"]["source"]["kind"] == "user").unwrap();
    let task = prompt["data"]["content"][0]["text"].as_str().unwrap();
    assert!(oda.mock.last_request().mentions(task));
    task.to_owned()
}

#[test]
fn words_are_joined_by_single_spaces_and_stdin_is_left_alone() {
    let oda = Fixture::answering();
    let mut process = oda.spawn(&["run", "fix", "the  café", "test"]);
    process.write("never read");
    // Stdin stays open, so a run that read it would not end.
    assert_eq!(task_of(&oda, process.wait()), "fix the  café test");
}

#[test]
fn two_dashes_end_the_options() {
    let oda = Fixture::answering();
    let output = oda.run(&["run", "explain", "--", "--json", "--model", "-x", "--"]);
    assert_eq!(output.stdout, "Done.\n");
    assert_eq!(task_of(&oda, output), "explain --json --model -x --");
}

#[test]
fn all_of_stdin_is_the_task_without_words_or_with_a_dash() {
    let oda = Fixture::answering();
    let task = "  First line.\n\n\tSecond: 内\n";
    for arguments in [&["run"][..], &["run", "-"], &["run", "--", "-"]] {
        assert_eq!(task_of(&oda, oda.run_with_stdin(arguments, task)), task);
    }
}

#[test]
fn a_task_saved_on_windows_is_the_same_task() {
    let oda = Fixture::answering();
    assert_eq!(task_of(&oda, oda.run_with_stdin(&["run"], "\u{feff}Résumé\r\nplease\r\n")), "Résumé\nplease\n");
}

#[test]
fn a_task_that_is_not_utf8_is_refused() {
    let oda = Fixture::new();
    for bytes in [&b"caf\xe9"[..], b"\xff\xfeH\0i\0"] {
        check_refused(&oda, oda.run_with_stdin(&["run"], bytes), "save it as UTF-8");
    }
}

#[test]
fn a_task_past_the_limit_is_refused() {
    let oda = Fixture::new();
    check_refused(&oda, oda.run_with_stdin(&["run"], vec![b'x'; (64 << 20) + 1]), "larger than 64 MiB");
}

#[test]
fn a_blank_task_is_refused_with_an_example() {
    let oda = Fixture::new();
    for (words, stdin) in
        [(&[][..], ""), (&[], " \n\t"), (&["-"], "\u{feff}\r\n"), (&[""], "unread"), (&[" ", " "], "")]
    {
        check_refused(&oda, oda.run_with_stdin(&[&["run"], words].concat(), stdin), "oda run \"");
    }
}

#[test]
fn a_faulty_command_line_is_refused_by_name() {
    let oda = Fixture::new();
    for (arguments, fault) in [
        (&["-", "more"][..], "\"-\""),
        (&["more", "-"], "\"-\""),
        (&["--session-id", " ", "Hi"], "--session-id is blank"),
        (&["--session-id=", "Hi"], "--session-id is blank"),
        (&["--session-id", "../up", "Hi"], "\"../up\" is not a session id"),
        (&["Hi", "--session-id"], "--session-id"),
        (&["--jsno", "Hi"], "--jsno"),
        (&["-x", "Hi"], "-x"),
        (&["--max-steps", "0", "Hi"], "--max-steps"),
        (&["--max-steps", "-1", "Hi"], "--max-steps"),
        (&["--max-steps", "1.5", "Hi"], "--max-steps"),
        (&["--max-total-tokens", "10k", "Hi"], "--max-total-tokens"),
        (&["--max-total-tokens", "99999999999999999999", "Hi"], "--max-total-tokens"),
        (&["--max-time", "0", "Hi"], "--max-time"),
        (&["--max-time", "-3", "Hi"], "--max-time"),
        (&["--max-time", "NaN", "Hi"], "--max-time"),
        (&["--max-time", "inf", "Hi"], "--max-time"),
        (&["--max-time", "5m", "Hi"], "--max-time"),
        (&["--model", "nobody/model", "Hi"], "\"nobody\""),
        (&["--model", "mock/other", "Hi"], "\"other\""),
        (&["--effort", "heroic", "Hi"], "\"heroic\""),
    ] {
        check_refused(&oda, oda.run(&[&["run"], arguments].concat()), fault);
    }
}

#[test]
fn a_new_session_has_a_uuid_the_current_folder_and_the_configured_route() {
    let oda = Fixture::answering();
    let id = oda.run(&["run", "Hi"]).success().session_id();
    let groups: Vec<usize> = id.strip_prefix("session-").unwrap().split('-').map(str::len).collect();
    assert_eq!(groups, [8, 4, 4, 4, 12]);
    assert_eq!(oda.mock.last_request().model, MODEL);

    let header: Value = serde_json::from_str(oda.read(oda.log_path(&id)).lines().next().unwrap()).unwrap();
    assert_eq!([&header["type"], &header["id"], &header["cwd"]], ["session", &id, oda.workspace.to_str().unwrap()]);
    assert!(header["version"].is_u64() && header["createdAt"].is_u64());
    assert_eq!(oda.log_path(&id).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
