//! What sets `sdk-minimal` apart.

use oda_tests::{Fixture, KEY, KEY_VARIABLE, PROVIDER, Reply, Role, SESSION, Sdk};
use serde_json::json;

fn minimal(oda: &Fixture) -> Sdk<'_> {
    oda.sdk_with(&["sdk-minimal"], json!({"approvals": true}))
}

#[test]
fn the_model_gets_a_short_prompt_one_tool_and_nothing_else() {
    let oda = Fixture::new();
    oda.write("AGENTS.md", "Be brief.");
    oda.write(".oda/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies.\n---\nTidy up.");
    oda.config("mcp_servers.absent.command = \"/no/such/server\"").env("ODA_MODEL", "nobody/nothing");
    oda.mock.push(Reply::text("Hi."));
    let mut sdk = minimal(&oda);
    assert_eq!(sdk.handshake["capabilities"]["approvals"], false);
    assert_eq!(sdk.prompt(SESSION, "Hello").answer(), "Hi.");

    let request = oda.mock.last_request();
    assert_eq!((request.tool_names(), request.texts(Role::User)), (vec!["bash"], vec!["Hello"]));
    assert_eq!(request.tool("bash").schema["properties"].as_object().unwrap().keys().collect::<Vec<_>>(), ["command"]);
    assert!(request.system.contains("coding assistant") && request.system.len() < 200, "{}", request.system);
}

#[test]
fn its_shell_persists_and_has_full_access() {
    let oda = Fixture::new();
    let mut sdk = minimal(&oda);
    sdk.tool("bash", json!({"command": format!("cd {}; export WORD=kept", oda.outside.display())})).ok();
    assert_eq!(
        sdk.tool("bash", json!({"command": "echo $WORD | tee a"})).ok(),
        "kept\n[Command finished with exit code 0]"
    );
    assert_eq!(oda.read(oda.outside.join("a")), "kept\n");
    assert_eq!(oda.log(SESSION)[0]["data"]["mode"], "danger-full-access");
}

#[test]
fn a_confined_mode_that_the_operator_sets_is_enforced() {
    let oda = Fixture::new();
    oda.env("ODA_PERMISSION_MODE", "workspace-write");
    minimal(&oda).tool("bash", json!({"command": format!("touch inside {}/outside", oda.outside.display())})).ok();
    assert!(oda.path("inside").exists() && !oda.outside.join("outside").exists());
}

#[test]
fn variables_set_the_prompt_and_the_window_of_a_model_that_declares_none() {
    let oda = Fixture::new();
    oda.config("providers.mock.any_model = true").mock.respond(|_| Reply::text("Hi."));
    let window = |session: &str, model: &str| {
        let events = oda.sdk_with(&["sdk-minimal"], json!({"model": model})).prompt(session, "Hello");
        events.find_last("request/context")["data"]["contextWindow"].clone()
    };
    assert_eq!(window("a", "unlisted"), 1_000_000);
    oda.env("ODA_CONTEXT_WINDOW", "32000").env("ODA_SYSTEM_PROMPT", "Speak Latin.");
    assert_eq!([window("b", "unlisted"), window("c", "model")], [32_000, 128_000]);
    assert_eq!(oda.mock.last_request().system, "Speak Latin.");
}

#[test]
fn a_full_window_is_not_compacted() {
    let oda = Fixture::new();
    oda.mock.script([Reply::text("Full.").usage(127_000, 10), Reply::text("Fuller.")]);
    let mut sdk = minimal(&oda);
    sdk.prompt(SESSION, "One");
    let events = sdk.prompt(SESSION, "Two");
    assert_eq!((events.answer().as_str(), events.all("compaction/start").len()), ("Fuller.", 0));
}

#[test]
fn keys_come_from_the_environment_only() {
    let oda = Fixture::new();
    oda.unset(KEY_VARIABLE).run_with_stdin(&["login", PROVIDER], KEY).success();
    assert_eq!(minimal(&oda).prompt("minimal", "Hello").reason()["error"]["code"], "MISSING_CREDENTIAL");
    oda.mock.push(Reply::text("Hi."));
    assert_eq!(oda.sdk().prompt("full", "Hello").answer(), "Hi.");
}

#[test]
fn nothing_is_checked() {
    let oda = Fixture::new();
    oda.mock.respond(|_| Reply::text("Hi."));
    let mut sdk = minimal(&oda);
    sdk.prompt(SESSION, "One");
    sdk.shutdown();
    let log = oda.log_path(SESSION);
    oda.write(&log, oda.read(&log).replacen(r#"{"turn":1,"step":1}"#, r#"{"turn":1,"step":7}"#, 1));
    assert_eq!(oda.sdk().refusal("session/resume", json!({"sessionId": SESSION}))["data"]["code"], "INVARIANT");
    assert_eq!(minimal(&oda).prompt(SESSION, "Two").answer(), "Hi.");
}
