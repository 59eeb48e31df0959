//! No process outlives its owner.

use oda_tests::{Fixture, Process, Reply, SESSION, Sdk, Signal, assert_has, programs, wait_until};
use serde_json::json;

use super::{bash, machine::Machine, send};

/// Leaves behind a process in a session of its own, which has lost its parent and ignores hang-ups.
fn escape(seconds: u32) -> String {
    format!("nohup setsid -f sleep {seconds} >/dev/null 2>&1")
}

/// Starts processes in every way there is, and leaves a command running.
fn populate(oda: &Fixture, sdk: &mut Sdk<'_>, persistent: bool) {
    bash(sdk, &escape(301));
    sdk.tool("terminal_open", json!({})).ok();
    send(sdk, &escape(302));
    if !persistent {
        sdk.tool("bash", json!({"command": format!("{}; sleep 303", escape(303)), "run_in_background": true})).ok();
        oda.wait_for_process("sleep 303");
    }
    sdk.start_tool(SESSION, "bash", json!({"command": format!("{}; sleep 305", escape(304))}));
    for seconds in [301, 302, 304, 305] {
        oda.wait_for_process(&format!("sleep {seconds}"));
    }
}

fn check(end: impl Fn(&Fixture, &mut Sdk<'_>)) {
    for (machine, mode, persistent) in [
        (Machine::User, "workspace-write", false),
        (Machine::NoNamespaces, "workspace-write", true),
        (Machine::User, "danger-full-access", false),
        (Machine::User, "danger-full-access", true),
    ] {
        let oda = Fixture::new();
        oda.config(&format!("shell.persistent = {persistent}\nterminal.dispose_grace_ms = 100"));
        let mut sdk = machine.sdk(&oda, mode);
        populate(&oda, &mut sdk, persistent);
        end(&oda, &mut sdk);
    }
}

#[test]
fn everything_is_gone_when_oda_exits_at_the_end_of_its_input() {
    check(|oda, sdk| {
        sdk.close_stdin();
        sdk.wait().success();
        assert_eq!(oda.processes(), [0; 0]);
    });
}

#[test]
fn everything_is_gone_when_a_close_is_answered() {
    check(|oda, sdk| {
        sdk.call("session/close", json!({"sessionId": SESSION}));
        assert_eq!(oda.processes(), [sdk.pid()]);
    });
}

#[test]
fn everything_goes_when_oda_is_killed() {
    check(|oda, sdk| {
        sdk.signal(Signal::KILL);
        wait_until("every process to end", || oda.processes().is_empty());
    });
}

#[test]
fn closing_a_session_leaves_the_others_processes_alone() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    bash(&mut sdk, &escape(301));
    sdk.tool_in("other", "bash", json!({"command": escape(302)})).ok();
    let other = oda.wait_for_process("sleep 302");
    sdk.call("session/close", json!({"sessionId": SESSION}));
    assert_eq!([oda.running("sleep 301"), oda.running("sleep 302")].concat(), [other]);
}

#[test]
fn calls_cut_off_by_a_cancel_or_a_kill_are_answered_and_never_run_again() {
    for signal in [Signal::INT, Signal::KILL] {
        let oda = Fixture::new();
        let first = Reply::bash("echo ran >> first; sleep 300");
        oda.mock.push(first.and_call("bash", json!({"command": "touch second"})));
        let mut run = oda.spawn(&["run", "go"]);
        oda.wait_for_process("sleep 300");
        run.signal(signal);
        run.wait();
        wait_until("every process to end", || oda.processes().is_empty());

        oda.mock.push(Reply::text("Resumed."));
        oda.run(&["run", "--session-id", &oda.session_ids()[0], "again"]).success();
        let request = oda.mock.last_request();
        assert_eq!(request.tool_results().len(), 2);
        request.tool_results().iter().for_each(|result| assert_has(result, &["interrupted"]));
        assert!(oda.read("first") == "ran\n" && !oda.path("second").exists());
    }
}

#[test]
fn where_the_keeper_cannot_be_put_in_memory_odas_binary_takes_its_place() {
    for (limit, expected) in
        [("unlimited", "/memfd:oda-keeper".to_owned()), ("100", programs::oda().display().to_string())]
    {
        let oda = Fixture::new();
        oda.mock.script([Reply::bash("readlink /proc/$PPID/exe"), Reply::text("Done.")]);
        // The limit on the size of a file holds for one in memory too.
        let script = format!(r#"ulimit -f {limit} && exec "$0" run --mode danger-full-access go"#);
        Process::spawn(oda.program("bash").args(["-c", &script]).arg(programs::oda())).finish().success();
        assert_has(oda.mock.last_request().tool_results()[0], &[&expected]);
    }
}
