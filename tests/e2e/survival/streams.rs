//! Standard output and standard error that nobody reads, or that cannot be written.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::{fd::OwnedFd, unix::net::UnixStream};
use std::process::Stdio;
use std::time::Duration;

use oda_tests::{Client, Fixture, Gate, Process, Reply, Signal, probe, wait_until};
use serde_json::json;

use super::check_explained;

#[test]
fn an_answer_that_cannot_be_written_fails_the_run_and_stays_stored() {
    for (stdout, cause) in [(broken_pipe(), "Broken pipe"), (full_device(), "No space left")] {
        let oda = Fixture::answering();
        let output = Process::spawn(oda.command(&["run", "Hi"]).stdout(stdout)).finish();
        assert_eq!(oda.log(&output.session_id()).answer(), "Done.");
        check_explained(output, &[cause]);
    }
}

#[test]
fn a_run_does_not_need_its_standard_error() {
    for stderr in [broken_pipe(), full_device()] {
        let oda = Fixture::new();
        oda.mock.push(Reply::reasoning("Hm.").and_text("Done."));
        let output = Process::spawn(oda.command(&["run", "Hi"]).stderr(stderr)).finish();
        assert_eq!(output.success().stdout, "Done.\n");
    }
}

#[test]
fn a_run_answers_and_obeys_a_signal_while_nobody_reads_its_standard_error() {
    let oda = Fixture::new();
    let more_than_a_pipe_holds = Reply::reasoning("think ".repeat(30_000));
    let (_unread, stderr) = io::pipe().unwrap();
    oda.mock.push(more_than_a_pipe_holds.clone().and_text("Done."));
    let output = Process::spawn(oda.command(&["run", "Hi"]).stderr(stderr)).finish();
    assert_eq!(output.success().stdout, "Done.\n");

    let (_unread, stderr) = io::pipe().unwrap();
    oda.mock.push(more_than_a_pipe_holds.and_call("bash", json!({"command": "sleep 600"})));
    let mut run = Process::spawn(oda.command(&["run", "Hi"]).stderr(stderr));
    oda.wait_for_process("sleep 600");
    run.signal(Signal::TERM);
    assert_eq!(run.wait().failure().stdout, "");
    wait_until("the command to end", || oda.processes().is_empty());
}

#[test]
fn no_command_panics_over_a_closed_output() {
    let (oda, session) = Fixture::with_stored_session();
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
    sdk.send("initialize", oda.handshake());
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

#[test]
fn a_client_that_floods_without_reading_is_held_back_in_bounded_memory() {
    let oda = Fixture::new();
    let (mut input, stdin) = UnixStream::pair().unwrap();
    let (_unread, stdout) = io::pipe().unwrap();
    let mut sdk = Process::spawn(oda.command(&["sdk"]).stdin(OwnedFd::from(stdin)).stdout(stdout));
    // Each of these is answered with an error, and together the errors fill the output.
    input.write_all(&b"{}\n".repeat(8000)).unwrap();

    // Only a timeout shows that Oda has stopped reading. On a slow machine it comes early, which fails nothing.
    input.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
    let line = "x".repeat(9 << 20) + "\n";
    let flood = (0..40).try_for_each(|_| input.write_all(line.as_bytes()));
    let peak_mib = probe::peak_memory_kib(sdk.pid()) / 1024;
    assert!(sdk.is_running() && peak_mib < 128, "the peak was {peak_mib} MiB");
    assert_eq!(flood.unwrap_err().kind(), ErrorKind::WouldBlock);
}

fn broken_pipe() -> Stdio {
    let (_, writer) = io::pipe().unwrap();
    writer.into()
}

fn full_device() -> Stdio {
    File::create("/dev/full").unwrap().into()
}
