//! Agents: the inbox, turns, steps, retries, compaction, approvals, budgets and sub-agents.
//!
//! [`Agents`] opens and closes them. An [`Agent`] works through its inbox in a task of its own, a turn
//! at a time, and reports to an [`Audience`]. This module knows no provider and no client protocol.

mod approval;
mod briefing;
mod budget;
mod calls;
mod compaction;
mod context;
mod delegation;
mod driver;
mod family;
mod inbox;
mod instructions;
mod opening;
mod output_schema;
mod prompt;
mod request;
mod summary;
mod system_prompt;
mod turn;

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    path::PathBuf,
    rc::{Rc, Weak},
};

use futures_util::future::LocalBoxFuture;
use oda_events::{
    Failure, Kind, Mode, code,
    command::SessionInfo,
    event::{AbortReason, ApprovalOutcome, Route, SandboxMode},
    to_json,
    update::Delta,
};
pub use opening::{Agents, real_folder};
use serde::Serialize;
use tokio::sync::oneshot;

use self::{budget::Budget, driver::Driver, family::Family, instructions::Instructions, output_schema::OutputSchema};
use crate::{
    session::Session,
    tools::{Mcp, Toolbox, Toolset},
};

/// Whoever follows the agents of a process.
pub trait Audience {
    /// An event is in a session's log.
    fn event(&self, session: &str, kind: &str, json: String);

    /// Something happened that is not logged.
    fn update(&self, session: &str, kind: &str, json: String);

    /// Text has streamed. Deltas that are still waiting to be heard may be joined.
    fn delta(&self, session: &str, delta: Delta);

    /// Waits while the audience is behind. Agents call this before they produce more.
    fn caught_up(&self) -> LocalBoxFuture<'_, ()>;
}

/// An open session, and the work that goes on in it.
pub struct Agent {
    this: Weak<Agent>,
    agents: Rc<Agents>,
    session: Session,
    cwd: PathBuf,
    workspace: PathBuf,
    manner: Manner,
    /// The route of the next turn; none for the configured one.
    route: RefCell<Option<Route>>,
    toolbox: Toolbox,
    mcp: Rc<Mcp>,
    instructions: RefCell<Instructions>,
    driver: Driver,
    family: Family,
    questions: RefCell<HashMap<String, oneshot::Sender<ApprovalOutcome>>>,
    /// The first request of each process logs its header.
    has_requested: Cell<bool>,
    takes_images: Cell<bool>,
}

/// How whoever opened a session wants it served.
#[derive(Clone, Default)]
struct Manner {
    stream: bool,
    approvals: bool,
    accept_max_tokens: bool,
    title: Option<String>,
    budget: Rc<Budget>,
    output_schema: Option<Rc<OutputSchema>>,
}

impl Agent {
    /// Its session.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Its folder, mode and route.
    pub fn info(&self) -> SessionInfo {
        SessionInfo {
            session_id: self.session.id().to_owned(),
            cwd: self.session.log().header().cwd.clone(),
            mode: self.access_mode(),
            route: self.agents.models.resolve(self.route.borrow().as_ref()).ok().map(|model| model.info),
            message_id: None,
        }
    }

    /// Changes the route from the next turn on.
    pub fn set_route(&self, route: Route) -> Result<(), Failure> {
        self.agents.models.resolve(Some(&route))?;
        self.route.replace(Some(route));
        Ok(())
    }

    /// Changes the access mode from the next call on, for its sub-agents too.
    pub async fn set_mode(&self, mode: Mode) -> Result<(), Failure> {
        let children = self.family.children();
        let changing =
            children.iter().map(Rc::as_ref).chain([self]).filter(|agent| agent.session.state().mode != Some(mode));
        let changing: Vec<_> = changing.collect();
        for agent in &changing {
            agent.toolbox.leave_mode().await.map_err(|refusal| Failure::new(code::INVALID_ARGUMENT, refusal))?;
        }
        for agent in changing {
            agent.session.commit(&SandboxMode { mode }).await?;
        }
        Ok(())
    }

    /// Stops its work, ends all that it owns, and unlocks its session. Waiting prompts stay in the inbox.
    async fn close(&self, reason: AbortReason) {
        self.driver.begin_closing();
        self.stop(reason);
        self.driver.idle().await;
        self.family.children().iter().for_each(|child| child.driver.begin_closing());
        let end_servers = async {
            if self.family.is_root() {
                self.mcp.close().await;
            }
        };
        tokio::join!(self.close_dismissed_children(), end_servers, self.toolbox.close());
        self.session.close().await;
        self.agents.forget(self);
    }

    fn access_mode(&self) -> Mode {
        self.session.state().mode.unwrap_or(Mode::ReadOnly)
    }

    fn publish<U: Kind + Serialize>(&self, update: &U) {
        self.agents.audience.update(self.session.id(), U::KIND, to_json(update));
    }

    fn rc(&self) -> Rc<Self> {
        self.this.upgrade().expect("an agent is only reached through its Rc")
    }
}
