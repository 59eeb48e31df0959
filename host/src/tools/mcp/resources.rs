//! The three tools that reach servers' resources.

use oda_events::to_json;
use rmcp::model::{PaginatedRequestParams, ReadResourceRequestParams};
use serde::Deserialize;
use serde_json::json;

use super::{content::Content, server::Server};
use crate::tools::{Call, Output, Tool, ToolError};

const LIST: &str = "list_mcp_resources";
const LIST_TEMPLATES: &str = "list_mcp_resource_templates";
const READ: &str = "read_mcp_resource";

#[derive(Deserialize)]
struct Arguments {
    server: String,
    cursor: Option<String>,
}

#[derive(Deserialize)]
struct Address {
    uri: String,
}

pub fn tools(servers: &[Server]) -> [Tool; 3] {
    let server = json!({"type": "string", "enum": names(servers)});
    let list = json!({
        "type": "object",
        "properties": {"server": server, "cursor": {"type": "string", "description": "The last page's nextCursor"}},
        "required": ["server"],
    });
    let read = json!({"type": "object", "properties": {"server": server, "uri": {"type": "string"}}, "required": ["server", "uri"]});
    [
        Tool::new(LIST, "List an MCP server's resources.", list.clone()),
        Tool::new(LIST_TEMPLATES, "List the URI templates of an MCP server's resources.", list),
        Tool::new(READ, "Read a resource of an MCP server.", read),
    ]
    .map(Tool::overlapping)
}

pub async fn call(servers: &[Server], call: &Call) -> Result<Output, ToolError> {
    let Arguments { server: name, cursor } = call.parse()?;
    let Some(server) = servers.iter().find(|server| server.name() == name) else {
        return Err(ToolError::invalid(format!(
            "unknown MCP server {name:?}; the servers are {}",
            names(servers).join(", ")
        )));
    };
    let page = Some(PaginatedRequestParams::default().with_cursor(cursor.filter(|cursor| !cursor.is_empty())));
    let mut content = Content::new(server.redactor(), call.context.takes_images());
    match call.name.as_str() {
        LIST => {
            let page = server.ask(call, async |client| client.list_resources(page).await).await?;
            content.text(to_json(&json!({"resources": page.resources, "nextCursor": page.next_cursor})));
        }
        LIST_TEMPLATES => {
            let page = server.ask(call, async |client| client.list_resource_templates(page).await).await?;
            content
                .text(to_json(&json!({"resourceTemplates": page.resource_templates, "nextCursor": page.next_cursor})));
        }
        _ => {
            let request = ReadResourceRequestParams::new(call.parse::<Address>()?.uri);
            let result = server.ask(call, async |client| client.read_resource(request).await).await?;
            result.contents.into_iter().for_each(|resource| content.resource(resource));
        }
    }
    Ok(content.finish())
}

/// Sorted, so that the tools are the same in whatever order the servers are declared.
fn names(servers: &[Server]) -> Vec<&str> {
    let mut names: Vec<&str> = servers.iter().map(Server::name).collect();
    names.sort_unstable();
    names
}
