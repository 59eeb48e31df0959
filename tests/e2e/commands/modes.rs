//! What a change of the access mode does to shells and terminals.

use oda_tests::{Client, Fixture, Reply, assert_has, probe};
use serde_json::{Value, json};

struct Editor<'a> {
    oda: &'a Fixture,
    acp: Client,
    session: Value,
}

impl<'a> Editor<'a> {
    fn new(oda: &'a Fixture) -> Self {
        let mut acp = oda.client(&["acp"]);
        acp.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}));
        let session = acp.call("session/new", json!({"cwd": oda.workspace, "mcpServers": []}))["sessionId"].clone();
        Self { oda, acp, session }
    }

    fn tool(&mut self, name: &str, arguments: Value) -> String {
        self.oda.mock.script([Reply::call(name, arguments), Reply::text("Done.")]);
        self.acp.call("session/prompt", self.prompt());
        self.oda.mock.last_request().tool_results().pop().unwrap().to_owned()
    }

    fn prompt(&self) -> Value {
        json!({"sessionId": self.session, "prompt": [{"type": "text", "text": "Go."}]})
    }

    fn read_only(&self) -> Value {
        json!({"sessionId": self.session, "configId": "mode", "value": "read-only"})
    }
}

#[test]
fn a_new_mode_closes_the_persistent_shell_and_confines_the_next() {
    let oda = Fixture::new();
    oda.config("shell.persistent = true");
    let mut editor = Editor::new(&oda);
    editor.tool("bash", json!({"command": "kept=yes; touch before; sleep 300 &"}));
    let child = oda.wait_for_process("sleep 300");
    editor.acp.call("session/set_config_option", editor.read_only());
    assert!(!probe::is_alive(child));
    assert_has(
        &editor.tool("bash", json!({"command": "echo [$kept]; touch after"})),
        &["[]\n", "[sandbox: denied]", "read-only"],
    );
    assert!(oda.path("before").exists() && !oda.path("after").exists());
}

#[test]
fn an_open_terminal_refuses_a_new_mode() {
    let oda = Fixture::new();
    let mut editor = Editor::new(&oda);
    editor.tool("terminal_open", json!({}));
    assert_has(
        &editor.acp.refusal("session/set_config_option", editor.read_only()).to_string(),
        &["pty-1", "close them"],
    );
    editor.tool("terminal_close", json!({"sessionId": "pty-1"}));
    editor.acp.call("session/set_config_option", editor.read_only());
}

#[test]
fn a_busy_persistent_shell_refuses_a_new_mode_and_can_still_be_cancelled() {
    let oda = Fixture::new();
    oda.config("shell.persistent = true").mock.push(Reply::bash("sleep 300"));
    let mut editor = Editor::new(&oda);
    let prompt = editor.acp.send("session/prompt", editor.prompt());
    let command = oda.wait_for_process("sleep 300");
    let refusal = editor.acp.refusal("session/set_config_option", editor.read_only());
    assert_has(&refusal.to_string(), &["while the shell runs a command", "cancel"]);
    assert!(probe::is_alive(command));

    editor.acp.notify("session/cancel", json!({"sessionId": editor.session}));
    assert_eq!(editor.acp.response(&prompt)["result"]["stopReason"], "cancelled");
    assert!(!probe::is_alive(command));
    editor.tool("bash", json!({"command": "touch unchanged"}));
    assert!(oda.path("unchanged").exists());
    editor.acp.call("session/set_config_option", editor.read_only());
}
