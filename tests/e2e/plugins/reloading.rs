//! Swapping, releasing and registering plugins in a running process.

use std::fs;

use oda_tests::{Events, Fixture, Gate, Reply, Sdk, assert_has, guest, probe};
use serde_json::{Value, json};

use super::{add, altered, declare, error_of, listed};

fn reloading(oda: &Fixture) -> Sdk<'_> {
    oda.sdk_with(&["sdk", "--reload-plugins"], json!({}))
}

fn digest_of<'a>(events: &'a Events, name: &str) -> &'a Value {
    &events.find_last("turn/start")["data"]["plugins"][name]
}

fn offers_probe(oda: &Fixture) -> bool {
    oda.mock.last_request().tools.iter().any(|tool| tool.name == "probe")
}

#[test]
fn a_replaced_adapter_serves_the_next_turn_only_under_reloading() {
    let oda = Fixture::answering();
    add(&oda, "chat-completions", "adapter", &["--replace"]).success();
    let a = listed(&oda, "chat-completions").unwrap()["sha256"].clone();
    let mut processes = [("swapped", reloading(&oda)), ("fixed", oda.sdk())];
    for (session, sdk) in &mut processes {
        assert_eq!(sdk.prompt(session, "One.").answer(), "served by edition A");
    }

    let second = altered(&oda, "adapter", "edition A", "edition B");
    oda.run(&["plugin", "add", "chat-completions", second.to_str().unwrap(), "--replace"]).success();
    let b = listed(&oda, "chat-completions").unwrap()["sha256"].clone();
    assert_ne!(a, b);
    for ((session, sdk), (edition, digest)) in processes.iter_mut().zip([("B", &b), ("A", &a)]) {
        assert_eq!(sdk.prompt(session, "Two.").answer(), format!("served by edition {edition}"));
        let log = oda.log(session);
        let digests = log.all("turn/start").into_iter().map(|start| &start["data"]["plugins"]["chat-completions"]);
        assert_eq!(digests.collect::<Vec<_>>(), [&a, digest]);
    }
}

#[test]
fn a_bad_candidate_leaves_the_old_plugin_serving_and_says_why() {
    let oda = Fixture::answering();
    let file = oda.write(oda.outside.join("wire.wasm"), fs::read(guest("adapter")).unwrap());
    let mut sdk = reloading(oda.config(&format!("plugins.chat-completions.path = {file:?}")));

    oda.write(&file, "half a download");
    assert_eq!(sdk.prompt("main", "One.").answer(), "served by edition A");
    assert_has(&sdk.wait_for_stderr("not WebAssembly"), &["\"chat-completions\""]);

    let sound = oda.read(oda.config_path());
    oda.write(oda.config_path(), "[plugins");
    assert_eq!(sdk.prompt("main", "Two.").answer(), "served by edition A");
    sdk.wait_for_stderr("config.toml");

    oda.write(oda.config_path(), sound);
    fs::copy(altered(&oda, "adapter", "edition A", "edition B"), &file).unwrap();
    assert_eq!(sdk.prompt("main", "Three.").answer(), "served by edition B");
}

#[test]
fn a_tool_and_its_check_come_and_go_together_and_remember_nothing() {
    let oda = Fixture::answering();
    let mut sdk = reloading(&oda);
    assert_eq!(sdk.prompt("main", "check object").answer(), "Done.");

    for _ in 0..2 {
        add(&oda, "guarded", "tool", &[]).success();
        let joined_after = oda.log("main").len() as u64;
        let events = sdk.prompt("main", "check nothing");
        assert!(offers_probe(&oda) && digest_of(&events, "guarded").is_string());
        let finding = error_of(&sdk.prompt("main", "check object"));
        let expected = "invariant violated by \"guarded\": objection to prompt 2 of this instance, which joined at ";
        let joined_at: u64 = finding.strip_prefix(expected).unwrap_or_else(|| panic!("{finding}")).parse().unwrap();
        assert!(joined_at >= joined_after, "{finding}");

        oda.run(&["plugin", "remove", "guarded"]).success();
        let events = sdk.prompt("main", "check object");
        assert_eq!(events.answer(), "Done.");
        assert!(!offers_probe(&oda) && digest_of(&events, "guarded").is_null());
    }
}

#[test]
fn a_running_turn_finishes_on_what_it_began_with() {
    let oda = Fixture::answering();
    add(&oda, "prober", "tool", &[]).success();
    let (mut sdk, gate) = (reloading(&oda), Gate::new());
    oda.mock.push(Reply::empty().and_wait(&gate).and_call("probe", json!({"act": "nothing"})));
    let running = sdk.send_prompt("main", "Probe.");
    gate.wait_until_reached();

    oda.run(&["plugin", "remove", "prober"]).success();
    sdk.prompt("other", "Hello.");
    assert!(!offers_probe(&oda));
    gate.open();
    assert_eq!(sdk.tool_result(&running).ok(), "behaved");
}

#[test]
fn reloading_narrows_a_grant_but_never_widens_one() {
    let oda = Fixture::answering();
    oda.write("notes.txt", "Café at ten.");
    oda.env("PROBE_TOKEN", "for the probe");
    declare(&oda, "prober", "tool", "grants.env = ['PROBE_TOKEN']");
    let mut sdk = reloading(&oda);
    let variable = json!({"act": "variable", "target": "PROBE_TOKEN"});
    sdk.tool("probe", variable.clone()).ok();

    oda.config("plugins.prober.grants = { env = [], workspace = 'read' }");
    sdk.tool("probe", variable).err();
    sdk.tool("probe", json!({"act": "read", "target": "notes.txt"})).err();
    sdk.wait_for_stderr("only after a restart");
}

#[test]
fn a_failed_install_frees_the_name_for_another_try() {
    let oda = Fixture::answering();
    let mut sdk = reloading(&oda);
    declare(&oda, "prober", "tool", "options.describe = 'trap'");
    assert_eq!(sdk.prompt("main", "check object").answer(), "Done.");
    assert_has(&sdk.wait_for_stderr("trapped on request"), &["\"prober\""]);

    oda.config("plugins.prober.options.describe = ''");
    assert_eq!(sdk.tool("probe", json!({"act": "nothing"})).ok(), "behaved");
}

/// The registry's own tests run 1,000 cycles. These pass through sessions and turns too.
#[test]
fn cycles_of_registering_and_releasing_leave_nothing_behind() {
    let oda = Fixture::answering();
    // The model plays no part: the test adapter answers by itself.
    declare(&oda, "chat-completions", "adapter", "");
    let without = oda.read(oda.config_path());
    declare(&oda, "guarded", "tool", "");
    let with = oda.read(oda.config_path());

    let mut sdk = oda.sdk_with(&["sdk", "--reload-plugins", "--ephemeral"], json!({}));
    let pid = sdk.pid();
    let mut cycle = |count: usize| {
        for _ in 0..count {
            for (config, reason) in [(&with, "error"), (&without, "completed")] {
                oda.write(oda.config_path(), config);
                assert_eq!(sdk.prompt("main", "check object").reason()["kind"], reason);
                sdk.call("session/close", json!({"sessionId": "main"}));
            }
        }
        let mappings = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap().lines().count();
        (probe::memory_kib(pid), mappings, probe::descriptors(pid))
    };
    let (before, after) = (cycle(20), cycle(100));
    let is_flat = after.0 < before.0 + 1024 && after.1 < before.1 + 16 && after.2 <= before.2;
    assert!(is_flat, "memory in KiB, mappings and descriptors went from {before:?} to {after:?}");
}
