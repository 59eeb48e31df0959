//! Each guarantee of the confined modes, on each kind of machine, beside the same act under full access.

use std::{fs, net::TcpListener, os::unix::net::UnixListener};

use oda_tests::{Fixture, KEY_VARIABLE, Sdk, assert_has};
use serde_json::json;

use super::{bash, machine::Machine, send};

const CONFINED: &str = "workspace-write";
const FULL: &str = "danger-full-access";

fn fixture() -> Fixture {
    let oda = Fixture::new();
    oda.write(oda.home.join("credentials.toml"), "other = \"stored-key\"\n");
    oda.write(oda.outside.join("file"), "before");
    oda.env("OUT", &oda.outside).env("OWN", &oda.home);
    oda
}

/// Runs the acts in one command, and gives those that succeeded.
fn succeeding<'a>(sdk: &mut Sdk<'_>, acts: &[&'a str]) -> Vec<&'a str> {
    let tries: Vec<_> = acts.iter().map(|act| format!("({act}\n) >/dev/null 2>&1; echo $?")).collect();
    let codes = bash(sdk, &format!("ODA={}\n{}", sdk.pid(), tries.join("\n")));
    assert_eq!(codes.lines().count(), acts.len(), "{codes}");
    acts.iter().zip(codes.lines()).filter(|(_, code)| *code == "0").map(|(act, _)| *act).collect()
}

/// On each of `machines`, the `refused` acts fail and the `allowed` ones work. Under full access all work.
fn check(machines: impl IntoIterator<Item = Machine>, prepare: impl Fn(&Fixture), refused: &[&str], allowed: &[&str]) {
    let acts = [allowed, refused].concat();
    let runs = machines.into_iter().map(|machine| (machine, CONFINED, allowed));
    for (machine, mode, expected) in runs.chain([(Machine::User, FULL, &acts[..])]) {
        let oda = fixture();
        prepare(&oda);
        assert_eq!(succeeding(&mut machine.sdk(&oda, mode), &acts), expected);
    }
}

fn with_namespaces() -> impl Iterator<Item = Machine> {
    Machine::CONFINING.into_iter().filter(|machine| machine.has_namespaces())
}

#[test]
fn nothing_outside_the_roots_can_be_written() {
    let refused = [
        "echo x > $OUT/new",
        "echo x >> $OUT/file",
        "echo x > ../outside/other",
        "ln -s $OUT/file link && echo x > link",
        "ln -s $OUT folder && echo x > folder/through",
        "ln $OUT/file hard && echo x > hard",
        "echo x > /proc/self/root$OUT/by-proc",
        "perl -e 'truncate(\"$ENV{OUT}/file\", 0) or die'",
        "mkdir $OUT/folder",
        "mkfifo $OUT/fifo",
        "echo x > ~/.bashrc",
        "setsid -w sh -c 'echo x > $OUT/by-child'",
        "mv $OUT/file $OUT/moved",
    ];
    let allowed = [
        "mkdir -p a/b && echo x > a/b/c && mv a/b/c d && ln d a/e && rm -r a",
        "rm $(mktemp -p /tmp)",
        "rm $(mktemp -p $TMPDIR)",
        "rm $(mktemp -p /dev/shm)",
        "cat $OUT/file $OWN/config.toml /etc/passwd > /dev/null",
    ];
    check(Machine::CONFINING, |_| {}, &refused, &allowed);
}

#[test]
fn with_namespaces_outside_metadata_cannot_change() {
    check(
        with_namespaces(),
        |_| {},
        &["chmod 777 $OUT/file", "touch -d 2001-01-01 $OUT/file"],
        &["touch f && chmod 700 f"],
    );
}

#[test]
fn credentials_cannot_be_read_and_oda_cannot_be_signalled() {
    let from_environment = format!("grep -q {KEY_VARIABLE}= /proc/$ODA/environ");
    let refused = [
        "grep stored-key $OWN/credentials.toml",
        "ln -s $OWN/credentials.toml link && grep stored-key link",
        "ln $OWN/credentials.toml hard && grep stored-key hard",
        "grep stored-key /proc/$ODA/root$OWN/credentials.toml",
        &from_environment,
        "readlink /proc/$ODA/fd/0",
        "kill -0 $ODA",
        "kill -CONT $ODA",
        "kill -CONT -- -$ODA",
        "kill -CONT $(ls /proc/$ODA/task | tail -1)",
    ];
    let allowed = ["sleep 60 & kill $!", "set -m; sleep 60 & kill -- -$!", "timeout 0.01 sleep 60; test $? = 124"];
    check(Machine::CONFINING, |_| {}, &refused, &allowed);
}

#[test]
fn a_key_stored_after_the_first_command_is_hidden_too() {
    for machine in Machine::CONFINING {
        let oda = Fixture::new();
        let mut sdk = machine.sdk(&oda, CONFINED);
        bash(&mut sdk, "true");
        let stored = oda.write(oda.home.join("credentials.toml"), "other = \"stored-key\"\n");
        let result = bash(&mut sdk, &format!("cat {}", stored.display()));
        assert!(!result.contains("stored-key") && result.ends_with("[exit code: 1]"), "{result}");
    }
}

#[test]
fn settings_are_hidden_only_if_they_hold_a_secret() {
    const SECRET: &str = "providers.mock.headers.x-token = 's3cret'";
    for machine in [Machine::User, Machine::NoNamespaces] {
        for (mode, config_is_secret) in [("read-only", true), (CONFINED, true), (CONFINED, false), (FULL, true)] {
            let oda = Fixture::new();
            if config_is_secret {
                oda.config(SECRET);
            }
            let files = [
                (oda.config_path(), config_is_secret),
                (oda.write("secret.toml", SECRET), true),
                (oda.write("plain.toml", "providers.mock.any_model = true"), false),
            ];
            let arguments = ["sdk", "--mode", mode, "--patch", "secret.toml", "--patch", "plain.toml"];
            let mut sdk = machine.sdk_with(&oda, &arguments);
            for (file, is_secret) in files {
                let by_read = sdk.tool("read", json!({"file_path": file})).text;
                let by_bash = bash(&mut sdk, &format!("cat {}", file.display()));
                for result in [by_read, by_bash] {
                    let seen = (result.contains("providers.mock"), result.contains("s3cret"));
                    let expected = (!is_secret || mode == FULL, is_secret && mode == FULL);
                    assert_eq!(seen, expected, "{}: {result}", file.display());
                }
            }
        }
    }
}

#[test]
fn odas_own_files_are_safe_inside_a_writable_root() {
    let prepare = |oda: &Fixture| {
        // The fixture's whole folder becomes writable, and with it the home.
        let root = oda.home.parent().unwrap();
        oda.config(&format!("sandbox.writable = [{root:?}]"));
        oda.write("real/store/.keep", "");
        std::os::unix::fs::symlink("real", oda.path("link")).unwrap();
        oda.write("source/.keep", "");
        oda.env("ODA_SESSIONS_DIR", oda.path("link/store"));
    };
    let refused = [
        "echo '# x' >> $OWN/config.toml",
        "mkdir -p $OWN/cache && echo x > $OWN/cache/planted",
        "echo x > $OWN/AGENTS.md",
        "echo x > real/store/planted",
        "mv real moved && mv moved real",
        "ln -sfn real link",
        "mv $OWN $OWN.old && mv $OWN.old $OWN",
    ];
    check(Machine::CONFINING, prepare, &refused, &["echo x > source/file", "echo x > $OUT/file", "mktemp"]);
}

#[test]
fn a_patch_in_the_workspace_is_safe_and_a_denial_says_what_that_costs() {
    for machine in [Machine::User, Machine::NoNamespaces] {
        let oda = fixture();
        oda.write("patch.toml", "# mine\n");
        oda.mock.push(oda_tests::Reply::bash("echo x > patch.toml; rm patch.toml; touch new"));
        oda.mock.push(oda_tests::Reply::text("Done."));
        oda_tests::Process::spawn(&mut machine.command(&oda, &["run", "--patch", "patch.toml", "go"]))
            .finish()
            .success();
        assert_eq!(oda.read("patch.toml"), "# mine\n");
        assert_eq!(oda.path("new").exists(), machine.has_namespaces());
        assert_eq!(oda.mock.last_request().mentions("Without namespaces"), !machine.has_namespaces());
    }
}

#[test]
fn with_namespaces_git_hooks_and_config_cannot_change() {
    let prepare = |oda: &Fixture| {
        oda_tests::Process::spawn(oda.program("git").args(["init", "-q"])).finish().success();
        fs::remove_dir_all(oda.path(".git/hooks")).unwrap();
    };
    let refused = [
        "mkdir -p .git/hooks && echo x > .git/hooks/pre-commit",
        "echo '# x' >> .git/config",
        "git config core.pager evil",
        "rm -r .git/hooks",
        "mv .git old",
    ];
    check(with_namespaces(), prepare, &refused, &["echo x > .git/description"]);
}

#[test]
fn a_repository_made_or_reconfigured_later_is_covered_from_the_next_command() {
    for persistent in [false, true] {
        let oda = fixture();
        oda.config(&format!("shell.persistent = {persistent}"));
        let mut sdk = Machine::User.sdk(&oda, CONFINED);
        bash(&mut sdk, "git init -q && git config user.name Somebody");
        assert_has(&bash(&mut sdk, "echo x > .git/hooks/pre-commit"), &["[sandbox: denied]"]);
        oda_tests::Process::spawn(oda.program("git").args(["config", "user.name", "Other"])).finish().success();
        assert_has(&bash(&mut sdk, "echo '# x' >> .git/config"), &["[sandbox: denied]"]);
    }
}

#[test]
fn the_network_can_be_cut() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let connect = format!("exec 3<>/dev/tcp/127.0.0.1/{port}");
    check(Machine::CONFINING, |oda| _ = oda.config("sandbox.network = false"), &[&connect], &[]);
    check([Machine::User, Machine::NoNamespaces], |_| {}, &[], &[&connect]);
}

