//! Running the tool calls of one reply. Each gets exactly one result.

use futures_util::future::join_all;
use oda_events::{
    Block, Failure, ToolCall, code, event::ToolCalled, observation::ToolAdmitted, tool::ToolMeta, update::ToolStarted,
};

use super::{
    delegation::START_TOOL,
    turn::{Ended, Turn},
};
use crate::{
    session::OpenCall,
    tools::{Output, Prepared, ToolError, shorten},
};

const MAX_OVERLAP: usize = 10;

impl Turn<'_> {
    /// Runs `calls` in order; neighbours that only read or delegate run together. If the turn is stopped,
    /// its end answers those that are left.
    pub(super) async fn run_calls(&self, calls: &[&ToolCall]) -> Result<(), Ended> {
        let overlaps = |call: &ToolCall| self.menu.overlaps(&call.name);
        for group in calls.chunk_by(|a, b| overlaps(a) && overlaps(b)).flat_map(|run| run.chunks(MAX_OVERLAP)) {
            self.stop.unless(self.agent.agents.audience.caught_up()).await?;
            let mut logged = Vec::new();
            for &ToolCall { id, name, arguments } in group {
                let (call_id, arguments) = (id.clone(), arguments.clone());
                let called = ToolCalled { turn: self.number, step: self.step, call_id, name: name.clone(), arguments };
                logged.push(OpenCall {
                    id: id.clone(),
                    name: name.clone(),
                    seq: Some(self.agent.session.commit(&called).await?),
                });
            }
            let results = join_all(group.iter().map(|call| self.run_call(call))).await;
            for (call, result) in logged.iter().zip(results) {
                self.log_result(call, result).await?;
            }
        }
        self.stop.check()
    }

    async fn run_call(&self, call: &ToolCall) -> Result<Output, ToolError> {
        let admitted = self.admit(call).await;
        if let Err(ToolError::Halt(failure)) = admitted {
            return Err(failure.into());
        }
        let (session, call_id, name) = (&self.agent.session, call.id.clone(), call.name.clone());
        session
            .observe(&ToolAdmitted { call_id: call_id.clone(), name: name.clone(), allowed: admitted.is_ok() })
            .await?;
        let (prepared, started) = (admitted?, ToolStarted { call_id, name });
        session.observe(&started).await?;
        self.agent.publish(&started);
        prepared.run().await
    }

    async fn admit(&self, call: &ToolCall) -> Result<Prepared, ToolError> {
        if call.name == START_TOOL && !self.agent.family.is_root() {
            let limit = "sub-agents are limited to a depth of 1, so you cannot start one; do the work yourself";
            return Err(ToolError::coded(code::UNKNOWN_TOOL, limit));
        }
        let prepared = self.agent.toolbox.prepare(&self.menu, call, self.agent.rc(), self.stop.token.clone())?;
        if let Some(escalation) = &prepared.escalation {
            self.approve(call, escalation, || prepared.preview()).await?;
        }
        Ok(prepared)
    }

    async fn log_result(&self, call: &OpenCall, result: Result<Output, ToolError>) -> Result<(), Failure> {
        let (content, error, meta) = match result {
            Ok(Output { content, meta }) => (content, None, meta),
            Err(ToolError::Failed { code, message }) => (vec![Block::text(message)], Some(code), ToolMeta::default()),
            Err(ToolError::Halt(failure)) => return Err(failure),
        };
        let content = shorten(content, self.model.usable_window(), self.agent);
        self.agent.session.commit(call.result((self.number, self.step), content, error, meta)).await.map(drop)
    }
}
