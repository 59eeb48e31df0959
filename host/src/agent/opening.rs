//! The agents of a process: opening, finding and closing them.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    rc::{Rc, Weak},
};

use futures_util::future::join_all;
use oda_events::{
    Failure, Mode, code,
    command::{Expect, McpServer, OpenSession},
    event::{AbortReason, Route},
};
use tokio::sync::Mutex;

use super::{
    Agent, Audience, Manner, budget::Budget, delegation::Delegation, family::Family, instructions::Instructions,
    output_schema::OutputSchema, prompt,
};
use crate::{
    config::{Config, Layers},
    model::Models,
    plugin::{Deployment, Registry, Snapshot},
    session::{Log, Session, SessionId, Store, new_id},
    tools::{Mcp, Menu, Toolbox, Toolset},
};

/// What the agents of one process share.
pub struct Agents {
    /// The settings.
    pub config: Rc<Config>,
    /// The providers.
    pub models: Models,
    /// The stored sessions.
    pub store: Store,
    pub(super) audience: Rc<dyn Audience>,
    /// The latest turn's menu, which spares a busy session from building it again.
    pub(super) recent_menu: RefCell<Option<Rc<Menu>>>,
    registry: Registry,
    deployment: Mutex<Deployment>,
    roots: RefCell<HashMap<String, Rc<Agent>>>,
    is_shut_down: Cell<bool>,
}

/// An agent that is open, and whether this call created its session.
pub struct Opening {
    /// The agent.
    pub agent: Rc<Agent>,
    /// Whether its session is new.
    pub is_new: bool,
}

/// What an agent is made of, besides its log.
pub(super) struct Parts {
    pub workspace: PathBuf,
    pub manner: Manner,
    pub route: Option<Route>,
    pub mcp: Rc<Mcp>,
    pub parent: Option<Weak<Agent>>,
}

impl Agents {
    /// No session is open yet.
    pub fn new(config: Rc<Config>, deployment: Deployment, audience: Rc<dyn Audience>) -> Rc<Self> {
        let store = Store::new(config.sessions.clone());
        let (models, registry) = (Models::new(config.clone()), deployment.registry().clone());
        let (recent_menu, roots, is_shut_down) = Default::default();
        Rc::new(Self {
            config,
            models,
            store,
            audience,
            recent_menu,
            registry,
            deployment: deployment.into(),
            roots,
            is_shut_down,
        })
    }

    /// The open root session `id`.
    pub fn get(&self, id: &str) -> Option<Rc<Agent>> {
        self.roots.borrow().get(id).cloned()
    }

    /// Opens the session that `request` describes, but does not send its prompt. Whatever can be refused
    /// is refused before anything is stored. Calls for one id must not overlap.
    pub async fn open(self: &Rc<Self>, request: &OpenSession) -> Result<Opening, Failure> {
        let id: SessionId =
            request.session_id.clone().unwrap_or_else(|| request.id_prefix.clone() + &new_id()).parse()?;
        let cwd = real_folder(&request.cwd)?;
        if let Some(agent) = self.get(id.as_str()) {
            if request.expect == Expect::New {
                return Err(Failure::new(code::SESSION_EXISTS, format!("session \"{id}\" exists already")));
            }
            require_continuable(agent.session.log(), &cwd)?;
            if !request.reopen || self.config.sessions.is_none() {
                return Ok(Opening { agent, is_new: false });
            }
            agent.close(AbortReason::Disposed).await;
        }

        let manner = self.vet(request)?;
        let stored = match request.expect {
            Expect::New => None,
            expect => match self.store.open(&id) {
                Err(failure) if failure.code == code::SESSION_NOT_FOUND && expect == Expect::Either => None,
                // A reason that waiting would not mend comes first.
                Err(failure) if failure.code == code::SESSION_LOCKED => {
                    return require_continuable(&self.store.read(&id)?, &cwd).and(Err(failure));
                }
                log => Some(log?),
            },
        };
        stored.iter().try_for_each(|log| require_continuable(log, &cwd))?;
        let mcp = tokio::select! {
            biased;
            mcp = self.connect(request.mcp_servers.clone(), &id, &cwd) => Rc::new(mcp?),
            failure = manner.budget.out_of_time() => return Err(failure),
        };

        let is_new = stored.is_none();
        let log = stored.map_or_else(|| self.store.create(&id, cwd.clone(), None), Ok)?;
        let parts = Parts { workspace: cwd.into(), manner, route: request.route.clone(), mcp, parent: None };
        let agent = self.assemble(log, parts).await?;
        self.roots.borrow_mut().insert(id.to_string(), agent.clone());
        let opening = Opening { agent, is_new };
        match self.settle_in(&opening.agent, request).await {
            Ok(()) => Ok(opening),
            Err(failure) => {
                opening.abandon().await;
                Err(failure)
            }
        }
    }

