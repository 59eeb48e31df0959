//! A full disk and a read-only one. Both are real mounts, in a namespace that only the test's own processes see.

use std::fs;
use std::path::{Path, PathBuf};

use oda_tests::{Client, Fixture, Gate, Output, Process, Reply, programs};
use serde_json::json;

use super::check_explained;

const FULL: &str = "No space left";

#[test]
fn a_full_disk_refuses_a_new_session() {
    let oda = Fixture::answering();
    let disk = Disk::small(&oda);
    disk.fill();
    check_explained(disk.run(&["run", "Hi"]), &[FULL]);
    assert!(oda.mock.requests().is_empty());
    disk.free();
    let session = disk.run(&["run", "Hi"]).success().session_id();
    let listing = disk.run(&["sessions", "list"]).success();
    assert!(listing.stdout.contains(&session) && listing.stderr.is_empty(), "{listing}");
}

#[test]
fn a_disk_that_fills_during_a_turn_loses_nothing_stored() {
    let oda = Fixture::answering();
    let disk = Disk::small(&oda);
    let session = disk.run(&["run", "First"]).success().session_id();
    let log = disk.reach(&oda.log_path(&session));
    let stored = fs::read(&log).unwrap();

    let gate = Gate::new();
    oda.mock.push(Reply::text("word ".repeat(4000)).and_wait(&gate).and_call("bash", json!({"command": "touch ran"})));
    let mut run = disk.spawn(&["run", "--session-id", &session, "Second"]);
    gate.wait_until_reached();
    disk.fill();
    gate.open();
    check_explained(run.finish(), &[FULL]);
    assert!(fs::read(&log).unwrap().starts_with(&stored));
    assert!(!oda.path("ran").exists(), "a call that was not logged must not run");

    disk.free();
    disk.run(&["run", "--session-id", &session, "Third"]).success();
    assert!(["First", "Second", "Third"].iter().all(|prompt| oda.mock.last_request().mentions(prompt)));
    disk.run(&["sessions", "verify", &session]).success();
}

#[test]
fn a_server_outlives_a_full_disk() {
    let oda = Fixture::answering();
    let disk = Disk::small(&oda);
    let mut sdk = Client::new(disk.spawn(&["sdk"]));
    sdk.call("initialize", oda.handshake());
    let prompt = |text: &str| json!({"sessionId": "s", "contentBlocks": [{"type": "text", "text": text}]});

    let gate = Gate::new();
    oda.mock.push(Reply::empty().and_wait(&gate).and_text("word ".repeat(4000)));
    sdk.call("session/prompt", prompt("First"));
    gate.wait_until_reached();
    disk.fill();
    gate.open();
    sdk.wait_for("idle", |frame| frame["params"]["status"] == "idle");
    let error = sdk.refusal("session/prompt", prompt(&"word ".repeat(4000)));
    assert!(error["message"].as_str().unwrap().contains(FULL), "{error}");

    disk.free();
    sdk.call("session/prompt", prompt("Third"));
    sdk.wait_for("a completed turn", |frame| frame["params"]["event"]["data"]["reason"]["kind"] == "completed");
    sdk.finish().success();
    disk.run(&["sessions", "verify", "s"]).success();
}

#[test]
fn a_read_only_home_names_both_remedies_and_both_work() {
    let (oda, session) = Fixture::with_stored_session();
    let disk = Disk::read_only(&oda);
    check_explained(disk.run(&["run", "Hi"]), &["ODA_SESSIONS_DIR", "--ephemeral"]);
    assert!(disk.run(&["sessions", "show", &session]).success().stdout.contains("First"));
    disk.run(&["sessions", "verify", &session]).success();

    assert_eq!(disk.run(&["run", "--ephemeral", "Hi"]).success().stdout, "Done.\n");
    oda.env("ODA_SESSIONS_DIR", oda.outside.join("store"));
    let moved = disk.run(&["run", "Hi"]).success().session_id();
    assert!(oda.outside.join("store").join(moved).join("session.jsonl").exists());
}

/// A mount over part of Oda's home, and the process that keeps its namespace alive.
struct Disk<'a> {
    oda: &'a Fixture,
    holder: Process,
}

impl<'a> Disk<'a> {
    /// Puts the session store on a disk of 256 KiB.
    fn small(oda: &'a Fixture) -> Self {
        Self::mount(oda, r#"mkdir "$ODA_HOME/sessions" && mount -t tmpfs -o size=256k disk "$ODA_HOME/sessions""#)
    }

    fn read_only(oda: &'a Fixture) -> Self {
        Self::mount(oda, r#"mount --bind -o ro "$ODA_HOME" "$ODA_HOME""#)
    }

    fn mount(oda: &'a Fixture, command: &str) -> Self {
        let script = format!("{command} && echo mounted && exec cat");
        let holder = Process::spawn(oda.program("unshare").args(["--map-root-user", "--mount", "sh", "-c", &script]));
        holder.wait_for_stdout("mounted");
        Self { oda, holder }
    }

    fn spawn(&self, arguments: &[&str]) -> Process {
        let mut nsenter = self.oda.program("nsenter");
        nsenter.args([
            "--user",
            "--mount",
            "--wd",
            "--preserve-credentials",
            "--target",
            &self.holder.pid().to_string(),
        ]);
        Process::spawn(nsenter.arg(programs::oda()).args(arguments))
    }

    fn run(&self, arguments: &[&str]) -> Output {
        self.spawn(arguments).finish()
    }

    /// The path by which the test reaches a file inside the namespace.
    fn reach(&self, path: &Path) -> PathBuf {
        format!("/proc/{}/root{}", self.holder.pid(), path.display()).into()
    }

    fn fill(&self) {
        assert!(fs::write(self.filler(), [0; 256 * 1024 + 1]).unwrap_err().to_string().contains(FULL));
    }

    fn free(&self) {
        fs::remove_file(self.filler()).unwrap();
    }

    fn filler(&self) -> PathBuf {
        self.reach(&self.oda.home.join("sessions/filler"))
    }
}
