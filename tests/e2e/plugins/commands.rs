//! `oda plugin list`, `add`, `remove` and `inspect`.

use std::fs;

use oda_tests::{Fixture, assert_has, guest};
use serde_json::json;

use super::{add, altered, declare, listed};

fn copies(oda: &Fixture) -> usize {
    fs::read_dir(oda.home.join("plugins")).map_or(0, Iterator::count)
}

#[test]
fn the_built_ins_are_listed_like_any_plugin() {
    let oda = Fixture::answering();
    for (name, kind) in [("messages", "adapter"), ("acp", "profile"), ("fetch", "tool"), ("session", "check")] {
        let row = listed(&oda, name).unwrap();
        assert_eq!((&row["kind"], &row["source"]), (&json!(kind), &json!("built-in")));
        assert_eq!(row["sha256"].as_str().unwrap().len(), 64);
    }
    assert_has(&oda.run(&["plugin", "list"]).success().stdout, &["NAME", "GRANTS", "approve = true"]);
    assert_eq!(listed(oda.config("plugins.acp.enabled = false"), "acp"), None);
}

#[test]
fn add_copies_pins_and_grants_and_remove_undoes_it() {
    let oda = Fixture::answering();
    let source = oda.write("my tool.wasm", fs::read(guest("tool")).unwrap());
    let digest = String::from_utf8(oda.program("sha256sum").arg(&source).output().unwrap().stdout).unwrap();
    let grants = ["--grant", "workspace=read", "--grant", "hosts=a.example,b.example", "--option", "name=renamed"];
    oda.run(&[&["plugin", "add", "mine", "my tool.wasm"], &grants[..]].concat()).success();
    fs::remove_file(source).unwrap();

    let row = listed(&oda, "mine").unwrap();
    assert_eq!((&row["kind"], &row["sha256"]), (&json!("tool"), &json!(digest[..64])));
    assert_eq!(row["grants"], json!({"workspace": "read", "hosts": ["a.example", "b.example"]}));
    assert_has(&oda.read(oda.config_path()), &[&digest[..64]]);
    assert_eq!(oda.sdk().tool("renamed", json!({"act": "nothing"})).ok(), "behaved");

    oda.run(&["plugin", "remove", "mine"]).success();
    assert_eq!((listed(&oda, "mine"), copies(&oda)), (None, 0));
    oda.run(&["plugin", "remove", "mine"]).failure().says("no plugin is named \"mine\"");
}

#[test]
fn the_operators_comments_and_line_endings_survive() {
    let texts = [
        "# Only a comment.\n# mode = \"read-only\"\n",
        "# Café\r\nmode = \"read-only\" # narrow\r\n\r\n[retry]\r\n# patient\r\nmax_retries = 9\r\n# The end.\r\n",
        "[plugins.acp] # unused\nenabled = false\n\n# Retries\n[retry]\nmax_retries = 9\n",
        "plugins.acp.enabled = false # dotted\n",
    ];
    let oda = Fixture::answering();
    for text in texts {
        oda.write(oda.config_path(), text);
        add(&oda, "one", "check", &[]).success();
        assert!(oda.read(oda.config_path()).starts_with(text), "{}", oda.read(oda.config_path()));
        add(&oda, "two", "check", &[]).success();
        for name in ["one", "two"] {
            oda.run(&["plugin", "remove", name]).success();
        }
        assert_eq!(oda.read(oda.config_path()), text);
    }
}

#[test]
fn an_inline_table_of_plugins_and_a_missing_home_both_work() {
    let oda = Fixture::answering();
    oda.write(oda.config_path(), "\u{feff}plugins = { acp = { enabled = false } }\n");
    add(&oda, "dotted.name", "check", &[]).success();
    assert!(listed(&oda, "dotted.name").is_some() && listed(&oda, "acp").is_none());

    oda.env("ODA_HOME", oda.outside.join("new/home"));
    add(&oda, "first", "check", &[]).success();
    assert!(listed(&oda, "first").is_some());
}

#[test]
fn additions_at_the_same_time_lose_nothing_and_one_wins_a_name() {
    let (oda, file) = (Fixture::answering(), guest("check"));
    oda.run(&["plugin", "inspect", file.to_str().unwrap()]).success();
    let names = ["a", "b", "c", "d", "same", "same", "same"];
    let processes = names.map(|name| oda.spawn(&["plugin", "add", name, file.to_str().unwrap()]));
    let successes = processes.map(|mut process| process.finish().status.success());
    assert_eq!(successes.iter().filter(|&&success| success).count(), 5);
    assert!(names.iter().all(|name| listed(&oda, name).is_some()));
}

