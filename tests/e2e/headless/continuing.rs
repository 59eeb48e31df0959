//! `--session-id`, and what keeps a stored session from being continued.

use std::os::unix::fs::symlink;

use oda_tests::{Fixture, Process, Reply, Role};

use super::{answering, bash};

fn with_session() -> (Fixture, String) {
    let oda = answering();
    let session = oda.run(&["run", "First"]).success().session_id();
    (oda, session)
}

#[test]
fn the_task_is_the_next_message_and_turn_numbers_continue() {
    let (oda, session) = with_session();
    let lines = oda.run(&["run", "--json", "--session-id", &session, "Second"]).success().json_lines();
    assert_eq!((&lines[0]["sessionId"], &lines[1]["turn"]), (&session.clone().into(), &2.into()));
    let request = oda.mock.last_request();
    assert!(request.mentions("First") && request.fresh_mentions("Second"));
    assert_eq!(request.texts(Role::Assistant), ["Done."]);
    assert_eq!(oda.session_ids(), [session]);
}

#[test]
fn an_earlier_runs_answer_is_not_this_ones() {
    let (oda, session) = with_session();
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
    let (oda, session) = with_session();
    let from =
        |folder| Process::spawn(oda.command(&["run", "--session-id", &session, "Hi"]).current_dir(folder)).finish();
    from(oda.outside.clone()).failure().says(oda.workspace.to_str().unwrap()).says(oda.outside.to_str().unwrap());
    assert_eq!(oda.mock.requests().len(), 1);

    symlink(&oda.workspace, oda.outside.join("link")).unwrap();
    from(oda.outside.join("link")).success();
}

#[test]
fn a_session_that_is_open_elsewhere_is_refused() {
    let oda = answering();
    let mut sdk = oda.sdk();
    sdk.prompt("shared", "First");
    oda.run(&["run", "--session-id", "shared", "Second"]).failure().says("open in another process");
    sdk.shutdown().success();
    oda.run(&["run", "--session-id", "shared", "Second"]).success();
}

#[test]
fn only_the_option_widens_a_stored_mode() {
    let oda = answering();
    let session = oda.run(&["run", "--mode", "read-only", "First"]).success().session_id();
    for (options, may_write) in [(&[][..], false), (&["--mode", "workspace-write"], true)] {
        oda.mock.push(bash("touch made"));
        oda.run(&[&["run", "--session-id", &session, "Write"], options].concat()).success();
        assert_eq!(oda.path("made").exists(), may_write);
    }
}

#[test]
fn an_ephemeral_run_leaves_nothing_to_continue() {
    let oda = answering();
    let session = oda.run(&["run", "--ephemeral", "Hi"]).success().session_id();
    assert!(!oda.home.join("sessions").exists());
    oda.run(&["run", "--session-id", &session, "Hi"]).failure().says("does not exist");
}
