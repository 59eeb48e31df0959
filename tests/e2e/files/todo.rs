//! `todo_write`.

use oda_tests::{Fixture, SESSION, Sdk, ToolResult};
use serde_json::{Value, json};

use super::assert_fails;

fn list(items: &[(&str, &str)]) -> Value {
    json!({"todos": items.iter().map(|(content, status)| json!({"content": content, "status": status})).collect::<Vec<_>>()})
}

fn todo_write(sdk: &mut Sdk, items: &[(&str, &str)]) -> ToolResult {
    sdk.tool("todo_write", list(items))
}

#[test]
fn each_call_replaces_and_logs_the_whole_list() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    let counts = todo_write(&mut sdk, &[(" Plan\n", "completed"), ("Build", "in_progress"), ("Test", "in_progress")]);
    assert_eq!(counts.ok(), "Updated the to-do list: 0 pending, 2 in progress, 1 completed.");
    let trimmed = list(&[("Plan", "completed"), ("Build", "in_progress"), ("Test", "in_progress")]);
    assert_eq!(sdk.events(SESSION).find_last("todo/write")["data"], trimmed);
    sdk.shutdown();

    let mut sdk = oda.sdk();
    sdk.call("session/resume", json!({"sessionId": SESSION}));
    assert_eq!(sdk.prompt(SESSION, "Go on.").reason()["kind"], "completed");
    assert_eq!(todo_write(&mut sdk, &[]).ok(), "Updated the to-do list: 0 pending, 0 in progress, 0 completed.");
    assert_eq!(sdk.events(SESSION).find_last("todo/write")["data"], list(&[]));
}

#[test]
fn a_bad_list_is_refused_and_not_logged() {
    let oda = Fixture::new();
    let mut sdk = oda.sdk();
    assert_fails(todo_write(&mut sdk, &[("a", "pending"), (" ", "pending")]), "INVALID_ARGS", &["todos[1]", "empty"]);
    assert_fails(todo_write(&mut sdk, &[("a", "pending"), ("a ", "completed")]), "INVALID_ARGS", &["repeats"]);
    assert_fails(todo_write(&mut sdk, &[("a", "done")]), "INVALID_ARGS", &["todos[0].status", "in_progress"]);
    assert!(sdk.events(SESSION).all("todo/write").is_empty());
}
