//! `oda sessions list | show | verify`.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use oda_tests::{Fixture, Gate, Reply};
use serde_json::json;

use super::{TAMED, UNRULY, check_error};

fn stored(oda: &Fixture, task: &str) -> String {
    oda.run(&["run", task]).session_id()
}

fn show(oda: &Fixture, arguments: &[&str]) -> String {
    oda.run(&[&["sessions", "show"], arguments].concat()).success().stdout
}

#[test]
fn an_empty_store_lists_nothing() {
    let oda = Fixture::new();
    assert_eq!(oda.run(&["sessions", "list"]).success().says("no sessions").stdout, "");
    assert_eq!(oda.run(&["sessions", "list", "--json"]).success().json(), json!([]));
}

#[test]
fn sessions_are_listed_newest_first() {
    let oda = Fixture::answering();
    let [new, old] = ["Newer task", "Older café"].map(|task| stored(&oda, task));
    let three_days_ago = SystemTime::now() - Duration::from_secs(73 * 3600);
    File::open(oda.log_path(&old)).unwrap().set_modified(three_days_ago).unwrap();

    let table = oda.run(&["sessions", "list"]).success().stdout;
    let [headings, first, second] = table.lines().collect::<Vec<_>>()[..] else { panic!("{table}") };
    assert!(headings.starts_with("ID ") && first.starts_with(&new));
    assert_eq!(second, format!("{old}  3 days ago  Older café  {}", oda.workspace.display()));

    let listed = oda.run(&["sessions", "list", "--json"]).success().json();
    assert_eq!([&listed[0]["id"], &listed[0]["title"], &listed[1]["id"]], [&new, "Newer task", &old]);
}

#[test]
fn a_sub_agent_is_listed_only_with_all_and_cannot_be_continued() {
    let oda = Fixture::answering();
    oda.mock.push(Reply::call("subagent", json!({"description": "a part", "prompt": "Help out"})));
    let parent = stored(&oda, "Delegate");
    let child = oda.session_ids().into_iter().find(|id| *id != parent).unwrap();
    assert!(!oda.run(&["sessions", "list"]).success().stdout.contains(&child));
    assert!(oda.run(&["sessions", "list", "--all"]).success().stdout.contains(&child));
    assert!(show(&oda, &[&child]).contains(&format!("\nparent  {parent}\n")));
    check_error(oda.run(&["run", "--session-id", &child, "Hi"]), &["sub-agent", &parent]);
}

#[test]
fn a_damaged_session_is_named_and_hides_no_other() {
    let oda = Fixture::answering();
    let good = stored(&oda, "Good");
    oda.write(oda.log_path("garbled"), b"\xff\0 nonsense\n");
    oda.write(oda.log_path("newer"), "{\"type\":\"session\",\"version\":99}\n");
    oda.write(oda.home.join("sessions/stray file"), "");
    let output = oda.run(&["sessions", "list"]).success().says("garbled").says("upgrade Oda");
    assert!(output.stdout.contains(&good) && output.stdout.lines().count() == 2, "{output}");
}

#[test]
fn a_transcript_reads_as_the_conversation_went() {
    let oda = Fixture::new();
    oda.mock.script([
        Reply::reasoning("Count first.").and_call("bash", json!({"command": "seq 10"})).usage(100, 10),
        Reply::error(500, "busy"),
        Reply::text("Ten.\nuser").usage(200, 5),
    ]);
    let session = stored(&oda, "How many?\nBe exact.");
    let transcript = show(&oda, &[&session]);
    let expected = [
        &session,
        &format!("folder  {}", oda.workspace.display()),
        "mode    workspace-write\n\n── turn 1 · 20",
        " UTC\n\nuser\n  How many?\n  Be exact.\n\nmock/model\n  ┆ Count first.\n  ● bash  command: seq 10\n    │ 1\n",
        "    │ 8\n    │ … and 2 more; --full shows every line\n! a model call failed: SERVER: ",
        "\n\n  Ten.\n  user\n\n── completed · 2 steps · 300 tokens in, 15 out · ",
    ];
    expected
        .iter()
        .fold(&*transcript, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("{part:?} in {transcript}")).1);

    let full = show(&oda, &[&session, "--full"]);
    assert!(full.contains("    │ 10\n") && full.contains("\nsystem-prompt\n") && !transcript.contains("system-prompt"));
}

#[test]
fn a_transcript_gives_the_cause_of_a_failure() {
    let oda = Fixture::new();
    oda.mock.script([Reply::call("read", json!({"file_path": "absent"})), Reply::error(401, "revoked")]);
    let transcript = show(&oda, &[&stored(&oda, "Read")]);
    assert!(transcript.contains("    ✗ absent") && transcript.contains("── failed: AUTH: "), "{transcript}");
}

#[test]
fn stored_text_is_made_printable() {
    let oda = Fixture::new();
    oda.mock.script([Reply::call(UNRULY, json!({UNRULY: UNRULY})), Reply::reasoning(UNRULY).and_text(UNRULY)]);
    let session = stored(&oda, UNRULY);
    let list = |options: &[&str]| oda.run(&[&["sessions", "list"], options].concat()).success().stdout;
    let transcript = show(&oda, &[&session, "--full"]);
    assert!(transcript.contains(&format!("\n  ┆ {TAMED}\n  {TAMED}\n")), "{transcript}");
    for text in [transcript, list(&[]), list(&["--json"])] {
        assert!(!text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{text:?}");
    }
}

#[test]
fn a_running_session_can_be_shown_and_verified_and_is_not_disturbed() {
    let oda = Fixture::new();
    let gate = Gate::new();
    oda.mock.push(Reply::empty().and_wait(&gate).and_text("Late."));
    let mut process = oda.spawn(&["run", "Wait"]);
    gate.wait_until_reached();
    let session = &oda.session_ids()[0];
    let before = fs::read(oda.log_path(session)).unwrap();
    assert!(show(&oda, &[session]).contains("── still running"));
    assert!(oda.run(&["sessions", "verify", session]).success().stdout.contains("no findings"));
    assert_eq!(fs::read(oda.log_path(session)).unwrap(), before);
    gate.open();
    process.wait().success();
}

#[test]
fn a_damaged_line_fails_both_commands_but_the_rest_is_shown() {
    let oda = Fixture::answering();
    let session = stored(&oda, "Hi");
    let log = oda.read(oda.log_path(&session));
    oda.write(oda.log_path(&session), log.replacen("\n{\"type\":\"turn/start\"", "\n???", 1));
    assert!(oda.run(&["sessions", "show", &session]).failure().says("line 4").stdout.contains("  Done.\n"));
    check_error(oda.run(&["sessions", "verify", &session]), &["line 4"]);
}

#[test]
fn verify_runs_the_checks_that_live_sessions_leave_out() {
    let oda = Fixture::answering();
    let session = stored(oda.config("invariants.enabled = false"), "Hi");
    let log = oda.read(oda.log_path(&session));
    oda.write(
        oda.log_path(&session),
        log.replace("\"data\":{\"turn\":1,\"step\":1}}", "\"data\":{\"turn\":1,\"step\":5}}"),
    );
    check_error(oda.run(&["sessions", "verify", &session]), &["INVARIANT"]);
}

#[test]
fn an_unknown_or_malformed_id_is_refused() {
    let oda = Fixture::new();
    for verb in ["show", "verify"] {
        check_error(oda.run(&["sessions", verb, "nope"]), &["\"nope\" does not exist", "oda sessions list"]);
        check_error(oda.run(&["sessions", verb, "../home"]), &["is not a session id"]);
    }
}
