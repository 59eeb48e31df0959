//! One server, from the handshake of either protocol generation to its end.

use std::{cell::Cell, error::Error, iter, time::Duration};

use anyhow::{Context, Result, anyhow};
use oda_events::{Failure, code};
use rmcp::{
    ServiceError,
    model::{ProtocolVersion, Tool},
    service::{ClientInitializeError, ClientLifecycleMode},
    transport::streamable_http_client::StreamableHttpError,
};
use tokio::{sync::RwLock, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{
    declaration::Declaration,
    redactor::Redactor,
    transport::{Child, Client, Launcher},
};
use crate::tools::{Call, ToolError};

/// The limit for starting, and for each call.
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// How long a remote server is given to hear that its session is over.
const FAREWELL_LIMIT: Duration = Duration::from_secs(1);

/// A connected server.
pub struct Server {
    name: String,
    /// Calls share it; closing needs it alone.
    client: RwLock<Client>,
    child: Cell<Option<Child>>,
    diagnostics: Redactor,
    results: Redactor,
}

impl Server {
    /// Connects and lists the tools. Gives none if `give_up` fires first. Unless it gives a server, no process is left.
    pub async fn connect(
        declaration: Declaration,
        launcher: &Launcher<'_>,
        give_up: &CancellationToken,
    ) -> Result<Option<(Self, Vec<Tool>)>, Failure> {
        let mut child = None;
        let outcome = give_up.run_until_cancelled(timeout(TIME_LIMIT, start(&declaration, launcher, &mut child))).await;
        let outcome =
            outcome.map(|timed| timed.unwrap_or_else(|_| Err(anyhow!("no answer within {} s", TIME_LIMIT.as_secs()))));
        let Declaration { name, endpoint } = declaration;
        let (diagnostics, results) = (Redactor::for_diagnostics(&endpoint), Redactor::for_results(&endpoint));
        let error = match outcome.transpose() {
            Ok(Some((client, mut tools))) => {
                tools.iter_mut().for_each(|tool| results.redact_tool(tool));
                let (client, child) = (RwLock::new(client), Cell::new(child));
                return Ok(Some((Self { name, client, child, diagnostics, results }, tools)));
            }
            other => other.err(),
        };
        let last_words = if let Some(child) = child { child.stop().await } else { Vec::new() };
        let Some(error) = error else { return Ok(None) };
        let causes: Vec<String> = iter::once(diagnostics.redact(explain(error.as_ref()))).chain(last_words).collect();
        Err(Failure::new(code::MCP_SERVER, format!("MCP server {name:?} did not start: {}", causes.join("; "))))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Hides the server's variables and headers in its results.
    pub fn redactor(&self) -> &Redactor {
        &self.results
    }

    /// The error of a call that the server says has failed.
    pub fn failure(&self, message: String) -> ToolError {
        ToolError::failed(self.diagnostics.redact(message))
    }

    /// Makes one request for `call`. If that is cancelled or times out, the server is told.
    pub async fn ask<T>(
        &self,
        call: &Call,
        request: impl AsyncFnOnce(&Client) -> Result<T, ServiceError>,
    ) -> Result<T, ToolError> {
        let client = self.client.read().await;
        let cause = match call.cancel.run_until_cancelled(timeout(TIME_LIMIT, request(&client))).await {
            Some(Ok(Ok(answer))) => return Ok(answer),
            Some(Ok(Err(ServiceError::McpError(error)))) => {
                self.diagnostics.redact(format!("{} (code {})", error.message, error.code.0))
            }
            Some(Ok(Err(ServiceError::TransportClosed))) => {
                "it has ended; the session must be opened again to restart it".to_owned()
            }
            Some(Ok(Err(ServiceError::ResponseTooLarge { max_line_length }))) => {
                format!("its answer exceeds the limit of {} MiB; ask for less", max_line_length >> 20)
            }
            Some(Ok(Err(error))) => self.diagnostics.redact(explain(&error)),
            Some(Err(_)) => format!("the call timed out after {} s", TIME_LIMIT.as_secs()),
            None => "the call was interrupted".to_owned(),
        };
        Err(ToolError::failed(format!("MCP server {:?}: {cause}", self.name)))
    }

    /// Ends the connection, and a local server's processes.
    pub async fn close(&self) {
        // Calls in flight end with the connection, and so let go of the lock.
        self.client.read().await.cancellation_token().cancel();
        timeout(FAREWELL_LIMIT, async { self.client.write().await.close().await }).await.ok();
        if let Some(child) = self.child.take() {
            child.stop().await;
        }
    }
}

async fn start(
    declaration: &Declaration,
    launcher: &Launcher<'_>,
    child: &mut Option<Child>,
) -> Result<(Client, Vec<Tool>)> {
    let probe = ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None };
    let client = match launcher.open(declaration, probe, child).await {
        // Some servers of the old generation exit on the probe, or answer it out of form.
        Err(error) if error.is::<ClientInitializeError>() => {
            if let Some(first) = child.take() {
                first.stop().await;
            }
            launcher.open(declaration, ClientLifecycleMode::Initialize, child).await?
        }
        result => result?,
    };
    let has_tools = client.peer_info().is_some_and(|server| server.capabilities.tools.is_some());
    let tools = if has_tools { client.list_all_tools().await.context("cannot list its tools")? } else { Vec::new() };
    Ok((client, tools))
}

/// An error and its causes. rmcp hides a transport's own error behind the names of Rust types.
fn explain(error: &(dyn Error + 'static)) -> String {
    let transport = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(ClientInitializeError::TransportError { error, .. }), _)
        | (_, Some(ServiceError::TransportSend(error))) => Some(error),
        _ => None,
    };
    if let Some(transport) = transport {
        return explain(transport.error.as_ref());
    }
    match (error.downcast_ref::<StreamableHttpError<reqwest::Error>>(), error.source()) {
        (Some(StreamableHttpError::Client(error)), _) => explain(error),
        (_, Some(cause)) if !error.to_string().ends_with(&cause.to_string()) => format!("{error}: {}", explain(cause)),
        _ => error.to_string(),
    }
}
