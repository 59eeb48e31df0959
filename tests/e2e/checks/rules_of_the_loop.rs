//! Each rule of the checks that watch turns, requests and replies.

use oda_events::Digest;
use serde_json::{Value, json};

use super::cases::{Amend, call, check, event, never_started, operation, replacing, result, step, turn};

/// `observations`, inside step 1 of turn 1. The first of them has seq 2.
fn in_step(observations: impl IntoIterator<Item = Value>) -> Vec<Value> {
    [turn("start", 1), step("start", 1)].into_iter().chain(observations).collect()
}

fn header() -> Value {
    event("request/header", json!({"header": {"config": {"provider": "acme", "model": "small"}, "tools": []}}))
}

fn system(text: &str) -> Value {
    event("system/message", json!({"turn": 1, "step": 1, "message": {"content": [{"type": "text", "text": text}]}}))
}

fn user(id: &str) -> Value {
    event("user/message", json!({"id": id, "source": {"kind": "user"}})).with("surfaceOp", json!("append"))
}

/// The request that `header()` and the user messages with these ids give.
fn request(ids: &[&str]) -> Value {
    let messages =
        ids.iter().fold(Digest::default(), |chain, id| chain.chain(Digest::of(&user(id)["data"].to_string())));
    let data = json!({
        "turn": 1, "step": 1, "config": {"provider": "acme", "model": "small"},
        "adapter": "wire", "adapterRegistered": true,
        "tools": Digest::of("[]"), "system": Digest::of(""), "messageCount": ids.len(), "messages": messages,
    });
    operation("llm/request", data)
}

#[test]
fn session() {
    let live = |position: Value| event("session/title", json!({})).with("live", position);
    let cases = [
        ("", in_step([call("a"), call("b"), result("b"), result("a"), never_started("c"), step("end", 1)])),
        ("", in_step([live(json!({"nextSeq": 2, "turn": 1, "step": 1}))])),
        ("has seq 2, but the next seq is 1", vec![turn("start", 1), step("start", 1).with("seq", json!(2))]),
        ("turn 3 starts, but turn 2 is next", vec![turn("start", 1), turn("end", 1), turn("start", 3)]),
        ("turn/start comes while turn 1 is open", vec![turn("start", 1), turn("start", 2)]),
        ("turn/end names turn 1, but no turn is open", vec![turn("end", 1)]),
        ("step 2 starts, but step 1 is next", vec![turn("start", 1), step("start", 2)]),
        ("step/start comes while step 1 of turn 1 is open", in_step([step("start", 2)])),
        ("turn/end comes while step 1 of turn 1 is open", in_step([turn("end", 1)])),
        ("names step 2 of turn 1, but step 1", in_step([event("assistant/message", json!({"turn": 1, "step": 2}))])),
        ("tool/call names step 1 of turn 1, but no step is open", vec![turn("start", 1), call("a")]),
        ("the result for \"a\" follows no tool/call", in_step([result("a")])),
        ("ends with no result for the calls [\"a\"]", in_step([call("a"), step("end", 1)])),
        ("todo/write lies outside any turn", vec![event("todo/write", json!({}))]),
        ("request/header lies outside any turn", vec![header()]),
        ("request/context lies outside any turn", vec![event("request/context", json!({}))]),
        ("replaces messages outside any turn", vec![user("a").with("surfaceOp", replacing(0, 0))]),
        ("the live session is at seq 5, but its log is at 0", vec![live(json!({"nextSeq": 5}))]),
        ("the live session names turn 2", in_step([live(json!({"nextSeq": 2, "turn": 2, "step": 1}))])),
        ("a live session with no step", in_step([live(json!({"nextSeq": 2, "turn": 1}))])),
    ];
    check("session", cases);
}

