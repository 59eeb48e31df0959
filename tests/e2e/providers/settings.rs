//! Each setting of a provider entry, and the entries that Oda ships with.

use std::fs;

use oda_tests::{Api, Fixture, KEY, KEY_VARIABLE, Reply, Request};
use serde_json::{Value, json};

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

for_each_api!(
    the_path_and_query_are_added_to_the_base_url,
    effort_and_token_cap_reach_the_provider,
    images_reach_a_model_that_takes_them,
    an_unknown_option_is_refused,
);

fn the_path_and_query_are_added_to_the_base_url(api: Api) {
    let oda = Fixture::with_api(api);
    oda.config(&format!("[providers.mock]\nbase_url = '{}/llm/'\nquery.team = 'a b&c'", oda.mock.url()));
    let path = request_of(&oda, &[]).path.replace("%20", "+");
    let expected = match api {
        Api::ChatCompletions => "/llm/chat/completions?",
        Api::Responses => "/llm/responses?",
        Api::Messages => "/llm/v1/messages?",
        Api::Gemini => "/llm/v1beta/models/model:streamGenerateContent?alt=sse&",
    };
    assert_eq!(path, format!("{expected}team=a+b%26c"));
}

fn effort_and_token_cap_reach_the_provider(api: Api) {
    let oda = Fixture::with_api(api);
    oda.config("providers.mock.models.model.efforts = ['low', 'high']");
    let (effort, level, cap) = match api {
        Api::ChatCompletions => ("/reasoning_effort", "high", "/max_tokens"),
        Api::Responses => ("/reasoning/effort", "high", "/max_output_tokens"),
        Api::Messages => ("/output_config/effort", "high", "/max_tokens"),
        Api::Gemini => ("/generationConfig/thinkingConfig/thinkingLevel", "HIGH", "/generationConfig/maxOutputTokens"),
    };
    assert_eq!(request_of(&oda, &[]).body.pointer(effort), None);
    assert_eq!(request_of(&oda, &["--effort", "high"]).body.pointer(effort), Some(&json!(level)));
    oda.run(&["run", "--effort", "max", "Hi"]).failure().says("max").says("low").says("high");

    oda.mock.push(Reply::text("Hello."));
    oda.sdk_with(&["sdk"], json!({"maxTokens": 2000})).prompt("s", "Hi");
    assert_eq!(oda.mock.last_request().body.pointer(cap), Some(&json!(2000)));
}

fn images_reach_a_model_that_takes_them(api: Api) {
    let oda = Fixture::with_api(api);
    oda.config("providers.mock.models = { model.images = true, blind.context_window = 128000 }");
    let png = base64::Engine::decode(&base64::prelude::BASE64_STANDARD, PIXEL).unwrap();
    oda.write("pixel.png", png);
    let read = || Reply::call("read", json!({"file_path": "pixel.png"}));
    oda.mock.push(read().and_call("bash", json!({"command": "true"})));
    oda.mock.respond(|_| Reply::text("A pixel."));
    let images = || -> Vec<Value> {
        let request = oda.mock.last_request();
        request
            .messages
            .iter()
            .flat_map(|message| &message.images)
            .map(|image| json!([image.mime, image.data]))
            .collect()
    };

    let mut sdk = oda.sdk();
    let receipt = sdk.send_blocks("s", json!([{"type": "image", "mimeType": "image/png", "data": PIXEL}]));
    assert_eq!(sdk.wait_idle(&receipt).answer(), "A pixel.");
    assert_eq!(images(), vec![json!(["image/png", PIXEL]); 2]);
    sdk.shutdown();

    assert_eq!(oda.sdk().prompt("s", "After a restart").answer(), "A pixel.");
    assert_eq!(images().len(), 2);
    assert_eq!(oda.sdk_with(&["sdk"], json!({"model": "blind"})).prompt("s", "And you?").answer(), "A pixel.");
    assert_eq!(images().len(), 0);
}

fn an_unknown_option_is_refused(api: Api) {
    let oda = Fixture::with_api(api);
    oda.config("providers.mock.options.temprature = 1");
    oda.run(&["run", "Hi"]).failure().says("temprature");
    assert_eq!(oda.mock.connections(), 0);
}

