//! Standard output and standard error that nobody reads, or that cannot be written.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::process::Stdio;

use oda_tests::{Client, Fixture, Gate, MODEL, PROVIDER, Process, Reply, wait_until};
use serde_json::json;

use super::{answering, check_explained, with_stored_session};

#[test]
fn an_answer_that_cannot_be_written_fails_the_run_and_stays_stored() {
    for (stdout, cause) in [(broken_pipe(), "Broken pipe"), (full_device(), "No space left")] {
        let oda = answering();
        let output = Process::spawn(oda.command(&["run", "Hi"]).stdout(stdout)).finish();
        assert_eq!(oda.log(&output.session_id()).answer(), "Hello.");
        check_explained(output, &[cause]);
    }
}

#[test]
fn a_run_does_not_need_its_standard_error() {
    for stderr in [broken_pipe(), full_device()] {
        let oda = Fixture::new();
        oda.mock.push(Reply::reasoning("Hm.").and_text("Hello."));
        let output = Process::spawn(oda.command(&["run", "Hi"]).stderr(stderr)).finish();
        assert_eq!(output.success().stdout, "Hello.\n");
    }
}

#[test]
fn no_command_panics_over_a_closed_output() {
    let (oda, session) = with_stored_session();
    for arguments in [
        &["--version"][..],
        &["--help"],
        &["--dump-config"],
        &["completions", "bash"],
        &["doctor"],
        &["models"],
        &["plugin", "list"],
        &["sessions", "list"],
        &["sessions", "show", &session],
        &["sessions", "verify", &session],
        &["run", "--json", "Hi"],
    ] {
        let output = Process::spawn(oda.command(arguments).stdout(broken_pipe())).finish();
        let is_clean = matches!(output.status.code(), Some(0 | 1)) && !output.stderr.contains("panicked");
        assert!(is_clean, "{arguments:?}: {output}");
    }
}

#[test]
fn a_server_whose_client_stops_reading_ends_its_work_and_exits() {
    let oda = Fixture::new();
    let gate = Gate::new();
    oda.mock.push(Reply::empty().and_wait(&gate).and_call("bash", json!({"command": "sleep 600"})));
    let (reader, writer) = io::pipe().unwrap();
    let mut sdk = Client::new(Process::spawn(oda.command(&["sdk"]).stdout(writer)));
    let mut lines = BufReader::new(reader).lines();
    sdk.send("initialize", json!({"cwd": oda.workspace, "provider": PROVIDER, "model": MODEL}));
    lines.next().unwrap().unwrap();
    sdk.send("session/prompt", json!({"sessionId": "s", "contentBlocks": [{"type": "text", "text": "Go"}]}));
    gate.wait_until_reached();
    drop(lines);
    gate.open();

    let output = sdk.wait();
    assert!(matches!(output.status.code(), Some(0 | 1)) && !output.stderr.contains("panicked"), "{output}");
    assert_eq!(oda.log("s").reason()["kind"], "aborted");
    wait_until("the command to end", || oda.processes().is_empty());
}

fn broken_pipe() -> Stdio {
    let (_, writer) = io::pipe().unwrap();
    writer.into()
}

fn full_device() -> Stdio {
    File::create("/dev/full").unwrap().into()
}
