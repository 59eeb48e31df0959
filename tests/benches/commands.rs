//! One-shot commands, the persistent shell and terminals.

use std::time::Duration;

use oda_tests::{SESSION, probe};
use serde_json::{Value, json};

use crate::report::{Table, ms, rate, size};
use crate::rig::{Rig, Scale, median, on_path, peak, run, timed, turn};

/// Its output differs from its text, so that a terminal's echo of the input proves nothing.
const ECHO: &str = "echo $((6 * 7))nd";
const ECHOED: &str = "42nd";

pub fn confinement(scale: Scale) {
    let table = Table::new(["mode", "first command", "later commands"]);
    let rig = Rig::new();
    let bare = median(
        (0..scale.many()).map(|_| run(rig.program(on_path("bash").expect("bash is installed")).args(["-c", ECHO])).0),
    );
    table.row([&"`bash -c` without Oda", &"", &ms(bare)]);
    for (label, settings) in [
        ("danger-full-access", "mode = 'danger-full-access'"),
        ("workspace-write", "mode = 'workspace-write'"),
        ("workspace-write, no network", "sandbox.network = false"),
        ("read-only", "mode = 'read-only'"),
    ] {
        let rig = Rig::new();
        let mut sdk = rig.config(settings).sdk();
        let [first, later] = [1, scale.many()].map(|count| rig.repeat(&mut sdk, count, bash(ECHO), ECHOED));
        table.row([&label, &ms(first), &ms(later)]);
    }
}

pub fn shell(scale: Scale) {
    let table = Table::new(["profile", "first command", "later commands", "closing the session"]);
    for profile in ["sdk-minimal", "sdk"] {
        let rig = Rig::new();
        let mut sdk = rig.config("shell.persistent = true").sdk_with(&[profile], json!({}));
        let rounds: Vec<[Duration; 3]> = (0..scale.few())
            .map(|_| {
                let first = rig.repeat(&mut sdk, 1, bash("kept=42nd; echo $kept"), ECHOED);
                let later = rig.repeat(&mut sdk, scale.many(), bash("echo $kept"), ECHOED);
                let (closing, _) = timed(|| sdk.call("session/close", json!({"sessionId": SESSION})));
                let left = probe::descendants(sdk.pid());
                assert!(!left.into_iter().any(|pid| probe::command_line(pid).starts_with("bash")));
                [first, later, closing]
            })
            .collect();
        let [first, later, closing] = [0, 1, 2].map(|column| ms(median(rounds.iter().map(|round| round[column]))));
        table.row([&profile, &first, &later, &closing]);
    }
}

pub fn terminal(scale: Scale) {
    const WAITS: &str = "[wait: stdin_read]";
    let rig = Rig::new();
    let mut sdk = rig.sdk();
    turn(&mut sdk, "Warm up.");
    let calls = |id: &str| {
        [
            ("open", ("terminal_open", json!({})), "pty-"),
            ("a command, until the prompt", send(id, ECHO), ECHOED),
            ("a program that sleeps 100 ms, until the prompt", send(id, "sleep 0.1"), WAITS),
            ("a program's start, until it reads", send(id, "tr a-z A-Z"), WAITS),
            ("a line for it, until it reads again", send(id, "shout"), "SHOUT"),
            ("read the scrollback", ("terminal_read", json!({"sessionId": id})), "SHOUT"),
            ("close, with the program running", ("terminal_close", json!({"sessionId": id})), "pty-"),
        ]
    };
    let rounds: Vec<_> = (1..=scale.pick(21, 1))
        .map(|number| rig.steps(&mut sdk, calls(&format!("pty-{number}")).map(|(_, call, _)| call)))
        .collect();
    let table = Table::new(["call", "step"]);
    for (index, (label, _, expected)) in calls("").into_iter().enumerate() {
        table.row([&label, &ms(median(rounds.iter().map(|steps| steps[index].expecting(expected))))]);
    }
}

pub fn output(scale: Scale) {
    let table = Table::new(["through", "output", "step", "MB a second", "peak memory"]);
    for through in ["a one-shot command", "the persistent shell", "a terminal"] {
        for bytes in [1, 10, 100].map(|times| times * scale.pick(10_000_000, 10_000)) {
            let rig = Rig::new();
            let persistent = through == "the persistent shell";
            let mut sdk = rig.config(&format!("shell.persistent = {persistent}\nterminal.timeout_ms = 110000")).sdk();
            let command = format!("yes 'a line of output, as long as a compiler prints them' | head -c {bytes}");
            let command = format!("{command} && touch finished; {ECHO}");
            let calls = match through {
                "a terminal" => [("terminal_open", json!({})), send("pty-1", &command)],
                _ => [bash("true"), bash(&command)],
            };
            // The persistent shell keeps the start of a long output, and the others keep its end.
            let time = rig.steps(&mut sdk, calls)[1].expecting(if persistent { "exit code 0" } else { ECHOED });
            assert!(rig.path("finished").exists());
            table.row([&through, &size(bytes), &ms(time), &rate(bytes, time * 1_000_000), &peak(&sdk)]);
        }
    }
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({"command": command}))
}

fn send(terminal: &str, text: &str) -> (&'static str, Value) {
    ("terminal_send", json!({"sessionId": terminal, "text": text}))
}