#[test]
fn auth_chooses_the_keys_header() {
    let oda = Fixture::new();
    oda.mock.set_key(None);
    let bearer = format!("Bearer {KEY}");
    for (auth, expected) in
        [("bearer", [Some(&*bearer), None]), ("header:Api-Key", [None, Some(KEY)]), ("none", [None, None])]
    {
        let request = request_of(oda.config(&format!("providers.mock.auth = '{auth}'")), &[]);
        assert_eq!([request.header("authorization"), request.header("api-key")], expected, "{auth}");
    }
    request_of(oda.unset(KEY_VARIABLE), &[]);
    oda.config("providers.mock.auth = 'basic'").run(&["run", "Hi"]).failure().says("auth").says("bearer");
}

#[test]
fn headers_come_from_the_entry_and_from_variables() {
    let oda = Fixture::new();
    oda.config("[providers.mock]\nheaders.X-Team = 'tools'\nheaders_env.x-tenant = 'TENANT'");
    let request = request_of(oda.env("TENANT", "acme"), &[]);
    assert_eq!([request.header("x-team"), request.header("x-tenant")], [Some("tools"), Some("acme")]);
    oda.config(r#"providers.mock.headers.X-Team = "two\r\nX-Lines: 2""#).run(&["run", "Hi"]).failure().says("X-Team");
}

#[test]
fn a_variable_overrides_the_base_url() {
    let oda = Fixture::new();
    oda.config("providers.mock.base_url_env = 'ACME_URL'");
    assert_eq!(request_of(&oda, &[]).path, "/chat/completions");
    assert_eq!(request_of(oda.env("ACME_URL", oda.mock.url() + "/staging"), &[]).path, "/staging/chat/completions");
    oda.env("ACME_URL", "not a URL").run(&["run", "Hi"]).failure().says("ACME_URL");
}

#[test]
fn an_unlisted_model_needs_any_model() {
    let oda = Fixture::new();
    oda.run(&["run", "--model", "mock/team/tuned", "Hi"]).failure().says("providers.mock.models.\"team/tuned\"");
    oda.config("providers.mock.any_model = true");
    assert_eq!(request_of(&oda, &["--model", "mock/team/tuned"]).model, "team/tuned");
}

#[test]
fn each_built_in_provider_needs_only_its_variables() {
    for (route, prefix, api) in [
        ("openai-compatible/any", "OPENAI", Api::ChatCompletions),
        ("openrouter/some/model", "OPENROUTER", Api::ChatCompletions),
        ("deepseek-official/deepseek-v4-flash", "DEEPSEEK", Api::Messages),
    ] {
        assert_eq!(request_of(&configured_by(prefix), &["--model", route]).api, api, "{route}");
    }
    let oda = configured_by("OLLAMA");
    oda.mock.set_key(None);
    assert_eq!(request_of(&oda, &["--model", "ollama/qwen3:8b"]).header("authorization"), None);
}

#[test]
fn without_a_route_the_provider_with_a_key_serves_its_default_model() {
    for (prefix, api) in
        [("ANTHROPIC", Api::Messages), ("DEEPSEEK", Api::Messages), ("OPENAI", Api::Responses), ("GEMINI", Api::Gemini)]
    {
        assert_eq!(request_of(&configured_by(prefix), &[]).api, api, "{prefix}");
    }
}

#[test]
fn without_any_key_the_error_lists_the_ways_to_start() {
    let oda = Fixture::new();
    fs::remove_file(oda.config_path()).unwrap();
    oda.run(&["run", "Hi"]).failure().says("MISSING_CREDENTIAL").says("oda login").says("script/tour");
}

/// A fixture without a configuration file, in which one built-in provider's variables lead to the mock.
fn configured_by(prefix: &str) -> Fixture {
    let oda = Fixture::new();
    fs::remove_file(oda.config_path()).unwrap();
    oda.env(&format!("{prefix}_BASE_URL"), oda.mock.url()).env(&format!("{prefix}_API_KEY"), KEY);
    oda
}

/// The request that a successful run with these options makes.
#[track_caller]
fn request_of(oda: &Fixture, options: &[&str]) -> std::sync::Arc<Request> {
    oda.mock.push(Reply::text("Hello."));
    oda.run(&[&["run"], options, &["Hi"]].concat()).success();
    oda.mock.last_request()
}
