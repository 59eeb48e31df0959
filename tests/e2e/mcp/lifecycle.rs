//! Servers start before their session is answered, and end with it.

use oda_tests::{Client, Fixture, Reply, SESSION, Signal, probe, wait_until};
use serde_json::{Value, json};

use super::{acp, configure, offered, stand_in};

fn session_with(oda: &Fixture, servers: Value) -> Value {
    json!({"cwd": oda.workspace, "mcpServers": servers})
}

/// The fixture's processes that are not Oda's own.
fn servers_running(oda: &Fixture) -> usize {
    let is_server = |command: String| command.contains("stand_in.py") || command.starts_with("sleep");
    oda.processes().into_iter().filter(|&pid| is_server(probe::command_line(pid))).count()
}

/// Opens a session whose server runs behind a wrapper script, leaves a daemon and resists being stopped.
fn open_unruly(oda: &Fixture) -> (Client, Value) {
    let mut server = stand_in("unruly", &["--stubborn"]);
    let wrapper = format!("#!/bin/sh\nsetsid sleep 300 &\n{} \"$@\"\necho done\n", server["command"]);
    server["command"] = json!(oda.write_executable("wrapper", wrapper));
    let mut acp = acp(oda);
    let session = acp.call("session/new", session_with(oda, json!([server])))["sessionId"].take();
    wait_until("the wrapper, the server and the daemon", || servers_running(oda) == 3);
    (acp, session)
}

#[test]
fn closing_the_session_ends_a_server_and_its_children() {
    let oda = Fixture::new();
    let (mut acp, session) = open_unruly(&oda);
    acp.call("session/close", json!({"sessionId": session}));
    assert_eq!(servers_running(&oda), 0);
}

#[test]
fn the_end_of_input_ends_a_server_and_a_running_command() {
    let oda = Fixture::new();
    let (mut acp, session) = open_unruly(&oda);
    oda.mock.push(Reply::call("bash", json!({"command": "sleep 300"})));
    acp.send("session/prompt", json!({"sessionId": session, "prompt": [{"type": "text", "text": "Go."}]}));
    wait_until("the command", || servers_running(&oda) == 4);
    acp.finish().success();
    assert_eq!(servers_running(&oda), 0);
    oda.run(&["sessions", "verify", session.as_str().unwrap()]).success();
}

#[test]
fn killing_oda_ends_a_server_and_its_children() {
    let oda = Fixture::new();
    let (acp, _) = open_unruly(&oda);
    acp.signal(Signal::KILL);
    wait_until("every process to end", || oda.processes().is_empty());
}

#[test]
fn servers_connect_side_by_side() {
    let oda = Fixture::new();
    let servers = json!([stand_in("left", &["--meet", "right"]), stand_in("right", &["--meet", "left"])]);
    let mut acp = acp(&oda);
    acp.call("session/new", session_with(&oda, servers));
    assert_eq!(servers_running(&oda), 2);
}

#[test]
fn an_old_server_that_exits_on_the_probe_is_started_again() {
    let oda = Fixture::new();
    configure(&oda, "old", &["--exit-on-probe", "--tool", "t"]);
    assert_eq!(oda.sdk().tool("mcp__old__t", json!({})).ok(), "old/t");
}

#[test]
fn one_failure_is_named_and_leaves_nothing_running() {
    let oda = Fixture::new();
    let broken = json!({
        "name": "broken",
        "command": "sh",
        "args": ["-c", "sleep 300 >/dev/null 2>&1 & echo \"cannot use $DATABASE\" >&2; exit 7"],
        "env": [{"name": "DATABASE", "value": "postgres://private"}],
    });
    let absent = json!({"name": "absent", "command": "no-such-program", "args": [], "env": []});
    let mut acp = acp(&oda);
    for (server, causes) in [(broken, ["7", "cannot use <hidden>"]), (absent, ["no-such-program", "No such file"])] {
        let servers = json!([stand_in("good", &[]), stand_in("silent", &["--meet", "nobody"]), server]);
        let error = acp.refusal("session/new", session_with(&oda, servers));
        let message = error["message"].as_str().unwrap();
        assert_eq!(error["code"], -32603);
        assert!(message.contains(&format!("MCP server {} did not start", server["name"])), "{message}");
        assert!(causes.iter().all(|cause| message.contains(cause)), "{message}");
        assert_eq!(servers_running(&oda), 0);
    }
    assert!(oda.session_ids().is_empty());
    assert!(!acp.finish().stderr.contains("postgres://private"));
}

