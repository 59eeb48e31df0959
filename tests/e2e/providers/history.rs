//! What each request carries of the ones before it: across steps, restarts and changes of provider.

use oda_tests::{Api, Fixture, Gate, Reply, Request, Role, Thought};
use serde_json::{Value, json};

use super::compaction::{Task, narrow_window};

for_each_api!(
    reasoning_goes_back_to_its_own_model_alone,
    each_request_extends_the_one_before,
    a_changed_tool_set_does_not_wedge_a_session_with_reasoning,
    a_cancel_at_any_point_leaves_a_valid_history,
    steps_and_turns_share_a_connection,
);

fn reasoning_goes_back_to_its_own_model_alone(api: Api) {
    let oda = Fixture::with_api(api);
    oda.mock.push(thoughtful_call("Look first."));
    oda.mock.respond(|_| Reply::text("Done."));
    let session = oda.run(&["run", "Go"]).success().session_id();
    let replayed = thoughts(&oda.mock.last_request());
    assert!(!replayed.is_empty());

    oda.run(&["run", "--session-id", &session, "More"]).success();
    assert_eq!(thoughts(&oda.mock.last_request()), replayed);

    // The mock refuses a signature that it issued to another model.
    oda.config("providers.mock.models.sibling.context_window = 128000");
    oda.run(&["run", "--model", "mock/sibling", "--session-id", &session, "More"]).success();
    assert_eq!(oda.mock.last_request().model, "sibling");
    for other in Api::ALL.into_iter().filter(|other| *other != api) {
        oda.add_provider("other", other);
        oda.run(&["run", "--model", "other/model", "--session-id", &session, "More"]).success();
        let request = oda.mock.last_request();
        assert_eq!((request.api, request.tool_results()), (other, vec!["seen"]));
    }
    oda.run(&["run", "--model", "mock/model", "--session-id", &session, "More"]).success();
    assert_eq!(thoughts(&oda.mock.last_request()), replayed);
}

fn each_request_extends_the_one_before(api: Api) {
    let oda = Fixture::with_api(api);
    oda.write("AGENTS.md", "Be brief.");
    for _restart in 0..2 {
        let mut sdk = oda.sdk();
        for _turn in 0..2 {
            oda.mock.script([
                thoughtful_call("Look first."),
                Reply::bash("true"),
                Reply::reasoning("So.").and_text("Done."),
            ]);
            assert_eq!(sdk.prompt("s", "Go").answer(), "Done.");
        }
        sdk.shutdown();
    }
    let requests: Vec<(Value, Vec<Value>)> = oda.mock.requests().iter().map(|request| split(request)).collect();
    assert_eq!(requests.len(), 12);
    for [(head, items), (next_head, next_items)] in requests.array_windows() {
        // Compared as text, because a cache is keyed by bytes and so by the order of keys too.
        assert_eq!(head.to_string(), next_head.to_string());
        assert_eq!(json!(items).to_string(), json!(next_items[..items.len()]).to_string());
    }
}

fn a_changed_tool_set_does_not_wedge_a_session_with_reasoning(api: Api) {
    let oda = Fixture::with_api(api);
    oda.mock.script([
        thoughtful_call("Before."),
        Reply::text("Done."),
        thoughtful_call("After."),
        Reply::text("Done."),
    ]);
    let session = oda.run(&["run", "Go"]).success().session_id();
    oda.config("terminal.enabled = false");
    oda.run(&["run", "--session-id", &session, "More"]).success();
    let requests = oda.mock.requests();
    assert_ne!(requests[0].tool_names(), requests[3].tool_names());
}

