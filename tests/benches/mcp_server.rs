//! An MCP server that takes no time: this executable, started with [`FLAG`] and a number of tools.

use std::io;

use serde_json::{Value, json};

/// The argument that makes this executable the server.
pub const FLAG: &str = "--mcp-server";

/// Offers `tool_0`, `tool_1` and so on, each of which answers "NAME ran", until the input ends.
pub fn serve(tools: usize) {
    for line in io::stdin().lines().map_while(Result::ok) {
        let request: Value = serde_json::from_str(&line).expect("the client sends JSON");
        let Some(id) = request.get("id") else { continue };
        let (field, value) = match request["method"].as_str() {
            Some("initialize") => ("result", handshake()),
            Some("tools/list") => ("result", json!({"tools": (0..tools).map(tool).collect::<Value>()})),
            Some("tools/call") => {
                let text = format!("{} ran", request["params"]["name"].as_str().unwrap_or_default());
                ("result", json!({"content": [{"type": "text", "text": text}]}))
            }
            _ => ("error", json!({"code": -32601, "message": "no such method"})),
        };
        println!("{}", json!({"jsonrpc": "2.0", "id": id, field: value}));
    }
}

fn handshake() -> Value {
    let server = json!({"name": "bench", "version": "1"});
    json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": server})
}

fn tool(number: usize) -> Value {
    json!({
        "name": format!("tool_{number}"),
        "description": "Looks up records that match a query, and returns them a page at a time. ".repeat(3),
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "What to look for."},
                "limit": {"type": "integer", "minimum": 1, "description": "How many records to return."},
                "order": {"type": "string", "enum": ["newest", "oldest"]},
            },
            "required": ["query"],
        },
    })
}
