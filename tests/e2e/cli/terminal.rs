//! What a person sees. `script`, of util-linux, gives Oda a real terminal and relays both directions.

use oda_tests::{Fixture, Gate, KEY, KEY_VARIABLE, Process, Reply, probe, programs, wait_until};
use serde_json::json;

use super::{TAMED, UNRULY};

const ERASE_LINE: &str = "\x1b[K";
/// Every escape sequence that Oda sends of its own accord.
const OWN_SEQUENCES: [&str; 4] = [ERASE_LINE, "\x1b[0m", "\x1b[1m", "\x1b[2m"];

/// Runs `oda` on a terminal of this type. The arguments are read by a shell.
fn at_terminal(oda: &Fixture, term: &str, arguments: &str) -> Process {
    let mut script = oda.program("script");
    script.env("TERM", term).env("ODA", programs::oda());
    Process::spawn(script.args(["-qefc", &format!("exec \"$ODA\" {arguments}"), "/dev/null"]))
}

/// The lines that are left on the screen. Nothing but Oda's own sequences may have been sent.
#[track_caller]
fn screen(sent: &str) -> Vec<String> {
    let visible = |line: &str| {
        let last_drawn = line.rsplit(ERASE_LINE).next().unwrap();
        OWN_SEQUENCES.iter().fold(last_drawn.to_owned(), |line, sequence| line.replace(sequence, ""))
    };
    let rest = OWN_SEQUENCES.iter().fold(sent.to_owned(), |rest, sequence| rest.replace(sequence, ""));
    assert!(!rest.contains(|c: char| (c.is_control() && !"\r\n".contains(c)) || c == '\u{202e}'), "{sent:?}");
    let mut lines: Vec<String> = sent.split("\r\n").map(visible).collect();
    assert_eq!(lines.pop().unwrap(), "", "the last line is unfinished: {sent:?}");
    lines
}

#[test]
fn a_run_shows_activity_a_spinner_the_answer_and_a_closing_line() {
    let oda = Fixture::new();
    let gate = Gate::new();
    oda.mock.script([
        Reply::empty()
            .and_wait(&gate)
            .and_reasoning("Look first.")
            .and_call("bash", json!({"command": "ls\npwd"}))
            .usage(1000, 200),
        Reply::call("read", json!({"file_path": "absent"})).usage(30, 4),
        Reply::error(500, "busy"),
        Reply::text("All green.").without_usage(),
    ]);
    let mut process = at_terminal(&oda, "xterm", "run Hi");
    process.wait_for_stdout(" Thinking");
    gate.open();
    let lines = screen(&process.wait().success().stdout);
    let starts = [
        "oda: session: ",
        "Look first.",
        "● bash ls…",
        "● read absent",
        "  ✗ absent",
        "↻ retry 1 of 5",
        "All green.",
        "✓ 3 steps · 1,234 tokens · ",
    ];
    let fits = lines.len() == starts.len() && lines.iter().zip(starts).all(|(line, start)| line.starts_with(start));
    assert!(fits, "{lines:#?}");
}

#[test]
fn redirected_output_gets_the_answer_alone() {
    let oda = Fixture::answering();
    let lines = screen(&at_terminal(&oda, "xterm", "run Hi > answer").wait().success().stdout);
    assert!(lines.len() == 2 && lines[1].starts_with("✓ 1 step · "), "{lines:#?}");
    assert_eq!(oda.read("answer"), "Done.\n");
}

#[test]
fn the_spinner_never_lands_in_a_line_of_json() {
    let oda = Fixture::answering();
    oda.mock.push(Reply::bash("true"));
    let lines = screen(&at_terminal(&oda, "xterm", "run --json Hi").wait().success().stdout);
    let events = lines.iter().filter(|line| serde_json::from_str::<serde_json::Value>(line).is_ok());
    assert_eq!(events.count(), 11, "{lines:#?}");
}

