//! A model gets no more out of a plugin by choosing a sub-agent's folder, or by changing a file that is reloaded.

use std::fs;

use oda_tests::{Fixture, Reply, SESSION, assert_has, guest};
use serde_json::json;

use super::{altered, declare};

#[test]
fn the_folder_of_a_sub_agent_does_not_widen_a_workspace_grant() {
    let oda = Fixture::answering();
    declare(&oda, "prober", "tool", "grants.workspace = 'read'");
    let inside = oda.write("notes.txt", "Café at ten.");
    let outside = oda.write(oda.outside.join("secret.txt"), "not for plugins");
    let targets = [&inside, &outside, outside.strip_prefix("/").unwrap()];
    let read = |reply: Reply, target| reply.and_call("probe", json!({"act": "read", "target": target}));
    oda.mock.push_when(|request| request.fresh_mentions("Read them"), targets.into_iter().fold(Reply::empty(), read));

    let mut sdk = oda.sdk();
    sdk.tool("subagent", json!({"description": "a part", "prompt": "Read them", "cwd": "/"})).ok();
    let started = sdk.wait_for_method("subagent.started");
    let results = oda.log(started["params"]["childSessionId"].as_str().unwrap()).tool_results();
    let [inside, absolute, relative] = results.try_into().unwrap();
    assert_eq!(inside.ok(), "Café at ten.");
    assert!(!(absolute.err() + &relative.err()).contains("not for plugins"));
}

#[test]
fn an_unpinned_file_declared_after_the_start_is_read_again_only_when_its_entry_changes() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk_with(&["sdk", "--reload-plugins"], json!({}));
    let file = oda.write("wire.wasm", fs::read(guest("adapter")).unwrap());
    oda.config(&format!("plugins.chat-completions.path = {file:?}"));
    assert_eq!(sdk.prompt(SESSION, "One.").answer(), "served by edition A");

    fs::copy(altered(&oda, "adapter", "edition A", "edition B"), &file).unwrap();
    assert_eq!(sdk.prompt(SESSION, "Two.").answer(), "served by edition A");
    oda.config("plugins.chat-completions.limits.call_ms = 60000");
    assert_eq!(sdk.prompt(SESSION, "Three.").answer(), "served by edition B");
}

#[test]
fn a_candidate_of_another_kind_leaves_the_old_plugin_serving() {
    let oda = Fixture::new();
    declare(&oda, "chat-completions", "adapter", "");
    let mut sdk = oda.sdk_with(&["sdk", "--reload-plugins"], json!({}));
    declare(&oda, "chat-completions", "tool", "");
    assert_eq!(sdk.prompt(SESSION, "One.").answer(), "served by edition A");
    assert_has(&sdk.wait_for_stderr("candidate of the kind tool"), &["\"chat-completions\" is of the kind adapter"]);
}
