//! The file tools and the to-do list.

mod change;
mod confinement;
mod images;
mod read;
mod search;
mod todo;

use oda_tests::{Fixture, Sdk, ToolResult};
use serde_json::json;

fn read(sdk: &mut Sdk, path: &str) -> ToolResult {
    sdk.tool("read", json!({"file_path": path}))
}

fn write(sdk: &mut Sdk, path: &str, content: &str) -> ToolResult {
    sdk.tool("write", json!({"file_path": path, "content": content}))
}

fn edit(sdk: &mut Sdk, path: &str, old: &str, new: &str) -> ToolResult {
    sdk.tool("edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

/// Asserts a failure with this code, whose message has each of `parts`.
#[track_caller]
fn assert_fails(result: ToolResult, code: &str, parts: &[&str]) {
    assert_eq!(result.code.as_deref(), Some(code), "{}", result.text);
    let message = result.err();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in {message:?}");
    }
}

fn make_fifo(oda: &Fixture, path: &str) {
    assert!(oda.program("mkfifo").arg(path).status().unwrap().success());
}
