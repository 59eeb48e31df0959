//! The events of a session's log. Each payload is the `data` of an [`Event`] whose type is its [`Kind`].
//!
//! [`Kind`]: crate::Kind
#![expect(missing_docs, reason = "a payload's comment covers the fields that its names do not explain")]

use std::{borrow::Cow, collections::BTreeMap};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    Block, Failure, Message, Mode, Source, Usage, is_false, kinds,
    tool::{ToolMeta, ToolSpec},
};

/// One line of a log. Read `data` as a payload type, or leave it raw until the type is known.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Event<'a, Data = &'a RawValue> {
    #[serde(rename = "type", borrow)]
    pub kind: Cow<'a, str>,
    /// Counts from 0 in each session.
    pub seq: u64,
    /// Milliseconds since the Unix epoch.
    pub time: u64,
    pub data: Data,
    /// Set if the event's message enters the model's history. That message is the `data` of a
    /// `user/message`, and `data.message` of any other event.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub surface_op: Option<SurfaceOp>,
    /// The events that this one answers or stands in for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source_event_seqs: Vec<u64>,
}

/// How a message enters the model's history.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SurfaceOp {
    /// At the end.
    Append,
    /// In place of others.
    #[serde(untagged)]
    Replace(Replace),
}

/// A run of the history, from the message logged at `start_seq` to the one logged at `end_seq`. It is
/// a run of positions: after an earlier replacement, the seqs along it need not rise.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(tag = "op", rename = "replace", rename_all = "camelCase")]
pub struct Replace {
    pub start_seq: u64,
    pub end_seq: u64,
}

kinds! {
    SandboxMode = "sandbox/mode",
    InboxSpliced = "agent/inbox/spliced",
    TurnStart = "turn/start",
    TurnEnd = "turn/end",
    StepStart = "step/start",
    StepEnd = "step/end",
    SystemMessage = "system/message",
    UserMessage = "user/message",
    RequestHeader = "request/header",
    RequestContext = "request/context",
    SessionTitle = "session/title",
    AssistantMessage = "assistant/message",
    AssistantAttempt = "assistant/attempt",
    ToolCalled = "tool/call",
    ToolResult = "tool/result",
    Retry = "llm/retry",
    RetryStarted = "llm/retry-started",
    ApprovalAsked = "approval/asked",
    ApprovalDecided = "approval/decided",
    TodoWrite = "todo/write",
    JobRegistered = "job/registered",
    JobSettled = "job/settled",
    CompactionStart = "compaction/start",
    CompactionPruned = "compaction/pruned",
    CompactionSummary = "compaction/summary",
    CompactionEnd = "compaction/end",
}

/// Gives each payload the derives that all of them share.
macro_rules! payloads {
    ($($item:item)*) => {
        $(#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
        #[serde(rename_all = "camelCase")]
        $item)*
    };
}
pub(crate) use payloads;

