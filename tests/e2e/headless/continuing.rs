//! `--session-id`, and what keeps a stored session from being continued.

use std::os::unix::fs::symlink;

use oda_tests::{Fixture, Process, Reply, Role, SESSION, Signal};

#[test]
fn the_task_is_the_next_message_and_turn_numbers_continue() {
    let (oda, session) = Fixture::with_stored_session();
    let lines = oda.run(&["run", "--json", "--session-id", &session, "Second"]).success().json_lines();
    assert_eq!((&lines[0]["sessionId"], &lines[1]["turn"]), (&session.clone().into(), &2.into()));
    let request = oda.mock.last_request();
    assert!(request.mentions("First") && request.fresh_mentions("Second"));
    assert_eq!(request.texts(Role::Assistant), ["Done."]);
    assert_eq!(oda.session_ids(), [session]);
}

#[test]
fn an_earlier_runs_answer_is_not_this_ones() {
    let (oda, session) = Fixture::with_stored_session();
    oda.mock.push(Reply::reasoning("Hm."));
    assert_eq!(oda.run(&["run", "--session-id", &session, "Second"]).failure().stdout, "");
}

#[test]
fn an_unknown_id_has_its_exact_message() {
    let oda = Fixture::new();
    let output = oda.run(&["run", "--session-id", "nope", "Hi"]).failure();
    assert_eq!(output.stderr, "oda: session \"nope\" does not exist; omit --session-id to start a new Session\n");
    assert!(!oda.home.join("sessions/nope").exists());
}

#[test]
fn folders_are_compared_by_their_real_paths() {
    let (oda, session) = Fixture::with_stored_session();
    let from =
        |folder| Process::spawn(oda.command(&["run", "--session-id", &session, "Hi"]).current_dir(folder)).finish();
    from(oda.outside.clone()).failure().says(oda.workspace.to_str().unwrap()).says(oda.outside.to_str().unwrap());
    assert_eq!(oda.mock.requests().len(), 1);

    symlink(&oda.workspace, oda.outside.join("link")).unwrap();
    from(oda.outside.join("link")).success();
}

#[test]
fn a_session_that_is_open_elsewhere_is_refused() {
    let oda = Fixture::answering();
    let mut sdk = oda.sdk();
    sdk.prompt("shared", "First");
    oda.run(&["run", "--session-id", "shared", "Second"]).failure().says("open in another process");
    sdk.shutdown().success();
    oda.run(&["run", "--session-id", "shared", "Second"]).success();
}

#[test]
fn only_the_option_widens_a_stored_mode() {
    let oda = Fixture::answering();
    let session = oda.run(&["run", "--mode", "read-only", "First"]).success().session_id();
    for (options, may_write) in [(&[][..], false), (&["--mode", "workspace-write"], true)] {
        oda.mock.push(Reply::bash("touch made"));
        oda.run(&[&["run", "--session-id", &session, "Write"], options].concat()).success();
        assert_eq!(oda.path("made").exists(), may_write);
    }
}

#[test]
fn an_ephemeral_run_leaves_nothing_to_continue() {
    let oda = Fixture::answering();
    let session = oda.run(&["run", "--ephemeral", "Hi"]).success().session_id();
    assert!(!oda.home.join("sessions").exists());
    oda.run(&["run", "--session-id", &session, "Hi"]).failure().says("does not exist");
}

#[test]
fn prompts_that_a_crash_left_waiting_are_announced_and_run_first() {
    let oda = Fixture::answering();
    oda.mock.push(Reply::empty().then_stall());
    let mut sdk = oda.sdk();
    sdk.send_prompt(SESSION, "First");
    oda.mock.wait_for_requests(1);
    sdk.send_prompt(SESSION, "Second");
    sdk.send_prompt(SESSION, "Third");
    sdk.signal(Signal::KILL);
    sdk.wait();

    oda.run(&["run", "--session-id", SESSION, "Fourth"]).success().says("holds 2 earlier prompts that had no turn");
    let requests = oda.mock.requests();
    assert_eq!(requests.len(), 4);
    assert!(requests[1..].iter().zip(["Second", "Third", "Fourth"]).all(|(sent, text)| sent.fresh_mentions(text)));
    let again = oda.run(&["run", "--session-id", SESSION, "Fifth"]).success();
    assert!(!again.stderr.contains("earlier prompts"), "{again}");
}
