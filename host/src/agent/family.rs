//! Sub-agents: starting them, and the runs whose reports their parent waits for.

use std::{
    cell::RefCell,
    rc::{Rc, Weak},
};

use futures_util::future::join_all;
use oda_events::{
    Block, Failure, Role, Source, code,
    event::{AbortReason, TurnEndReason},
    observation::LiveChildren,
    source, text_of,
    update::{SubagentFinished, SubagentStarted},
};

use super::{Agent, Manner, opening::Parts};
use crate::{
    session::{SessionId, new_id},
    tools::shorten,
};

const MAX_ACTIVE: usize = 8;
/// Beyond this many children, the oldest that has settled is closed.
const MAX_OPEN: usize = 32;

/// An agent's parent and children.
pub(super) struct Family {
    parent: Option<Weak<Agent>>,
    /// They stay open for more work once they have settled. The string is what each was started for.
    children: RefCell<Vec<(Rc<Agent>, String)>>,
    /// The children whose runs have not ended.
    active: RefCell<Vec<String>>,
}

impl Family {
    pub(super) fn new(parent: Option<Weak<Agent>>) -> Self {
        Self { parent, children: RefCell::default(), active: RefCell::default() }
    }

    pub(super) fn is_root(&self) -> bool {
        self.parent.is_none()
    }

    pub(super) fn has_active_children(&self) -> bool {
        !self.active.borrow().is_empty()
    }

    pub(super) fn is_active(&self, child: &str) -> bool {
        self.active.borrow().iter().any(|active| active == child)
    }

    pub(super) fn children(&self) -> Vec<Rc<Agent>> {
        self.children.borrow().iter().map(|(child, _)| child.clone()).collect()
    }

    pub(super) fn described_children(&self) -> Vec<(Rc<Agent>, String)> {
        self.children.borrow().clone()
    }

    fn parent(&self) -> Option<Rc<Agent>> {
        self.parent.as_ref()?.upgrade()
    }
}

impl Agent {
    /// Opens a child in the real path `cwd`, with a run begun. It has the route and the mode of its parent,
    /// and nobody to ask for more.
    pub(super) async fn start_child(&self, description: String, cwd: String) -> Result<Rc<Self>, Failure> {
        let id: SessionId = format!("agent-{}", new_id()).parse()?;
        self.begin_run(id.as_str(), true).await?;
        let children = self.family.children();
        let oldest_settled = children.iter().find(|child| !self.family.is_active(child.session.id()));
        oldest_settled.filter(|_| children.len() >= MAX_OPEN).inspect(|child| child.driver.begin_closing());
        self.close_dismissed_children().await;
        let open = async {
            let log = self.agents.store.create(&id, cwd, Some(self.session.id().to_owned()))?;
            let manner = Manner { approvals: false, title: None, output_schema: None, ..self.manner.clone() };
            let route = self.session.state().header.as_ref().map(|(route, _)| route.clone());
            let parent = Some(self.this.clone());
            let parts = Parts { workspace: self.workspace.clone(), manner, route, mcp: self.mcp.clone(), parent };
            let child = self.agents.assemble(log, parts).await?;
            self.family.children.borrow_mut().push((child.clone(), description));
            child.set_mode(self.access_mode()).await?;
            Ok::<_, Failure>(child)
        };
        let opened = open.await;
        if let Err(error) = &opened {
            self.end_run(id.as_str(), TurnEndReason::Error { error: error.clone() }, None).await;
        }
        opened
    }

    /// Closes the children that are marked as closing, and so ends all their processes.
    pub(super) async fn close_dismissed_children(&self) {
        let is_dismissed = |(child, _): &mut (Rc<Self>, String)| child.driver.is_closing();
        let dismissed: Vec<_> = self.family.children.borrow_mut().extract_if(.., is_dismissed).collect();
        join_all(dismissed.iter().map(|(child, _)| Box::pin(child.close(AbortReason::Parent)))).await;
    }

