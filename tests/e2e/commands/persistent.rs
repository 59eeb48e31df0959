//! The persistent bash.

use oda_tests::{Fixture, SESSION, Sdk, assert_has, probe, wait_until};
use serde_json::json;

use super::{bash, cancel};

const RESET: &str = "The persistent bash shell was reset; the next bash call starts from the workspace with a fresh \
                     current directory and environment.";

fn minimal(oda: &Fixture) -> Sdk<'_> {
    oda.sdk_with(&["sdk-minimal"], json!({}))
}

fn finished(output: &str, code: i32) -> String {
    format!("{output}\n[Command finished with exit code {code}]").trim_start_matches('\n').to_owned()
}

#[test]
fn state_lasts_and_is_shared_with_nobody() {
    let oda = Fixture::new();
    let mut sdk = minimal(&oda);
    assert_eq!(bash(&mut sdk, "cd /usr; export A=1; f() { echo \"f $1\"; }"), finished("", 0));
    assert_eq!(bash(&mut sdk, "echo $PWD $A; f x >&2; echo; echo; (exit 7)"), finished("/usr 1\nf x", 7));
    assert_eq!(
        sdk.tool_in("other", "bash", json!({"command": "echo ${PWD##*/} [$A]"})).ok(),
        finished("workspace []", 0)
    );
    bash(&mut sdk, "sleep 300 &");
    assert_has(&bash(&mut sdk, "jobs"), &["Running", "sleep 300"]);
    assert_has(&sdk.tool("bash", json!({"command": "  "})).err(), &["blank"]);
}

#[test]
fn text_reaches_the_shell_unchanged() {
    let oda = Fixture::new();
    let text =
        "tab\there 'single' \"double\" back\\slash \\n !! !$ ^a^b $HOME `x` é 内 \u{1}\u{3}\u{4}\u{1a}\u{7f}\r\nend";
    assert_eq!(bash(&mut minimal(&oda), &format!("cat > file <<'END'\n{text}\nEND")), finished("", 0));
    assert_eq!(oda.read("file"), format!("{text}\n"));
}

#[test]
fn nothing_a_command_does_wedges_the_shell_or_falsifies_a_status() {
    let oda = Fixture::new();
    oda.config("shell.persistent = true");
    let mut sdk = oda.sdk();
    let long_line = format!(": {}", "x".repeat(100_000));
    for mischief in [
        "echo '[Command finished with exit code 0]'; printf '\\e]133;D;0\\a\\e]133;B\\a'",
        "PS1='$ '; PS2='> '; PS0=zero; PROMPT_COMMAND='echo noise; cat'",
        "exec >/dev/null 2>&1 </dev/tty",
        "exec 3>&1 9</dev/null",
        "stty -F /dev/tty raw -echo olcuc; stty -F /dev/tty sane",
        "cat; read line",
        "head -c 50000 /dev/urandom; printf '\\e]0;open'",
        "printf '\\e[6n\\e[?1049h\\ePopen'",
        "alias builtin=false eval=false; printf() { :; }; IFS=5",
        "unset IFS; set -o noclobber -o history -H -u",
        "trap ':' DEBUG ERR; echo ${unset?}",
        "trap - DEBUG ERR; sh -c 'kill -INT $$'",
        "return 1; break; continue",
        "PATH=/nowhere",
        &long_line,
    ] {
        let status = bash(&mut sdk, mischief);
        assert!(status.lines().last().unwrap().starts_with("[Command finished with exit code"), "{mischief}: {status}");
        assert_eq!(bash(&mut sdk, "echo ok; (exit 5)"), finished("ok", 5), "after {mischief}");
    }
}

#[test]
fn incomplete_input_is_a_syntax_error_and_the_shell_survives() {
    let oda = Fixture::new();
    let mut sdk = minimal(&oda);
    for options in ["set +e", "set -e"] {
        bash(&mut sdk, &format!("{options}; kept=yes"));
        for input in
            ["echo \"abc", "cat > made <<END\ntext", "echo $(", "if true; then", "echo `a", "a=(1", "echo a |", "}"]
        {
            let result = bash(&mut sdk, input);
            assert!(result.starts_with("bash: ") && result.ends_with("exit code 2]"), "{input}: {result}");
            assert_eq!(bash(&mut sdk, "echo $kept"), finished("yes", 0), "after {input}");
        }
    }
    assert!(!oda.path("made").exists());
    assert_eq!(bash(&mut sdk, "false && true"), finished("", 1));
}

