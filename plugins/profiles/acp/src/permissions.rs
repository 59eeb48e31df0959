//! Asking the client whether one call may have wider access. Nothing but its explicit yes grants any.

use agent_client_protocol_schema::v1::{self as acp, PermissionOptionKind, RequestPermissionOutcome};
use oda_guest::events::{command::DecideApproval, event::ApprovalOutcome, update::ApprovalRequest};
use serde_json::value::RawValue;

use crate::{Agent, Host, tools};

const ALLOW_ONCE: &str = "allow-once";

impl Agent {
    pub fn request_permission(&mut self, session_id: &str, request: ApprovalRequest, host: &mut Host) {
        let ApprovalRequest { id, call_id, mode, reason, diff, .. } = request;
        let question = DecideApproval { session_id: session_id.to_owned(), id, outcome: ApprovalOutcome::Unavailable };
        let Some(shown) = self.sessions.get(session_id).and_then(|session| session.transcript.open_call(&call_id))
        else {
            // A client cannot be asked about a call that it was never shown.
            return host.tell(question);
        };
        let why = acp::ToolCallContent::from(format!("This call asks for {mode}: {reason}"));
        let content: Vec<acp::ToolCallContent> = diff.map(tools::diff).into_iter().chain([why]).collect();
        let options = vec![
            acp::PermissionOption::new(ALLOW_ONCE, "Allow once", PermissionOptionKind::AllowOnce),
            acp::PermissionOption::new("reject-once", "Reject", PermissionOptionKind::RejectOnce),
        ];
        let call = acp::ToolCallUpdate::new(call_id, shown.clone().content(content));
        let params = acp::RequestPermissionRequest::new(session_id.to_owned(), call, options);
        self.connection.ask("session/request_permission", &params, question, host);
    }
}

/// Passes the client's answer on to the host.
pub fn decide(question: DecideApproval, result: Option<&RawValue>, host: &mut Host) {
    let response = result.and_then(|result| serde_json::from_str::<acp::RequestPermissionResponse>(result.get()).ok());
    let outcome = match response.map(|response| response.outcome) {
        Some(RequestPermissionOutcome::Selected(choice)) if &*choice.option_id.0 == ALLOW_ONCE => {
            ApprovalOutcome::AllowedOnce
        }
        Some(RequestPermissionOutcome::Selected(_)) => ApprovalOutcome::Rejected,
        Some(RequestPermissionOutcome::Cancelled) => ApprovalOutcome::Cancelled,
        _ => question.outcome,
    };
    host.tell(DecideApproval { outcome, ..question });
}