#[test]
fn with_the_network_cut_a_sessions_commands_still_meet_on_loopback() {
    let oda = fixture();
    oda.config("sandbox.network = false");
    oda.write("serve.py", "import socket\ns = socket.create_server(('127.0.0.1', 8123))\nopen('up', 'w')\nwhile True: s.accept()[0].sendall(b'hello\\n')");
    let mut sdk = Machine::User.sdk(&oda, CONFINED);
    bash(&mut sdk, "python3 serve.py & until [ -e up ]; do sleep 0.01; done");
    let fetch = "head -1 < /dev/tcp/127.0.0.1/8123";
    assert_eq!(bash(&mut sdk, fetch), "hello\n");
    assert_has(&sdk.tool_in("other", "bash", json!({"command": fetch})).ok(), &["Connection refused"]);
}

#[test]
fn sockets_of_outside_programs_are_out_of_reach() {
    let listeners = std::cell::RefCell::new(Vec::new());
    let prepare = |oda: &Fixture| {
        let shared = oda.user_home.join("shared");
        fs::create_dir(&shared).unwrap();
        oda.config(&format!("sandbox.writable = [{shared:?}]"));
        let paths = [oda.outside.join("socket"), oda.tmp.join("socket"), shared.join("socket")];
        listeners.borrow_mut().extend(paths.map(|path| UnixListener::bind(path).unwrap()));
    };
    let connect = |path: &str| format!("perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new($ARGV[0]) or die' {path}");
    let own = "perl -MIO::Socket::UNIX -e '$s = IO::Socket::UNIX->new(Local => \"own\", Listen => 1); IO::Socket::UNIX->new(\"own\") or die'";
    let refused = [connect("$OUT/socket"), connect("$TMPDIR/socket")];
    check(with_namespaces(), prepare, &[&refused[0], &refused[1]], &[own, &connect("~/shared/socket")]);
}

