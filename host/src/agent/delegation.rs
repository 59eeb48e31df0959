//! The tools with which a model starts and steers sub-agents.

use std::{
    cell::OnceCell,
    rc::{Rc, Weak},
};

use futures_util::future::LocalBoxFuture;
use oda_events::{
    Block, Failure, code,
    command::Prompt,
    event::{AbortReason, TurnEndReason},
    tool::ToolMeta,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Agent, real_folder};
use crate::tools::{Call, Output, Tool, ToolError, Toolset};

pub(super) const START_TOOL: &str = "subagent";

/// The sub-agent tools of one root agent.
#[derive(Default)]
pub(super) struct Delegation(OnceCell<Weak<Agent>>);

#[derive(Deserialize)]
struct Start {
    description: String,
    prompt: String,
    cwd: Option<String>,
}

#[derive(Deserialize)]
struct Send {
    agent_id: String,
    message: String,
}

#[derive(Deserialize)]
struct Interrupt {
    agent_id: String,
}

impl Delegation {
    /// The toolbox is made before the agent, so the two are joined afterwards.
    pub(super) fn serve(&self, agent: &Rc<Agent>) {
        self.0.get_or_init(|| Rc::downgrade(agent));
    }
}

impl Toolset for Delegation {
    fn tools(&self) -> Vec<Tool> {
        let start = "Start a sub-agent, which knows only your prompt and works in the background. Its report arrives \
                     as a message, also after you end your turn, so do not poll. At most 8 work at once.";
        vec![
            Tool::new(START_TOOL, start, strings(&["description", "prompt"], &["cwd"])).overlapping(),
            Tool::new("send_message", "Give a sub-agent more work.", strings(&["agent_id", "message"], &[])),
            Tool::new("interrupt_agent", "Stop a sub-agent's turn.", strings(&["agent_id"], &[])),
            Tool::new("list_agents", "List your sub-agents and their states.", strings(&[], &[])).overlapping(),
        ]
    }

    fn call(&self, call: Call) -> LocalBoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async move {
            let parent = self.0.get().and_then(Weak::upgrade).ok_or_else(|| ToolError::failed("the agent is gone"))?;
            match call.name.as_str() {
                START_TOOL => start(&parent, call.parse()?, &call).await,
                "send_message" => send(&parent, call.parse()?, &call).await,
                "interrupt_agent" => interrupt(&parent, call.parse()?).await.map(Output::from),
                _ => Ok(list(&parent).into()),
            }
        })
    }
}

async fn start(parent: &Agent, Start { description, prompt, cwd }: Start, call: &Call) -> Result<Output, ToolError> {
    require_text("prompt", &prompt)?;
    let cwd = real_folder(&parent.cwd.join(cwd.unwrap_or_default()).to_string_lossy()).map_err(for_model)?;
    let child = parent.start_child(description, cwd).await.map_err(for_model)?;
    assign(parent, &child, prompt, call).await?;
    Ok(promise_report("Started", &child))
}

async fn send(parent: &Agent, Send { agent_id, message }: Send, call: &Call) -> Result<Output, ToolError> {
    require_text("message", &message)?;
    let child = find(parent, &agent_id)?;
    parent.begin_run(&agent_id, true).await.map_err(for_model)?;
    assign(parent, &child, message, call).await?;
    Ok(promise_report("Sent to", &child))
}

async fn interrupt(parent: &Agent, Interrupt { agent_id }: Interrupt) -> Result<String, ToolError> {
    let child = find(parent, &agent_id)?;
    if !child.driver.is_running() {
        return Ok(format!("Sub-agent {agent_id} is idle already."));
    }
    child.cancel(AbortReason::Parent).await;
    Ok(format!("Interrupted sub-agent {agent_id}."))
}

fn list(parent: &Agent) -> String {
    let describe = |(child, description): (Rc<Agent>, String)| {
        let id = child.session.id();
        format!("{id} [{}] {description}", if parent.family.is_active(id) { "running" } else { "idle" })
    };
    let lines: Vec<String> = parent.family.described_children().into_iter().map(describe).collect();
    if lines.is_empty() { "There are no sub-agents.".to_owned() } else { lines.join("\n") }
}

/// Gives work to a child whose run has begun. If it cannot take it, the run ends.
async fn assign(parent: &Agent, child: &Agent, text: String, call: &Call) -> Result<(), ToolError> {
    let assigned = child.prompt(Prompt { content: vec![Block::Text { text }], source: None }).await;
    if !child.driver.is_running() {
        let reason = match &assigned {
            Err(error) if !child.driver.is_closing() => TurnEndReason::Error { error: error.clone() },
            _ => TurnEndReason::Aborted { reason: AbortReason::Parent },
        };
        parent.end_run(child.session.id(), reason, None).await;
    }
    // A cancel that came while the child was being opened has missed it.
    if call.cancel.is_cancelled() {
        child.driver.begin_closing();
        child.cancel(AbortReason::Parent).await;
    }
    assigned.map(drop).map_err(for_model)
}

fn promise_report(deed: &str, child: &Agent) -> Output {
    let id = child.session.id();
    let meta = ToolMeta { agent: Some(id.to_owned()), ..ToolMeta::default() };
    Output { meta, ..format!("{deed} sub-agent {id}. Its report will arrive as a message.").into() }
}

fn find(parent: &Agent, id: &str) -> Result<Rc<Agent>, ToolError> {
    let child = parent.family.children().into_iter().find(|child| child.session.id() == id);
    child.ok_or_else(|| ToolError::failed(format!("unknown sub-agent {id:?}; list_agents gives the ids")))
}

fn require_text(name: &str, text: &str) -> Result<(), ToolError> {
    if text.trim().is_empty() { Err(ToolError::invalid(format!("{name} is blank"))) } else { Ok(()) }
}

/// A check's finding stops the turn. Anything else is the model's to deal with.
fn for_model(failure: Failure) -> ToolError {
    if failure.code == code::INVARIANT { failure.into() } else { ToolError::failed(failure.message) }
}

/// The schema of an object whose properties are all strings.
fn strings(required: &[&str], optional: &[&str]) -> Value {
    let properties: Value = required.iter().chain(optional).map(|&name| (name, json!({"type": "string"}))).collect();
    json!({"type": "object", "properties": properties, "required": required})
}
