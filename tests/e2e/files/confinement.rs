//! What the confined modes keep the file tools from doing. Each act is shown to succeed under full access.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::thread;

use oda_tests::{Fixture, KEY, Reply, SESSION, Sdk};
use serde_json::json;

use super::{assert_fails, read, write};

const STORED_KEY: &str = "stored-key-8d1f";

fn sdk_in<'a>(oda: &'a Fixture, mode: &str) -> Sdk<'a> {
    oda.sdk_with(&["sdk", "--mode", mode], json!({}))
}

fn store_key(oda: &Fixture) -> String {
    oda.write(oda.home.join("credentials.toml"), format!("other.api_key = \"{STORED_KEY}\"")).display().to_string()
}

/// Each path is denied under `mode`, which leaves it as it was, and is then written under full access.
#[track_caller]
fn assert_only_full_access_writes(oda: &Fixture, arguments: &[&str], mode: &str, paths: &[&Path]) {
    let start = |mode| oda.sdk_with(&[&["sdk", "--mode", mode], arguments].concat(), json!({}));
    let (mut confined, mut free) = (start(mode), start("danger-full-access"));
    for path in paths {
        let (name, before) = (path.to_str().unwrap(), fs::read(oda.path(path)).ok());
        read(&mut confined, name);
        assert_fails(write(&mut confined, name, "# new"), "FS_DENIED", &[name, "[sandbox: denied]", mode]);
        let edit = json!({"file_path": name, "old_string": "=", "new_string": " =", "replace_all": true});
        assert_fails(confined.tool("edit", edit), "FS_DENIED", &["sandbox_permissions"]);
        assert_eq!(fs::read(oda.path(path)).ok(), before, "{name}");

        free.tool_in("free", "read", json!({"file_path": name}));
        free.tool_in("free", "write", json!({"file_path": name, "content": "# new"})).ok();
        assert_eq!(oda.read(path), "# new");
    }
}

#[test]
fn read_only_writes_nothing() {
    let oda = Fixture::new();
    let existing = oda.write("old.txt", "a=1");
    assert_only_full_access_writes(&oda, &[], "read-only", &[&existing, "new/f".as_ref(), &oda.tmp.join("f")]);
}

#[test]
fn workspace_write_opens_the_temporary_and_the_listed_folders() {
    let oda = Fixture::new();
    let listed = oda.write(oda.outside.join("listed/old"), "").with_file_name("new");
    oda.config(&format!("sandbox.writable = [{:?}]", listed.parent().unwrap()));
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    let mut sdk = oda.sdk();
    for path in [listed, oda.tmp.join("f"), scratch.path().join("f")] {
        write(&mut sdk, path.to_str().unwrap(), "x").ok();
        assert_eq!(oda.read(path), "x");
    }
    assert_fails(write(&mut sdk, "../outside/new/f", "x"), "FS_DENIED", &["sandbox.writable"]);
    assert!(!oda.outside.join("new").exists());
}

#[test]
fn no_path_or_symlink_leads_a_write_outside() {
    let oda = Fixture::new();
    symlink(oda.write(oda.outside.join("existing"), "a=1"), oda.path("to-file")).unwrap();
    symlink(&oda.outside, oda.path("to-folder")).unwrap();
    symlink("../outside/absent", oda.path("dangling")).unwrap();
    let (absolute, sibling) = (oda.outside.join("absolute"), oda.workspace.with_file_name("workspace-2").join("f"));
    let relative = ["../outside/dots", "to-file", "to-folder/new/f", "to-folder/../outside/up", "dangling"];
    let paths = [&[absolute.as_path(), &sibling][..], &relative.map(Path::new)].concat();
    assert_only_full_access_writes(&oda, &[], "workspace-write", &paths);
}

#[test]
fn a_hard_link_does_not_carry_a_write_outside() {
    let oda = Fixture::new();
    let outside = oda.write(oda.outside.join("f"), "old");
    fs::hard_link(&outside, oda.path("f")).unwrap();
    let mut sdk = oda.sdk();
    read(&mut sdk, "f").ok();
    write(&mut sdk, "f", "new").ok();
    assert_eq!((oda.read("f"), oda.read(outside)), ("new".to_owned(), "old".to_owned()));
}

#[test]
fn odas_own_files_are_protected_even_inside_the_workspace() {
    let oda = Fixture::new();
    let config = oda.write(".oda/config.toml", oda.read(oda.config_path()));
    let patch = oda.write("patch.toml", "retry.max_retries = 1");
    oda.env("ODA_HOME", oda.path(".oda")).env("ODA_SESSIONS_DIR", oda.tmp.join("store"));
    let paths =
        [&config, &patch, Path::new(".oda/cache/code"), Path::new(".oda/AGENTS.md"), &oda.tmp.join("store/x/f")];
    assert_only_full_access_writes(&oda, &["--patch", patch.to_str().unwrap()], "workspace-write", &paths);
}

#[test]
fn a_repositorys_hooks_and_configuration_are_protected() {
    let oda = Fixture::new();
    assert!(oda.program("git").args(["init", "--quiet"]).status().unwrap().success());
    symlink(".git/hooks", oda.path("hooks")).unwrap();
    let paths = [
        ".git/config",
        ".git/hooks/pre-commit",
        "hooks/pre-push",
        "nested/.git/hooks/pre-commit",
        ".git/config.worktree",
        ".git/commondir",
        ".git/modules/deps/lib/hooks/pre-commit",
        ".git/modules/lib/config",
        ".git/modules/lib/modules/inner/config.worktree",
        ".git/worktrees/linked/commondir",
        ".git/worktrees/linked/config.worktree",
        "lib/.git",
    ];
    assert_only_full_access_writes(&oda, &[], "workspace-write", &paths.map(Path::new));
}

