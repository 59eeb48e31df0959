//! What each process costs when there are many, and when it has nothing to do.

use std::time::Duration;
use std::{fs, thread};

use oda_tests::{FastMock, Reply, Sdk, probe};
use serde_json::json;

use crate::report::{Table, mib, ms, rate};
use crate::rig::{Rig, Scale, timed, turn};

const COMMANDS: usize = 20;

pub fn processes(scale: Scale) {
    let table = Table::new([
        "processes",
        "commands each",
        "total time",
        "commands a second",
        "PSS of each Oda",
        "with its children",
    ]);
    for count in scale.pair(200, 10) {
        let rig = Rig::new();
        rig.model.respond(|body| match body.matches("42nd").count() {
            ..COMMANDS => Reply::call("bash", json!({"command": "echo $((6 * 7))nd"})),
            _ => Reply::text(FastMock::DONE),
        });
        let work = |number: usize| {
            let mut sdk = rig.sdk_with(&["sdk-minimal"], json!({}));
            let events = sdk.prompt(&format!("worker-{number}"), "Work.");
            assert_eq!((events.tool_results().len(), events.answer().as_str()), (COMMANDS, FastMock::DONE));
            sdk
        };
        let (time, running): (Duration, Vec<Sdk<'_>>) = timed(|| {
            thread::scope(|scope| {
                let workers: Vec<_> = (0..count).map(|number| scope.spawn(move || work(number))).collect();
                workers.into_iter().map(|worker| worker.join().expect("every process does its work")).collect()
            })
        });
        let each = |pids: Vec<u32>| mib(pids.into_iter().map(proportional_kib).sum::<u64>() / count as u64);
        let (alone, whole) = (each(running.iter().map(|sdk| sdk.pid()).collect()), each(rig.processes()));
        table.row([&count, &COMMANDS, &ms(time), &rate(count * COMMANDS, time), &alone, &whole]);
    }
}

pub fn idle(scale: Scale) {
    let [minimal, full, editor] = [(); 3].map(|()| Rig::new());
    let echo = ("bash", json!({"command": "echo ready"}));

    let mut with_shell = minimal.sdk_with(&["sdk-minimal"], json!({}));
    minimal.repeat(&mut with_shell, 1, echo.clone(), "ready");

    let mut with_everything = full.sdk();
    let job = ("bash", json!({"command": "sleep 600", "run_in_background": true}));
    full.steps(&mut with_everything, [echo, job, ("terminal_open", json!({}))]);
    turn(&mut with_everything, "Rest.");

    let mut acp = editor.acp();
    let session = acp.call("session/new", json!({"cwd": editor.workspace, "mcpServers": []}));
    acp.call("session/prompt", json!({"sessionId": session["sessionId"], "prompt": [{"type": "text", "text": "Hi"}]}));

    let cases = [
        ("sdk-minimal, with its shell open", with_shell.pid()),
        ("sdk, with a terminal open and a job running", with_everything.pid()),
        ("acp, after a turn", acp.pid()),
    ];
    // Spare threads retire within the first period.
    let period = Duration::from_millis(scale.pick(15_000, 200) as u64);
    let [before, after] = [(); 2].map(|()| {
        thread::sleep(period);
        cases.map(|(_, pid)| probe::descendants(pid).into_iter().chain([pid]).map(probe::context_switches).sum::<u64>())
    });
    let table = Table::new(["state", &format!("wake-ups in {period:?}")]);
    for (index, (label, _)) in cases.into_iter().enumerate() {
        assert!(after[index] > 0, "Oda has ended");
        table.row([&label, &after[index].abs_diff(before[index])]);
    }
}

/// Resident memory, with each shared page divided among its users.
fn proportional_kib(pid: u32) -> u64 {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).expect("the process is running");
    let kib = rollup.lines().find_map(|line| line.strip_prefix("Pss:")?.strip_suffix("kB")?.trim().parse().ok());
    kib.expect("the kernel reports PSS")
}
