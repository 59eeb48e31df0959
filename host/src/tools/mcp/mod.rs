//! A session's MCP servers, and their tools and resources as the model sees them.

mod content;
mod declaration;
mod names;
mod redactor;
mod resources;
mod schema;
mod server;
mod transport;

use std::{collections::BTreeMap, path::Path};

use futures_util::future::{LocalBoxFuture, join_all};
use oda_events::{Failure, code, command::McpServer};
use rmcp::model::CallToolRequestParams;
use tokio_util::sync::CancellationToken;

use self::{declaration::Declaration, server::Server, transport::Launcher};
use super::{Call, Output, Tool, ToolError, Toolset};
use crate::config::Config;

/// The connected servers of one session. Its sub-agents may share them, but only the owner closes them.
#[derive(Default)]
pub struct Mcp {
    servers: Vec<Server>,
    /// By the name that the model calls.
    tools: BTreeMap<String, RemoteTool>,
}

struct RemoteTool {
    /// An index into the servers.
    server: usize,
    listed: rmcp::model::Tool,
}

impl Mcp {
    /// Starts or reaches all `servers`, side by side, and lists their tools. If one fails, none stays running.
    ///
    /// # Errors
    /// `INVALID_ARGUMENT` for a declaration that cannot be used, before anything starts, and
    /// `MCP_SERVER` for a server that does not start. Both name the server.
    pub async fn connect(
        servers: Vec<McpServer>,
        config: &Config,
        session_id: &str,
        cwd: &Path,
    ) -> Result<Self, Failure> {
        let declarations =
            Declaration::check_all(servers).map_err(|fault| Failure::new(code::INVALID_ARGUMENT, fault))?;
        let launcher = Launcher { config, session_id, cwd };
        let give_up = CancellationToken::new();
        let attempts = declarations.into_iter().map(async |declaration| {
            Server::connect(declaration, &launcher, &give_up).await.inspect_err(|_| give_up.cancel())
        });

        let (mut mcp, mut listed, mut failure) = (Self::default(), Vec::new(), None);
        for attempt in join_all(attempts).await {
            match attempt {
                Ok(Some((server, tools))) => {
                    listed.extend(tools.into_iter().map(|listed| RemoteTool { server: mcp.servers.len(), listed }));
                    mcp.servers.push(server);
                }
                Ok(None) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        if let Some(failure) = failure {
            mcp.close().await;
            return Err(failure);
        }
        mcp.tools =
            names::assign(listed, |tool| (mcp.servers[tool.server].name().to_owned(), tool.listed.name.to_string()));
        Ok(mcp)
    }

    async fn call_tool(&self, tool: &RemoteTool, call: &Call) -> Result<Output, ToolError> {
        let server = &self.servers[tool.server];
        let request = CallToolRequestParams::new(tool.listed.name.clone()).with_arguments(call.parse()?);
        let result = server.ask(call, async |client| client.call_tool(request).await).await?;
        content::of_call(result, server, call.context.takes_images())
    }
}

impl Toolset for Mcp {
    fn tools(&self) -> Vec<Tool> {
        if self.servers.is_empty() {
            return Vec::new();
        }
        self.tools
            .iter()
            .map(|(name, tool)| describe(name, &tool.listed))
            .chain(resources::tools(&self.servers))
            .collect()
    }

    fn call(&self, call: Call) -> LocalBoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async move {
            match self.tools.get(&call.name) {
                Some(tool) => self.call_tool(tool, &call).await,
                None => resources::call(&self.servers, &call).await,
            }
        })
    }

    fn close(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {
            join_all(self.servers.iter().map(Server::close)).await;
        })
    }
}

fn describe(name: &str, listed: &rmcp::model::Tool) -> Tool {
    let description = listed.description.as_deref().or(listed.title.as_deref()).unwrap_or(&listed.name);
    let tool = Tool::new(name, description, schema::portable(&listed.input_schema)).validating();
    let only_reads = listed.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true));
    if only_reads { tool.overlapping() } else { tool }
}