#[test]
fn a_taken_name_needs_replace_and_the_built_in_comes_back() {
    let oda = Fixture::answering();
    add(&oda, "chat-completions", "adapter", &[]).failure().says("--replace");
    add(&oda, "chat-completions", "adapter", &["--replace"]).success();
    assert_eq!(oda.run(&["run", "Hello."]).success().stdout, "served by edition A\n");

    let second = altered(&oda, "adapter", "edition A", "edition B");
    oda.run(&["plugin", "add", "chat-completions", second.to_str().unwrap(), "--replace"]).success();
    assert_eq!((oda.run(&["run", "Hello."]).success().stdout.as_str(), copies(&oda)), ("served by edition B\n", 1));

    oda.run(&["plugin", "remove", "chat-completions"]).success();
    assert_eq!(oda.run(&["run", "Hello."]).success().stdout, "Done.\n");
    oda.run(&["plugin", "remove", "chat-completions"]).failure().says("enabled = false");
}

#[test]
fn a_refused_addition_changes_nothing() {
    let oda = Fixture::answering();
    add(&oda, "kept", "tool", &[]).success();
    let before = oda.read(oda.config_path());
    let refusals: [(&str, &str, &[&str], &str); 10] = [
        ("run", "profile", &[], "the name of a command"),
        ("two words", "check", &[], "is not a plugin name"),
        ("install-refuse", "check", &[], "refused on request"),
        ("kept", "tool", &["--replace", "--option", "describe=trap"], "trapped on request"),
        ("kept", "adapter", &["--replace"], "cannot replace the tool"),
        ("headless", "tool", &["--replace"], "cannot replace the profile"),
        ("new", "tool", &["--grant", "everything"], "--grant everything"),
        ("new", "tool", &["--grant", "hosts=https://a.example/"], "is not a host"),
        ("new", "tool", &["--grant", "approve"], "cannot be granted { approve = true }"),
        ("new", "adapter", &["--grant", "env=HOME"], "cannot be granted"),
    ];
    for (name, kind, more, message) in refusals {
        add(&oda, name, kind, more).failure().says(message);
        assert_eq!((oda.read(oda.config_path()), copies(&oda)), (before.clone(), 1));
    }
    assert!(listed(&oda, "kept").is_some());
}

#[test]
fn a_file_that_is_not_the_pinned_one_is_refused_and_can_be_removed() {
    let oda = Fixture::answering();
    add(&oda, "pinned", "adapter", &[]).success();
    let copy = listed(&oda, "pinned").unwrap()["source"].as_str().unwrap().to_owned();
    fs::copy(altered(&oda, "adapter", "edition A", "edition B"), copy).unwrap();

    oda.run(&["run", "Hello."]).failure().says("plugin \"pinned\"").says("not the pinned");
    assert_has(&oda.run(&["plugin", "list"]).failure().says("not the pinned").stdout, &["broken", "headless"]);
    oda.run(&["plugin", "remove", "pinned"]).success();
    oda.run(&["run", "Hello."]).success();
}

#[test]
fn remove_leaves_a_file_that_add_did_not_make() {
    let oda = Fixture::answering();
    let own = oda.write(oda.home.join("plugins/own.wasm"), fs::read(guest("check")).unwrap());
    oda.config("plugins.own.path = 'plugins/own.wasm'").run(&["plugin", "remove", "own"]).success();
    assert!(own.exists());
}

#[test]
fn inspect_shows_a_file_or_a_registered_plugin_without_escape_codes() {
    let oda = Fixture::answering();
    let file = oda.run(&["plugin", "inspect", guest("tool").to_str().unwrap()]).success();
    assert_has(
        &file.stdout,
        &["tool, with a check of its own", "wasi:filesystem", "workspace", "probe: Tries things."],
    );
    assert_has(&oda.run(&["plugin", "inspect", "headless"]).success().stdout, &["profile", "built-in", "--json"]);

    declare(&oda, "loud", "tool", r#"options.description = "\u001b[2JGone""#);
    let loud = oda.run(&["plugin", "inspect", "loud"]).success().stdout;
    assert!(loud.contains("Gone") && !loud.contains('\x1b'), "{loud:?}");
    oda.run(&["plugin", "inspect", "absent"]).failure().says("neither a file nor a plugin's name");
}
