//! The MCP servers that a client declares, in the host's terms. The host judges their names and
//! addresses; refused here is only what its terms cannot express.

use std::collections::{BTreeMap, BTreeSet};

use agent_client_protocol_schema::v1 as acp;
use oda_guest::{
    events::command::{McpServer, McpTransport},
    jsonrpc::Error,
};

/// No error quotes the value of a variable or a header, which may be a secret.
pub fn servers(declared: Vec<acp::McpServer>) -> Result<Vec<McpServer>, Error> {
    let convert = |(index, declared): (usize, acp::McpServer)| {
        server(declared).map_err(|fault| Error::invalid_params(format!("mcpServers[{index}]: {fault}")))
    };
    declared.into_iter().enumerate().map(convert).collect()
}

fn server(declared: acp::McpServer) -> Result<McpServer, String> {
    match declared {
        acp::McpServer::Stdio(local) => {
            let variables = local.env.into_iter().map(|variable| (variable.name, variable.value));
            let env = distinct("env", variables, str::to_owned)?;
            let transport = McpTransport::Stdio { command: local.command.display().to_string(), args: local.args, env };
            Ok(McpServer { name: local.name, transport })
        }
        acp::McpServer::Http(remote) => {
            let headers = remote.headers.into_iter().map(|header| (header.name, header.value));
            let headers = distinct("headers", headers, str::to_ascii_lowercase)?;
            Ok(McpServer { name: remote.name, transport: McpTransport::Http { url: remote.url, headers } })
        }
        _ => Err("the sse transport is not supported; use stdio or http".to_owned()),
    }
}

/// Collects names and values. Two names are the same if `identity` makes them so.
fn distinct(
    field: &str,
    entries: impl Iterator<Item = (String, String)>,
    identity: fn(&str) -> String,
) -> Result<BTreeMap<String, String>, String> {
    let mut seen = BTreeSet::new();
    let check = |(name, value): (String, String)| {
        if seen.insert(identity(&name)) { Ok((name, value)) } else { Err(format!("{field} repeats {name:?}")) }
    };
    entries.map(check).collect()
}
