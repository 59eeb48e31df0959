//! The model, the reasoning effort and the access mode.

use oda_tests::{Api, Fixture, Gate, KEY, ROUTE, Reply};
use serde_json::{Value, json};

use super::editor::{Editor, setting};

/// An option's current value and its choices, which have to include it.
#[track_caller]
fn state<'a>(options: &'a Value, id: &str) -> Option<(&'a str, Vec<&'a str>)> {
    let option = options.as_array().unwrap().iter().find(|option| option["id"] == id)?;
    let entries = option["options"].as_array().unwrap().iter();
    let choices =
        entries.flat_map(|entry| entry["options"].as_array().map_or(vec![entry], |group| group.iter().collect()));
    let values: Vec<&str> = choices.map(|choice| choice["value"].as_str().unwrap()).collect();
    let current = option["currentValue"].as_str().unwrap();
    assert!(option["type"] == "select" && values.contains(&current), "{option}");
    Some((current, values))
}

fn open_with_options<'a>(oda: &'a Fixture, arguments: &[&str]) -> (Editor<'a>, String, Value) {
    let mut editor = Editor::start(oda, arguments);
    editor.initialize();
    let mut result = editor.call("session/new", json!({"cwd": oda.workspace, "mcpServers": []}));
    (editor, result["sessionId"].as_str().unwrap().to_owned(), result["configOptions"].take())
}

fn with_thinkers() -> Fixture {
    let oda = Fixture::new();
    oda.config(
        r#"[providers.mock.models]
        "team/deep" = { efforts = ["low", "high"], default_effort = "high", context_window = 64000 }
        free = { efforts = ["low", "high"] }
        secret = { hidden = true }"#,
    );
    oda.mock.respond(|_| Reply::text("Yes."));
    oda
}

#[test]
fn models_are_grouped_by_provider_less_the_hidden_ones() {
    let oda = with_thinkers();
    oda.add_provider("other", Api::Messages)
        .add_provider("staging", Api::Gemini)
        .config("providers.staging.hidden = true");
    let (mut editor, session, options) = open_with_options(&oda, &[]);
    let (current, mut choices) = state(&options, "model").unwrap();
    choices.retain(|choice| !choice.starts_with("script/"));
    choices.sort_unstable();
    assert_eq!((current, choices), (ROUTE, vec!["mock/free", "mock/model", "mock/team/deep", "other/model"]));
    for group in options[0]["options"].as_array().unwrap() {
        let prefix = format!("{}/", group["group"].as_str().unwrap());
        assert!(
            group["options"].as_array().unwrap().iter().all(|it| it["value"].as_str().unwrap().starts_with(&prefix))
        );
    }
    for value in ["mock/secret", "staging/model", "nobody/model", "model", ""] {
        editor.refused("session/set_config_option", setting(&session, "model", value), -32602, value);
    }
}

#[test]
fn the_current_model_is_a_choice_even_if_it_is_not_listed() {
    let oda = with_thinkers();
    let (_, _, options) = open_with_options(&oda, &["--model", "mock/secret"]);
    assert_eq!(state(&options, "model").unwrap().0, "mock/secret");
}

#[test]
fn the_effort_follows_the_model() {
    let oda = with_thinkers();
    let (mut editor, session, options) = open_with_options(&oda, &[]);
    assert_eq!(state(&options, "reasoning_effort"), None);
    editor.refused(
        "session/set_config_option",
        setting(&session, "reasoning_effort", "low"),
        -32602,
        "reasoning_effort",
    );
    let sent = |editor: &mut Editor| {
        editor.prompt(&session, "Hello");
        let request = oda.mock.last_request();
        (request.model.clone(), request.body["reasoning_effort"].clone())
    };

    let options = editor.set(&session, "model", "mock/team/deep");
    assert_eq!(state(&options, "reasoning_effort"), Some(("high", vec!["low", "high"])));
    let categories: Vec<&Value> = options.as_array().unwrap().iter().map(|option| &option["category"]).collect();
    assert_eq!(categories, ["model", "thought_level", "mode"]);
    for value in ["", "extreme"] {
        editor.refused("session/set_config_option", setting(&session, "reasoning_effort", value), -32602, value);
    }
    assert_eq!(state(&editor.set(&session, "reasoning_effort", "low"), "reasoning_effort").unwrap().0, "low");
    assert_eq!(sent(&mut editor), ("team/deep".to_owned(), json!("low")));

    let options = editor.set(&session, "model", "mock/free");
    assert_eq!(state(&options, "reasoning_effort"), Some(("", vec!["", "low", "high"])));
    editor.set(&session, "reasoning_effort", "high");
    editor.set(&session, "reasoning_effort", "");
    assert_eq!(sent(&mut editor), ("free".to_owned(), Value::Null));
}

