//! Failures, and the codes that tell a caller what to do about them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a model call, a turn or a command failed.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// One line that names the cause and, where there is one, the remedy.
    pub message: String,
    /// One of [`code`], or `HTTP_<status>`.
    pub code: String,
    /// The provider's HTTP status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The provider's id for the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// How long the provider asked Oda to wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_retry_after_ms: Option<u64>,
}

impl Failure {
    /// A failure whose message is folded onto one line.
    pub fn new(code: &str, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        let lines: Vec<&str> = message.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).collect();
        Self { message: lines.join(" "), code: code.to_owned(), ..Self::default() }
    }

    /// Whether the same request may succeed later.
    pub fn is_passing(&self) -> bool {
        [code::SERVER, code::RATE_LIMIT, code::TRANSPORT, code::TIMEOUT, code::EMPTY_RESPONSE].contains(&&*self.code)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.code, self.message)
    }
}

impl std::error::Error for Failure {}

/// The stable codes of a [`Failure`], and of a failed tool call.
pub mod code {
    macro_rules! codes {
        ($($(#[$doc:meta])* $name:ident,)*) => { $($(#[$doc])* pub const $name: &str = stringify!($name);)* };
    }

    codes! {
        /// The provider had a fault of its own. Retried.
        SERVER,
        /// The provider asked for fewer requests. Retried.
        RATE_LIMIT,
        /// There was no connection, or it closed before the reply's end marker. Retried.
        TRANSPORT,
        /// The provider was silent for too long. Retried.
        TIMEOUT,
        /// The reply had no content. Retried.
        EMPTY_RESPONSE,
        /// The provider refused the credential.
        AUTH,
        /// The account's quota or credit is spent.
        QUOTA,
        /// The request does not fit the model's window.
        CONTEXT_WINDOW_EXCEEDED,
        /// The provider refused the request as malformed.
        INVALID_REQUEST,
        /// The provider refused or filtered the reply.
        REFUSAL,
        /// The route needs a key and has none.
        MISSING_CREDENTIAL,
        /// The model cannot take some of the content.
        UNSUPPORTED_CONTENT,
        /// A budget of the run is spent.
        BUDGET,
        /// The answer does not validate against the schema.
        OUTPUT_SCHEMA,
        /// A check found a contradiction, or could not confirm the state.
        INVARIANT,
        /// Anything else.
        UNKNOWN,

        /// The host does not know the command.
        UNSUPPORTED,
        /// A command named a folder, route, mode, id or content that cannot be used.
        INVALID_ARGUMENT,
        /// The profile lacks the grant for the command.
        DENIED,
        /// No such session is open or stored, or it is a sub-agent's.
        SESSION_NOT_FOUND,
        /// A session that had to be new exists already.
        SESSION_EXISTS,
        /// Another process has the session open.
        SESSION_LOCKED,
        /// An MCP server did not start.
        MCP_SERVER,

        /// The model called a tool that does not exist.
        UNKNOWN_TOOL,
        /// A call's arguments are not JSON, or break the tool's schema.
        INVALID_ARGS,
        /// The turn ended before the call began.
        TOOL_NOT_STARTED,
        /// The turn ended during the call, which may or may not have had its effect.
        TOOL_OUTCOME_UNKNOWN,
        /// The tool failed for a reason that has no code of its own.
        TOOL_FAILED,
    }
}