#[test]
fn credentials_cannot_be_read_or_searched() {
    let oda = Fixture::new();
    let credentials = store_key(&oda);
    symlink(&credentials, oda.path("soft")).unwrap();
    fs::hard_link(&credentials, oda.path("hard")).unwrap();
    let places = [&credentials, "soft", "hard", "/proc/self/environ", "/proc/thread-self/environ"];

    for mode in ["read-only", "workspace-write"] {
        let mut sdk = sdk_in(&oda, mode);
        for path in places {
            assert_fails(sdk.tool_in(mode, "read", json!({"file_path": path})), "FS_DENIED", &["credentials", mode]);
            assert_fails(sdk.tool_in(mode, "grep", json!({"pattern": ".", "path": path})), "FS_DENIED", &[]);
        }
        for folder in [&oda.home, &oda.workspace] {
            let found = sdk.tool_in(mode, "grep", json!({"pattern": "stored-key-.{4}\"", "path": folder})).ok();
            assert_eq!(found, "Found 0 matches.\n[1 path could not be searched]");
        }
        let other = oda.write(oda.outside.join("notes"), "open");
        assert!(sdk.tool_in(mode, "read", json!({"file_path": other})).ok().contains("open"));
    }
    assert!(oda.mock.requests().iter().all(|request| !request.mentions(STORED_KEY) && !request.mentions(KEY)));

    let mut free = sdk_in(&oda, "danger-full-access");
    for path in &places[..3] {
        assert!(read(&mut free, path).ok().contains(STORED_KEY));
    }
    assert!(free.tool("grep", json!({"pattern": "stored-key"})).ok().contains(STORED_KEY));
    // The policy lets it through; an environment is full of NULs.
    assert_fails(read(&mut free, "/proc/self/environ"), "TOOL_FAILED", &["binary"]);
}

#[test]
fn swapping_a_folder_for_a_symlink_wins_no_race() {
    let oda = Fixture::new();
    store_key(&oda);
    let calls = |n| {
        Reply::call("write", json!({"file_path": format!("door/planted-{n}"), "content": "x"}))
            .and_call("read", json!({"file_path": "door/credentials.toml"}))
            .and_call("grep", json!({"pattern": "stored-key-.{4}\""}))
    };
    oda.mock.script((0..60).map(calls).chain([Reply::text("Done.")]));
    oda.write("room/credentials.toml", "harmless");
    symlink(&oda.home, oda.path("link")).unwrap();

    let mut sdk = oda.sdk();
    let events = thread::scope(|scope| {
        let turn = scope.spawn(|| sdk.prompt(SESSION, "Go."));
        while !turn.is_finished() {
            for thing in ["room", "link"] {
                // A write may have created the folder while the name was free.
                if fs::rename(oda.path(thing), oda.path("door")).is_ok() {
                    thread::yield_now();
                    fs::rename(oda.path("door"), oda.path(thing)).unwrap();
                } else {
                    fs::remove_dir_all(oda.path("door")).ok();
                }
            }
        }
        turn.join().unwrap()
    });

    assert_eq!(events.tool_results().len(), 180);
    assert!(events.tool_results().iter().all(|result| !result.text.contains(STORED_KEY)));
    let mut names = fs::read_dir(&oda.home).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(names.all(|name| !name.to_string_lossy().contains("planted")));
}

#[test]
fn an_approval_shows_the_diff_and_covers_one_call() {
    let oda = Fixture::new();
    let path = oda.write(oda.outside.join("f"), "old\n");
    let mut wider = json!({"file_path": path, "old_string": "old", "new_string": "new"});
    wider["sandbox_permissions"] = json!("danger-full-access");
    wider["justification"] = json!("The file lies outside.");
    oda.mock.script([
        Reply::call("read", json!({"file_path": path})),
        Reply::call("edit", wider),
        Reply::call("write", json!({"file_path": path, "content": "later"})),
        Reply::text("Done."),
    ]);

    let mut acp = oda.client(&["acp"]);
    acp.call("initialize", json!({"protocolVersion": 1}));
    let session = acp.call("session/new", json!({"cwd": oda.workspace, "mcpServers": []}))["sessionId"].take();
    let prompt = acp.send("session/prompt", json!({"sessionId": session, "prompt": [{"type": "text", "text": "Go."}]}));
    let question = acp.wait_for_method("session/request_permission");
    let diff = json!({"type": "diff", "path": path, "oldText": "old\n", "newText": "new\n"});
    assert!(question["params"]["toolCall"]["content"].as_array().unwrap().contains(&diff), "{question}");
    assert_eq!(oda.read(&path), "old\n");

    acp.reply(&question, json!({"outcome": {"outcome": "selected", "optionId": "allow-once"}}));
    assert_eq!(acp.response(&prompt)["result"]["stopReason"], "end_turn");
    assert_eq!(oda.read(&path), "new\n");
    assert!(oda.mock.last_request().tool_results()[2].contains("[sandbox: denied]"));
}
