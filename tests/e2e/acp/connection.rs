//! The handshake, the framing, and the end of a connection.

use oda_tests::{Fixture, KEY, KEY_VARIABLE, PROVIDER, Process, Reply, Signal, probe, programs, wait_until};
use serde_json::{Value, json};

use super::editor::Editor;

#[test]
fn the_handshake_answers_version_1_with_exactly_these_capabilities() {
    let oda = Fixture::new();
    let version = oda.run(&["--version"]).success().stdout;
    for asked in [0, 1, 2, 65535] {
        let result = Editor::start(&oda, &[]).call("initialize", json!({"protocolVersion": asked}));
        let expected = json!({
            "protocolVersion": 1,
            "agentInfo": {"name": "oda-acp", "version": version.trim()},
            "authMethods": [],
            "agentCapabilities": {
                "loadSession": true,
                "mcpCapabilities": {"http": true},
                "promptCapabilities": {"image": false, "audio": false, "embeddedContext": true},
                "sessionCapabilities": {"close": {}, "list": {}, "resume": {}},
            },
        });
        assert_eq!(result, expected);
    }
}

#[test]
fn terminal_auth_signs_in_without_a_restart() {
    let oda = Fixture::new();
    oda.unset(KEY_VARIABLE);
    let mut editor = Editor::start(&oda, &[]);
    let capabilities = json!({"auth": {"terminal": true}});
    let handshake = editor.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": capabilities}));
    let [method] = &handshake["authMethods"].as_array().unwrap()[..] else { panic!("{handshake}") };
    assert_eq!(method["type"], "terminal");

    let session = editor.new_session();
    let error = editor.prompt(&session, "Hello").response["error"].take();
    assert_eq!((&error["code"], &error["data"]["code"]), (&json!(-32000), &json!("MISSING_CREDENTIAL")));
    assert!(error["message"].as_str().unwrap().contains("oda login"), "{error}");

    let appended = method["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap());
    let in_a_terminal = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    let mut command = oda.program(programs::python());
    let mut login = Process::spawn(command.args(["-c", in_a_terminal]).arg(programs::oda()).arg("acp").args(appended));
    for (question, answer) in [("Provider", PROVIDER), ("Key for", KEY)] {
        login.wait_for_stdout(question);
        login.write(format!("{answer}\n"));
    }
    login.wait().success();
    assert_eq!(editor.call("authenticate", json!({"methodId": method["id"]})), json!({}));
    oda.mock.push(Reply::text("Signed in."));
    assert_eq!(editor.prompt(&session, "Again").answer(), "Signed in.");
}

#[test]
fn number_and_string_ids_are_echoed() {
    let oda = Fixture::new();
    let mut editor = Editor::connect(&oda);
    for id in [json!(0), json!(-7), json!(9_007_199_254_740_993_u64), json!(""), json!("1"), json!("é\n\"")] {
        editor.send_as(&id, "session/list", json!({"_meta": {"trace": 1}}));
        assert_eq!(editor.response(&id)["result"], json!({"sessions": []}));
    }
}

#[test]
fn nothing_but_the_handshake_comes_first() {
    let oda = Fixture::new();
    let mut editor = Editor::start(&oda, &[]);
    editor.refused("session/new", json!({"cwd": oda.workspace, "mcpServers": []}), -32600, "initialize");
    editor.refused("initialize", json!({}), -32602, "protocolVersion");
    editor.initialize();
    editor.new_session();
}

#[test]
fn unknown_and_unadvertised_methods_are_refused_and_notifications_get_no_reply() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let methods = ["nonsense", "_oda/private", "session/fork", "session/delete", "session/set_mode", "logout"];
    for method in methods {
        editor.notify(method, json!({"sessionId": session}));
        editor.refused(method, json!({"sessionId": session}), -32601, method);
    }
    editor.notify("session/cancel", json!({"sessionId": "nobody"}));
    editor.notify("session/cancel", json!(7));
    editor.notify("$/cancel_request", json!({"requestId": 999}));
    editor.send_line(r#"{"jsonrpc":"2.0","id":999,"result":{}}"#);
    editor.new_session();
    assert_eq!(editor.frames().len(), 3 + methods.len());
}

#[test]
fn malformed_lines_get_their_errors_and_the_connection_lives() {
    let oda = Fixture::new();
    let mut editor = Editor::connect(&oda);
    let deep = "[".repeat(100_000);
    let lines: [(&[u8], i64, Value); 10] = [
        (b"hello", -32700, Value::Null),
        (br#"{"jsonrpc":"2.0","id":1,"#, -32700, Value::Null),
        (b"{\"method\":\"\xff\"}", -32700, Value::Null),
        (deep.as_bytes(), -32700, Value::Null),
        (b"42", -32600, Value::Null),
        (br#"[{"jsonrpc":"2.0","id":1,"method":"session/list"}]"#, -32600, Value::Null),
        (br#"{"jsonrpc":"2.0","id":{},"method":"session/list"}"#, -32600, Value::Null),
        (br#"{"jsonrpc":"2.0","id":"a"}"#, -32600, json!("a")),
        (br#"{"jsonrpc":"2.0","id":"b","method":7}"#, -32600, json!("b")),
        (br#"{"id":"c","method":"session/list"}"#, -32600, json!("c")),
    ];
    for (line, code, id) in lines {
        editor.send_line(line);
        let response = editor.wait_for("an error", |frame| frame.get("error").is_some());
        assert_eq!((&response["error"]["code"], response.get("id")), (&json!(code), Some(&id)), "{response}");
    }
    editor.new_session();
}

#[test]
fn bad_params_are_refused_by_naming_the_field() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    editor.refused("session/new", json!({"mcpServers": []}), -32602, "cwd");
    editor.refused("session/new", json!({"cwd": 1, "mcpServers": []}), -32602, "cwd");
    editor.refused("session/new", json!({"cwd": oda.workspace}), -32602, "mcpServers");
    editor.refused("session/new", json!([oda.workspace, [], []]), -32602, "params");
    editor.refused("session/prompt", json!({"sessionId": session, "prompt": "hi"}), -32602, "prompt");
    let block = json!({"type": format!("vid\neo{}", "内".repeat(100_000))});
    let error = editor.refused("session/prompt", json!({"sessionId": session, "prompt": [block]}), -32602, "prompt[0]");
    assert!(error["message"].as_str().unwrap().len() < 2000);
}

#[test]
fn a_line_over_the_limit_is_skipped_without_being_kept() {
    let oda = Fixture::new();
    let mut editor = Editor::connect(&oda);
    let mebibyte = vec![b'x'; 1 << 20];
    (0..256).for_each(|_| editor.write(&mebibyte));
    editor.send_line("");
    let response = editor.response(&Value::Null);
    assert_eq!(response["error"]["code"], -32600, "{response}");
    editor.new_session();
    assert_eq!(editor.frames().len(), 3);
    assert!(probe::peak_memory_kib(editor.pid()) < 200 << 10);
}

#[test]
fn requests_that_are_piped_in_at_once_are_all_answered() {
    let oda = Fixture::new();
    let mut editor = Editor::start(&oda, &[]);
    editor.send("initialize", json!({"protocolVersion": 1}));
    let new = editor.send("session/new", json!({"cwd": oda.workspace, "mcpServers": []}));
    editor.finish().success();
    assert!(editor.response(&new)["result"]["sessionId"].is_string());

    let request =
        "\u{feff}{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"initialize\",\"params\":{\"protocolVersion\":1}}\r\n\r\n";
    assert_eq!(oda.run_with_stdin(&["acp"], request).success().json()["result"]["protocolVersion"], 1);
}

#[test]
fn no_command_shares_the_pipes_of_the_protocol() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let command = "echo noise; echo noise >/dev/stdout; touch started; until [ -e go ]; do cat; sleep 0.01; done";
    let prompt = editor.start_tool(&session, "bash", json!({"command": command}));
    wait_until("the command to start", || oda.path("started").exists());
    for _ in 0..20 {
        assert_eq!(editor.call("session/list", json!({}))["sessions"][0]["sessionId"], session);
    }
    oda.write("go", "");
    let turn = editor.turn(&prompt);
    assert_eq!(turn.stop_reason(), "end_turn");
    assert!(!oda.mock.last_request().mentions("jsonrpc"));
}

#[test]
fn the_end_of_input_and_signals_cancel_the_prompt_and_keep_the_session() {
    for signal in [None, Some(Signal::TERM), Some(Signal::INT)] {
        let oda = Fixture::new();
        let (mut editor, session) = Editor::open(&oda);
        let prompt = editor.start_tool(&session, "bash", json!({"command": "sleep 600"}));
        oda.wait_for_process("sleep 600");
        match signal {
            Some(signal) => editor.signal(signal),
            None => editor.close_stdin(),
        }
        let turn = editor.turn(&prompt);
        assert_eq!(turn.stop_reason(), "cancelled");
        assert_eq!(turn.statuses(0), ["pending", "in_progress", "failed"]);
        editor.wait().success();
        wait_until("every process to end", || oda.processes().is_empty());

        let mut next = Editor::connect(&oda);
        next.call("session/resume", next.stored(&session));
        assert_eq!(next.prompt(&session, "Go on").answer(), "Done.");
    }
}

#[test]
fn help_goes_to_stderr_without_reading_input() {
    let output = Fixture::new().spawn(&["acp", "--help"]).wait().success().says("Agent Client Protocol");
    assert_eq!(output.stdout, "");
}
