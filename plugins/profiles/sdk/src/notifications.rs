//! What clients are told about sessions.

use oda_guest::{
    events::{
        event::TurnEndReason,
        to_json,
        update::{Delta, StatusChanged, SubagentFinished, SubagentStarted},
    },
    profile::{Host, Report},
};
use serde::Serialize;
use serde_json::{Value, json};

/// Params that are an update's fields, after the id of its session.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InSession<'a, Body> {
    pub session_id: &'a str,
    #[serde(flatten)]
    pub body: Body,
}

/// Passes an event on as the log holds it, without parsing it.
pub fn send_event<P>(event: &Report, host: &mut Host<P>) {
    let (session_id, event) = (to_json(event.session()), event.json());
    host.notify_raw("session.event", format_args!(r#"{{"sessionId":{session_id},"event":{event}}}"#));
}

/// Passes on an update, if the protocol has a notification for it.
pub fn send_update<P>(update: &Report, host: &mut Host<P>) {
    let session_id = update.session();
    if let Some(body) = update.update::<Delta>() {
        host.notify("session.delta", &InSession { session_id, body });
    } else if let Some(body) = update.update::<StatusChanged>() {
        host.notify("session.status", &InSession { session_id, body });
    } else if let Some(started) = update.update::<SubagentStarted>() {
        host.notify("subagent.started", &started);
    } else if let Some(finished) = update.update() {
        host.notify("subagent.finished", &finished_params(finished));
    }
}

fn finished_params(finished: SubagentFinished) -> Value {
    let (is_ok, stop_reason) = match finished.reason {
        TurnEndReason::Completed => (true, "completed"),
        TurnEndReason::MaxTokens { accepted } => (accepted, "max-tokens"),
        TurnEndReason::Aborted { .. } => (false, "aborted"),
        TurnEndReason::Error { .. } | TurnEndReason::Interrupted => (false, "error"),
    };
    let mut params = json!({
        "provider": "spawn",
        "agentId": finished.child_session_id,
        "parentSessionId": finished.parent_session_id,
        "childSessionId": finished.child_session_id,
        "status": if is_ok { "ok" } else { "error" },
        "stopReason": stop_reason,
    });
    if let Some(content) = finished.last_assistant_message {
        params["lastAssistantMessage"] = json!(content);
    }
    params
}