#[test]
fn a_bad_declaration_is_refused_before_anything_starts() {
    let oda = Fixture::new();
    let local = |name, command, env| json!({"name": name, "command": command, "args": [], "env": env});
    let remote = |url, headers| json!({"type": "http", "name": "far", "url": url, "headers": headers});
    let pair = |name, value| json!({"name": name, "value": value});
    let url = oda.mock.url();
    let mut acp = acp(&oda);
    for (server, named) in [
        (local(" ", "true", json!([])), "name"),
        (local("first", "true", json!([])), "first"),
        (local("s", "./server", json!([])), "./server"),
        (local("s", "true", json!([pair("A=B", "x")])), "A=B"),
        (remote("/mcp", json!([])), "url"),
        (remote("file:///mcp", json!([])), "url"),
        (remote(&url, json!([pair("X-Key", "a"), pair("x-key", "b")])), "-key"),
        (remote(&url, json!([pair("X-Key", "a\r\nHost: b")])), "x-key"),
    ] {
        let servers = json!([stand_in("first", &["--meet", "first"]), server]);
        let error = acp.refusal("session/new", session_with(&oda, servers));
        assert!(
            error["code"] == -32602 && error["message"].to_string().to_lowercase().contains(&named.to_lowercase()),
            "{error}"
        );
    }
    assert!(!oda.path("first").exists());
}

#[test]
fn servers_belong_to_one_session_and_a_resume_connects_its_own() {
    let oda = Fixture::answering();
    let mut acp = acp(&oda);
    let tools_of = |acp: &mut Client, session: &Value| {
        acp.call("session/prompt", json!({"sessionId": session, "prompt": [{"type": "text", "text": "Go."}]}));
        (offered(&oda), oda.mock.last_request().tool_names().contains(&"read_mcp_resource"))
    };
    let with =
        acp.call("session/new", session_with(&oda, json!([stand_in("a", &["--tool", "t"])])))["sessionId"].take();
    let without = acp.call("session/new", session_with(&oda, json!([])))["sessionId"].take();
    assert_eq!(tools_of(&mut acp, &with), (vec!["mcp__a__t".to_owned()], true));
    assert_eq!(tools_of(&mut acp, &without), (vec![], false));

    let mut resume = session_with(&oda, json!([stand_in("b", &["--tool", "t"])]));
    resume["sessionId"] = with.clone();
    acp.call("session/resume", resume);
    assert_eq!(tools_of(&mut acp, &with), (vec!["mcp__b__t".to_owned()], true));
    assert_eq!(servers_running(&oda), 1);
}

#[test]
fn a_configured_server_that_does_not_start_fails_the_run() {
    let oda = Fixture::new();
    oda.config("mcp_servers.files.command = '/absent/server'");
    oda.run(&["run", "Go."]).failure().says("MCP server \"files\" did not start");
}

#[test]
fn a_sub_agent_uses_its_parents_server_and_leaves_it_running() {
    let oda = Fixture::new();
    configure(&oda, "s", &["--tool", "t"]);
    oda.mock.push_when(|request| request.fresh_mentions("Child's task."), Reply::call("mcp__s__t", json!({})));
    let mut sdk = oda.sdk();
    sdk.tool("subagent", json!({"description": "try", "prompt": "Child's task."})).ok();
    wait_until("the child's result", || oda.mock.requests().iter().any(|request| request.tool_results() == ["s/t"]));
    wait_until("the child's report", || oda.read(oda.log_path(SESSION)).contains("subagent-settled"));
    assert_eq!(sdk.tool("mcp__s__t", json!({})).ok(), "s/t");
    assert_eq!(servers_running(&oda), 1);
}

#[test]
fn a_stubborn_server_does_not_hold_the_exit_for_a_second() {
    // Load only adds time, so one quick exit shows that the waits themselves fit.
    oda_tests::wait_until("an exit within a second", || {
        let oda = Fixture::new();
        super::configure(&oda, "s", &["--tool", "t", "--stubborn"]);
        let mut sdk = oda.sdk();
        sdk.tool("mcp__s__t", json!({})).ok();
        let began = std::time::Instant::now();
        sdk.shutdown();
        began.elapsed().as_secs() == 0 && oda.processes().is_empty()
    });
}
