//! The `bash` tool that starts a fresh shell for each command.

use std::fs;

use oda_tests::{Fixture, SESSION, assert_has, probe, wait_until};
use serde_json::json;

use super::{bash, cancel, job_id};

#[test]
fn a_result_is_the_output_and_then_the_status() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    for (command, expected) in [
        ("echo out", "out\n"),
        ("printf out; echo err >&2; exit 3", "out\n[stderr]\nerr\n[exit code: 3]"),
        ("true", "(no output)"),
        ("kill -SEGV $$", "(no output)\n[killed by signal: SIGSEGV]"),
        ("cd /; export LEFT=over", "(no output)"),
        ("echo ${LEFT-gone} ${PWD##*/}", "gone workspace\n"),
        ("--version 2>/dev/null", "(no output)\n[exit code: 127]"),
    ] {
        assert_eq!(bash(&mut sdk, command), expected, "{command}");
    }
    oda.write("a é/file", "");
    assert_eq!(sdk.tool("bash", json!({"command": "ls", "workdir": "a é"})).ok(), "file\n");
}

#[test]
fn bad_arguments_run_nothing_and_say_why() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    for (arguments, cause) in [
        (json!({"command": " \n"}), "blank"),
        (json!({"command": "touch ran\u{0}"}), "NUL"),
        (json!({"command": format!("touch ran #{}", "x".repeat(130_000))}), "over the limit of 130000"),
        (json!({"command": "touch ran", "timeoutMs": 0}), "timeoutMs"),
        (json!({"command": "touch ran", "workdir": "missing"}), "no such folder"),
        (json!({}), "command"),
    ] {
        assert_has(&sdk.tool("bash", arguments).err(), &[cause]);
    }
    assert!(!oda.path("ran").exists());
    assert_eq!(bash(&mut sdk, &format!("echo {} | wc -c", "x".repeat(129_900))), "129901\n");
}

#[test]
fn a_missing_shell_is_named() {
    let oda = Fixture::new();
    oda.env("PATH", &oda.outside);
    assert_has(&oda.sdk().tool("bash", json!({"command": "true"})).err(), &["cannot start bash", "No such file"]);
}

#[test]
fn a_command_cannot_touch_the_protocol_streams() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk_with(&["sdk", "--mode", "danger-full-access"], json!({}));
    let command =
        "cat; cat /dev/tty; echo stray > /dev/stdout; touch waiting; until [ -e go ]; do sleep 0.01; done; cat";
    let receipt = sdk.start_tool(SESSION, "bash", json!({"command": command}));
    wait_until("the command to wait", || oda.path("waiting").exists());
    assert_eq!(sdk.prompt("other", "Hello").answer(), "Done.");
    oda.write("go", "");
    assert!(sdk.tool_result(&receipt).ok().starts_with("stray\n[stderr]\ncat: /dev/tty"));
}

#[test]
fn a_background_child_does_not_hold_the_call_and_can_go_on_printing() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    assert_eq!(bash(&mut sdk, "sleep 300 & echo hi"), "hi\n");
    assert_eq!(bash(&mut sdk, "setsid sleep 301 & echo hi"), "hi\n");
    bash(&mut sdk, "(until [ -e go ]; do sleep 0.01; done; head -c 5M /dev/zero && touch printed) &");
    oda.write("go", "");
    wait_until("the child to print", || oda.path("printed").exists());
    oda.wait_for_process("sleep 301");
    assert_has(&bash(&mut sdk, "yes & echo hi >&2"), &["[stderr]\nhi\n"]);
}

#[test]
fn at_its_time_limit_a_command_becomes_a_job() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    let command = "echo early; until [ -e go ]; do sleep 0.01; done; echo late";
    let first = sdk.tool("bash", json!({"command": command, "timeoutMs": 100})).ok();
    oda.write("go", "");
    let rest = sdk.tool("job_output", json!({"job_id": job_id(&first), "wait": true})).ok();
    assert!(rest.ends_with("late\n[status: completed] [exit code: 0]"), "{rest}");
    assert_eq!(format!("{first}{rest}").matches("early").count(), 1);
}

#[test]
fn without_jobs_the_time_limit_ends_the_whole_pipeline() {
    let oda = Fixture::new();
    oda.config("agent.jobs = false");
    let mut sdk = oda.sdk();
    let result = sdk.tool("bash", json!({"command": "sleep 300 | sleep 300", "timeoutMs": 200})).ok();
    assert!(result.ends_with("[timed out after 200ms]"), "{result}");
    assert_eq!(oda.running("sleep 300"), [0; 0]);
}

#[test]
fn a_cancel_sends_sigterm_and_then_kills_what_ignores_it() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    let command = "trap 'touch asked' TERM; (trap '' TERM; exec setsid sleep 300) & wait";
    let receipt = sdk.start_tool(SESSION, "bash", json!({"command": command}));
    let stubborn = oda.wait_for_process("sleep 300");
    cancel(&mut sdk);
    assert_has(&sdk.tool_result(&receipt).err(), &["interrupted"]);
    assert!(oda.path("asked").exists() && !probe::is_alive(stubborn));
    assert_eq!(bash(&mut sdk, "echo next"), "next\n");
}

#[test]
fn big_output_keeps_its_end_in_bounded_memory() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    bash(&mut sdk, "yes | head -c 10M");
    let before = probe::peak_memory_kib(sdk.pid());
    let result = bash(&mut sdk, "echo first; yes | head -c 500M; echo last");
    assert!(probe::peak_memory_kib(sdk.pid()) < before + 8192);
    assert_has(&result, &["y\nlast\n[output truncated]", "first 64 MiB"]);
    let path = result.split("MiB are in ").nth(1).unwrap().lines().next().unwrap();
    assert_eq!(fs::metadata(path).unwrap().len(), 64 << 20);
    assert_eq!(bash(&mut sdk, &format!("head -1 {path}")), "first\n");
}

#[test]
fn odd_output_is_cut_between_characters() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    for padding in ["", "x", "xx"] {
        let result = bash(&mut sdk, &format!("yes 内 | tr -d '\\n' | head -c 90000; printf '{padding}'"));
        assert!(result.starts_with('内') && result.contains("[output truncated]") && !result.contains('\u{fffd}'));
    }
    assert_has(&bash(&mut sdk, "head -c 200000 /dev/urandom; echo; echo end"), &["\nend\n[output truncated]"]);
}

#[test]
fn a_session_that_runs_no_command_has_no_process_and_an_idle_one_never_wakes() {
    let oda = Fixture::new();
    oda.mock.push(oda_tests::Reply::text("Hello"));
    let mut sdk = oda.sdk();
    sdk.prompt(SESSION, "Hello");
    assert_eq!(probe::descendants(sdk.pid()), [0; 0]);

    bash(&mut sdk, "sleep 300 &");
    sdk.tool("terminal_open", json!({})).ok();
    let processes = probe::descendants(sdk.pid());
    let wake_ups = || processes.iter().chain([&sdk.pid()]).map(|&pid| probe::context_switches(pid)).sum::<u64>();
    wait_until("a quiet moment", || {
        let before = wake_ups();
        std::thread::sleep(std::time::Duration::from_millis(300));
        wake_ups() == before
    });
}
