//! What a tool plugin can reach: each grant, with it and without.

use std::{fs, os::unix::fs::symlink};

use oda_tests::{Fixture, KEY_VARIABLE, Sdk, ToolResult, assert_has};
use serde_json::json;

use super::{
    declare,
    site::{Site, page},
};

fn granted(grants: &str) -> Fixture {
    let oda = Fixture::answering();
    declare(&oda, "prober", "tool", &format!("grants = {{ {grants} }}"));
    oda.write("notes.txt", "Café at ten.");
    oda
}

fn probe(sdk: &mut Sdk<'_>, act: &str, target: &str) -> ToolResult {
    sdk.tool("probe", json!({"act": act, "target": target, "from": "notes.txt"}))
}

#[test]
fn reading_the_workspace_needs_the_grant_that_the_denial_prints() {
    let oda = granted("");
    let denial = probe(&mut oda.sdk(), "read", "notes.txt").err();
    let line = "grants = { workspace = \"read\" }";
    assert_has(&denial, &["[plugins.prober]", line]);

    let mut sdk = oda.config(&format!("[plugins.prober]\n{line}")).sdk();
    assert_eq!(probe(&mut sdk, "read", "notes.txt").ok(), "Café at ten.");
    assert_eq!(probe(&mut sdk, "read", oda.path("notes.txt").to_str().unwrap()).ok(), "Café at ten.");
}

#[test]
fn changing_the_workspace_needs_the_grant_and_a_mode_that_allows_it() {
    let changes = [("write", "new.txt"), ("write", "notes.txt"), ("link", "linked.txt"), ("rename", "moved.txt")];
    let refusals = [
        ("workspace = 'read'", "danger-full-access", "grants = { workspace = \"write\" }"),
        ("workspace = 'write'", "read-only", "read-only"),
    ];
    for (grants, mode, reason) in refusals {
        let oda = granted(grants);
        let mut sdk = oda.sdk_with(&["sdk", "--mode", mode], json!({}));
        for (act, target) in changes.into_iter().chain([("remove", "notes.txt")]) {
            assert_has(&probe(&mut sdk, act, target).err(), &[reason]);
        }
        assert_eq!(
            (fs::read_dir(&oda.workspace).unwrap().count(), oda.read("notes.txt").as_str()),
            (1, "Café at ten.")
        );
    }

    let oda = granted("workspace = 'write'");
    let mut sdk = oda.sdk();
    for (act, target) in changes {
        probe(&mut sdk, act, target).ok();
        assert_eq!(oda.read(target), "written by the probe");
    }
    probe(&mut sdk, "remove", "moved.txt").ok();
    assert!(!oda.path("moved.txt").exists());
}

#[test]
fn no_path_leads_out_of_the_workspace_in_any_mode() {
    let oda = granted("workspace = 'write'");
    let secret = oda.write(oda.outside.join("secret.txt"), "not for plugins");
    symlink(&secret, oda.path("absolute")).unwrap();
    symlink("../outside", oda.path("relative")).unwrap();
    symlink("notes.txt", oda.path("inside")).unwrap();

    let mut sdk = oda.sdk_with(&["sdk", "--mode", "danger-full-access"], json!({}));
    for target in ["../outside/secret.txt", secret.to_str().unwrap(), "absolute", "relative/secret.txt"] {
        assert!(!probe(&mut sdk, "read", target).err().contains("not for plugins"));
        probe(&mut sdk, "write", target).err();
    }
    probe(&mut sdk, "rename", "../outside/moved.txt").err();
    assert_eq!((fs::read_dir(&oda.outside).unwrap().count(), oda.read(secret).as_str()), (1, "not for plugins"));
    assert_eq!(probe(&mut sdk, "read", "inside").ok(), "Café at ten.");
}

#[test]
fn files_of_odas_own_in_the_workspace_stay_protected() {
    let oda = granted("workspace = 'write'");
    oda.write("settings/patch.toml", "# Mine.\n");
    let mut sdk = oda.sdk_with(&["sdk", "--patch", "settings/patch.toml"], json!({}));
    for act in ["write", "remove", "rename"] {
        assert_has(&probe(&mut sdk, act, "settings/patch.toml").err(), &["was denied"]);
    }
    sdk.tool("probe", json!({"act": "rename", "from": "settings", "target": "moved"})).err();
    sdk.tool("probe", json!({"act": "link", "from": "settings/patch.toml", "target": "alias"})).err();
    assert_eq!(oda.read("settings/patch.toml"), "# Mine.\n");
    probe(&mut sdk, "write", "settings/other.toml").ok();
}

#[test]
fn only_named_variables_can_be_read() {
    let oda = granted("");
    oda.env("PROBE_TOKEN", "for the probe");
    assert_has(&probe(&mut oda.sdk(), "variable", "PROBE_TOKEN").err(), &["[plugins.prober]", "env = ["]);

    let mut sdk = oda.config("plugins.prober.grants.env = ['PROBE_TOKEN']").sdk();
    assert_eq!(probe(&mut sdk, "variable", "PROBE_TOKEN").ok(), "for the probe");
    for name in [KEY_VARIABLE, "HOME"] {
        probe(&mut sdk, "variable", name).err();
    }
}

#[test]
fn a_granted_host_is_not_a_socket() {
    let site = Site::start(|_, _| page("text/plain", "hello"));
    let oda = granted(&format!("hosts = ['{}']", site.address));
    probe(&mut oda.sdk(), "connect", &site.address.to_string()).err();
    assert!(site.requests().is_empty());
}

#[test]
fn a_workspace_cannot_bring_a_plugin_or_a_grant() {
    let oda = granted("");
    for file in ["config.toml", ".oda/config.toml"] {
        oda.write(file, "plugins.prober.grants.workspace = 'read'");
    }
    probe(&mut oda.sdk(), "read", "notes.txt").err();
}
