//! What a profile can ask of the host. Each command is answered with its [`Command::Reply`] or a
//! [`Failure`](crate::Failure).
#![expect(missing_docs, reason = "a payload's comment covers the fields that its names do not explain")]

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use crate::{
    Block, Kind, Mode, Source,
    event::{ApprovalOutcome, Route, payloads},
    kinds,
};

/// A request to the host.
pub trait Command: Kind + Serialize {
    /// What the host answers on success.
    type Reply: Serialize + DeserializeOwned;
}

/// A command as it crosses the boundary. One of an unknown kind is answered `UNSUPPORTED`.
#[derive(Debug, Deserialize, Serialize)]
pub struct Envelope<Data = Box<RawValue>> {
    pub kind: String,
    pub data: Data,
}

macro_rules! commands {
    ($($command:ty = $kind:literal => $reply:ty,)*) => {
        kinds! { $($command = $kind,)* }
        $(impl Command for $command {
            type Reply = $reply;
        })*
    };
}

commands! {
    OpenSession = "session/open" => SessionInfo,
    SendPrompt = "session/prompt" => Receipt,
    CancelSession = "session/cancel" => (),
    CloseSession = "session/close" => (),
    ConfigureSession = "session/configure" => SessionInfo,
    ReadHistory = "session/history" => HistoryPage,
    ListSessions = "sessions/list" => SessionPage,
    Shutdown = "sessions/shutdown" => (),
    DecideApproval = "approval/decide" => (),
    ResolveRoute = "route/resolve" => RouteInfo,
    ListRoutes = "routes/list" => Vec<RouteName>,
    ResolveFolder = "folder/resolve" => String,
    Listen = "http/listen" => String,
    Respond = "http/respond" => (),
}

