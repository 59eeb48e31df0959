//! Logs that are torn, damaged, from another version or in use.

use std::fs;

use oda_tests::{Fixture, Gate, Reply, Signal};
use serde_json::{Value, json};

use super::check_explained;

#[test]
fn a_log_cut_after_any_event_resumes() {
    let oda = Fixture::answering();
    let calls = Reply::reasoning("Two.").and_call("bash", json!({"command": "echo 1 >> ran"}));
    let calls = calls.and_call("todo_write", json!({"todos": [{"content": "Rest", "status": "pending"}]}));
    oda.mock.script([Reply::error(500, "a blip"), calls]);
    let session = oda.run(&["run", "First"]).success().session_id();
    let whole = oda.read(oda.log_path(&session));

    for (end, _) in whole.match_indices('\n') {
        let kept = &whole[..=end];
        // Half of the next line is what a crash in the middle of a write leaves.
        let torn = &whole.as_bytes()[..end + 1 + whole[end + 1..].find('\n').unwrap_or(0) / 2];
        oda.write(oda.log_path(&session), torn);
        println!("cut after {:.100}", kept.lines().last().unwrap());
        assert_eq!(oda.run(&["run", "--session-id", &session, "Second"]).success().stdout, "Done.\n");
        assert!(oda.read(oda.log_path(&session)).starts_with(kept));
        oda.run(&["sessions", "verify", &session]).success();
    }
    assert_eq!(oda.read("ran"), "1\n");
}

#[test]
fn zeros_that_a_power_cut_left_at_the_end_are_dropped() {
    let (oda, session) = Fixture::with_stored_session();
    let stored = oda.read(oda.log_path(&session));
    oda.write(oda.log_path(&session), stored.clone() + &"\0".repeat(4096));
    oda.run(&["run", "--session-id", &session, "Second"]).success();
    let repaired = oda.read(oda.log_path(&session));
    assert!(repaired.starts_with(&stored) && !repaired.contains('\0'));
}

#[test]
fn a_damaged_log_is_refused_left_as_it_is_and_hides_no_other() {
    let (oda, sound) = Fixture::with_stored_session();
    let damaged = oda.run(&["run", "First"]).success().session_id();
    let whole = oda.read(oda.log_path(&damaged));
    let with_line = |number: usize, text: &[u8]| {
        let mut lines: Vec<&[u8]> = whole.split_inclusive('\n').map(str::as_bytes).collect();
        lines[number - 1] = text;
        lines.concat()
    };
    let wrong_shape = br#"{"type":"turn/start","seq":2,"time":1,"data":7}"#;
    for content in [
        with_line(4, b"{\"type\": not JSON\n"),
        with_line(4, b"\xff\xfe\x00\x01\n"),
        with_line(4, &[wrong_shape, b"\n".as_slice()].concat()),
        with_line(4, b""),
        with_line(1, b"a note to self\n"),
    ] {
        oda.write(oda.log_path(&damaged), &content);
        check_refused(&oda, &damaged, &[&damaged]);
        assert!(oda.run(&["sessions", "list"]).success().stdout.contains(&sound));
        assert!(acp_sessions(&oda).contains(&json!(sound)));
    }
    oda.run(&["run", "--session-id", &sound, "Second"]).success();
}

#[test]
fn a_log_from_a_newer_version_is_refused() {
    let (oda, session) = Fixture::with_stored_session();
    let whole = oda.read(oda.log_path(&session));
    let (header, events) = whole.split_once('\n').unwrap();
    let mut header: Value = serde_json::from_str(header).unwrap();
    header["version"] = 99.into();
    oda.write(oda.log_path(&session), format!("{header}\n{events}an ending that only version 99 understands"));
    check_refused(&oda, &session, &["99", "newer"]);
}

#[test]
fn events_and_fields_that_this_version_does_not_know_are_passed_over() {
    let (oda, session) = Fixture::with_stored_session();
    let novelty = json!({"type": "novelty/seen", "seq": oda.log(&session).len(), "time": 1, "data": {}});
    let whole = oda.read(oda.log_path(&session)).replace(r#""time":"#, r#""mood":"calm","time":"#);
    oda.write(oda.log_path(&session), format!("{whole}{novelty}\n"));
    oda.run(&["run", "--session-id", &session, "Second"]).success();
    oda.run(&["sessions", "verify", &session]).success();
}

#[test]
fn a_session_is_open_in_one_process_until_that_one_dies() {
    let (oda, session) = Fixture::with_stored_session();
    let gate = Gate::new();
    oda.mock.push(Reply::empty().and_wait(&gate));
    let mut holder = oda.spawn(&["run", "--session-id", &session, "Second"]);
    gate.wait_until_reached();

    let stored = oda.read(oda.log_path(&session));
    check_explained(oda.run(&["run", "--session-id", &session, "Third"]), &[&session, "another process"]);
    assert!(oda.run(&["sessions", "show", &session]).success().stdout.contains("Second"));
    assert_eq!(oda.read(oda.log_path(&session)), stored);

    holder.signal(Signal::KILL);
    holder.wait();
    oda.run(&["run", "--session-id", &session, "Third"]).success();
}

#[test]
fn processes_that_race_for_a_session_leave_it_sound() {
    let (oda, session) = Fixture::with_stored_session();
    let racers: Vec<_> = (0..6).map(|_| oda.spawn(&["run", "--session-id", &session, "More"])).collect();
    let (won, lost): (Vec<_>, Vec<_>) =
        racers.into_iter().map(|mut racer| racer.finish()).partition(|output| output.status.success());
    lost.into_iter().for_each(|output| check_explained(output, &["another process"]));
    assert!(!won.is_empty());
    assert_eq!(oda.log(&session).all("turn/end").len(), 1 + won.len());
    oda.run(&["sessions", "verify", &session]).success();
}

/// The session can be neither continued nor verified, and its log is not touched.
#[track_caller]
fn check_refused(oda: &Fixture, session: &str, words: &[&str]) {
    let before = fs::read(oda.log_path(session)).unwrap();
    check_explained(oda.run(&["run", "--session-id", session, "Second"]), words);
    oda.run(&["sessions", "verify", session]).failure();
    assert!(fs::read(oda.log_path(session)).unwrap() == before, "the log was changed");
}

fn acp_sessions(oda: &Fixture) -> Vec<Value> {
    let mut acp = oda.client(&["acp"]);
    acp.call("initialize", json!({"protocolVersion": 1}));
    let listing = acp.call("session/list", json!({}));
    listing["sessions"].as_array().unwrap().iter().map(|session| session["sessionId"].clone()).collect()
}
