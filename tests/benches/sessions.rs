//! The session store: many sessions, and one long one.

use std::time::Duration;

use oda_tests::{Reply, SESSION};
use serde_json::{Value, json};

use crate::report::{Table, ms, size};
use crate::rig::{Rig, Scale, cheap_call, median, peak, run, timed, turn};

pub fn list(scale: Scale) {
    let table = Table::new(["sessions", "`oda sessions list`", "acp, first page", "acp, all pages", "acp peak memory"]);
    for count in scale.pair(10_000, 150) {
        let rig = Rig::new();
        let original = rig.run(&["run", "Be copied."]).success().session_id();
        let log = rig.read(rig.log_path(&original));
        for id in (1..count).map(|number| format!("session-copy-{number}")) {
            rig.write(rig.log_path(&id), log.replace(&original, &id));
        }

        let command = median((0..scale.few()).map(|_| {
            let (time, output) = run(&mut rig.command(&["sessions", "list"]));
            assert_eq!(output.stdout.matches("Be copied.").count(), count);
            time
        }));

        let mut acp = rig.acp();
        let (mut times, mut listed, mut cursor) = (Vec::new(), 0, Value::Null);
        while times.is_empty() || !cursor.is_null() {
            let (time, mut page) = timed(|| acp.call("session/list", json!({"cursor": cursor})));
            times.push(time);
            listed += page["sessions"].as_array().map_or(0, Vec::len);
            cursor = page["nextCursor"].take();
        }
        assert_eq!(listed, count);
        table.row([&count, &ms(command), &ms(times[0]), &ms(times.iter().sum()), &peak(&acp)]);
    }
}

pub fn load(scale: Scale) {
    let table = Table::new(["events", "log", "use", "time", "peak memory"]);
    for wanted in scale.pair(100_000, 2000) {
        let rig = Rig::new();
        let (events, calls) = grow_session(&rig, wanted);
        let bytes = rig.read(rig.log_path(SESSION)).len();
        let report = |label: &str, time: Duration, memory: String| {
            table.row([&events, &size(bytes), &label, &ms(time), &memory]);
        };

        // `verify` fails on any finding, and `show` gives each call a line or more.
        for (verb, calls_shown) in [("verify", 0), ("show", calls)] {
            let time = median((0..scale.few()).map(|_| {
                let (time, output) = run(&mut rig.command(&["sessions", verb, SESSION]));
                assert!(output.stdout.lines().count() > calls_shown, "{output}");
                time
            }));
            report(&format!("`oda sessions {verb}`"), time, String::new());
        }

        let mut acp = rig.acp();
        let params = json!({"sessionId": SESSION, "cwd": rig.workspace, "mcpServers": []});
        let (time, _) = timed(|| acp.call("session/load", params));
        let updates = acp.notifications("session/update");
        assert_eq!(updates.iter().filter(|params| params["update"]["sessionUpdate"] == "tool_call").count(), calls);
        report("acp `session/load`, with the replay", time, peak(&acp));
        acp.finish().success();

        let mut sdk = rig.sdk();
        let (time, _) = timed(|| sdk.call("session/resume", json!({"sessionId": SESSION})));
        report("sdk `session/resume`", time, peak(&sdk));
        let (time, resumed) = turn(&mut sdk, "Go on.");
        assert!(resumed[0]["seq"].as_u64() >= Some(events as u64));
        report("the first turn after it", time, peak(&sdk));
    }
}

/// Runs real turns until the log has `wanted` events or a few more. Returns the numbers of events and of tool calls.
fn grow_session(rig: &Rig, wanted: usize) -> (usize, usize) {
    let (name, arguments) = cheap_call();
    let reply = (0..50).fold(Reply::text("Working."), |reply, _| reply.and_call(name, arguments.clone()));
    let mut sdk = rig.sdk();
    let (mut events, mut calls) = (0, 0);
    while events < wanted {
        rig.model.script([reply.clone()]);
        let (_, logged) = turn(&mut sdk, "Go on.");
        events += logged.len();
        calls += logged.all("tool/call").len();
    }
    sdk.shutdown();
    (events, calls)
}
