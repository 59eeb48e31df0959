//! Live updates for profiles. None of them is logged.
#![expect(missing_docs, reason = "a payload's comment covers the fields that its names do not explain")]

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Block, Mode,
    event::{TurnEndReason, payloads},
    kinds,
    tool::Diff,
};

kinds! {
    StatusChanged = "agent/status",
    Delta = "assistant/delta",
    ToolStarted = "tool/started",
    ApprovalRequest = "approval/request",
    SubagentStarted = "subagent/started",
    SubagentFinished = "subagent/finished",
}

payloads! {
    /// The agent began or finished working. Checks can observe this too.
    pub struct StatusChanged {
        pub status: Status,
    }

    /// Whether an agent has work in hand. It is idle only once its sub-agents have settled and it has
    /// handled their reports. A session starts idle.
    #[derive(Copy, Eq)]
    pub enum Status {
        Running,
        Idle,
    }

    /// Text as it streams, for sessions opened with `stream`. An `assistant/message` with the same
    /// message id commits it; an `assistant/attempt` discards it.
    pub struct Delta {
        pub turn: u32,
        pub step: u32,
        pub message_id: String,
        pub kind: DeltaKind,
        pub text: String,
    }

    /// What a [`Delta`] adds to.
    #[derive(Copy, Eq)]
    pub enum DeltaKind {
        Text,
        Reasoning,
    }

    /// A call was allowed and now runs. Checks can observe this too.
    pub struct ToolStarted {
        pub call_id: String,
        pub name: String,
    }

    /// A call waits for the command `approval/decide`, in a session opened with `approvals`. The wait
    /// also ends, with the event `approval/decided`, if the turn is stopped.
    pub struct ApprovalRequest {
        pub id: String,
        pub tool_name: String,
        pub call_id: String,
        pub input: Value,
        /// The mode that the call asks for.
        pub mode: Mode,
        pub reason: String,
        /// What the call would change, if it is known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub diff: Option<Diff>,
    }

    /// A child begins a run. It is reported under the parent, before anything else about that run.
    /// Checks can observe this too.
    pub struct SubagentStarted {
        pub parent_session_id: String,
        pub child_session_id: String,
    }

    /// A child has settled. It is reported under the parent. Checks can observe this too.
    pub struct SubagentFinished {
        pub parent_session_id: String,
        pub child_session_id: String,
        /// How its last turn ended.
        pub reason: TurnEndReason,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub last_assistant_message: Option<Vec<Block>>,
    }
}
