//! The agent loop: large prompts, compaction, the checks, and sub-agents.

use std::fs::File;
use std::time::Duration;

use oda_tests::{FastMock, Reply, Sdk};
use serde_json::json;

use crate::report::{Table, ms, size};
use crate::rig::{Rig, Scale, cheap_call, median, peak, prose, run, timed, turn};

pub fn prompt(scale: Scale) {
    let table = Table::new(["through", "prompt", "time", "peak memory"]);
    for bytes in scale.pair(20_000_000, 200_000) {
        let (rig, text) = (Rig::new(), prose(bytes));
        let report = |through: &str, time: Duration, memory: String| {
            assert!(rig.model.take_exchanges().last().is_some_and(|exchange| exchange.bytes > bytes));
            table.row([&through, &size(bytes), &ms(time), &memory]);
        };

        let mut sdk = rig.sdk();
        report("sdk, which sends it back twice as events", turn(&mut sdk, &text).0, peak(&sdk));

        let mut acp = rig.acp();
        let session = acp.call("session/new", json!({"cwd": rig.workspace, "mcpServers": []}));
        let params = json!({"sessionId": session["sessionId"], "prompt": [{"type": "text", "text": text}]});
        let (time, response) = timed(|| acp.call("session/prompt", params));
        assert_eq!(response["stopReason"], "end_turn");
        report("acp", time, peak(&acp));

        let task = File::open(rig.write("task.txt", &text)).expect("it was just written");
        report("`oda run`, start to exit", run(rig.command(&["run"]).stdin(task)).0, String::new());
    }
}

pub fn compaction(scale: Scale) {
    let table = Table::new(["window, tokens", "largest request", "turn before", "turn that compacts", "peak memory"]);
    for window in scale.pair(1_000_000, 200_000) {
        let rig = Rig::new();
        rig.set_window(window);
        // Without a report of usage, Oda goes by the true size of the history.
        rig.model.respond(|_| Reply::text("Noted.").without_usage());
        let (mut sdk, message) = (rig.sdk(), prose(window / scale.pick(50, 3)));
        let mut before = Duration::ZERO;
        let compacting = (0..500).find_map(|_| {
            let (time, events) = turn(&mut sdk, &message);
            if events.all("compaction/summary").is_empty() {
                before = time;
                return None;
            }
            Some(time)
        });
        let sizes: Vec<usize> = rig.model.take_exchanges().iter().map(|exchange| exchange.bytes).collect();
        let largest = *sizes.iter().max().expect("the model was asked");
        assert!(sizes[sizes.len() - 1] < largest);
        let compacting = compacting.expect("the window fills up");
        table.row([&window, &size(largest), &ms(before), &ms(compacting), &peak(&sdk)]);
    }
}

pub fn checks(scale: Scale) {
    let turns = scale.pick(500, 20);
    let last = format!("turns {} to {turns}", turns - 9);
    let table = Table::new(["checks", "start and turn 1", "turns 2 to 11", &last, "peak memory"]);
    for (label, enabled) in [("on", true), ("off", false)] {
        let rig = Rig::new();
        rig.config(&format!("invariants.enabled = {enabled}"));
        let working_turn = |sdk: &mut Sdk<'_>| {
            let (name, arguments) = cheap_call();
            rig.model.script([Reply::call(name, arguments), Reply::text(prose(500))]);
            let (time, events) = turn(sdk, &prose(500));
            assert_eq!(events.all("todo/write").len(), 1);
            time
        };
        let first = median((0..scale.many()).map(|round| {
            rig.env("ODA_SESSIONS_DIR", rig.outside.join(round.to_string()));
            let (start, mut sdk) = timed(|| rig.sdk());
            start + working_turn(&mut sdk)
        }));
        let mut sdk = rig.unset("ODA_SESSIONS_DIR").sdk();
        let times: Vec<Duration> = (0..turns).map(|_| working_turn(&mut sdk)).collect();
        let [early, late] = [1, turns - 10].map(|from| ms(median(times[from..from + 10].iter().copied())));
        table.row([&label, &ms(first), &early, &late, &peak(&sdk)]);
    }
}

pub fn subagents(scale: Scale) {
    const TASK: &str = "Delegate the survey.";
    let table = Table::new(["sub-agents", "run", "peak memory"]);
    for count in [1, 8] {
        let rig = Rig::new();
        rig.model.respond(|body| match body {
            _ if body.contains(TASK) => Reply::text(FastMock::DONE),
            _ if body.contains("42nd") => Reply::text("Surveyed."),
            _ => Reply::call("bash", json!({"command": "echo $((6 * 7))nd"})),
        });
        let child = json!({"description": "Survey", "prompt": "Survey the folder."});
        let delegation = (0..count).fold(Reply::empty(), |reply, _| reply.and_call("subagent", child.clone()));
        let mut sdk = rig.sdk();
        let time = median((0..scale.many()).map(|round| {
            let session = format!("parent-{round}");
            rig.model.script([delegation.clone()]);
            let (time, events) = timed(|| sdk.prompt(&session, TASK));
            assert_eq!(events.answer(), FastMock::DONE);
            sdk.call("session/close", json!({"sessionId": session}));
            time
        }));
        let finished = sdk.notifications("subagent.finished");
        let reports = finished.iter().filter(|child| child["lastAssistantMessage"][0]["text"] == "Surveyed.");
        assert_eq!(reports.count(), count * scale.many());
        table.row([&count, &ms(time), &peak(&sdk)]);
    }
}
