//! What checks are shown besides events: live operations, which are never logged, and the live state
//! of each part. Some [updates](crate::update) are shown too.
//!
//! When a check's state is rebuilt from the log, the live operations that it saw are not repeated.
#![expect(missing_docs, reason = "a payload's comment covers the fields that its names do not explain")]

use serde::{Deserialize, Serialize};

use crate::{
    Digest, Mode,
    event::{Route, Todo, payloads},
    kinds,
};

kinds! {
    RequestBuilt = "llm/request",
    ReplyStreamed = "llm/stream",
    PromptAssembled = "system-prompt/assembled",
    ToolAdmitted = "tool/admitted",
    FileChanging = "fs/changing",
    ShellChanged = "shell/changed",
    TerminalChanged = "terminal/changed",
    HistoryCompacted = "compaction/applied",
}

payloads! {
    /// The agent loop is about to send a request.
    pub struct RequestBuilt {
        pub turn: u32,
        pub step: u32,
        pub config: Route,
        /// The adapter of the route, and whether the turn holds a lease on a registered one.
        pub adapter: String,
        pub adapter_registered: bool,
        /// The digest of the JSON text of the tools, as `request/header` spells `header.tools`.
        pub tools: Digest,
        /// The digest of the system prompt's text.
        pub system: Digest,
        /// How many messages the adapter holds, the system prompt aside.
        pub message_count: usize,
        /// Starting from the default digest, each of those messages chained on as the `Digest::of`
        /// its JSON text, spelt as in the log.
        pub messages: Digest,
    }

    /// The shape of the next pieces of a reply, without their text. A new message id starts a new
    /// attempt, and one that is cancelled or cut off by the host simply stops.
    pub struct ReplyStreamed {
        pub message_id: String,
        pub pieces: Vec<PieceShape>,
        /// The adapter will be asked for nothing more, so the outcome must have come.
        pub ended: bool,
    }

    /// One piece of a reply. A block is its index and its kind.
    #[derive(Copy)]
    pub enum PieceShape {
        Open(u32, BlockKind),
        Delta(u32, BlockKind),
        Close(u32, BlockKind),
        Finished,
        Failed,
    }

    /// What a block of a reply holds.
    #[derive(Copy, Eq)]
    pub enum BlockKind {
        Text,
        Reasoning,
        ToolCall,
    }

    /// The instructions that a turn will send, shown once its `system/message` is in the log.
    pub struct PromptAssembled {
        pub sections: Vec<String>,
        pub tools: Vec<String>,
        /// The digest of the system prompt's text.
        pub system: Digest,
    }

    /// The pipeline has decided whether a logged call may run. If so, `tool/started` follows.
    pub struct ToolAdmitted {
        pub call_id: String,
        pub name: String,
        pub allowed: bool,
    }

    /// A file tool is about to change a file. What the session knows of files is in the
    /// `meta.observed` of its tool results.
    pub struct FileChanging {
        pub path: String,
        /// The version on disk; none if there is no such file.
        pub version: Option<String>,
    }

    /// Something happened to the agent's persistent shell.
    pub struct ShellChanged {
        /// Never used for another shell of the session.
        pub id: String,
        pub owner: String,
        /// The mode that confines it.
        pub mode: Mode,
        pub change: Change,
    }

    /// Something happened to one of the agent's terminals.
    pub struct TerminalChanged {
        /// Never used for another terminal while the session is open.
        pub id: String,
        pub owner: String,
        /// The mode that confines it.
        pub mode: Mode,
        pub change: Change,
        pub kept_bytes: usize,
        pub kept_lines: usize,
        pub max_bytes: usize,
        pub max_lines: usize,
    }

    /// The life of a shell or a terminal: opened, then any number of uses, then closed.
    #[derive(Copy, Eq)]
    pub enum Change {
        Opened,
        /// A command or a send begins.
        Began,
        /// That command or send is over.
        Ended,
        Closed,
    }

    /// The live history after a checkpoint, shown before `compaction/end`.
    pub struct HistoryCompacted {
        pub compaction_id: String,
        /// The seq of each message, in order, the system prompt aside.
        pub seqs: Vec<u64>,
    }
}

// A live state's kind is the name of its part.
kinds! {
    LivePosition = "session",
    LiveInbox = "agent",
    LiveCalls = "tools",
    LiveMode = "sandbox-policy",
    LiveQuestions = "user-approval",
    LiveTodos = "todo",
    LiveJobs = "jobs",
    LiveChildren = "subagent",
}

payloads! {
    /// Where the session is: the next seq, and the open turn and step.
    pub struct LivePosition {
        pub next_seq: u64,
        pub turn: Option<u32>,
        pub step: Option<u32>,
    }

    /// The ids of the messages that wait for a turn, in order.
    pub struct LiveInbox(pub Vec<String>);

    /// The ids of the logged calls that have no result yet.
    pub struct LiveCalls(pub Vec<String>);

    /// The access mode in force.
    pub struct LiveMode(pub Mode);

    /// The ids of the approvals that wait for a decision.
    pub struct LiveQuestions(pub Vec<String>);

    /// The to-do list.
    pub struct LiveTodos(pub Vec<Todo>);

    /// The ids of the jobs that this process has registered and not settled. Jobs that a crash left
    /// open are settled, with no live state, when the session is opened.
    pub struct LiveJobs(pub Vec<String>);

    /// The children whose runs have not ended.
    pub struct LiveChildren(pub Vec<String>);
}
