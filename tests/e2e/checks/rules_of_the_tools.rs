//! Each rule of the checks that watch tools and what they own.

use serde_json::{Value, json};

use super::cases::{Amend, Case, SESSION, call, check, event, mode, never_started, operation, result, turn};

#[test]
fn tools() {
    let logged = || call("a").with("live", json!([]));
    let admitted =
        |allowed: bool| operation("tool/admitted", json!({"callId": "a", "name": "read", "allowed": allowed}));
    let started = || operation("tool/started", json!({"callId": "a", "name": "read"}));
    let cases = [
        ("", vec![logged(), admitted(true), started(), result("a").with("live", json!(["a"])), never_started("b")]),
        // A call that was read back from the log may have come any way.
        ("", vec![call("a"), started(), result("a")]),
        ("is logged twice", vec![call("a"), call("a")]),
        ("is admitted twice", vec![logged(), admitted(true), admitted(true)]),
        ("is admitted, but it is not in flight", vec![admitted(true)]),
        ("runs without having been allowed", vec![logged(), started()]),
        ("runs without having been allowed", vec![logged(), admitted(false), started()]),
        ("runs twice", vec![logged(), admitted(true), started(), started()]),
        ("succeeds without having been allowed", vec![logged(), admitted(false), result("a")]),
        ("gets a second result", vec![call("a"), result("a"), never_started("a")]),
        ("gets a result, but it is not in flight", vec![result("a")]),
        ("came from the call \"b\"", vec![call("a"), result("a").but("message/source/callId", json!("b"))]),
        ("now names \"bash\"", vec![call("a"), never_started("a").but("error/name", json!("bash"))]),
        (
            "the live calls in flight are [], but the recorded ones are [\"a\"]",
            vec![logged(), started().with("live", json!([]))],
        ),
    ];
    check("tools", cases);
}

#[test]
fn todo() {
    let item = |content: &str| json!({"content": content, "status": "pending"});
    let write = |todos: Value| event("todo/write", json!({"todos": todos}));
    let cases = [
        ("", vec![write(json!([item("a")])), write(json!([])).with("live", json!([item("a")]))]),
        ("is not trimmed", vec![write(json!([item(" a")]))]),
        ("a to-do item is empty", vec![write(json!([item("")]))]),
        ("occurs twice", vec![write(json!([item("a"), item("a")]))]),
        ("unknown variant `someday`", vec![write(json!([{"content": "a", "status": "someday"}]))]),
        ("the live list is []", vec![write(json!([item("a")])), turn("end", 1).with("live", json!([]))]),
    ];
    check("todo", cases);
}

#[test]
fn jobs() {
    let data = json!({"jobId": "bash-1", "owner": SESSION, "kind": "bash", "label": "make", "startedAt": 10});
    let registered = || event("job/registered", data.clone());
    let settled = || event("job/settled", data.clone()).but("finishedAt", json!(10)).but("status", json!("killed"));
    let cases = [
        ("", vec![registered().with("live", json!([])), settled().with("live", json!(["bash-1"])), registered()]),
        ("not its kind \"bash\" plus a suffix", vec![registered().but("jobId", json!("bash-"))]),
        ("an empty label", vec![registered().but("label", json!(""))]),
        ("registered twice", vec![registered(), registered()]),
        ("has a finishedAt, but no final status", vec![registered().but("finishedAt", json!(11))]),
        ("has no finishedAt", vec![registered(), settled().but("finishedAt", Value::Null)]),
        ("\"running\", which is not final", vec![registered(), settled().but("status", json!("running"))]),
        ("before its start", vec![registered(), settled().but("finishedAt", json!(9))]),
        ("is reported to \"stranger\"", vec![registered(), settled().but("owner", json!("stranger"))]),
        ("settles, but is not running", vec![settled()]),
        ("the live jobs are [\"bash-7\"]", vec![registered().with("live", json!(["bash-7"]))]),
    ];
    check("jobs", cases);
}

fn change(part: &str, id: &str, change: &str) -> Value {
    let data = json!({
        "id": id, "owner": SESSION, "mode": "read-only", "change": change,
        "keptBytes": 8, "keptLines": 2, "maxBytes": 8, "maxLines": 2,
    });
    operation(&format!("{part}/changed"), data)
}

