//! The to-do list that the model keeps for a long task.

use std::collections::HashSet;

use futures_util::future::LocalBoxFuture;
use oda_events::{
    event::{Todo, TodoStatus, TodoWrite},
    observation::LiveTodos,
};
use serde_json::json;

use super::{Call, Output, Tool, ToolError, Toolset};

/// The tool `todo_write`. Each call replaces the whole list, so the log is all that it needs to keep.
#[derive(Default)]
pub struct Todos {}

impl Toolset for Todos {
    fn tools(&self) -> Vec<Tool> {
        let item = json!({
            "type": "object",
            "properties": {
                "content": {"type": "string"},
                "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
            },
            "required": ["content", "status"],
        });
        vec![Tool::new(
            "todo_write",
            "Replace your whole to-do list. Use it for work of three or more steps, and keep the statuses current.",
            json!({"type": "object", "properties": {"todos": {"type": "array", "items": item}}, "required": ["todos"]}),
        )]
    }

    fn call(&self, call: Call) -> LocalBoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async move {
            let list = TodoWrite { todos: tidy(call.parse::<TodoWrite>()?.todos)? };
            call.context.commit(&list).await?;
            let summary = summarise(&list.todos);
            call.context.set_live(&LiveTodos(list.todos));
            Ok(summary.into())
        })
    }
}

/// Trims the contents, and refuses one that is empty or repeated.
fn tidy(todos: Vec<Todo>) -> Result<Vec<Todo>, ToolError> {
    let mut seen = HashSet::new();
    let tidy = |(index, todo): (usize, &Todo)| match todo.content.trim() {
        "" => Err(ToolError::invalid(format!("todos[{index}].content is empty; describe the item or leave it out"))),
        content if !seen.insert(content.to_owned()) => {
            Err(ToolError::invalid(format!("todos[{index}].content repeats {content:?}; list each item once")))
        }
        content => Ok(Todo { content: content.to_owned(), status: todo.status }),
    };
    todos.iter().enumerate().map(tidy).collect()
}

fn summarise(todos: &[Todo]) -> String {
    let [pending, in_progress, completed] = [TodoStatus::Pending, TodoStatus::InProgress, TodoStatus::Completed]
        .map(|status| todos.iter().filter(|todo| todo.status == status).count());
    format!("Updated the to-do list: {pending} pending, {in_progress} in progress, {completed} completed.")
}