payloads! {
    /// The access mode: the first event of a session, and each change.
    pub struct SandboxMode {
        pub mode: Mode,
    }

    /// A change to the messages that wait for a turn: an insert, or a removal when a turn claims one
    /// or a cancel drops them.
    pub struct InboxSpliced {
        /// Always `next-turn`.
        pub target: String,
        pub start: usize,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub removed_count: Option<usize>,
        pub inserted: Vec<Message>,
        /// The removed messages will never get a turn.
        #[serde(default, skip_serializing_if = "is_false")]
        pub dropped: bool,
    }

    /// A turn opens. Turns count from 1.
    pub struct TurnStart {
        pub turn: u32,
        /// The SHA-256 of the adapter and of each tool plugin that serve it, by name.
        #[serde(default)]
        pub plugins: BTreeMap<String, String>,
    }

    /// A turn closes.
    pub struct TurnEnd {
        pub turn: u32,
        pub reason: TurnEndReason,
    }

    /// A step opens: one model call, with its retries and its tool calls. Steps count from 1 in each turn.
    pub struct StepStart {
        pub turn: u32,
        pub step: u32,
    }

    /// A step closes.
    pub struct StepEnd {
        pub turn: u32,
        pub step: u32,
    }

    /// The system prompt. It is the first message of the history; a later one replaces it.
    pub struct SystemMessage {
        pub turn: u32,
        pub step: u32,
        pub message: Message,
    }

    /// A prompt, or something that Oda tells the model. The source says which.
    #[serde(transparent)]
    pub struct UserMessage(pub Message);

    /// What requests carry from here on, besides messages.
    pub struct RequestHeader {
        pub header: Header,
        /// `initial`, `resume` or `change`.
        pub reason: String,
    }

    /// The route and the tools of a request.
    pub struct Header {
        pub config: Route,
        pub tools: Vec<ToolSpec>,
    }

    /// A model, and how it is asked.
    #[derive(Default, Eq)]
    pub struct Route {
        pub provider: String,
        pub model: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub max_tokens: Option<u64>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub reasoning_effort: Option<String>,
    }

    /// The size of the model's window from here on.
    pub struct RequestContext {
        pub provider: String,
        pub model: String,
        pub context_window: u64,
    }

    /// The session's name in lists.
    pub struct SessionTitle {
        pub title: String,
        /// The prompts that it was made from.
        pub message_seqs: Vec<u64>,
        /// `fallback` for the first words of the first prompt; otherwise that prompt's source.
        pub source: Source,
    }

    /// A reply that entered the history.
    pub struct AssistantMessage {
        pub turn: u32,
        pub step: u32,
        pub message: Message,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub usage: Option<Usage>,
        /// The turn was stopped while this text streamed.
        #[serde(default, skip_serializing_if = "is_false")]
        pub interrupted: bool,
    }

    /// A failed model call. The deltas sent under its message id are discarded.
    pub struct AssistantAttempt {
        pub turn: u32,
        pub step: u32,
        pub message_id: String,
        pub failure: Failure,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub usage: Option<Usage>,
    }

    /// A tool call is taken up. It is logged before it runs, or asks for approval.
    pub struct ToolCalled {
        pub turn: u32,
        pub step: u32,
        pub call_id: String,
        pub name: String,
        /// JSON text as the model wrote it.
        pub arguments: String,
    }

    /// The one result of a call. Only a `TOOL_NOT_STARTED` result has no `tool/call` before it.
    pub struct ToolResult {
        pub turn: u32,
        pub step: u32,
        pub message: Message,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub error: Option<ToolFault>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub meta: Option<ToolMeta>,
    }

    /// Why a call failed.
    pub struct ToolFault {
        /// The tool's name.
        pub name: String,
        pub code: String,
    }

    /// A failed call will be tried again after `delay_ms`. The retries of a step share an id and count from 1.
    pub struct Retry {
        pub retry_id: String,
        pub turn: u32,
        pub step: u32,
        pub provider: String,
        pub retry: u32,
        pub max_retries: u32,
        pub delay_ms: u64,
        pub failure: Failure,
    }

    /// The wait before a retry is over.
    pub struct RetryStarted {
        pub retry_id: String,
        pub turn: u32,
        pub step: u32,
        pub retry: u32,
    }

    /// A call asks for wider access.
    pub struct ApprovalAsked {
        pub id: String,
        pub tool_name: String,
        pub call_id: String,
        /// The model's justification.
        pub reason: String,
    }

    /// The answer to an `approval/asked`.
    pub struct ApprovalDecided {
        pub id: String,
        pub outcome: ApprovalOutcome,
    }

    /// The whole to-do list.
    pub struct TodoWrite {
        pub todos: Vec<Todo>,
    }

    /// One item of the to-do list.
    pub struct Todo {
        pub content: String,
        pub status: TodoStatus,
    }

    /// Background work begins.
    pub struct JobRegistered {
        /// The kind, `-` and a suffix.
        pub job_id: String,
        /// The session that is told when it ends.
        pub owner: String,
        pub kind: String,
        pub label: String,
        pub started_at: u64,
    }

    /// Background work has ended.
    pub struct JobSettled {
        #[serde(flatten)]
        pub job: JobRegistered,
        pub finished_at: u64,
        /// `completed`, `killed` or `failed`.
        pub status: String,
        pub detail: String,
    }

    /// A summary of the oldest messages is being made.
    pub struct CompactionStart {
        pub compaction_id: String,
        pub turn: u32,
    }

    /// A shortened copy of an old tool result, which replaces it in the history.
    pub struct CompactionPruned {
        pub turn: u32,
        pub message: Message,
    }

    /// The summary. A `compact-checkpoint` message follows, and replaces the range.
    pub struct CompactionSummary {
        pub compaction_id: String,
        pub summary: Vec<Block>,
        /// The first and the last of `shadowed_seqs`.
        pub shadowed_range: SeqRange,
        /// The messages that it stands in for, in the history's order.
        pub shadowed_seqs: Vec<u64>,
        pub shadowed_token_count: u64,
        pub provider: String,
        pub model: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub usage: Option<Usage>,
    }

    /// Both ends are included.
    pub struct SeqRange {
        pub start: u64,
        pub end: u64,
    }

    /// A compaction is over.
    pub struct CompactionEnd {
        pub compaction_id: String,
        pub turn: u32,
        /// Set if it stopped early, in which case it may have no summary or checkpoint.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub error: Option<Failure>,
    }
}

/// Why a turn ended.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum TurnEndReason {
    /// The model stopped without calling a tool.
    Completed,
    /// The reply reached the token cap.
    MaxTokens {
        /// The operator counts that as success.
        #[serde(default, skip_serializing_if = "is_false")]
        accepted: bool,
    },
    Error {
        error: Failure,
    },
    Aborted {
        reason: AbortReason,
    },
    /// A crash left the turn open, and it was closed when the session was next opened.
    Interrupted,
}

/// Who stopped a turn.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum AbortReason {
    /// A cancel or a signal.
    User,
    /// The session was closed, or the process shut down.
    Disposed,
    /// A sub-agent's parent.
    Parent,
}

/// How a question about wider access was settled. Only the first grants anything.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ApprovalOutcome {
    AllowedOnce,
    Rejected,
    Cancelled,
    /// Nobody could be asked, or the answer made no sense.
    Unavailable,
}

/// How far an item of the to-do list has come.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Completed,
}

impl InboxSpliced {
    /// Puts `messages` at position `start`.
    pub fn insert(start: usize, messages: Vec<Message>) -> Self {
        Self { target: "next-turn".to_owned(), start, removed_count: None, inserted: messages, dropped: false }
    }

    /// Takes the message at position `start` for the open turn.
    pub fn claim(start: usize) -> Self {
        Self { removed_count: Some(1), ..Self::insert(start, Vec::new()) }
    }

    /// Drops `count` messages from position `start`.
    pub fn discard(start: usize, count: usize) -> Self {
        Self { removed_count: Some(count), dropped: true, ..Self::insert(start, Vec::new()) }
    }
}
