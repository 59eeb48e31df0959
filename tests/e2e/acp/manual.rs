//! The examples in `docs/acp.md`.

use oda_tests::{Fixture, Process, examples, programs};
use serde_json::{Value, json};

#[test]
fn the_editor_settings_start_an_agent() {
    let oda = Fixture::new();
    let settings = examples("docs/acp.md", "json");
    assert_eq!(settings.len(), 2);
    for text in settings {
        let agent = serde_json::from_str::<Value>(&text).unwrap()["agent_servers"]["Oda"].take();
        assert!(agent["command"].as_str().unwrap().ends_with("oda"));
        let arguments: Vec<&str> = agent["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
        let mut client = oda.client(&arguments);
        assert_eq!(client.call("initialize", json!({"protocolVersion": 1}))["agentInfo"]["name"], "oda-acp");
    }
}

#[test]
fn the_client_holds_a_conversation() {
    let oda = Fixture::new();
    let [example] = &examples("docs/acp.md", "python")[..] else { panic!("expected one example") };
    let script = oda.write("client.py", example.replace(r#"["oda","#, &format!("[{:?},", programs::oda())));
    let output = Process::spawn(oda.program(programs::python()).arg(script)).finish().success();
    let [session] = &oda.session_ids()[..] else { panic!("expected one session") };
    assert!(output.stdout.ends_with(&format!("{}\nend_turn\n", oda.log(session).answer())), "{}", output.stdout);
}