#[test]
fn a_later_command_can_stop_what_an_earlier_one_started() {
    for machine in Machine::CONFINING {
        let oda = fixture();
        let mut sdk = machine.sdk(&oda, CONFINED);
        bash(&mut sdk, "sleep 300 & echo $! > pid");
        assert_eq!(bash(&mut sdk, "kill $(cat pid)"), "(no output)");
    }
}

#[test]
fn read_only_writes_nothing_but_its_own_terminal() {
    for machine in Machine::CONFINING {
        let oda = fixture();
        let mut sdk = machine.sdk(&oda, "read-only");
        let acts =
            ["echo x > file", "mktemp -p /tmp", "mktemp -p /dev/shm", "mktemp", "echo x > /dev/null", "cat $OUT/file"];
        assert_eq!(succeeding(&mut sdk, &acts), ["echo x > /dev/null", "cat $OUT/file"]);

        sdk.tool("terminal_open", json!({})).ok();
        assert_has(
            &send(&mut sdk, "echo $((1+1)) > /dev/stderr; echo $((1+2)) > /dev/tty; echo $((1+3)) > $(tty)"),
            &["\n2\n3\n4\n"],
        );
        send(&mut sdk, "echo x > file");
        assert!(!oda.path("file").exists());
    }
}

#[test]
fn another_terminal_cannot_be_written() {
    for (machine, mode) in [(Machine::User, CONFINED), (Machine::NoNamespaces, CONFINED), (Machine::User, FULL)] {
        let oda = fixture();
        let hold = "import os, sys; print(os.ttyname(os.openpty()[1]), flush=True); sys.stdin.read()";
        let user = oda_tests::Process::spawn(oda.program("python3").args(["-c", hold]));
        user.wait_for_stdout("\n");
        let act = format!("echo x > {}", user.stdout().trim());
        assert_eq!(succeeding(&mut machine.sdk(&oda, mode), &[&act]).len(), usize::from(mode == FULL));
    }
}

