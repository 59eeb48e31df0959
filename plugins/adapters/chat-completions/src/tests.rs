//! These also cover what the guest SDK does for every adapter, as seen in the plainest format.

use oda_guest::{
    adapter::{
        AdapterSettings, Outcome,
        testing::{Trial, picture, settings, stream},
    },
    events::{Block, Usage},
};
use serde_json::{Value, json};

use crate::options::ChatCompletions;

fn trial(options: Value) -> Trial<ChatCompletions> {
    Trial::new(settings(options)).unwrap()
}

fn reply(deltas: &[Value]) -> String {
    let chunks = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    stream(chunks.chain([json!({"choices": [{"finish_reason": "stop"}]})]))
}

fn call(id: &str, name: &str, arguments: &str) -> Value {
    json!({"tool_calls": [{"index": 0, "id": id, "function": {"name": name, "arguments": arguments}}]})
}

/// How the reply with these deltas is sent back.
fn echo(options: Value, deltas: &[Value]) -> Value {
    let mut trial = trial(options);
    trial.step(&reply(deltas));
    trial.request().body["messages"][2].take()
}

#[test]
fn damaged_streams_end_in_one_outcome() {
    trial(json!({})).survive_damage("fixtures");
}

#[test]
fn a_request_has_only_what_every_server_takes() {
    let bare = AdapterSettings { system: String::new(), tools: Vec::new(), ..settings(json!({})) };
    let messages = json!([{"role": "user", "content": "Hi"}]);
    assert_eq!(
        Trial::<ChatCompletions>::new(bare).unwrap().request().body,
        json!({"model": "small", "stream": true, "stream_options": {"include_usage": true}, "messages": messages})
    );
}

#[test]
fn each_dialect_names_the_cap_and_the_effort_its_own_way() {
    let cases = [
        ("generic", "low", json!({"max_tokens": 99, "reasoning_effort": "low"})),
        ("openai", "off", json!({"max_completion_tokens": 99, "max_tokens": null, "reasoning_effort": "none"})),
        ("deepseek", "max", json!({"thinking": {"type": "enabled"}, "reasoning_effort": "max"})),
        ("deepseek", "off", json!({"thinking": {"type": "disabled"}, "reasoning_effort": null})),
        ("openrouter", "high", json!({"reasoning": {"effort": "high"}, "cache_control": null})),
        ("llama.cpp", "off", json!({"chat_template_kwargs": {"enable_thinking": false}})),
    ];
    for (dialect, effort, expected) in cases {
        let (max_tokens, reasoning_effort) = (Some(99), Some(effort.to_owned()));
        let settings = AdapterSettings { max_tokens, reasoning_effort, ..settings(json!({"dialect": dialect})) };
        let body = Trial::<ChatCompletions>::new(settings).unwrap().request().body;
        expected.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&body[field], value, "{dialect}"));
    }
}