payloads! {
    /// Creates a session or opens a stored one. A session that this process has open is used as it
    /// is. Opening a session that another process created needs the grant `sessions`.
    ///
    /// Its events are reported from its creation, or from the end of its crash repair, and may come
    /// before the reply.
    #[derive(Default)]
    #[serde(default)]
    pub struct OpenSession {
        /// Without one, the host names the new session `id_prefix` plus a UUID.
        pub session_id: Option<String>,
        pub id_prefix: String,
        pub expect: Expect,
        /// If the session is open already, close it and open it afresh.
        pub reopen: bool,
        /// The workspace, an absolute path; a stored session must have the same. One outside the
        /// folder that Oda was started in needs the grant `folders`.
        pub cwd: String,
        /// Without one, the configured route.
        pub route: Option<Route>,
        /// A stored session keeps the route of its last request, if that can still be served.
        pub keep_route: bool,
        /// At most the configured mode or, unless `--mode` was given, the grant `max_mode`.
        pub mode: Option<Mode>,
        /// Without one, the first prompt's first words.
        pub title: Option<String>,
        /// Without a list, the configured servers. Declaring any needs the grant `spawn`.
        pub mcp_servers: Option<Vec<McpServer>>,
        /// Report text as it streams.
        pub stream: bool,
        /// The profile will answer approvals. It needs the grant `approve`.
        pub approvals: bool,
        /// Mark a stop at the token cap as accepted.
        pub accept_max_tokens: bool,
        /// Limits on the session and its sub-agents together, from now on.
        pub budget: Budget,
        /// A JSON Schema that each answer must validate against.
        pub output_schema: Option<Value>,
        /// Sent as by `session/prompt`. If it is refused, no new session is left behind.
        pub prompt: Option<Prompt>,
    }

    /// Whether the session to open must exist.
    #[derive(Copy, Default, Eq)]
    pub enum Expect {
        /// Fail with `SESSION_EXISTS` if it does.
        #[default]
        New,
        /// Fail with `SESSION_NOT_FOUND` if it does not.
        Stored,
        Either,
    }

    /// An MCP server for one session.
    pub struct McpServer {
        pub name: String,
        pub transport: McpTransport,
    }

    /// How an MCP server is reached.
    pub enum McpTransport {
        Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String> },
        Http { url: String, headers: BTreeMap<String, String> },
    }

    /// A spent budget ends the turn with the code `BUDGET`.
    #[derive(Copy, Default)]
    #[serde(default)]
    pub struct Budget {
        pub max_steps: Option<u64>,
        pub max_time_ms: Option<u64>,
        pub max_total_tokens: Option<u64>,
    }

    /// Text and images for the model. The host refuses an empty prompt and images that are malformed,
    /// too many, too large or of no use to the model.
    pub struct Prompt {
        pub content: Vec<Block>,
        /// Without one, the source is `user`.
        #[serde(default)]
        pub source: Option<Source>,
    }

    /// An open session.
    pub struct SessionInfo {
        pub session_id: String,
        /// The real path of the workspace.
        pub cwd: String,
        pub mode: Mode,
        /// The route of the next turn; none if Oda has no route at all.
        pub route: Option<RouteInfo>,
        /// The receipt of the prompt that came with `session/open`.
        pub message_id: Option<String>,
    }

    /// Queues a prompt for a turn of its own. The reply comes once it is synced to disk, which may be
    /// after events and updates of that turn. Its `agent/inbox/spliced` event always precedes them,
    /// and the first `idle` after that event means that the prompt has been dealt with.
    pub struct SendPrompt {
        pub session_id: String,
        pub prompt: Prompt,
    }

    /// A prompt is stored.
    pub struct Receipt {
        pub message_id: String,
    }

    /// Stops the running turn and the sub-agents, and drops waiting prompts. The reply does not wait
    /// for the turn to end.
    pub struct CancelSession {
        pub session_id: String,
    }

    /// Cancels a session, ends what it owns, and unlocks it; the reply follows its last event. It stays
    /// stored. Closing a session that is not open does nothing.
    pub struct CloseSession {
        pub session_id: String,
    }

    /// Changes the route from the next turn on, or the mode from the next call on.
    pub struct ConfigureSession {
        pub session_id: String,
        #[serde(default)]
        pub route: Option<Route>,
        #[serde(default)]
        pub mode: Option<Mode>,
    }

    /// Reads the log of an open session, a page at a time.
    pub struct ReadHistory {
        pub session_id: String,
        /// The `next` of the page before.
        #[serde(default)]
        pub cursor: Option<u64>,
    }

    /// Lists stored root sessions, newest first, 100 a page. It needs the grant `sessions`.
    pub struct ListSessions {
        /// Only those with this workspace.
        #[serde(default)]
        pub cwd: Option<String>,
        /// The `next` of the page before.
        #[serde(default)]
        pub cursor: Option<String>,
    }

    /// Some stored sessions.
    pub struct SessionPage {
        pub sessions: Vec<SessionSummary>,
        pub next: Option<String>,
    }

    /// A stored session.
    pub struct SessionSummary {
        pub session_id: String,
        pub cwd: String,
        pub title: Option<String>,
        /// When it last changed, in RFC 3339.
        pub updated_at: String,
    }

    /// Closes every session, but leaves waiting prompts in their inboxes. No session opens afterwards.
    pub struct Shutdown {}

    /// Answers an approval request. An answer that comes too late is ignored.
    pub struct DecideApproval {
        pub session_id: String,
        pub id: String,
        pub outcome: ApprovalOutcome,
    }

    /// Checks that a route can be served, which needs no credential.
    pub struct ResolveRoute {
        /// Without one, the configured route.
        #[serde(default)]
        pub route: Option<Route>,
    }

    /// A route, with its defaults filled in, and what its model can do.
    pub struct RouteInfo {
        pub route: Route,
        pub context_window: u64,
        pub images: bool,
        pub efforts: Vec<String>,
        pub default_effort: Option<String>,
    }

    /// Lists the visible models of each provider that is configured or has a credential.
    pub struct ListRoutes {}

    /// A model of a provider.
    pub struct RouteName {
        pub provider: String,
        pub model: String,
    }

    /// Checks that `path` is an absolute path to a folder that could be a workspace, and returns its real path.
    pub struct ResolveFolder {
        pub path: String,
    }

    /// Starts the HTTP listener that the `[webhook]` table describes, and returns its address. It needs
    /// the grant `listen`. The host answers whatever is not a well-formed, signed `POST` by itself.
    pub struct Listen {
        /// The header that holds `signature_prefix` and the hex HMAC-SHA256 of the body.
        pub signature_header: String,
        pub signature_prefix: String,
        pub required_headers: Vec<String>,
        pub content_types: Vec<String>,
    }

    /// Answers a request that reached the listener.
    pub struct Respond {
        pub id: u64,
        pub status: u16,
        /// Plain text.
        pub body: String,
    }
}

/// Some events of a session, in order.
#[derive(Debug, Deserialize, Serialize)]
pub struct HistoryPage {
    /// Each is a whole [`Event`](crate::event::Event).
    pub events: Vec<Box<RawValue>>,
    pub next: Option<u64>,
}