#[test]
fn the_persistent_shell_is_confined() {
    for machine in [Machine::User, Machine::NoNamespaces] {
        let oda = fixture();
        oda.config("shell.persistent = true");
        let result =
            bash(&mut machine.sdk(&oda, CONFINED), "echo in > file; cat file > /dev/stderr; echo x > $OUT/file");
        assert!(result.starts_with("in\n"), "{result}");
        assert_has(&result, &["[sandbox: denied]", CONFINED, "[Command finished with exit code 1]"]);
        assert_eq!(oda.read(oda.outside.join("file")), "before");
    }
}

#[test]
fn a_denial_names_the_mode_and_the_ways_out() {
    let oda = fixture();
    let result = bash(&mut oda.sdk(), "echo x > $OUT/file");
    assert_has(&result, &["[sandbox: denied]", CONFINED, "sandbox_permissions", "sandbox.writable", "[exit code: 1]"]);
    assert!(!bash(&mut oda.sdk(), "echo Permission denied").contains("[sandbox"));
}

#[test]
fn without_landlock_nothing_runs_unconfined() {
    let oda = fixture();
    let mut sdk = Machine::NoLandlock.sdk(&oda, CONFINED);
    assert_has(&sdk.tool("bash", json!({"command": "touch ran"})).err(), &[CONFINED, "Landlock", "oda doctor", FULL]);
    assert_has(&sdk.tool("terminal_open", json!({})).err(), &[CONFINED, "cannot confine a shell on this machine"]);
    assert!(!oda.path("ran").exists());
    sdk.shutdown();
    assert_eq!(bash(&mut Machine::NoLandlock.sdk(&oda, FULL), "echo ran"), "ran\n");
}

#[test]
fn a_command_that_attacks_its_keepers_harms_only_itself() {
    let oda = fixture();
    let mut sdk = Machine::User.sdk(&oda, CONFINED);
    assert_eq!(bash(&mut sdk, "kill $PPID; kill -STOP $PPID; echo on"), "on\n");
    // The short sleep lets the reaper report the start first.
    assert_has(
        &bash(&mut sdk, "setsid sleep 301 & sleep 0.2; kill -9 $(cut -d' ' -f4 /proc/$PPID/stat) $PPID"),
        &["unknown"],
    );
    assert_eq!(bash(&mut sdk, "echo next"), "next\n");
    sdk.shutdown();
    assert_eq!(oda.processes(), [0; 0]);
}

#[test]
fn a_root_swapped_for_a_symlink_opens_nothing_in_the_next_sandbox() {
    let oda = fixture();
    let cache = oda.write("cache/.keep", "").with_file_name("");
    oda.config(&format!("sandbox.writable = [{cache:?}]"));
    let mut sdk = oda.sdk();
    assert_eq!(bash(&mut sdk, "rm -r cache && ln -s $OUT cache"), "(no output)");
    assert_has(&bash(&mut sdk, "echo x > cache/file"), &["[sandbox: denied]"]);
    sdk.tool_in("other", "write", json!({"file_path": "cache/new", "content": "x"})).err();
    assert!(oda.read(oda.outside.join("file")) == "before" && !oda.outside.join("new").exists());
}
