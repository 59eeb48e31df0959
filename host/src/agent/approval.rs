//! Asking whether one call may have wider access. Nothing is remembered, and anything but a yes is a no.

use oda_events::{
    ToolCall,
    event::{ApprovalAsked, ApprovalDecided, ApprovalOutcome},
    tool::Diff,
    update::ApprovalRequest,
};
use tokio::sync::oneshot;

use super::{Agent, turn::Turn};
use crate::{
    session::new_id,
    tools::{Escalation, ToolError},
};

impl Agent {
    /// Answers the approval request `id`, if it still waits.
    pub fn decide(&self, id: &str, outcome: ApprovalOutcome) {
        if let Some(question) = self.questions.borrow_mut().remove(id) {
            // The turn may have been stopped just now.
            let _ = question.send(outcome);
        }
    }
}

impl Turn<'_> {
    /// Returns only if the call was allowed.
    pub(super) async fn approve(
        &self,
        call: &ToolCall,
        Escalation { mode, reason, input }: &Escalation,
        preview: impl FnOnce() -> Option<Diff>,
    ) -> Result<(), ToolError> {
        let agent = self.agent;
        let asked = ApprovalAsked {
            id: new_id(),
            tool_name: call.name.clone(),
            call_id: call.id.clone(),
            reason: reason.clone(),
        };
        agent.session.commit(&asked).await?;
        let ApprovalAsked { id, tool_name, call_id, reason } = asked;

        let mut outcome = ApprovalOutcome::Unavailable;
        if agent.manner.approvals {
            let (question, answer) = oneshot::channel();
            agent.questions.borrow_mut().insert(id.clone(), question);
            let (input, diff) = (input.clone(), preview());
            agent.publish(&ApprovalRequest { id: id.clone(), tool_name, call_id, input, mode: *mode, reason, diff });
            outcome = self.stop.unless(answer).await.ok().and_then(Result::ok).unwrap_or(ApprovalOutcome::Cancelled);
            agent.questions.borrow_mut().remove(&id);
        }
        agent.session.commit(&ApprovalDecided { id, outcome }).await?;

        let refusal = match outcome {
            ApprovalOutcome::AllowedOnce => return Ok(()),
            ApprovalOutcome::Rejected => {
                "was rejected by the user. Do not work around that; go on without it, or explain what you need"
            }
            ApprovalOutcome::Cancelled => "was cancelled",
            ApprovalOutcome::Unavailable => "is unavailable, since nobody can be asked here",
        };
        let current = agent.access_mode();
        Err(ToolError::coded(
            "APPROVAL_DENIED",
            format!("Approval for {mode} {refusal}. The call did not run, and the mode stays {current}."),
        ))
    }
}
