//! Terminal sessions.

use oda_tests::{Fixture, SESSION, Sdk, assert_has, probe};
use serde_json::{Value, json};

use super::{cancel, job_id, machine::Machine, send};

const WANTS_INPUT: &str = "[wait: stdin_read]\n[session: running]";

/// A fixture in which only a real answer ends a wait, however slow the machine.
fn patient() -> Fixture {
    let oda = Fixture::new();
    oda.config("[terminal]\nidle_silence_ms = 100000\ntimeout_ms = 100000");
    oda
}

fn open(oda: &Fixture) -> Sdk<'_> {
    let mut sdk = oda.sdk();
    assert_has(&sdk.tool("terminal_open", json!({})).ok(), &["pty-1"]);
    sdk
}

fn call(sdk: &mut Sdk<'_>, tool: &str, mut arguments: Value) -> oda_tests::ToolResult {
    arguments["sessionId"] = "pty-1".into();
    sdk.tool(tool, arguments)
}

fn wait_again(sdk: &mut Sdk<'_>) -> String {
    call(sdk, "terminal_send", json!({"text": "", "submit": false})).ok()
}

#[test]
fn a_send_gives_echo_output_and_prompt_as_plain_text() {
    let oda = patient();
    oda.write(oda.user_home.join(".bashrc"), "echo from-startup-file");
    let mut sdk = Machine::User.sdk(&oda, "workspace-write");
    assert_eq!(sdk.tool("terminal_open", json!({})).ok(), "Opened terminal pty-1.\nworkspace$ ");
    let command = r"printf '\e[31mred\e[0m\a\rnext\n'; stty size";
    assert_eq!(send(&mut sdk, command), format!("{command}\nred\nnext\n40 160\nworkspace$ \n{WANTS_INPUT}"));
    assert_eq!(
        call(&mut sdk, "terminal_send", json!({"text": "echo par", "submit": false})).ok(),
        format!("echo par\n{WANTS_INPUT}")
    );
    assert_has(&send(&mut sdk, "ts"), &["\nparts\n"]);
    assert_eq!(wait_again(&mut sdk), WANTS_INPUT);
}

#[test]
fn a_wait_lasts_until_input_is_really_wanted() {
    let oda = patient();
    let mut sdk = open(&oda);
    for busy in [
        "sleep 0.2; echo $((6*7))",
        "sleep 0.1\nsleep 0.1\necho $((6*7))",
        "sleep 0.2 | cat; echo $((6*7))",
        r"printf '$ \e]133;B\a'; sleep 0.2; echo $((6*7))",
        r"printf '$ \e]133;B\a'; read -t 0.2 < <(sleep 1); echo $((6*7))",
        "PS1=; PROMPT_COMMAND='echo x'; sleep 0.2; echo $((6*7))",
        "exec sh\nsleep 0.2; echo $((6*7))",
    ] {
        assert_has(&send(&mut sdk, busy), &["42\n", WANTS_INPUT]);
    }
}

#[test]
fn real_programs_work_on_both_sandbox_paths() {
    for machine in [Machine::User, Machine::NoNamespacesOlderKernel] {
        let oda = patient();
        let mut sdk = machine.sdk(&oda, "workspace-write");
        sdk.tool("terminal_open", json!({})).ok();
        for (text, expected) in [
            ("read -p 'Name? ' name", "Name? "),
            ("Ada", "$ "),
            ("read -s -p \"$name's password: \" word < /dev/tty", "Ada's password: "),
            ("secret", "$ "),
            ("python3 -q", ">>> "),
            ("import time; time.sleep(0.2); 6 * 7", "42\n>>> "),
            (
                "import select; _ = select.epoll(); _.register(0, select.EPOLLIN); print(1 + 1); _.poll(); input()",
                "\n2",
            ),
            ("seen", "'seen'\n>>> "),
            ("exit()", "$ "),
        ] {
            assert_has(&send(&mut sdk, text), &[&format!("{expected}\n{WANTS_INPUT}")]);
        }
    }
}