#[test]
fn a_wrong_option_is_named() {
    let cases = [
        (json!({"dialect": "vlm"}), "options.dialect: unknown variant `vlm`, expected one of `generic`"),
        (json!({"stream_usage": "no"}), "options.stream_usage: invalid type"),
        (json!({"dialet": "vllm"}), "options.dialet: unknown field `dialet`, expected one of `dialect`"),
        (json!({"extra_body": {"messages": []}}), "options.extra_body.messages: the adapter writes this field"),
    ];
    for (options, expected) in cases {
        let error = Trial::<ChatCompletions>::new(settings(options)).err().unwrap();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn extra_fields_are_merged_into_the_body() {
    let body = trial(json!({"extra_body": {"top_k": 3, "stream_options": {"more": 1}}})).request().body;
    assert_eq!((&body["top_k"], &body["stream_options"]), (&json!(3), &json!({"include_usage": true, "more": 1})));
}

#[test]
fn a_step_writes_only_what_is_new() {
    let mut trial = trial(json!({}));
    trial.say(vec![Block::text("long ".repeat(100_000))]);
    trial.step(&reply(&[json!({"content": "Yes."})]));
    trial.say(vec![Block::text("And?")]);
    let fresh = r#",{"role":"assistant","content":"Yes."},{"role":"user","content":"And?"}]}"#;
    assert_eq!(trial.request().fresh_bytes, fresh.len());
}

#[test]
fn any_edit_of_the_history_gives_the_body_that_a_new_instance_would() {
    let mut edited = trial(json!({}));
    edited.step(&reply(&[call("a", "bash", "{}"), call("b", "bash", "{}")]));
    edited.answer_calls(&[picture()]);
    edited.step(&reply(&[json!({"content": "Yes."})]));
    let whole = edited.history.clone();
    for (keep, length) in (0..=whole.len()).flat_map(|keep| (keep..=whole.len()).map(move |length| (keep, length))) {
        for length in [length, whole.len()] {
            edited.history = whole[..length].to_vec();
            edited.history[keep..].iter_mut().for_each(|message| message.content.push(Block::text("Edited.")));
            let mut fresh = trial(json!({}));
            fresh.history.clone_from(&edited.history);
            assert_eq!(edited.request().body, fresh.request().body, "{keep} of {length} kept");
        }
    }
}

#[test]
fn reasoning_goes_back_as_the_dialect_wants_it() {
    let yes = json!({"content": "Yes."});
    let cases = [
        ("generic", json!({"reasoning_content": "Hm", "reasoning": "Hm"}), json!({"reasoning_content": "Hm"})),
        ("vllm", json!({"reasoning": "Hm"}), json!({"reasoning": "Hm"})),
        ("vllm", json!({}), json!({})),
        ("deepseek", json!({}), json!({"reasoning_content": ""})),
        ("openai", json!({"reasoning_content": "Hm"}), json!({})),
    ];
    for (dialect, delta, mut expected) in cases {
        (expected["role"], expected["content"]) = ("assistant".into(), "Yes.".into());
        assert_eq!(echo(json!({"dialect": dialect}), &[delta, yes.clone()]), expected, "{dialect}");
    }
}

#[test]
fn fragments_of_reasoning_details_go_back_whole() {
    let fragment =
        |text, signature: Option<&str>| json!({"type": "reasoning.text", "text": text, "signature": signature});
    let encrypted = json!({"type": "reasoning.encrypted", "data": "x"});
    let details =
        [fragment("Let ", None), fragment("me", None), fragment("", Some("s")), encrypted.clone(), encrypted.clone()];
    let mut deltas = details.map(|detail| json!({"reasoning": detail["text"], "reasoning_details": [detail]})).to_vec();
    deltas.push(json!({"content": "Yes."}));
    let message = echo(json!({"dialect": "openrouter"}), &deltas);
    assert_eq!(message["reasoning_details"], json!([fragment("Let me", Some("s")), encrypted, encrypted]));
}

#[test]
fn another_model_gets_no_reasoning_and_only_what_it_accepts() {
    let mut signed = call("functions.find:0", "docs.find", r#"{"command":"rm -r bui"#);
    signed["tool_calls"][0]["extra_content"] = json!({"google": {"thought_signature": "secret"}});
    let mut first = trial(json!({}));
    first.step(&reply(&[json!({"reasoning_content": "secret"}), signed]));
    first.answer_calls(&[Block::text("No such tool.")]);
    let own = &first.request().body["messages"][2]["tool_calls"][0];
    assert_eq!(own["id"], "functions.find:0");
    assert_eq!(own["extra_content"]["google"]["thought_signature"], "secret");

    for (provider, model) in [("other", "small"), ("acme", "large")] {
        let other = AdapterSettings { provider: provider.into(), model: model.into(), ..settings(json!({})) };
        let mut second = Trial::<ChatCompletions>::new(other).unwrap();
        second.history.clone_from(&first.history);
        let messages = &second.request().body["messages"];
        let call = &messages[2]["tool_calls"][0];
        assert!(!messages.to_string().contains("secret"));
        assert_eq!(call["function"], json!({"name": "docs_find", "arguments": "{}"}));
        assert!(call["id"].as_str().unwrap().starts_with("call_"));
        assert_eq!(messages[3]["tool_call_id"], call["id"]);
    }
}

#[test]
fn messages_that_say_nothing_are_not_sent_empty() {
    let mut trial = trial(json!({}));
    trial.step(&reply(&[json!({"reasoning_content": "Hm", "content": "\n"})]));
    trial.say(vec![Block::text(" ")]);
    assert_eq!(trial.request().body["messages"][2], json!({"role": "user", "content": "[empty message]"}));
}

#[test]
fn pictures_follow_all_the_results_or_are_left_out_with_a_note() {
    for images in [true, false] {
        let mut trial = Trial::<ChatCompletions>::new(AdapterSettings { images, ..settings(json!({})) }).unwrap();
        trial.step(&reply(&[call("a", "bash", ""), call("b", "bash", "")]));
        trial.answer_calls(&[picture()]);
        let messages = &trial.request().body["messages"];
        assert_eq!(messages[4]["tool_call_id"], "b");
        assert_eq!(messages[4]["content"].as_str().unwrap().contains("image left out"), !images);
        assert_eq!(messages[5]["content"][3]["image_url"]["url"] == "data:image/png;base64,UE5H", images);
    }
}

#[test]
fn calls_are_told_apart_however_they_are_labelled() {
    let cases = [
        // The name and the id come late.
        (
            json!([{"index": 0, "function": {"arguments": "1"}}, {"index": 0, "id": "a", "function": {"name": "x"}}]),
            "a x 1",
        ),
        // Each fragment repeats them.
        (
            json!([{"id": "a", "function": {"name": "x", "arguments": "1"}}, {"id": "a", "function": {"name": "x", "arguments": "2"}}]),
            "a x 12",
        ),
        // There is neither an index nor an id.
        (
            json!([{"function": {"name": "x"}}, {"function": {"arguments": "1"}}, {"function": {"name": "y"}}]),
            " x 1; y ",
        ),
        // The arguments are an object.
        (json!([{"id": "a", "function": {"name": "x", "arguments": {"n": 1}}}]), "a x {\"n\":1}"),
        // An id is used twice.
        (
            json!([{"index": 0, "id": "a", "function": {"name": "x"}}, {"index": 1, "id": "a", "function": {"name": "y"}}]),
            "a x ;a y ",
        ),
        (json!([{"index": 0, "id": "", "function": {"name": null, "arguments": ""}}]), ""),
    ];
    for (fragments, expected) in cases {
        let mut trial = trial(json!({}));
        trial.step(&reply(&[json!({"tool_calls": fragments})]));
        let calls = trial.history[1].tool_calls().map(|call| format!("{} {} {}", call.id, call.name, call.arguments));
        assert_eq!(calls.collect::<Vec<_>>().join(";"), expected);
    }
}

#[test]
fn usage_is_read_wherever_it_is() {
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 2, "prompt_cache_hit_tokens": 4});
    let events = [json!({"choices": [{"finish_reason": "stop", "usage": usage}]}), json!({"usage": {}})];
    let usage = Usage { input_tokens: 9, output_tokens: 2, cache_read_tokens: Some(4), ..Usage::default() };
    let finished = Outcome::Finished { cut_off: false, usage: Some(usage), replay: None };
    assert_eq!(trial(json!({})).step(&stream(events)), finished);
}

#[test]
fn what_is_not_a_whole_reply_is_a_failure() {
    let cases = [
        ("data: {\"choices\":[{\"delta\":{\"content\":\"We\"}}]}\n\ndata: [DONE]\n\n", "TRANSPORT: the stream ended"),
        ("data: {\"choices\":[{\"del\n\n", "SERVER: the stream has an event that cannot be read"),
        (
            "data: {\"choices\":[{\"finish_reason\":\"insufficient_system_resource\"}]}\n\n",
            "SERVER: the provider broke off",
        ),
        ("event: error\ndata: it broke\n\n", "SERVER: it broke"),
        ("{\"error\":{\"message\":\"slow\",\"code\":429}}", "RATE_LIMIT: slow"),
        ("<html><title>Sign in</title></html>", "UNKNOWN: acme sent no event stream; check its base_url"),
    ];
    for (body, expected) in cases {
        let Outcome::Failed { failure, .. } = trial(json!({})).step(body) else { panic!("{body} was accepted") };
        assert!(failure.to_string().starts_with(expected), "{failure}");
    }
}

#[test]
fn heartbeats_and_half_characters_do_not_end_a_reply() {
    let start = "event: ping\ndata: 12:00\n\ndata: {\"choices\":[{\"delta\":{\"content\":\"a\\ud83d\"}}]}\n\n";
    let mut trial = trial(json!({}));
    trial.step(&(start.to_owned() + &reply(&[])));
    assert!(trial.history[1].text().starts_with("a\u{fffd}"));
}

#[test]
fn a_run_of_like_events_reads_as_each_would_alone() {
    let deltas = [
        json!({"content": "a"}),
        json!({"content": "\"\\\n内"}),
        json!({"content": null}),
        json!({"content": "b", "reasoning": "c"}),
        json!({"content": "d", "reasoning": "c"}),
        json!({"reasoning": "e"}),
        json!({"reasoning": ""}),
        json!({"reasoning": "f", "reasoning_details": [{"text": "f"}]}),
        json!({"content": "g", "tool_calls": [{"function": {"name": "bash"}}]}),
    ];
    for (first, second) in deltas.iter().flat_map(|first| deltas.iter().map(move |second| (first, second))) {
        // Numbering the events keeps any two from forming a run.
        let [alike, numbered] = [0, 1].map(|step| {
            let chunk = |(number, delta)| json!({"id": number * step, "choices": [{"delta": delta}]});
            let body = stream((0..).zip([first, second, second, first]).map(chunk)) + &reply(&[]);
            trial(json!({})).decode(200, [body.as_bytes()])
        });
        assert_eq!(alike, numbered, "{first} then {second}");
    }
}