    /// Cancels and closes the session `id`, if it is open.
    pub async fn close(&self, id: &str) {
        if let Some(agent) = self.get(id) {
            agent.cancel(AbortReason::Disposed).await;
            agent.close(AbortReason::Disposed).await;
        }
    }

    /// Closes every session, and opens no more. Waiting prompts stay stored.
    pub async fn shut_down(&self, reason: AbortReason) {
        self.is_shut_down.set(true);
        let roots: Vec<_> = self.roots.borrow().values().cloned().collect();
        join_all(roots.iter().map(|agent| agent.close(reason))).await;
    }

    /// The plugins for a turn that begins now.
    pub(super) async fn plugins(&self) -> Snapshot {
        if self.config.reload_plugins {
            let mut deployment = self.deployment.lock().await;
            let reload = async { deployment.reload(&Layers::reread_plugins(&self.config)?).await };
            if let Err(error) = reload.await {
                tracing::warn!("no plugin was reloaded: {error:#}");
            }
        }
        self.registry.snapshot()
    }

    /// Replays and repairs `log`, and makes an agent of it.
    pub(super) async fn assemble(self: &Rc<Self>, log: Log, parts: Parts) -> Result<Rc<Agent>, Failure> {
        let Parts { workspace, manner, route, mcp, parent } = parts;
        let (config, cwd) = (&self.config, PathBuf::from(&log.header().cwd));
        let delegation = (config.agent.subagents && parent.is_none()).then(|| Rc::new(Delegation::default()));
        let toolset = delegation.clone().map(|delegation| delegation as Rc<dyn Toolset>);
        let toolbox = Toolbox::new(config.clone(), &cwd, mcp.clone(), toolset);

        let plugins = self.registry.snapshot();
        let mut session = Session::replay(log, &plugins, &config.invariants, |event| toolbox.restore(event)).await?;
        let repaired = session.writer().await.repair().await;
        if let Err(failure) = repaired {
            session.close().await;
            return Err(failure);
        }
        let (audience, id) = (self.audience.clone(), session.id().to_owned());
        session.publish_to(Box::new(move |kind, json| audience.event(&id, kind, json)));

        let agent = Rc::new_cyclic(|this| Agent {
            this: this.clone(),
            agents: self.clone(),
            instructions: Instructions::new(&config.home, &cwd).into(),
            session,
            cwd,
            workspace,
            manner,
            route: route.into(),
            toolbox,
            mcp,
            driver: Default::default(),
            family: Family::new(parent),
            questions: RefCell::default(),
            has_requested: Cell::new(false),
            takes_images: Cell::new(false),
        });
        agent.recall_instructions();
        delegation.inspect(|delegation| delegation.serve(&agent));
        Ok(agent)
    }

    /// Lets go of an agent that has closed.
    pub(super) fn forget(&self, agent: &Agent) {
        let mut roots = self.roots.borrow_mut();
        if roots.get(agent.session.id()).is_some_and(|open| std::ptr::eq(&**open, agent)) {
            roots.remove(agent.session.id());
        }
        self.registry.snapshot().iter().for_each(|plugin| drop(plugin.unpark(agent.session.id())));
    }

