//! Real logs, tampered with: `oda sessions verify` and opening the session both name the part that objects.

use oda_tests::{Fixture, Reply};
use serde_json::{Value, json};

/// A stored session with a retry, a file that was read, a to-do list and a job.
fn busy_session(oda: &Fixture) -> String {
    oda.write("notes.txt", "Café at ten.\n");
    oda.mock.script([
        Reply::error(503, "Busy."),
        Reply::call("read", json!({"file_path": "notes.txt"})),
        Reply::call("todo_write", json!({"todos": [{"content": "Book a table", "status": "pending"}]})),
        Reply::call("bash", json!({"command": "sleep 600", "description": "Wait", "run_in_background": true})),
    ]);
    oda.mock.respond(|_| Reply::text("Done."));
    let mut sdk = oda.sdk();
    assert_eq!(sdk.prompt("busy", "Plan my morning.").answer(), "Done.");
    sdk.shutdown();
    "busy".to_owned()
}

/// Replaces the log with one in which the first event of `kind` has `value` at `pointer`.
fn tamper(oda: &Fixture, session: &str, sound: &str, (kind, pointer, value): (&str, &str, Value)) {
    let mut lines: Vec<Value> = sound.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let event = lines.iter_mut().find(|line| line["type"] == kind).unwrap_or_else(|| panic!("no {kind} in {sound}"));
    *event.pointer_mut(pointer).unwrap_or_else(|| panic!("{kind} has no {pointer}")) = value;
    oda.write(oda.log_path(session), lines.iter().map(|line| format!("{line}\n")).collect::<String>());
}

#[test]
fn each_part_finds_the_tampering_with_its_own_data() {
    let oda = Fixture::new();
    let session = busy_session(&oda);
    let sound = oda.read(oda.log_path(&session));
    oda.run(&["sessions", "verify", &session]).success();

    let tamperings = [
        ("session", ("step/end", "/data/step", json!(7))),
        ("session", ("session/title", "/seq", json!(900))),
        ("agent", ("agent/inbox/spliced", "/data/start", json!(3))),
        ("agent-loop", ("assistant/message", "/surfaceOp", json!({"op": "replace", "startSeq": 0, "endSeq": 1}))),
        ("llm-retry", ("llm/retry", "/data/provider", json!("another"))),
        ("llm-retry", ("llm/retry-started", "/data/retry", json!(2))),
        ("tools", ("tool/result", "/data/message/source/callId", json!("another"))),
        ("fs", ("tool/result", "/data/meta/observed/present", json!(false))),
        ("todo", ("todo/write", "/data/todos/0/content", json!(" "))),
        ("jobs", ("job/settled", "/data/finishedAt", json!(1))),
        ("sandbox-policy", ("sandbox/mode", "/data/mode", json!("anything-goes"))),
    ];
    for (part, tampering) in tamperings {
        tamper(&oda, &session, &sound, tampering);
        let (tampered, message) = (oda.read(oda.log_path(&session)), format!("invariant violated by \"{part}\": "));
        oda.run(&["sessions", "verify", &session]).failure().says(&message);
        oda.run(&["run", "--session-id", &session, "Go on."]).failure().says(&message).says("INVARIANT");
        assert_eq!(oda.read(oda.log_path(&session)), tampered);
    }
}

#[test]
fn a_refused_log_leaves_other_sessions_working() {
    let oda = Fixture::new();
    let session = busy_session(&oda);
    tamper(&oda, &session, &oda.read(oda.log_path(&session)), ("sandbox/mode", "/data/mode", json!("anything-goes")));

    let mut sdk = oda.sdk();
    let prompt = json!({"sessionId": session, "contentBlocks": [{"type": "text", "text": "Go on."}]});
    let refusal = sdk.refusal("session/prompt", prompt);
    let finding = "invariant violated by \"sandbox-policy\": the log holds the unknown access mode \"anything-goes\"";
    assert!(refusal["message"].as_str().unwrap().contains(finding), "{refusal}");
    assert_eq!(sdk.prompt("other", "Hello.").answer(), "Done.");
}