#[test]
fn gdb_stops_at_a_breakpoint() {
    let oda = patient();
    oda.write("main.c", "int main(void) {\n  int answer = 42;\n  return answer - 42;\n}\n");
    let mut sdk = open(&oda);
    assert_has(&send(&mut sdk, "cc -g main.c && gdb -q -nx ./a.out"), &["(gdb) ", WANTS_INPUT]);
    send(&mut sdk, "break 3");
    assert_has(&send(&mut sdk, "run"), &["Breakpoint 1, main", WANTS_INPUT]);
    assert_has(&send(&mut sdk, "print answer"), &["$1 = 42"]);
    assert_has(&send(&mut sdk, "continue"), &["exited normally"]);
}

#[test]
fn a_dev_server_goes_idle_serves_and_is_interrupted() {
    let oda = patient();
    oda.config("[terminal]\nidle_silence_ms = 200\nhandoff_grace_ms = 50");
    oda.write("page.txt", "served");
    let mut sdk = open(&oda);
    assert_has(&send(&mut sdk, "python3 -u -m http.server --bind 127.0.0.1 0"), &["[wait: inferred_idle]"]);
    let port = oda_tests::wait_for("the server", || {
        let screen = call(&mut sdk, "terminal_read", json!({})).ok();
        Some(screen.split_once(" port ")?.1.split_once(' ')?.0.to_owned())
    });
    let fetch =
        format!("exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'GET /page.txt HTTP/1.0\\r\\n\\r\\n' >&3; tail -1 <&3");
    assert_eq!(super::bash(&mut sdk, &fetch), "served");
    assert_has(&call(&mut sdk, "terminal_signal", json!({"signal": "SIGINT"})).ok(), &["SIGINT", "process group"]);
    oda_tests::wait_until("the prompt", || wait_again(&mut sdk).ends_with(WANTS_INPUT));
    assert_has(&call(&mut sdk, "terminal_read", json!({})).ok(), &["Keyboard interrupt received"]);
}

#[test]
fn a_timeout_ends_the_wait_and_not_the_command() {
    let oda = patient();
    oda.config("terminal.timeout_ms = 2500");
    let mut sdk = open(&oda);
    assert_has(&send(&mut sdk, "sleep 300"), &["[wait: timeout]\n[session: running]"]);
    let sleeper = oda.wait_for_process("sleep 300");
    assert_has(&call(&mut sdk, "terminal_signal", json!({"signal": "SIGKILL"})).ok(), &[&format!("group {sleeper} ")]);
    assert_has(&send(&mut sdk, "echo $?"), &["137\n"]);
}

#[test]
fn a_cancel_sends_a_real_sigint() {
    let oda = patient();
    let mut sdk = open(&oda);
    // With these modes, a typed Ctrl+C would do nothing.
    let receipt =
        sdk.start_tool(SESSION, "terminal_send", json!({"sessionId": "pty-1", "text": "stty -isig; sleep 300"}));
    oda.wait_for_process("sleep 300");
    cancel(&mut sdk);
    assert_has(&sdk.tool_result(&receipt).err(), &["interrupted"]);
    assert_has(&send(&mut sdk, "echo $?"), &["130\n", WANTS_INPUT]);
}

#[test]
fn a_send_in_the_background_is_a_job_that_keeps_the_terminal_busy() {
    let oda = patient();
    let mut sdk = open(&oda);
    let text = "until [ -e go ]; do sleep 0.01; done; echo $((6*7))";
    let id = job_id(&call(&mut sdk, "terminal_send", json!({"text": text, "run_in_background": true})).ok());
    assert_has(&call(&mut sdk, "terminal_send", json!({"text": "true"})).err(), &["pty-1", "busy"]);
    oda.write("go", "");
    assert_has(
        &sdk.tool("job_output", json!({"job_id": id, "wait": true})).ok(),
        &["\n42\n", "[status: completed]", "stdin_read"],
    );

    call(&mut sdk, "terminal_send", json!({"text": "sleep 300", "run_in_background": true})).ok();
    call(&mut sdk, "terminal_close", json!({})).ok();
    assert!(!sdk.tool("job_list", json!({})).ok().contains("] running"));
}

