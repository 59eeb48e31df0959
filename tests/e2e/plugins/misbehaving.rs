//! Guests that misbehave, and files that are no guests. Each is named, and everything else goes on.

use std::fs;

use oda_tests::{Fixture, Reply, assert_has, guest, wait_until};
use serde_json::json;

use super::{altered, declare, error_of};

/// Each act, and what Oda says of it. None of these depends on the deadline.
const CRASHES: [(&str, &str); 5] = [
    ("trap", "trapped on request"),
    ("overflow", "wasm trap"),
    ("hoard", "limits.memory_mib"),
    ("flood", "printed more than 1 MiB"),
    ("gigabyte", "limits.memory_mib"),
];
const OVERRUNS: [(&str, &str); 2] = [("loop", "limits.call_ms"), ("sleep", "limits.call_ms")];

/// Long enough for an honest call on a busy machine.
const DEADLINE: &str = "limits.call_ms = 1500";

fn acts() -> impl Iterator<Item = (&'static str, &'static str)> {
    CRASHES.into_iter().chain(OVERRUNS)
}

fn with_guest(kind: &str) -> Fixture {
    let oda = Fixture::answering();
    declare(&oda, "rogue", kind, DEADLINE);
    oda
}

#[test]
fn a_misbehaving_tool_fails_its_call() {
    let oda = with_guest("tool");
    let mut sdk = oda.sdk();
    for (act, cause) in acts() {
        assert_has(&sdk.tool("probe", json!({"act": act})).err(), &["plugin \"rogue\" failed", cause]);
        assert_eq!(sdk.tool("probe", json!({"act": "nothing"})).ok(), "behaved");
    }
    assert!(!sdk.shutdown().stdout.contains(&"flood ".repeat(200)));
}

#[test]
fn a_misbehaving_adapter_fails_its_turn() {
    let oda = with_guest("adapter");
    let mut sdk = oda.config("providers.mock.adapter = 'rogue'").sdk();
    for (act, cause) in acts() {
        assert_has(&error_of(&sdk.prompt("main", &format!("adapter {act}"))), &["plugin \"rogue\" failed", cause]);
        for session in ["main", "other"] {
            assert_eq!(sdk.prompt(session, "Hello.").answer(), "served by edition A");
        }
    }
}

#[test]
fn a_misbehaving_check_has_confirmed_nothing() {
    let oda = with_guest("check");
    let mut sdk = oda.sdk();
    sdk.prompt("other", "Hello.");
    for (act, cause) in acts() {
        let events = sdk.prompt("main", &format!("check {act}"));
        assert_has(&error_of(&events), &["invariant violated by \"rogue\": ", cause]);
        assert_eq!(events.reason()["error"]["code"], "INVARIANT");
        for session in ["main", "other"] {
            assert_eq!(sdk.prompt(session, "Hello.").answer(), "Done.");
        }
    }
}

#[test]
fn a_misbehaving_profile_ends_the_process_with_its_sessions_stored() {
    let oda = with_guest("profile");
    for (act, cause) in acts() {
        oda.mock.push(Reply::text("Wait").then_stall());
        let mut client = oda.client(&["rogue"]);
        let prompt = json!({"content": [{"type": "text", "text": "Hello."}]});
        client.call("session/open", json!({"sessionId": act, "cwd": oda.workspace, "stream": true, "prompt": prompt}));
        client.wait_for_method("assistant/delta");
        client.send("misbehave", json!({"act": act}));

        assert!(!client.wait().failure().says("plugin \"rogue\" failed").says(cause).stdout.contains("flood flood"));
        assert_eq!(oda.log(act).reason()["kind"], "aborted");
    }
}

#[test]
fn a_gigabyte_is_refused_even_from_a_guest_that_may_hold_it() {
    let oda = Fixture::answering();
    declare(&oda, "rogue", "tool", "limits = { memory_mib = 2048, call_ms = 100000 }");
    let mut sdk = oda.sdk();
    assert_has(&sdk.tool("probe", json!({"act": "gigabyte"})).err(), &["plugin \"rogue\" failed"]);
    assert_eq!(sdk.tool("probe", json!({"act": "nothing"})).ok(), "behaved");
}

#[test]
fn a_spinning_tool_holds_up_nobody_and_a_cancel_stops_it() {
    let oda = Fixture::answering();
    declare(&oda, "rogue", "tool", "grants.workspace = 'write'\nlimits.call_ms = 600000");
    let mut sdk = oda.sdk();
    let spinning = sdk.start_tool("main", "probe", json!({"act": "touch-and-loop", "target": "begun"}));
    wait_until("the call to begin", || oda.path("begun").exists());
    assert_eq!(sdk.tool_in("other", "probe", json!({"act": "nothing"})).ok(), "behaved");

    sdk.call("session/cancel", json!({"sessionId": "main"}));
    assert_eq!(sdk.wait_idle(&spinning).reason()["kind"], "aborted");
    assert_eq!(sdk.tool("probe", json!({"act": "nothing"})).ok(), "behaved");
}

#[test]
fn a_guest_that_fails_while_installing_stops_the_start() {
    let failures = [
        ("install-refuse", "check", "", "refused on request"),
        ("install-loop", "check", DEADLINE, "limits.call_ms"),
        ("install-trap", "profile", "", "trapped on request"),
        ("rogue", "tool", "options.describe = 'hoard'", "limits.memory_mib"),
        ("rogue", "tool", "options.name = 'two words'", "does not match"),
    ];
    for (name, kind, settings, cause) in failures {
        let oda = Fixture::answering();
        declare(&oda, name, kind, settings);
        oda.run(&["run", "Hello."]).failure().says(&format!("plugin \"{name}\"")).says(cause);
        assert!(oda.session_ids().is_empty());
    }
}

#[test]
fn a_file_that_is_no_plugin_is_refused_with_the_reason() {
    let oda = Fixture::answering();
    let wasm = fs::read(guest("check")).unwrap();
    let files = [
        (oda.write("text.wasm", "#!/bin/sh\n"), "not WebAssembly"),
        (oda.write("empty.wasm", ""), "not WebAssembly"),
        (oda.write("core.wasm", b"\0asm\x01\0\0\0"), "core WebAssembly module"),
        (oda.write("cut.wasm", &wasm[..wasm.len() / 2]), "damaged"),
        (altered(&oda, "check", "oda:plugin/", "odd:plugin/"), "another world"),
        (altered(&oda, "check", "invariant@0.1.0", "invariant@0.9.0"), "rebuild the plugin or upgrade Oda"),
        (altered(&oda, "check", "observe", "obverse"), "observe"),
        (oda.outside.clone(), "regular file"),
        (oda.path("absent.wasm"), "No such file"),
    ];
    for (file, reason) in files {
        oda.run(&["plugin", "add", "odd", file.to_str().unwrap()]).failure().says("\"odd\"").says(reason);
        oda.write("patch.toml", format!("plugins.odd.path = {file:?}"));
        let output = oda.run(&["run", "--patch", "patch.toml", "Hello."]).failure().says("\"odd\"").says(reason);
        assert_eq!(output.stderr.lines().count(), 1, "{output}");
    }
    oda.run(&["run", "Hello."]).success();
}