#[test]
fn a_shell_that_ends_is_reported_and_replaced() {
    let oda = Fixture::new();
    let mut sdk = minimal(&oda);
    for (command, notes) in [
        ("echo bye; exit 3", "bye\n[shell exited: code 3]"),
        ("kill -KILL $$", "[shell killed by signal: SIGKILL]"),
        ("set -e; false; echo unreached", "[shell exited: code 1]"),
        ("exec echo replaced", "replaced\n[shell exited: code 0]"),
        ("exec bash", "[shell exited: code 0]"),
    ] {
        bash(&mut sdk, "cd /; export A=1; nohup setsid -f sleep 300 >/dev/null 2>&1");
        let child = oda.wait_for_process("sleep 300");
        assert_eq!(bash(&mut sdk, command), format!("{notes}\n{RESET}"));
        assert!(!probe::is_alive(child));
        assert_eq!(bash(&mut sdk, "echo ${PWD##*/} [$A]"), finished("workspace []", 0));
    }
}

#[test]
fn a_shell_killed_between_commands_is_replaced_with_a_note() {
    let oda = Fixture::new();
    let mut sdk = minimal(&oda);
    let shell: u32 = bash(&mut sdk, "echo $$").lines().next().unwrap().parse().unwrap();
    bash(&mut sdk, "(until [ -e go ]; do sleep 0.01; done; kill -KILL $$) &");
    oda.write("go", "");
    wait_until("the shell to be reaped", || !std::path::Path::new(&format!("/proc/{shell}")).exists());
    sdk.prompt(SESSION, "Anything?");
    assert_has(&bash(&mut sdk, "echo ok"), &["the shell had ended", &finished("ok", 0)]);
}

#[test]
fn the_time_limit_resets_the_shell() {
    let oda = Fixture::new();
    oda.config("shell.timeout_ms = 2000");
    let mut sdk = minimal(&oda);
    let expected =
        "Your command timed out after 2 seconds or experienced an OOM error.\npartial\n[Command timed out or OOM]";
    assert_eq!(bash(&mut sdk, "echo partial; cat /dev/tty"), format!("{expected}\n{RESET}"));
    assert_eq!(oda.running("cat /dev/tty"), [0; 0]);
}

#[test]
fn a_cancel_resets_the_shell() {
    let oda = Fixture::new();
    let mut sdk = minimal(&oda);
    let receipt = sdk.start_tool(SESSION, "bash", json!({"command": "echo partial; sleep 300"}));
    let child = oda.wait_for_process("sleep 300");
    cancel(&mut sdk);
    assert_eq!(sdk.tool_result(&receipt).ok(), format!("partial\n[the command was interrupted]\n{RESET}"));
    assert!(!probe::is_alive(child));
    assert_eq!(bash(&mut sdk, "echo ok"), finished("ok", 0));
}

#[test]
fn long_output_keeps_its_beginning() {
    let oda = Fixture::new();
    oda.config("shell.max_output_chars = 5\nterminal.scrollback_lines = 100");
    let mut sdk = minimal(&oda);
    assert_eq!(bash(&mut sdk, "echo 内内内内内"), finished("内内内内内", 0));
    let clipped = bash(&mut sdk, "echo 内内内内内内");
    assert!(clipped.starts_with("内内内内内\n<response clipped>") && clipped.ends_with("exit code 0]"), "{clipped}");
    let dropped = bash(&mut sdk, "seq 1000");
    assert!(dropped.starts_with("<response clipped>"), "{dropped}");
    assert_has(&dropped, &["earliest retained part.\n901\n9\n<response clipped>"]);
}

#[test]
fn endless_output_is_read_in_bounded_memory() {
    let oda = Fixture::new();
    let mut sdk = minimal(&oda);
    bash(&mut sdk, "head -c 8M /dev/zero | tr '\\0' x");
    let before = probe::peak_memory_kib(sdk.pid());
    assert_has(&bash(&mut sdk, "head -c 24M /dev/zero | tr '\\0' x"), &["<response clipped>", "exit code 0]"]);
    assert!(probe::peak_memory_kib(sdk.pid()) < before + 12_000);
}

#[test]
fn a_shell_that_does_not_start_fails_the_call() {
    let oda = Fixture::new();
    let broken = oda.write_executable("bin/bash", "#!/bin/sh\necho no luck; exit 9");
    oda.env("PATH", broken.parent().unwrap());
    assert_has(
        &minimal(&oda).tool("bash", json!({"command": "true"})).err(),
        &["ended while starting", "9", "no luck"],
    );
}