    fn vet(&self, request: &OpenSession) -> Result<Manner, Failure> {
        self.require_running()?;
        // With no route at all a session still opens, and each of its turns says how to get one.
        let model = match self.models.resolve(request.route.as_ref()) {
            Err(failure) if failure.code == code::MISSING_CREDENTIAL => None,
            model => Some(model?),
        };
        request.prompt.iter().try_for_each(|prompt| prompt::validate(&prompt.content, model.as_ref()))?;
        Ok(Manner {
            stream: request.stream,
            approvals: request.approvals,
            accept_max_tokens: request.accept_max_tokens,
            title: request.title.clone(),
            budget: Rc::new(Budget::new(request.budget)),
            output_schema: request.output_schema.as_ref().map(OutputSchema::new).transpose()?.map(Rc::new),
        })
    }

    async fn connect(&self, declared: Option<Vec<McpServer>>, id: &SessionId, cwd: &str) -> Result<Mcp, Failure> {
        let servers = declared.map_or_else(|| self.config.configured_mcp_servers(), Ok);
        let servers = servers.map_err(|fault| Failure::new(code::INVALID_ARGUMENT, fault))?;
        if servers.is_empty() || !self.config.agent.mcp {
            return Ok(Mcp::default());
        }
        Box::pin(Mcp::connect(servers, &self.config, id.as_str(), Path::new(cwd))).await
    }

    /// Gives a session that has just opened its mode and its route.
    async fn settle_in(&self, agent: &Agent, request: &OpenSession) -> Result<(), Failure> {
        self.require_running()?;
        let (stored_mode, last_route) = {
            let state = agent.session.state();
            (state.mode, state.header.as_ref().map(|(route, _)| Route { max_tokens: None, ..route.clone() }))
        };
        if let Some(route) = last_route.filter(|route| request.keep_route && self.models.resolve(Some(route)).is_ok()) {
            agent.set_route(route)?;
        }
        let waiting = agent.session.state().inbox.iter().filter(|waiting| !waiting.is_news).count();
        if waiting > 0 {
            tracing::warn!(
                "session \"{}\" holds {waiting} earlier prompts that had no turn; they run before the next",
                agent.session.id()
            );
        }
        let ceiling: Option<Mode> = stored_mode.filter(|_| !self.config.mode_is_explicit);
        agent
            .set_mode(request.mode.unwrap_or(ceiling.map_or(self.config.mode, |stored| stored.min(self.config.mode))))
            .await
    }

    fn require_running(&self) -> Result<(), Failure> {
        if self.is_shut_down.get() { Err(Failure::new(code::UNKNOWN, "Oda is shutting down")) } else { Ok(()) }
    }
}

impl Opening {
    /// Undoes the opening of a session that could not begin. A new one leaves nothing behind.
    pub async fn abandon(self) {
        if self.is_new {
            self.agent.session.log().discard();
        }
        self.agent.close(AbortReason::Disposed).await;
    }
}

/// The real path of the folder at the absolute path `path`.
pub fn real_folder(path: &str) -> Result<String, Failure> {
    let unusable = |fault: &dyn std::fmt::Display| {
        Failure::new(code::INVALID_ARGUMENT, format!("cannot work in {path:?}: {fault}"))
    };
    if !Path::new(path).is_absolute() {
        return Err(unusable(&"cwd must be an absolute path"));
    }
    let real = fs::canonicalize(path).map_err(|error| unusable(&error))?;
    if !real.is_dir() {
        return Err(unusable(&"it is not a folder"));
    }
    real.into_os_string().into_string().map_err(|_| unusable(&"its real path is not UTF-8"))
}

fn require_continuable(log: &Log, cwd: &str) -> Result<(), Failure> {
    let header = log.header();
    let id = &header.id;
    if let Some(parent) = &header.parent {
        let message = format!("session \"{id}\" belongs to a sub-agent; continue its parent, \"{parent}\"");
        return Err(Failure::new(code::SESSION_NOT_FOUND, message));
    }
    if header.cwd != cwd && real_folder(&header.cwd).ok().as_deref() != Some(cwd) {
        let message = format!("session \"{id}\" was recorded in {}, not in {cwd}; continue it from there", header.cwd);
        return Err(Failure::new(code::INVALID_ARGUMENT, message));
    }
    Ok(())
}