#[test]
fn no_color_removes_styles_and_a_dumb_terminal_gets_no_codes_at_all() {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::reasoning("Hm.").and_text("Done."));
    let sent = |term: &str, arguments: &str| at_terminal(&oda, term, arguments).wait().success().stdout;
    assert!(sent("xterm", "run Hi").contains("\x1b[2mHm."));
    let show = format!("sessions show {}", oda.session_ids()[0]);
    assert!(sent("xterm", &show).contains("\x1b[1muser"));
    assert!(!(sent("dumb", "run Hi") + &sent("dumb", &show)).contains('\x1b'));
    oda.env("NO_COLOR", "1");
    for arguments in ["run Hi", &show, "sessions list", "models", "--help"] {
        assert!(!sent("xterm", arguments).replace(ERASE_LINE, "").contains('\x1b'), "{arguments}");
    }
}

#[test]
fn nothing_that_a_model_a_tool_or_a_provider_says_drives_the_terminal() {
    let oda = Fixture::new();
    oda.write("unruly", UNRULY);
    let split = UNRULY.chars().fold(Reply::empty(), Reply::and_reasoning);
    oda.mock.script([
        split.and_call(UNRULY, json!({"path": UNRULY})).and_call("read", json!({"file_path": UNRULY})),
        Reply::bash("cat unruly; cat unruly >&2; cat unruly > /dev/tty"),
        Reply::error(500, UNRULY),
        Reply::text(UNRULY),
        Reply::text(UNRULY),
        Reply::error(400, UNRULY),
    ]);
    assert!(screen(&at_terminal(&oda, "xterm", "run Hi").wait().success().stdout).contains(&TAMED.to_owned()));
    let show = format!("sessions show --full {}", oda.session_ids()[0]);
    assert!(screen(&at_terminal(&oda, "xterm", &show).wait().success().stdout).contains(&format!("  {TAMED}")));
    screen(&at_terminal(&oda, "xterm", "run --json Hi").wait().success().stdout);
    screen(&at_terminal(&oda, "xterm", "run Hi").wait().failure().stdout);
}

#[test]
fn control_c_stops_the_run_and_leaves_no_spinner() {
    let oda = Fixture::new();
    oda.mock.push(Reply::bash("sleep 600"));
    let mut process = at_terminal(&oda, "xterm", "run Hi");
    process.wait_for_stdout(" Running");
    process.write("\x03");
    let lines = screen(&process.wait().failure().stdout);
    assert_eq!(lines[1..3], ["● bash sleep 600", "oda: stopped by SIGINT"]);
    assert!(lines.len() == 4 && lines[3].starts_with("✗ 1 step"), "{lines:#?}");
}

#[test]
fn a_task_is_read_from_a_terminal_only_with_a_dash() {
    let oda = Fixture::answering();
    assert!(at_terminal(&oda, "xterm", "run").wait().failure().stdout.contains("oda run \""));
    let mut process = at_terminal(&oda, "xterm", "run -");
    process.write("Typed by hand\n\x04");
    process.wait().success();
    assert!(oda.mock.last_request().mentions("Typed by hand"));
}

#[test]
fn login_asks_for_the_provider_and_hides_the_key() {
    let oda = Fixture::answering();
    oda.unset(KEY_VARIABLE);
    let mut process = at_terminal(&oda, "xterm", "login");
    let menu = process.wait_for_stdout("Provider (name or number): ");
    let number = menu.lines().find_map(|line| line.trim().strip_suffix("  mock")).unwrap();
    process.write(format!("{number}\n"));
    process.wait_for_stdout("(hidden): ");
    // The prompt comes a moment before the echo is turned off, which only a program is quick enough to notice.
    let terminal = format!("/proc/{}/fd/0", probe::descendants(process.pid())[0]);
    let settings = || Process::spawn(oda.program("stty").args(["-a", "-F", &terminal])).finish().success().stdout;
    wait_until("the echo to be off", || settings().contains("-echo "));
    process.write(format!("{KEY}\n"));
    assert!(!process.wait().success().stdout.contains(KEY));
    oda.run(&["run", "Hi"]).success();
}