#[test]
fn a_running_turn_keeps_its_route_and_a_resumed_session_keeps_its_last() {
    let oda = with_thinkers();
    let (mut editor, session) = Editor::open(&oda);
    let gate = Gate::new();
    oda.mock.push(Reply::empty().and_wait(&gate).and_call("job_list", json!({})));
    let prompt = editor.send_prompt(&session, "One");
    gate.wait_until_reached();
    editor.set(&session, "model", "mock/team/deep");
    editor.set(&session, "reasoning_effort", "low");
    gate.open();
    assert_eq!(editor.turn(&prompt).all("usage_update")[1]["size"], 128_000);
    assert_eq!(editor.prompt(&session, "Two").all("usage_update")[0]["size"], 64_000);
    let models: Vec<String> = oda.mock.requests().iter().map(|request| request.model.clone()).collect();
    assert_eq!(models, ["model", "model", "team/deep"]);
    editor.finish().success();

    let mut editor = Editor::connect(&oda);
    let options = editor.call("session/resume", editor.stored(&session))["configOptions"].take();
    let current = |id| state(&options, id).unwrap().0;
    assert_eq!((current("model"), current("reasoning_effort")), ("mock/team/deep", "low"));
}

#[test]
fn a_mode_applies_to_later_calls_and_is_never_wider_than_at_launch() {
    let oda = Fixture::new();
    let (mut editor, session, options) = open_with_options(&oda, &[]);
    assert_eq!(state(&options, "mode"), Some(("workspace-write", vec!["read-only", "workspace-write"])));
    for value in ["danger-full-access", "yolo"] {
        editor.refused("session/set_config_option", setting(&session, "mode", value), -32602, value);
    }
    editor.refused("session/set_config_option", setting(&session, "colour", "red"), -32602, "colour");
    let switch = json!({"sessionId": session, "configId": "mode", "type": "boolean", "value": true});
    editor.refused("session/set_config_option", switch, -32602, "mode");

    let write = json!({"file_path": "a.txt", "content": "x"});
    assert_eq!(state(&editor.set(&session, "mode", "read-only"), "mode").unwrap().0, "read-only");
    assert_eq!(editor.tool(&session, "write", write.clone()).statuses(0).last(), Some(&"failed"));
    assert!(!oda.path("a.txt").exists());
    editor.set(&session, "mode", "workspace-write");
    assert_eq!(editor.tool(&session, "write", write).statuses(0).last(), Some(&"completed"));
    let log = oda.log(&session);
    let modes: Vec<&Value> = log.all("sandbox/mode").iter().map(|event| &event["data"]["mode"]).collect();
    assert_eq!(modes, ["workspace-write", "read-only", "workspace-write"]);

    let (_, _, options) = open_with_options(&oda, &["--mode", "read-only"]);
    assert_eq!(state(&options, "mode"), Some(("read-only", vec!["read-only"])));
}

#[test]
fn the_mode_cannot_change_under_an_open_terminal() {
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    editor.tool(&session, "terminal_open", json!({}));
    editor.refused("session/set_config_option", setting(&session, "mode", "read-only"), -32602, "terminal");
    editor.tool(&session, "terminal_close", json!({"sessionId": "pty-1"}));
    editor.set(&session, "mode", "read-only");
}

#[test]
fn a_session_with_no_model_gets_one_when_the_user_signs_in() {
    let oda = Fixture::with_api(Api::Messages);
    oda.write(oda.config_path(), "");
    oda.env("ANTHROPIC_BASE_URL", oda.mock.url());
    let (mut editor, session, options) = open_with_options(&oda, &[]);
    assert!(state(&options, "model").is_none_or(|(current, _)| current.is_empty()), "{options}");
    assert_eq!(editor.prompt(&session, "Hello").response["error"]["code"], -32000);

    oda.run_with_stdin(&["login", "anthropic"], KEY).success();
    oda.mock.push(Reply::text("Signed in."));
    assert_eq!(editor.prompt(&session, "Hello").answer(), "Signed in.");
    let options = editor.wait_for_update("config_option_update")["configOptions"].take();
    assert_eq!(state(&options, "model").unwrap().0, format!("anthropic/{}", oda.mock.last_request().model));
    assert!(state(&options, "mode").is_some());
}

#[test]
fn a_narrower_mode_also_binds_the_sub_agents_that_exist() {
    let oda = Fixture::answering();
    let (mut editor, session) = Editor::open(&oda);
    editor.tool(&session, "subagent", json!({"description": "wait", "prompt": "Stand by"}));
    let child = oda.session_ids().into_iter().find(|id| *id != session).unwrap();
    editor.set(&session, "mode", "read-only");

    let write = Reply::call("write", json!({"file_path": "a.txt", "content": "x"}));
    oda.mock.push_when(|request| request.fresh_mentions("Write now"), write);
    editor.tool(&session, "send_message", json!({"agent_id": child, "message": "Write now"}));
    assert!(oda.log(&child).tool_results().remove(0).err().contains("read-only"));
    assert!(!oda.path("a.txt").exists());
}
