//! Shows observations to a built-in check in the real engine, as the fixtures of `oda plugin test`.

use oda_tests::Fixture;
use serde_json::{Value, json};

/// Observations, and a part of the finding that the last must give. With an empty one, all must pass.
pub type Case = (&'static str, Vec<Value>);

/// The session that fixtures describe.
pub const SESSION: &str = "fixture";

/// Runs the cases, and the conformance suite with them. Events are numbered from 0 unless they say otherwise.
#[track_caller]
pub fn check(part: &str, cases: impl IntoIterator<Item = Case>) {
    let oda = Fixture::new();
    let mut count = 0;
    for (finding, mut observations) in cases {
        let events = observations.iter_mut().filter_map(|observation| observation.get_mut("seq"));
        for (position, seq) in events.enumerate().filter(|(_, seq)| seq.is_null()) {
            *seq = position.into();
        }
        let fixture = json!({"observations": observations, "finding": (!finding.is_empty()).then_some(finding)});
        oda.write(format!("cases/{count:02}.json"), fixture.to_string());
        count += 1;
    }
    let output = oda.run(&["plugin", "test", part, "--fixtures", "cases"]).success();
    assert_eq!(output.stdout.matches("ok      fixture").count(), count, "{output}");
}

pub fn event(kind: &str, data: Value) -> Value {
    json!({"type": kind, "seq": null, "data": data})
}

pub fn operation(kind: &str, data: Value) -> Value {
    json!({"type": kind, "data": data})
}

pub trait Amend {
    /// Sets a field beside `data`, such as `live`.
    fn with(self, key: &str, value: Value) -> Value;

    /// Sets a field of `data`, by its path with slashes.
    fn but(self, path: &str, value: Value) -> Value;
}

impl Amend for Value {
    fn with(mut self, key: &str, value: Value) -> Value {
        self[key] = value;
        self
    }

    fn but(mut self, path: &str, value: Value) -> Value {
        *path.split('/').fold(&mut self["data"], |parent, key| &mut parent[key]) = value;
        self
    }
}

pub fn turn(edge: &str, turn: u32) -> Value {
    event(&format!("turn/{edge}"), json!({"turn": turn}))
}

/// The start or end of a step of turn 1.
pub fn step(edge: &str, step: u32) -> Value {
    event(&format!("step/{edge}"), json!({"turn": 1, "step": step}))
}

pub fn call(id: &str) -> Value {
    event("tool/call", json!({"turn": 1, "step": 1, "callId": id, "name": "read", "arguments": "{}"}))
}

pub fn result(id: &str) -> Value {
    let message = json!({"toolCallId": id, "isError": false, "source": {"kind": "tool", "callId": id}});
    event("tool/result", json!({"turn": 1, "step": 1, "message": message}))
}

pub fn never_started(id: &str) -> Value {
    result(id).but("message/isError", json!(true)).but("error", json!({"name": "read", "code": "TOOL_NOT_STARTED"}))
}

pub fn mode(mode: &str) -> Value {
    event("sandbox/mode", json!({"mode": mode}))
}

pub fn replacing(start: u64, end: u64) -> Value {
    json!({"op": "replace", "startSeq": start, "endSeq": end})
}
