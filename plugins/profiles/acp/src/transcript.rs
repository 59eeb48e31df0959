//! What happens in a session, as `session/update` notifications. Live events and a stored log go
//! through the same code, so a loaded conversation looks as it did the first time.

use std::{collections::BTreeMap, mem};

use agent_client_protocol_schema::v1::{self as acp, ToolCallStatus, ToolCallUpdateFields};
use oda_guest::{
    events::{
        Block, Kind, Message,
        command::SessionInfo,
        event::{
            AssistantMessage, Event, RequestContext, SessionTitle, Todo, TodoStatus, TodoWrite, ToolResult, TurnEnd,
            UserMessage,
        },
        source,
        update::{Delta, DeltaKind, ToolStarted},
    },
    profile::Report,
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Host, content, tools};

/// The sources of messages that a person or a delivery wrote. The rest is Oda talking to the model.
const PROMPT_SOURCES: [&str; 2] = [source::USER, "webhook"];

/// The client's view of one session.
pub struct Transcript {
    session_id: String,
    cwd: String,
    /// The window of the model that answered last.
    context_window: u64,
    /// The calls that the client has been shown, and that have no final status yet.
    open_calls: BTreeMap<String, ToolCallUpdateFields>,
}

/// The updates that Oda sends. The schema crate's `ToolCall` leaves out a pending status and the kind
/// `other`, so a new call is sent with the fields of an update, which keeps them.
#[derive(Serialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case")]
pub enum Update {
    UserMessageChunk(acp::ContentChunk),
    AgentMessageChunk(acp::ContentChunk),
    AgentThoughtChunk(acp::ContentChunk),
    ToolCall(acp::ToolCallUpdate),
    #[serde(rename = "tool_call_update")]
    ToolProgress(acp::ToolCallUpdate),
    Plan(acp::Plan),
    #[serde(rename = "usage_update")]
    Usage(acp::UsageUpdate),
    #[serde(rename = "session_info_update")]
    SessionInfo(acp::SessionInfoUpdate),
    #[serde(rename = "config_option_update")]
    Options(acp::ConfigOptionUpdate),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Notification<'a> {
    session_id: &'a str,
    update: Update,
}

impl Transcript {
    pub fn new(info: &SessionInfo) -> Self {
        Self {
            session_id: info.session_id.clone(),
            cwd: info.cwd.clone(),
            context_window: info.route.as_ref().map_or(0, |route| route.context_window),
            open_calls: BTreeMap::new(),
        }
    }

    /// How an open call was shown.
    pub fn open_call(&self, call_id: &str) -> Option<&ToolCallUpdateFields> {
        self.open_calls.get(call_id)
    }

    pub fn send(&self, update: Update, host: &mut Host) {
        host.notify("session/update", &Notification { session_id: &self.session_id, update });
    }

    pub fn follow_update(&self, update: &Report, host: &mut Host) {
        if let Some(Delta { message_id, kind, text, .. }) = update.update() {
            let chunk = acp::ContentChunk::new(text.into()).message_id(acp::MessageId::new(message_id));
            let update = match kind {
                DeltaKind::Text => Update::AgentMessageChunk(chunk),
                DeltaKind::Reasoning => Update::AgentThoughtChunk(chunk),
            };
            self.send(update, host);
        } else if let Some(ToolStarted { call_id, .. }) = update.update()
            && self.open_calls.contains_key(&call_id)
        {
            self.send_progress(call_id, ToolCallUpdateFields::new().status(ToolCallStatus::InProgress), host);
        }
    }

    /// Shows a live event. The client wrote the prompt and has had the reply's text as deltas.
    pub fn follow_event(&mut self, kind: &str, event: &str, host: &mut Host) {
        if let Some(reply) = payload(kind, event) {
            self.show_calls_and_usage(&reply, host);
        } else if let Some(result) = payload(kind, event) {
            self.show_result(result, host);
        } else if let Some(TodoWrite { todos }) = payload(kind, event) {
            self.send(Update::Plan(acp::Plan::new(todos.into_iter().map(plan_entry).collect())), host);
        } else if let Some(SessionTitle { title, .. }) = payload(kind, event) {
            self.send(Update::SessionInfo(acp::SessionInfoUpdate::new().title(title)), host);
        } else if let Some(RequestContext { context_window, .. }) = payload(kind, event) {
            self.context_window = context_window;
        } else if kind == TurnEnd::KIND {
            // Only a turn whose results could not be stored leaves any.
            for call_id in mem::take(&mut self.open_calls).into_keys() {
                self.send_progress(call_id, ToolCallUpdateFields::new().status(ToolCallStatus::Failed), host);
            }
        }
    }

