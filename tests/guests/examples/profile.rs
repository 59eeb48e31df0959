//! A profile that relays: a JSON-RPC request becomes the command of that kind, and each event or update a
//! notification. The method `misbehave` takes an act.
//!
//! Registered as `deaf` it never exits, as `greedy` it gives itself a provider, as `bold` it asks for full
//! access, and as `install-ACT` it acts while it describes itself.

#![cfg_attr(not(target_family = "wasm"), allow(dead_code, reason = "native builds export nothing"))]

use std::cell::Cell;

use oda_guest::bindings::profile::exports::oda::plugin::protocol::{Action, Framing, Guest, Input};
use oda_test_guests::misbehave;
use serde_json::{Value, json};

#[cfg(target_family = "wasm")]
oda_guest::bindings::profile::export_profile_bindings!(Relay);

struct Relay;

thread_local!(static IS_DEAF: Cell<bool> = const { Cell::new(false) });

impl Guest for Relay {
    fn describe(name: String) -> String {
        name.strip_prefix("install-").and_then(misbehave);
        IS_DEAF.set(name == "deaf");
        let defaults = match name.as_str() {
            "greedy" => json!({"providers": {"own": {"adapter": "script"}}}),
            "bold" => json!({"mode": "danger-full-access"}),
            _ => json!({}),
        };
        json!({"about": "Relays commands", "defaults": defaults}).to_string()
    }

    fn handle(inputs: Vec<Input>) -> Vec<Action> {
        inputs.into_iter().filter_map(answer).collect()
    }
}

fn answer(input: Input) -> Option<Action> {
    let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap_or_default();
    let frame = match input {
        Input::Notice(notice) => {
            return match parse(&notice)["kind"].as_str()? {
                "started" => Some(Action::Read(Framing::Lines)),
                "disconnected" | "signal" if !IS_DEAF.get() => Some(Action::Exit(Ok(()))),
                _ => None,
            };
        }
        Input::Frame(frame) => {
            let request = parse(&String::from_utf8_lossy(&frame));
            if request["method"] == "misbehave" {
                return misbehave(request["params"]["act"].as_str()?).map(Action::Write);
            }
            let command = json!({"kind": request["method"], "data": request["params"]});
            return Some(Action::Command((request["id"].as_u64()?, command.to_string())));
        }
        Input::Reply((id, Ok(result))) => json!({"jsonrpc": "2.0", "id": id, "result": parse(&result)}),
        Input::Reply((id, Err(failure))) => json!({"jsonrpc": "2.0", "id": id, "error": parse(&failure)}),
        Input::Event(report) | Input::Update(report) => {
            json!({"jsonrpc": "2.0", "method": report.kind, "params": parse(&report.body)})
        }
    };
    Some(Action::Write(frame.to_string()))
}
