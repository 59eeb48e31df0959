//! `--json`: the events, and their bounds.

use oda_tests::{Finish, Fixture, Gate, Reply};
use serde_json::{Value, json};

/// The events of one type, from a run that begins with `replies`. No line but the last may pass the limit.
fn events(kind: &str, replies: impl IntoIterator<Item = Reply>) -> Vec<Value> {
    let oda = Fixture::answering();
    oda.mock.script(replies);
    let output = oda.run(&["run", "--json", "Hi"]).success();
    assert!(output.stdout.split_inclusive('\n').rev().skip(1).all(|line| line.len() <= 32_768));
    output.json_lines().into_iter().filter(|line| line["type"] == kind || line["phase"] == kind).collect()
}

/// The `tool_call` events for calls with these raw arguments.
fn calls<const N: usize>(arguments: [String; N]) -> [Value; N] {
    let add = |reply: Reply, (text, number)| reply.and_call_as(&format!("c{number}"), "absent", text);
    events("tool_call", [arguments.into_iter().zip(1..).fold(Reply::empty(), add)]).try_into().unwrap()
}

#[test]
fn a_run_with_a_tool_gives_exactly_these_lines() {
    let oda = Fixture::new();
    oda.mock.script([
        Reply::reasoning("Hm.")
            .and_text("Looking.")
            .and_call_as("c1", "bash", r#"{"command":"printf hi"}"#)
            .usage(10, 2),
        Reply::text("All ").and_text("green.").without_usage(),
    ]);
    let output = oda.run(&["run", "--json", "Hi"]).success();
    let mut lines = output.json_lines();
    let usage = lines[7]["usage"].take();
    assert_eq!([&usage["inputTokens"], &usage["outputTokens"], &usage["totalTokens"]], [10, 2, 12]);
    assert_eq!(
        lines,
        [
            json!({"type": "session", "sessionId": output.session_id(), "cwd": oda.workspace}),
            json!({"type": "status", "phase": "turn_start", "turn": 1}),
            json!({"type": "status", "phase": "step_start", "turn": 1, "step": 1}),
            json!({"type": "thinking", "text": "Hm."}),
            json!({"type": "text", "text": "Looking."}),
            json!({"type": "tool_call", "callId": "c1", "tool": "bash", "input": {"command": "printf hi"}}),
            json!({"type": "tool_result", "callId": "c1", "status": "completed", "result": "hi"}),
            json!({"type": "status", "phase": "step_end", "turn": 1, "step": 1, "usage": null}),
            json!({"type": "status", "phase": "step_start", "turn": 1, "step": 2}),
            json!({"type": "text", "text": "All green."}),
            json!({"type": "status", "phase": "step_end", "turn": 1, "step": 2}),
            json!({"type": "status", "phase": "turn_end", "turn": 1, "reason": {"kind": "completed"}}),
            json!({"type": "final", "text": "All green."}),
        ]
    );
    assert_eq!(output.stderr.lines().count(), 1, "reasoning is not repeated on stderr");
}

#[test]
fn each_line_is_written_as_it_happens() {
    let oda = Fixture::new();
    let gate = Gate::new();
    oda.mock.script([Reply::bash("true"), Reply::text("Uncommitted").and_wait(&gate)]);
    let mut process = oda.spawn(&["run", "--json", "Hi"]);
    gate.wait_until_reached();
    assert!(!process.wait_for_stdout("\"step\":2").contains("Uncommitted"));
    gate.open();
    process.wait().success();
}

#[test]
fn a_failed_attempt_shows_no_text() {
    let texts = events("text", [Reply::text("Discarded").then_close()]);
    assert_eq!(texts, [json!({"type": "text", "text": "Done."})]);
}

#[test]
fn usage_is_summed_over_attempts_and_left_out_if_one_reported_none() {
    let summed = events("step_end", [Reply::empty().usage(7, 1), Reply::text("Yes.").usage(10, 2)]);
    assert_eq!([&summed[0]["usage"]["inputTokens"], &summed[0]["usage"]["outputTokens"]], [17, 3]);
    assert_eq!(events("step_end", [Reply::error(500, "busy")])[0].get("usage"), None);
}

#[test]
fn a_failed_run_ends_with_its_reason_and_its_partial_text() {
    for (reply, kind, text) in
        [(Reply::text("Half").finish(Finish::MaxTokens), "max-tokens", "Half"), (Reply::error(401, "no"), "error", "")]
    {
        let oda = Fixture::new();
        oda.mock.push(reply);
        let output = oda.run(&["run", "--json", "Hi"]).failure();
        let mut lines = output.json_lines();
        assert_eq!(lines.pop().unwrap(), json!({"type": "final", "text": text}));
        assert_eq!(&lines.pop().unwrap()["reason"], oda.log(&output.session_id()).reason());
        assert_eq!(oda.log(&output.session_id()).reason()["kind"], kind);
        assert_eq!(output.stderr.lines().count(), 2, "{output}");
    }
}

#[test]
fn a_failure_before_the_run_is_the_only_line() {
    let oda = Fixture::new();
    oda.write("bad.toml", "modle = 1");
    for arguments in [
        &["run", "--json"][..],
        &["run", "--json", "--nope", "Hi"],
        &["--mode", "nope", "run", "Hi", "--json"],
        &["run", "--json", "--session-id", "nope", "Hi"],
        &["run", "--json", "--output-schema", "absent.json", "Hi"],
        &["run", "--json", "--patch", "bad.toml", "Hi"],
    ] {
        let output = oda.run(arguments).failure();
        let line = output.json();
        assert_eq!(line["type"], "error");
        assert_eq!(output.stderr, format!("oda: {}\n", line["message"].as_str().unwrap()));
    }
    assert_eq!(oda.run(&["run", "--nope", "--", "--json"]).failure().stdout, "");
}

#[test]
fn input_is_the_parsed_arguments_or_else_their_text() {
    let inputs = calls([r#"{"b":[1,2.5,null],"a":true}"#, "", "{\"cut", "{} x"].map(str::to_owned));
    let expected = [json!({"b": [1, 2.5, null], "a": true}), json!({}), json!("{\"cut"), json!("{} x")];
    assert_eq!(inputs.map(|mut call| call["input"].take()), expected);
    assert_eq!(events("tool_result", [Reply::call("absent", json!({}))])[0]["status"], "error");
}

#[test]
fn strings_and_keys_are_cut_between_characters() {
    let (exact, wide) = ("x".repeat(8192), "内".repeat(3000));
    let [whole, value, key] =
        calls([json!({"a": exact}), json!({"a": wide}), json!({&wide: 1})].map(|it| it.to_string()));
    assert_eq!((&whole["input"]["a"], whole.get("truncated")), (&json!(exact), None));
    let cut = "内".repeat(2730);
    assert_eq!((&value["input"], &value["truncated"]), (&json!({"a": cut}), &json!(true)));
    assert_eq!((&key["input"], &key["truncated"]), (&json!({cut: 1}), &json!(true)));
}

#[test]
fn nesting_stops_at_64_levels() {
    // The event and its `input` are two levels.
    let nested = |arrays: usize, core: &str| format!("{{\"a\":{}{core}{}}}", "[".repeat(arrays), "]".repeat(arrays));
    let [deepest, deeper, abyss] = calls([nested(62, "1"), nested(63, "1"), nested(5000, "1")]);
    assert_eq!((deepest["input"].to_string(), deepest.get("truncated")), (nested(62, "1"), None));
    for call in [deeper, abyss] {
        assert_eq!(
            (call["input"].to_string(), &call["truncated"]),
            (nested(62, "\"[truncated: depth]\""), &json!(true))
        );
    }
}

#[test]
fn a_long_line_loses_its_containers_and_then_all_but_its_type() {
    let [call] = calls([json!({"parts": vec!["x".repeat(8000); 5]}).to_string()]);
    assert_eq!(call, json!({"type": "tool_call", "callId": "c1", "tool": "absent", "truncated": true}));
    // Each of these characters takes six bytes in JSON.
    assert_eq!(events("text", [Reply::text("\x01".repeat(8000))]), [json!({"type": "text", "truncated": true})]);
}

#[test]
fn the_final_line_is_never_cut() {
    let text = "内".repeat(40_000);
    assert_eq!(events("final", [Reply::text(&text)]), [json!({"type": "final", "text": text})]);
}