    /// Shows a stored event. What compaction put in place of old messages is left out: the log still
    /// has those messages, and they are the conversation.
    pub fn replay(&mut self, event: &str, host: &mut Host) {
        let Ok(Event { kind, .. }) = serde_json::from_str::<Event<'_>>(event) else { return };
        if let Some(UserMessage(message)) = payload(&kind, event) {
            if PROMPT_SOURCES.contains(&message.source.kind.as_str()) {
                self.show_content(&message, Update::UserMessageChunk, host);
            }
        } else if let Some(reply) = payload::<AssistantMessage>(&kind, event) {
            self.show_content(&reply.message, Update::AgentMessageChunk, host);
            self.show_calls_and_usage(&reply, host);
        } else {
            self.follow_event(&kind, event, host);
        }
    }

    fn show_content(&self, message: &Message, spoken: fn(acp::ContentChunk) -> Update, host: &mut Host) {
        for block in &message.content {
            let Some(content) = content::shown(block) else { continue };
            let chunk = acp::ContentChunk::new(content).message_id(acp::MessageId::new(message.id.as_str()));
            let is_thought = matches!(block, Block::Reasoning { .. });
            self.send(if is_thought { Update::AgentThoughtChunk(chunk) } else { spoken(chunk) }, host);
        }
    }

    /// Calls are shown as soon as the model has made them. One that is cancelled before it starts gets
    /// a result but no `tool/call` event.
    fn show_calls_and_usage(&mut self, reply: &AssistantMessage, host: &mut Host) {
        for call in reply.message.tool_calls() {
            let fields = tools::describe(call, &self.cwd).status(ToolCallStatus::Pending);
            self.send(Update::ToolCall(acp::ToolCallUpdate::new(call.id.clone(), fields.clone())), host);
            self.open_calls.insert(call.id.clone(), fields);
        }
        if let Some(usage) = reply.usage {
            self.send(Update::Usage(acp::UsageUpdate::new(usage.total(), self.context_window)), host);
        }
    }

    fn show_result(&mut self, result: ToolResult, host: &mut Host) {
        let ToolResult { message, meta, .. } = result;
        let Some((call_id, _)) = message.tool_call_id.and_then(|id| self.open_calls.remove_entry(&id)) else { return };
        let status = if message.is_error == Some(true) { ToolCallStatus::Failed } else { ToolCallStatus::Completed };
        let diff = meta.and_then(|meta| meta.diff).map(tools::diff);
        let output = message.content.iter().filter_map(content::shown).map(acp::ToolCallContent::from);
        let content: Vec<acp::ToolCallContent> = diff.into_iter().chain(output).collect();
        self.send_progress(call_id, ToolCallUpdateFields::new().status(status).content(content), host);
    }

    fn send_progress(&self, call_id: String, fields: ToolCallUpdateFields, host: &mut Host) {
        self.send(Update::ToolProgress(acp::ToolCallUpdate::new(call_id, fields)), host);
    }
}

/// The event's data, if the event is of `T`'s kind.
fn payload<T: Kind + DeserializeOwned>(kind: &str, event: &str) -> Option<T> {
    (kind == T::KIND).then(|| serde_json::from_str::<Event<'_, T>>(event).ok())?.map(|event| event.data)
}

fn plan_entry(todo: Todo) -> acp::PlanEntry {
    let status = match todo.status {
        TodoStatus::Pending => acp::PlanEntryStatus::Pending,
        TodoStatus::InProgress => acp::PlanEntryStatus::InProgress,
        TodoStatus::Completed => acp::PlanEntryStatus::Completed,
    };
    acp::PlanEntry::new(todo.content, acp::PlanEntryPriority::Medium, status)
}