#[test]
fn agent() {
    let status = |status: &str| operation("agent/status", json!({"status": status}));
    let insert = |id: &str| event("agent/inbox/spliced", json!({"start": 0, "inserted": [{"id": id}]}));
    let remove = || event("agent/inbox/spliced", json!({"start": 0, "removedCount": 1, "inserted": []}));
    let cases = [
        ("", vec![insert("a"), insert("b"), remove(), status("running").with("live", json!(["a"])), status("idle")]),
        ("the status running repeats", vec![status("running"), status("running")]),
        ("the status idle comes while turn 1 is open", vec![status("running"), turn("start", 1), status("idle")]),
        (
            "the live inbox holds [], but the logged splices give [\"a\"]",
            vec![insert("a"), remove().with("live", json!([]))],
        ),
        ("removes 1 messages, but 0 are waiting", vec![remove()]),
    ];
    check("agent", cases);
}

#[test]
fn agent_loop() {
    let replaced = || user("c").with("surfaceOp", replacing(3, 4));
    let cases = [
        ("", in_step([header(), user("a"), request(&["a"]), user("b"), request(&["a", "b"])])),
        (
            "",
            in_step([
                header(),
                user("a"),
                user("b"),
                user("d"),
                request(&["a", "b", "d"]),
                replaced(),
                request(&["c", "d"]),
            ]),
        ),
        ("but no step is open", in_step([header(), step("end", 1), request(&[])])),
        ("the log has no request/header", in_step([request(&[])])),
        ("has 1 messages, but the log gives 2", in_step([header(), user("a"), user("b"), request(&["a"])])),
        ("messages differ", in_step([header(), user("a"), user("b"), request(&["b", "a"])])),
        ("system prompt differs", in_step([header(), system("Be brief."), request(&[])])),
        ("tools differ", in_step([header().but("header/tools", json!([{"name": "read"}])), request(&[])])),
        ("\"model\":\"large\"", in_step([header(), request(&[]).but("config/model", json!("large"))])),
        ("\"maxTokens\":9", in_step([header(), request(&[]).but("config/maxTokens", json!(9))])),
        ("\"reasoningEffort\":\"low\"", in_step([header(), request(&[]).but("config/reasoningEffort", json!("low"))])),
        ("3 to 4, which are no run of the history", in_step([header(), user("a"), replaced()])),
    ];
    check("agent-loop", cases);
}

#[test]
fn llm() {
    let stream = |pieces: Value| operation("llm/stream", json!({"messageId": "a", "pieces": pieces, "ended": false}));
    let [open, delta, close] = ["open", "delta", "close"].map(|piece| json!({piece: [0, "text"]}));
    let cases = [
        ("", vec![stream(json!([open, delta])), stream(json!([close, "finished"])).but("ended", json!(true))]),
        ("", vec![stream(json!([open, "failed"])), stream(json!([open])).but("messageId", json!("b"))]),
        ("block 0 of the reply opens twice", vec![stream(json!([open, close])), stream(json!([open]))]),
        ("gets a delta, but is not open", vec![stream(json!([open, close, delta]))]),
        ("holds text, but gets an end of a tool call", vec![stream(json!([open, {"close": [0, "toolCall"]}]))]),
        ("finishes with block 0 open", vec![stream(json!([open, "finished"]))]),
        ("goes on after its outcome", vec![stream(json!(["finished", "failed"]))]),
        ("ends without an outcome", vec![stream(json!([open, close])).but("ended", json!(true))]),
        ("adapter \"wire\" is not registered", vec![request(&[]).but("adapterRegistered", json!(false))]),
    ];
    check("llm", cases);
}

#[test]
fn llm_retry() {
    let retry = |retry: u32| {
        let failure = json!({"message": "Busy.", "code": "SERVER", "status": 503});
        let data = json!({
            "retryId": "r", "turn": 1, "step": 1, "provider": "acme",
            "retry": retry, "maxRetries": 2, "delayMs": 500, "failure": failure,
        });
        event("llm/retry", data)
    };
    let started =
        |retry: u32| event("llm/retry-started", json!({"retryId": "r", "turn": 1, "step": 1, "retry": retry}));
    let cases = [
        ("", in_step([header(), retry(1), started(1), retry(2), step("end", 1)])),
        ("but no step is open", vec![retry(1)]),
        ("but the request went to \"acme\"", in_step([header(), retry(1).but("provider", json!("other"))])),
        ("the status 600", in_step([retry(1).but("failure/status", json!(600))])),
        ("lacks a code or a message", in_step([retry(1).but("failure/code", json!(""))])),
        ("malformed data", in_step([retry(1).but("delayMs", json!(-1))])),
        ("more than an hour", in_step([retry(1).but("delayMs", json!(3_600_001))])),
        ("retry 2 of \"r\" follows 0 earlier ones", in_step([retry(2)])),
        ("the limit of 2", in_step([retry(1), retry(2), retry(3)])),
        (
            "belongs to another chain",
            in_step([retry(1), step("end", 1), step("start", 2), retry(1).but("step", json!(2))]),
        ),
        ("was not scheduled", in_step([retry(1), started(2)])),
        ("starts twice", in_step([retry(1), started(1), started(1)])),
    ];
    check("llm-retry", cases);
}

