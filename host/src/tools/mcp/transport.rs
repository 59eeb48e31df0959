//! Opening a connection to a server: a child process on stdio, or Streamable HTTP.

use std::{collections::VecDeque, path::Path, time::Duration};

use anyhow::{Context, Result};
use rmcp::{
    RoleClient,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion},
    service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle},
    transport::{StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    net::unix::pipe::Receiver,
    time::timeout,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    declaration::{Declaration, Endpoint},
    redactor::Redactor,
};
use crate::{
    config::Config,
    net,
    process::{PipedChild, ProcessTree, Program, spawn_piped},
};

/// How long a server has to end by itself once its input is closed, and then again after SIGTERM. Both fit
/// in the second within which Oda exits.
const GRACE: Duration = Duration::from_millis(300);
const MAX_STDERR_LINE_BYTES: u64 = 2_000;
const KEPT_STDERR_LINES: usize = 5;

/// A connection whose handshake is done.
pub type Client = RunningService<RoleClient, ClientConfig>;

/// What a session starts its servers with.
pub struct Launcher<'a> {
    pub config: &'a Config,
    pub session_id: &'a str,
    pub cwd: &'a Path,
}

impl Launcher<'_> {
    /// Connects to a server. A process is put in `child` as soon as it exists, so that the caller can end
    /// it even after dropping this future.
    pub async fn open(
        &self,
        server: &Declaration,
        mode: ClientLifecycleMode,
        child: &mut Option<Child>,
    ) -> Result<Client> {
        let identity =
            ClientConfig::new(ClientCapabilities::default(), Implementation::new("oda", env!("CARGO_PKG_VERSION")))
                .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        match &server.endpoint {
            Endpoint::Local { command, args, env } => {
                let program = Program {
                    path: command.into(),
                    args: args.iter().map(Into::into).collect(),
                    env: env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
                    cwd: self.cwd.to_owned(),
                };
                let PipedChild { stdin, stdout, stderr, tree } =
                    spawn_piped(self.config, program).await.with_context(|| format!("cannot run {command}"))?;
                let label = format!("MCP server {:?} of session {}", server.name, self.session_id);
                let stderr = tokio::spawn(drain(stderr, label, Redactor::for_diagnostics(&server.endpoint)));
                *child = Some(Child { tree, stderr: AbortOnDropHandle::new(stderr) });
                Ok(serve_client_with_lifecycle(identity, (stdout, stdin), mode).await?)
            }
            Endpoint::Remote { url, headers } => {
                let settings =
                    StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers.clone());
                let transport = StreamableHttpClientTransport::with_client(net::client(None)?, settings);
                Ok(serve_client_with_lifecycle(identity, transport, mode).await?)
            }
        }
    }
}

/// A local server's processes.
pub struct Child {
    tree: ProcessTree,
    stderr: AbortOnDropHandle<VecDeque<String>>,
}

impl Child {
    /// Ends the server, whose input must be closed by now, and everything that it started. Says how it ended if it
    /// did so by itself, and what it last printed.
    pub async fn stop(mut self) -> Vec<String> {
        let exit = timeout(GRACE, self.tree.exited()).await;
        self.tree.terminate(GRACE).await;
        let printed = timeout(GRACE, self.stderr).await.ok().and_then(Result::ok).filter(|lines| !lines.is_empty());
        let printed = printed.map(|lines| format!("it printed: {}", Vec::from(lines).join(" | ")));
        exit.ok().map(|exit| format!("it ended ({exit})")).into_iter().chain(printed).collect()
    }
}

/// Logs a server's diagnostics, and gives the last lines once there are no more.
async fn drain(stderr: Receiver, label: String, redactor: Redactor) -> VecDeque<String> {
    let (mut reader, mut kept, mut line) = (BufReader::new(stderr), VecDeque::new(), Vec::new());
    let mut follows_cut = false;
    while let Ok(length @ 1..) = (&mut reader).take(MAX_STDERR_LINE_BYTES).read_until(b'\n', &mut line).await {
        // An overlong line is dropped whole, since a cut could split a secret and so expose it.
        let is_cut = length as u64 == MAX_STDERR_LINE_BYTES && !line.ends_with(b"\n");
        if !is_cut && !follows_cut && !line.trim_ascii().is_empty() {
            let text =
                redactor.redact(String::from_utf8_lossy(&line).into_owned()).trim().replace(char::is_control, " ");
            tracing::debug!("{label}: {text}");
            if kept.len() == KEPT_STDERR_LINES {
                kept.pop_front();
            }
            kept.push_back(text);
        }
        follows_cut = is_cut;
        line.clear();
    }
    kept
}