/// What holds for shells and terminals alike.
fn life(part: &str) -> Vec<Case> {
    let life = |changes: &[&str]| changes.iter().map(|name| change(part, "a", name)).collect::<Vec<_>>();
    vec![
        (
            "",
            [vec![mode("read-only")], life(&["opened", "began", "ended", "closed"]), vec![change(part, "b", "opened")]]
                .concat(),
        ),
        // Its beginning came before the check's state was rebuilt.
        ("", life(&["ended", "began"])),
        ("is opened twice", life(&["opened", "opened"])),
        ("is used after it was closed", life(&["opened", "closed", "began"])),
        ("has two uses in flight", life(&["opened", "began", "began"])),
        ("ends a use that never began", life(&["opened", "ended"])),
        ("is owned by \"stranger\"", vec![change(part, "a", "opened").but("owner", json!("stranger"))]),
        (
            "but the session's mode is workspace-write",
            [life(&["opened"]), vec![mode("workspace-write")], life(&["began"])].concat(),
        ),
    ]
}

#[test]
fn shell() {
    let two = ("more than one persistent shell", vec![change("shell", "a", "opened"), change("shell", "b", "opened")]);
    check("shell", life("shell").into_iter().chain([two]));
}

#[test]
fn terminal() {
    let opened = |id: &str| change("terminal", id, "opened");
    let cases = [
        ("", vec![opened("a"), opened("b")]),
        ("keeps 9 bytes, over its limit of 8", vec![opened("a").but("keptBytes", json!(9))]),
        ("keeps 3 lines, over its limit of 2", vec![opened("a").but("keptLines", json!(3))]),
    ];
    check("terminal", life("terminal").into_iter().chain(cases));
}

#[test]
fn sandbox_policy() {
    let started = |live: &str| operation("tool/started", json!({})).with("live", json!(live));
    let cases = [
        (
            "",
            vec![
                mode("workspace-write"),
                mode("read-only").with("live", json!("workspace-write")),
                started("read-only"),
            ],
        ),
        ("the unknown access mode \"anything-goes\"", vec![mode("anything-goes")]),
        (
            "is danger-full-access, but the log last set read-only",
            vec![mode("read-only"), started("danger-full-access")],
        ),
    ];
    check("sandbox-policy", cases);
}

#[test]
fn user_approval() {
    let asked =
        || event("approval/asked", json!({"id": "q", "toolName": "bash", "callId": "a", "reason": "To install."}));
    let decided = || event("approval/decided", json!({"id": "q", "outcome": "rejected"}));
    let open = || turn("start", 1);
    let cases = [
        ("", vec![open(), asked(), decided().with("live", json!(["q"])), asked(), decided(), turn("end", 1)]),
        ("approval/asked lies outside any turn", vec![asked()]),
        ("approval/decided lies outside any turn", vec![decided()]),
        ("the questions {\"q\"} undecided", vec![open(), asked(), turn("end", 1)]),
        ("names no tool", vec![open(), asked().but("toolName", json!(""))]),
        ("is asked while it is still open", vec![open(), asked(), asked()]),
        ("answers no open question", vec![open(), decided()]),
        ("unknown variant `always`", vec![open(), asked(), decided().but("outcome", json!("always"))]),
        ("the live pending questions are []", vec![open(), asked(), decided().with("live", json!([]))]),
    ];
    check("user-approval", cases);
}

#[test]
fn subagent() {
    let run = |edge: &str, child: &str| {
        operation(&format!("subagent/{edge}"), json!({"parentSessionId": SESSION, "childSessionId": child}))
    };
    let started = || run("started", "a");
    let cases = [
        ("", vec![started(), run("finished", "a").with("live", json!(["a"])), started()]),
        // Its start came before the check's state was rebuilt.
        ("", vec![run("finished", "a").with("live", json!(["a"]))]),
        ("starts while it is already running", vec![started(), started()]),
        ("ends a run that never started", vec![started(), run("finished", "b")]),
        (
            "of \"stranger\" is reported under",
            vec![started(), run("finished", "a").but("parentSessionId", json!("stranger"))],
        ),
        ("the live children are []", vec![started(), run("started", "b").with("live", json!([]))]),
    ];
    check("subagent", cases);
}

#[test]
fn fs() {
    let observed = |file: Value| result("a").but("meta/observed", file);
    let present = || observed(json!({"path": "/a", "present": true, "version": "1"}));
    let absent = || observed(json!({"path": "/a", "present": false}));
    let changing = |version: Value| operation("fs/changing", json!({"path": "/a", "version": version}));
    let cases = [
        ("", vec![changing(Value::Null), present(), changing(json!("1"))]),
        ("names no path", vec![present().but("meta/observed/path", json!(""))]),
        ("present, but with no version", vec![absent().but("meta/observed/present", json!(true))]),
        ("absent, but with a version", vec![present().but("meta/observed/present", json!(false))]),
        ("never observed it", vec![changing(json!("1"))]),
        ("never observed it", vec![present(), absent(), changing(json!("2"))]),
    ];
    check("fs", cases);
}