#[test]
fn system_prompt() {
    let data = json!({"sections": ["role", "rules"], "tools": ["read"], "system": Digest::of("Be \"brief\".")});
    let (logged, assembled) = (|| system("Be \"brief\"."), || operation("system-prompt/assembled", data.clone()));
    let cases = [
        ("", vec![system("Old."), logged(), assembled()]),
        ("not the logged ones", vec![logged(), system("New."), assembled()]),
        ("a section name is empty", vec![logged(), assembled().but("sections", json!([""]))]),
        ("the tool name \"read\" occurs twice", vec![logged(), assembled().but("tools", json!(["read", "read"]))]),
    ];
    check("system-prompt", cases);
}

#[test]
fn compaction() {
    let edge = |edge: &str| event(&format!("compaction/{edge}"), json!({"compactionId": "c", "turn": 1}));
    let summary = || {
        let range = json!({"start": 7, "end": 9});
        let data =
            json!({"compactionId": "c", "shadowedRange": range, "shadowedSeqs": [7, 8, 9], "shadowedTokenCount": 5});
        event("compaction/summary", data)
    };
    let checkpoint = || {
        let source = json!({"kind": "compact-checkpoint", "compactionId": "c"});
        user("a").but("source", source).with("surfaceOp", replacing(7, 9))
    };
    let applied = |seqs: Value| operation("compaction/applied", json!({"compactionId": "c", "seqs": seqs}));
    let running = |rest: Vec<Value>| in_step([edge("start")].into_iter().chain(rest));
    let cases = [
        ("", running(vec![summary(), checkpoint(), applied(json!([4, 10])), edge("end"), turn("end", 1)])),
        ("", running(vec![edge("end").but("error", json!({"message": "Stopped.", "code": "UNKNOWN"}))])),
        ("but no turn is open", vec![edge("start")]),
        ("another compaction starts while", running(vec![edge("start")])),
        ("the turn ends while", running(vec![turn("end", 1)])),
        ("a summary names compaction \"c\", but none is running", in_step([summary()])),
        ("a summary names compaction \"d\"", running(vec![summary().but("compactionId", json!("d"))])),
        (
            "a checkpoint names compaction \"d\"",
            running(vec![summary(), checkpoint().but("source/compactionId", json!("d"))]),
        ),
        ("compaction/end names compaction \"d\"", running(vec![edge("end").but("compactionId", json!("d"))])),
        ("succeeds without a summary", running(vec![edge("end")])),
        ("succeeds without a checkpoint", running(vec![summary(), edge("end")])),
        ("a second summary", running(vec![summary(), summary()])),
        ("shadows no message", running(vec![summary().but("shadowedSeqs", json!([]))])),
        ("shadows (7, 8), but its range is (7, 9)", running(vec![summary().but("shadowedSeqs", json!([7, 8]))])),
        ("negative number of tokens", running(vec![summary().but("shadowedTokenCount", json!(-1))])),
        ("replaces (7, 8)", running(vec![summary(), checkpoint().with("surfaceOp", replacing(7, 8))])),
        ("lacks the checkpoint", running(vec![summary(), checkpoint(), applied(json!([10]))])),
        ("still holds seq 8", running(vec![summary(), checkpoint(), applied(json!([4, 8]))])),
    ];
    check("compaction", cases);
}