fn a_cancel_at_any_point_leaves_a_valid_history(api: Api) {
    let stages: [fn(Reply) -> Reply; 5] = [
        |reply| reply.and_reasoning("Hm."),
        |reply| reply.and_text("\n"),
        |reply| reply.and_text("I will look."),
        |reply| reply.and_call("bash", json!({"command": "touch ran"})),
        |reply| reply.and_call_as("call_cut", "bash", r#"{"comm"#),
    ];
    let oda = Fixture::with_api(api);
    let mut sdk = oda.sdk();
    for count in 0..=stages.len() {
        let gate = Gate::new();
        oda.mock.push(stages[..count].iter().fold(Reply::empty(), |reply, stage| stage(reply)).and_wait(&gate));
        let receipt = sdk.send_prompt("s", "Go");
        gate.wait_until_reached();
        sdk.call("session/cancel", json!({"sessionId": "s"}));
        assert_eq!(sdk.wait_idle(&receipt).reason()["kind"], "aborted");
        oda.mock.wait_for_hangups(count + 1);
    }
    oda.mock.push(Reply::text("Still here."));
    assert_eq!(sdk.prompt("s", "Go").answer(), "Still here.");
    assert!(!oda.path("ran").exists());
}

fn steps_and_turns_share_a_connection(api: Api) {
    let oda = Fixture::with_api(api);
    oda.mock.script([Reply::bash("true"), Reply::bash("true"), Reply::text("One."), Reply::text("Two.")]);
    let mut sdk = oda.sdk();
    assert_eq!([sdk.prompt("s", "Go").answer(), sdk.prompt("s", "More").answer()], ["One.", "Two."]);
    assert_eq!(oda.mock.requests().iter().map(|request| request.connection).collect::<Vec<_>>(), [1; 4]);
}

#[test]
fn one_session_passes_through_all_four_apis() {
    let oda = Fixture::new();
    for api in Api::ALL.into_iter().chain(Api::ALL.into_iter().rev()) {
        let provider = api.adapter();
        oda.add_provider(provider, api);
        narrow_window(&oda, provider);
        let mut sdk = oda.sdk_with(&["sdk"], json!({"provider": provider}));

        let task = Task::start(&oda, 4, 3000);
        assert_eq!(sdk.prompt("s", "Work").answer(), Task::ANSWER);
        assert_eq!((task.steps_taken(), oda.mock.last_request().api), (4, api));

        let blocked = Reply::reasoning("Wait.").and_call("bash", json!({"command": "sleep 600"}));
        oda.mock.push_when(|request| !request.asks_for_summary(), blocked.and_call("bash", json!({"command": "true"})));
        let seen = sdk.frames().len();
        let receipt = sdk.send_prompt("s", "Wait");
        sdk.position(seen, "the call", |frame| frame["params"]["event"]["type"] == "tool/call");
        sdk.call("session/cancel", json!({"sessionId": "s"}));
        assert_eq!(sdk.wait_idle(&receipt).reason()["kind"], "aborted");
        sdk.shutdown();
    }
    assert!(oda.log("s").all("compaction/summary").len() >= 4);
    oda.run(&["sessions", "verify", "s"]).success();
}

fn thoughtful_call(reasoning: &str) -> Reply {
    Reply::reasoning(reasoning).and_call("bash", json!({"command": "printf seen"}))
}

/// The reasoning that a request replays with the model's first reply.
fn thoughts(request: &Request) -> Vec<Thought> {
    request.messages.iter().find(|message| message.role == Role::Assistant).unwrap().thoughts.clone()
}

/// A request's body without its conversation, and that conversation.
fn split(request: &Request) -> (Value, Vec<Value>) {
    let mut body = request.body.clone();
    remove_cache_marks(&mut body);
    let conversation = match request.api {
        Api::ChatCompletions | Api::Messages => "messages",
        Api::Responses => "input",
        Api::Gemini => "contents",
    };
    let items = serde_json::from_value(body[conversation].take()).unwrap();
    (body, items)
}

/// A mark says where to cache up to, so it moves along, and it is no part of what is cached.
fn remove_cache_marks(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_cache_marks),
        Value::Object(fields) => {
            fields.shift_remove("cache_control");
            fields.values_mut().for_each(remove_cache_marks);
        }
        _ => {}
    }
}
