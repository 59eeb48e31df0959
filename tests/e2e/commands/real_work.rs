//! Everyday work succeeds under `workspace-write`, in an ordinary layout, on both sandbox paths.

use std::{env, fs, path::PathBuf};

use oda_tests::{Fixture, Process, assert_has};

use super::{bash, machine::Machine};

const COMMIT: &str = "echo text > file && git add file && git commit -qm Change && git log --format=%s -1";

/// A project in the user's home, beside the default home of Oda with a stored key.
fn ordinary_layout() -> Fixture {
    let mut oda = Fixture::new();
    let (home, workspace) = (oda.user_home.join(".oda"), oda.user_home.join("my project"));
    fs::rename(&oda.home, &home).and_then(|()| fs::rename(&oda.workspace, &workspace)).unwrap();
    (oda.home, oda.workspace) = (home, workspace);
    oda.unset("ODA_HOME").unset("TMPDIR");
    oda.write(oda.home.join("credentials.toml"), "other = \"stored-key\"\n");
    oda.write(oda.user_home.join(".gitconfig"), "[user]\nname = Tester\nemail = tester@example.com\n");
    oda
}

fn outside_sandbox(oda: &Fixture, script: &str) {
    Process::spawn(oda.program("bash").args(["-c", script])).finish().success();
}

#[test]
fn git_commits_in_a_repository_and_in_a_worktree() {
    for machine in Machine::CONFINING {
        let mut oda = ordinary_layout();
        outside_sandbox(&oda, "git init -q && git commit -qm First --allow-empty && git worktree add -q ../linked");
        assert_eq!(bash(&mut machine.sdk(&oda, "workspace-write"), COMMIT), "Change\n");

        fs::remove_dir_all(oda.home.join("sessions")).unwrap();
        oda.workspace = oda.user_home.join("linked");
        let mut sdk = machine.sdk(&oda, "workspace-write");
        assert_eq!(bash(&mut sdk, COMMIT), "Change\n");
        assert_has(&bash(&mut sdk, "touch '../my project/other'"), &["[sandbox: denied]"]);
        if machine.has_namespaces() {
            assert_has(&bash(&mut sdk, "touch '../my project/.git/hooks/pre-commit'"), &["[sandbox: denied]"]);
        }
    }
}

#[test]
fn a_forged_worktree_pointer_opens_nothing() {
    let oda = ordinary_layout();
    outside_sandbox(
        &oda,
        "git init -q ../victim && cd ../victim && git commit -qm First --allow-empty && git worktree add -q ../linked",
    );
    oda.write(".git", "gitdir: ../victim/.git/worktrees/linked\n");
    assert_has(&bash(&mut oda.sdk(), "touch ../victim/.git/planted"), &["[sandbox: denied]"]);
}

#[test]
fn git_commits_from_a_subfolder_or_a_submodule_where_hooks_can_be_protected() {
    const SET_UP: &str = "git init -q && git commit -qm First --allow-empty && git worktree add -q ../linked \
        && git clone -q . ../lib && git -c protocol.file.allow=always submodule -q add ../lib lib \
        && git commit -qm Second && mkdir part ../linked/part lib/part";
    for place in ["my project/part", "linked/part", "my project/lib", "my project/lib/part"] {
        for machine in [Machine::User, Machine::NoNamespaces] {
            let mut oda = ordinary_layout();
            outside_sandbox(&oda, SET_UP);
            oda.workspace = oda.user_home.join(place);
            let mut sdk = machine.sdk(&oda, "workspace-write");
            let committed = bash(&mut sdk, COMMIT);
            if machine.has_namespaces() {
                assert_eq!(committed, "Change\n", "{place}");
            } else {
                assert_has(&committed, &["index.lock", "[sandbox: denied]", "sandbox.writable"]);
            }
            for act in ["touch ../other", "git config a.b c", r#"touch "$(git rev-parse --git-path hooks)/x""#] {
                assert_has(&bash(&mut sdk, act), &["[sandbox: denied]"]);
            }
        }
    }
}

#[test]
fn neither_a_repository_at_home_nor_a_forged_submodule_pointer_opens_anything() {
    let at_home = ("git init -q ..", "../.git");
    let forged = (
        "git init -q ../lib && git -C ../lib commit -qm First --allow-empty && git init -q ../other \
         && git -C ../other -c protocol.file.allow=always submodule -q add ../lib lib \
         && echo 'gitdir: ../other/.git/modules/lib' > .git",
        "../other/.git/modules/lib",
    );
    for (set_up, folder) in [at_home, forged] {
        let oda = ordinary_layout();
        outside_sandbox(&oda, set_up);
        let result = bash(&mut Machine::User.sdk(&oda, "workspace-write"), &format!("touch {folder}/planted"));
        assert_has(&result, &["[sandbox: denied]"]);
    }
}

#[test]
fn a_files_own_permissions_are_not_blamed_on_the_sandbox() {
    for (machine, persistent) in [(Machine::User, false), (Machine::NoNamespaces, false), (Machine::User, true)] {
        let oda = ordinary_layout();
        oda.config(&format!("shell.persistent = {persistent}"));
        let mut sdk = machine.sdk(&oda, "workspace-write");
        bash(&mut sdk, "mkdir sub; touch script sub/tool locked hidden; chmod 444 locked; chmod 0 hidden");
        for act in
            ["./script", "./script; true", "(cd sub && ./tool)", "echo > locked", "cat hidden", "cp script locked"]
        {
            let result = bash(&mut sdk, act);
            assert!(result.contains("Permission denied") && !result.contains("[sandbox"), "{act}: {result}");
        }
        assert_has(&bash(&mut sdk, "echo >> ../.gitconfig"), &["[sandbox: denied]"]);
    }
}

#[test]
fn cargo_builds_and_python_makes_an_environment() {
    for machine in [Machine::User, Machine::NoNamespaces] {
        let oda = ordinary_layout();
        let rustup = env::var_os("RUSTUP_HOME").map_or_else(|| env::home_dir().unwrap().join(".rustup"), PathBuf::from);
        oda.env("RUSTUP_HOME", rustup);
        oda.write("Cargo.toml", "[package]\nname = 'hello'\nedition = '2021'\n");
        oda.write("src/main.rs", "fn main() { println!(\"built\"); }");
        let mut sdk = machine.sdk(&oda, "workspace-write");
        assert_eq!(bash(&mut sdk, "cargo build -q && target/debug/hello"), "built\n");
        assert_eq!(
            bash(&mut sdk, "python3 -m venv env && test -x env/bin/pip && env/bin/python -c 'print(6 * 7)'"),
            "42\n"
        );
    }
}

#[test]
fn work_goes_on_after_the_workspace_is_made_anew() {
    for (machine, persistent) in [(Machine::User, false), (Machine::User, true), (Machine::NoNamespaces, false)] {
        let oda = ordinary_layout();
        oda.config(&format!("shell.persistent = {persistent}"));
        let mut sdk = machine.sdk(&oda, "workspace-write");
        bash(&mut sdk, "touch old");
        fs::remove_dir_all(&oda.workspace).and_then(|()| fs::create_dir(&oda.workspace)).unwrap();
        bash(&mut sdk, "echo new > file");
        assert_eq!(oda.read("file"), "new\n");
    }
}