#[test]
fn an_exited_session_stays_readable_until_it_is_closed() {
    let oda = patient();
    let mut sdk = oda.sdk();
    sdk.tool("terminal_open", json!({"name": "build", "cwd": "/usr", "type": "shell"})).ok();
    assert_has(
        &send(&mut sdk, "pwd; exit 7"),
        &["/usr\n", "[wait: session_exit]\n[session: exited code=7 signal=null]"],
    );
    assert_has(&sdk.tool("terminal_list", json!({})).ok(), &["pty-1 \"build\" exited code=7", "pid="]);
    assert_has(&call(&mut sdk, "terminal_read", json!({})).ok(), &["/usr\n"]);
    assert_has(&call(&mut sdk, "terminal_send", json!({"text": "ls"})).err(), &["pty-1", "exited"]);
    assert_has(&call(&mut sdk, "terminal_signal", json!({"signal": "SIGINT"})).err(), &["pty-1", "exited"]);
    call(&mut sdk, "terminal_close", json!({})).ok();
    assert_eq!(sdk.tool("terminal_list", json!({})).ok(), "There are no terminals.");

    assert_has(&sdk.tool("terminal_open", json!({"name": "build"})).ok(), &["pty-2"]);
    let killed = sdk.tool("terminal_send", json!({"sessionId": "pty-2", "text": "kill -KILL $$"})).ok();
    assert_has(&killed, &["[session: exited code=null signal=SIGKILL]"]);
}

#[test]
fn errors_name_the_session() {
    let oda = patient();
    let mut sdk = oda.sdk();
    sdk.tool("terminal_open", json!({"name": "one"})).ok();
    assert_has(&sdk.tool("terminal_open", json!({"name": "one"})).err(), &["pty-1", "taken"]);
    assert_has(&sdk.tool("terminal_open", json!({"type": "serial"})).err(), &["serial"]);
    assert_has(&sdk.tool("terminal_read", json!({"sessionId": "pty-9"})).err(), &["pty-9", "unknown"]);
    assert_has(
        &sdk.tool_in("other", "terminal_close", json!({"sessionId": "pty-1"})).err(),
        &["pty-1", "another agent's"],
    );
    assert_has(&call(&mut sdk, "terminal_signal", json!({"signal": "SIGKILL"})).err(), &["pty-1", "the shell itself"]);
    assert_has(&call(&mut sdk, "terminal_signal", json!({"signal": "SIGSEGV"})).err(), &["SIGINT"]);
    send(&mut sdk, "cat");
    assert_has(&call(&mut sdk, "terminal_send", json!({"text": "x".repeat(5000)})).err(), &["pty-1", "4095"]);
}

#[test]
fn scrollback_is_bounded_and_read_in_pages() {
    let oda = patient();
    oda.config("[terminal]\nscrollback_lines = 100\nmax_read_bytes = 50");
    let mut sdk = open(&oda);
    assert_has(&send(&mut sdk, "PS1=; seq 1000"), &["\n1000\n[output truncated]\n[wait: stdin_read]"]);
    assert_eq!(
        call(&mut sdk, "terminal_read", json!({"offset": 1, "count": 2})).ok(),
        "998\n999\n[lines: 98-99 of 100]"
    );
    assert_eq!(call(&mut sdk, "terminal_read", json!({"offset": 99})).ok(), "901\n[lines: 1-1 of 100]");
    assert_eq!(call(&mut sdk, "terminal_read", json!({"offset": 500})).ok(), "[lines: 0-0 of 100]");
    assert_has(&call(&mut sdk, "terminal_read", json!({})).ok(), &["1000\n[output truncated]\n[lines: 88-100 of 100]"]);
}