    /// Notes that a child is at work, unless that is known. The agent keeps running until the run ends.
    pub(super) async fn begin_run(&self, child: &str, is_limited: bool) -> Result<(), Failure> {
        let mut writer = self.session.writer().await;
        if self.family.is_active(child) || self.driver.is_closing() {
            return Ok(());
        }
        if is_limited && self.family.active.borrow().len() >= MAX_ACTIVE {
            let message = format!("the limit of {MAX_ACTIVE} active sub-agents is reached; wait for one to report");
            return Err(Failure::new(code::INVALID_ARGUMENT, message));
        }
        let started =
            SubagentStarted { parent_session_id: self.session.id().to_owned(), child_session_id: child.to_owned() };
        writer.observe(&started).await?;
        self.change_active(|active| active.push(child.to_owned()));
        self.publish(&started);
        self.stir();
        Ok(())
    }

    /// Ends a child's run, and puts its report in the inbox.
    pub(super) async fn end_run(&self, child: &str, reason: TurnEndReason, closing: Option<Vec<Block>>) {
        let mut writer = self.session.writer().await;
        if !self.family.is_active(child) {
            return;
        }
        let report = self.report(child, &reason, closing.as_deref());
        let (parent_session_id, child_session_id) = (self.session.id().to_owned(), child.to_owned());
        let finished =
            SubagentFinished { parent_session_id, child_session_id, reason, last_assistant_message: closing };
        if let Err(failure) = writer.observe(&finished).await {
            self.driver.refuse_next_turn(failure);
        }
        self.change_active(|active| active.retain(|active| active != child));
        self.publish(&finished);
        // An agent that is awake takes a turn for the report. One that was cancelled keeps it for later.
        self.deliver(&mut writer, report, Source::new(source::SUBAGENT_SETTLED).with("agentId", child)).await;
        self.stir();
    }

    /// Tells the parent that this agent has begun to work, which a finished job can also make it do.
    pub(super) async fn report_start(&self) -> Result<(), Failure> {
        let Some(parent) = self.family.parent() else { return Ok(()) };
        parent.begin_run(self.session.id(), false).await
    }

    /// Tells the parent how the last turn of this agent's run ended.
    pub(super) async fn report_end(&self, reason: Option<TurnEndReason>, first_seq: u64) {
        let Some(parent) = self.family.parent() else { return };
        let closing = {
            let state = self.session.state();
            let of_run = state.history.entries().iter().rev().take_while(|entry| entry.seq >= first_seq);
            let mut replies = of_run.filter(|entry| entry.role == Role::Assistant).filter_map(|entry| entry.message());
            replies.find(|reply| !reply.text().is_empty()).map(|reply| reply.content)
        };
        let reason = reason.unwrap_or(TurnEndReason::Aborted { reason: AbortReason::Parent });
        parent.end_run(self.session.id(), reason, closing).await;
    }

    fn report(&self, child: &str, reason: &TurnEndReason, closing: Option<&[Block]>) -> String {
        let outcome = match reason {
            TurnEndReason::Completed => "completed".to_owned(),
            TurnEndReason::MaxTokens { .. } => "stopped at its token limit".to_owned(),
            TurnEndReason::Error { error } => format!("failed: {error}"),
            TurnEndReason::Aborted { .. } | TurnEndReason::Interrupted => "was interrupted".to_owned(),
        };
        let Some(closing) = closing else { return format!("Sub-agent {child} {outcome}. It left no closing text.") };
        let window = self.session.state().context.as_ref().map_or(u64::MAX, |context| context.context_window);
        format!("Sub-agent {child} {outcome}. Its closing text:\n{}", text_of(&shorten(closing.to_vec(), window, self)))
    }

    fn change_active(&self, change: impl FnOnce(&mut Vec<String>)) {
        let mut active = self.family.active.borrow_mut();
        change(&mut active);
        self.session.set_live(&LiveChildren(active.clone()));
    }
}