#[test]
fn closing_ends_even_what_ignores_the_hang_up() {
    let oda = patient();
    oda.config("terminal.dispose_grace_ms = 100");
    let mut sdk = open(&oda);
    send(&mut sdk, "nohup setsid -f sleep 300 > /dev/null");
    let stubborn = oda.wait_for_process("sleep 300");
    assert_eq!(call(&mut sdk, "terminal_close", json!({})).ok(), "Closed terminal pty-1.");
    assert!(!probe::is_alive(stubborn));
}

#[test]
fn a_shell_that_does_not_get_ready_opens_no_session() {
    for (script, timeout_ms, cause) in
        [("echo no luck; exit 9", 100_000, "ended while starting"), ("sleep 300", 300, "not ready in time")]
    {
        let oda = Fixture::new();
        oda.config(&format!(
            "[terminal]\nshell_path = '/bin/sh'\nshell_args = ['-c', '{script}']\ntimeout_ms = {timeout_ms}"
        ));
        let mut sdk = oda.sdk();
        assert_has(&sdk.tool("terminal_open", json!({})).err(), &[cause]);
        assert_eq!(sdk.tool("terminal_list", json!({})).ok(), "There are no terminals.");
        assert_eq!(oda.running("sleep 300"), [0; 0]);
    }
}

#[test]
fn bad_settings_stop_the_start_and_the_tools_can_be_turned_off() {
    for (setting, named) in [
        ("rows = 0", "rows"),
        ("max_read_bytes = 5000000", "terminal.scrollback_max_bytes"),
        ("handoff_grace_ms = 10", "terminal.poll_interval_ms"),
    ] {
        Fixture::new().config(&format!("terminal.{setting}")).run(&["run", "go"]).failure().says(named);
    }
    let oda = Fixture::new();
    oda.config("terminal.enabled = false");
    assert_eq!(oda.sdk().tool("terminal_open", json!({})).code.as_deref(), Some("UNKNOWN_TOOL"));
}

#[test]
fn where_the_kernel_will_not_say_the_prompt_ends_a_wait() {
    let oda = patient();
    // A program that its user cannot read is also closed to that user in `/proc`.
    let shell = oda.path("bash");
    oda_tests::Process::spawn(oda.program("install").args(["-m", "111", "/bin/bash"]).arg(&shell)).finish().success();
    oda.config(&format!("terminal.shell_path = {shell:?}"));
    let mut sdk = Machine::User.sdk(&oda, "danger-full-access");
    sdk.tool("terminal_open", json!({})).ok();
    let result = send(&mut sdk, "cat /proc/$$/syscall; sleep 0.2; echo $((6*7))");
    assert_has(&result, &["cat: /proc/", "\n42\n", WANTS_INPUT]);
}

#[test]
fn output_between_two_sends_is_in_the_second_result_once() {
    let oda = patient();
    let mut sdk = open(&oda);
    send(&mut sdk, "set +m; (until [ -e go ]; do sleep 0.01; done; echo late-$((6*7)); touch printed) & disown");
    oda.write("go", "");
    oda_tests::wait_until("the output", || oda.path("printed").exists());
    assert_eq!(wait_again(&mut sdk), format!("late-42\n{WANTS_INPUT}"));
    assert_eq!(wait_again(&mut sdk), WANTS_INPUT);
}

#[test]
fn tabs_and_wide_lines_reach_bash_and_echo_as_typed() {
    let oda = patient();
    let mut sdk = Machine::User.sdk(&oda, "workspace-write");
    sdk.tool("terminal_open", json!({})).ok();
    let wide = format!("echo {}| wc -c", "ab ".repeat(100));
    for (line, output) in [("printf '%s\\n' 'a\tb'", "a\tb"), (&wide, "300")] {
        assert_eq!(send(&mut sdk, line), format!("{line}\n{output}\nworkspace$ \n{WANTS_INPUT}"));
    }
    send(&mut sdk, "cat > Makefile <<END\nall:\n\ttrue\nEND");
    assert_eq!(oda.read("Makefile"), "all:\n\ttrue\n");
}
