//! Carrying out a profile's commands, as far as its grants allow.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashSet,
    env, fmt,
    path::Path,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use oda_events::{
    Digest, Failure, Kind, Mode, code,
    command::{
        CancelSession, CloseSession, Command, ConfigureSession, DecideApproval, Envelope, Expect, HistoryPage,
        ListRoutes, ListSessions, Listen, OpenSession, ReadHistory, Receipt, ResolveFolder, ResolveRoute, Respond,
        SendPrompt, SessionInfo, SessionPage, Shutdown,
    },
    event::AbortReason,
    to_json,
};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::{task, time::timeout};
use tokio_util::task::TaskTracker;

use super::{listener::Listener, mailbox::Mailbox, pager::Pager, turnstile::Turnstiles};
use crate::{
    agent::{Agent, Agents, real_folder},
    config::Grants,
    plugin::{Plugin, profile::Input},
};

/// How long a shutdown waits for the commands that were sent before it.
const SHUTDOWN_PATIENCE: Duration = Duration::from_millis(500);

pub(super) struct Commands {
    profile: Arc<Plugin>,
    agents: Rc<Agents>,
    mailbox: Rc<Mailbox>,
    turnstiles: Turnstiles,
    running: TaskTracker,
    pager: Pager,
    /// The sessions that a profile without the grant `sessions` has created, and so may open again.
    created: RefCell<HashSet<Digest>>,
    listener: OnceCell<Listener>,
    /// A shutdown after a signal is the user's doing.
    pub is_signalled: Cell<bool>,
}

impl Commands {
    pub(super) fn new(profile: Arc<Plugin>, agents: Rc<Agents>, mailbox: Rc<Mailbox>) -> Rc<Self> {
        let (turnstiles, running, pager, created, listener, is_signalled) = Default::default();
        Rc::new(Self { profile, agents, mailbox, turnstiles, running, pager, created, listener, is_signalled })
    }

    /// Starts a command in a task of its own, which puts the reply in the mailbox.
    pub(super) fn start(self: &Rc<Self>, ticket: u64, command: &str) {
        let (this, envelope) = (self.clone(), serde_json::from_str::<Envelope>(command).map_err(malformed));
        let is_shutdown = envelope.as_ref().is_ok_and(|envelope| envelope.kind == Shutdown::KIND);
        let running = (!is_shutdown).then(|| self.running.token());
        task::spawn_local(async move {
            let reply = async { this.dispatch(envelope?).await }.await;
            this.mailbox.push(Input::Reply((ticket, reply.map_err(|failure| to_json(&failure)))));
            drop(running);
        });
    }

    /// Lets the commands so far finish, and closes every session.
    pub(super) async fn shut_down(&self) {
        self.running.close();
        let _ = timeout(SHUTDOWN_PATIENCE, self.running.wait()).await;
        self.agents.shut_down(if self.is_signalled.get() { AbortReason::User } else { AbortReason::Disposed }).await;
    }

    async fn dispatch(&self, Envelope { kind, data }: Envelope) -> Result<String, Failure> {
        let models = &self.agents.models;
        match kind.as_str() {
            OpenSession::KIND => answer(data, async |request| self.open(request).await).await,
            SendPrompt::KIND => answer(data, async |request| self.prompt(request).await).await,
            CancelSession::KIND => answer(data, async |request| self.cancel(request).await).await,
            CloseSession::KIND => answer(data, async |request| self.close(request).await).await,
            ConfigureSession::KIND => answer(data, async |request| self.configure(request).await).await,
            ReadHistory::KIND => answer(data, async |request| self.history(request).await).await,
            ListSessions::KIND => answer(data, async |request| self.list(request).await).await,
            DecideApproval::KIND => answer(data, async |request| self.decide(request)).await,
            ResolveRoute::KIND => {
                answer(data, async |ResolveRoute { route }| Ok(models.resolve(route.as_ref())?.info)).await
            }
            ListRoutes::KIND => answer(data, async |ListRoutes {}| Ok(models.visible_routes())).await,
            ResolveFolder::KIND => answer(data, async |ResolveFolder { path }| self.folder(&path)).await,
            Listen::KIND => answer(data, async |request| self.listen(request).await).await,
            Respond::KIND => answer(data, async |response| self.respond(response)).await,
            Shutdown::KIND => {
                self.shut_down().await;
                Ok(to_json(&()))
            }
            _ => Err(Failure::new(code::UNSUPPORTED, format!("unsupported command {kind:?}"))),
        }
    }

    async fn open(&self, mut request: OpenSession) -> Result<SessionInfo, Failure> {
        let id = request.session_id.clone();
        let passage = match &id {
            Some(id) => Some(self.turnstiles.pass(id).await),
            None => None,
        };
        let is_restricted = self.authorise(&request)? && request.expect == Expect::Either;
        if is_restricted {
            request.expect = Expect::New;
        }
        let opening = match self.agents.open(&request).await {
            Err(failure) if is_restricted && failure.code == code::SESSION_EXISTS => return Err(self.denied_sessions()),
            opening => opening?,
        };
        let agent = opening.agent.clone();
        if !self.grants().sessions {
            self.created.borrow_mut().insert(Digest::of(agent.session().id()));
        }
        let Some(prompt) = request.prompt else { return Ok(agent.info()) };
        let message_id = agent.prompt(prompt).await;
        if message_id.is_err() && opening.is_new {
            opening.abandon().await;
        }
        drop(passage);
        Ok(SessionInfo { message_id: Some(receipt(&agent, message_id?).await?.message_id), ..agent.info() })
    }

    async fn prompt(&self, SendPrompt { session_id, prompt }: SendPrompt) -> Result<Receipt, Failure> {
        let passage = self.turnstiles.pass(&session_id).await;
        let agent = self.agent(&session_id)?;
        let message_id = agent.prompt(prompt).await?;
        drop(passage);
        receipt(&agent, message_id).await
    }

    async fn cancel(&self, CancelSession { session_id }: CancelSession) -> Result<(), Failure> {
        let _passage = self.turnstiles.pass(&session_id).await;
        self.agent(&session_id)?.cancel(AbortReason::User).await;
        Ok(())
    }

    async fn close(&self, CloseSession { session_id }: CloseSession) -> Result<(), Failure> {
        let _passage = self.turnstiles.pass(&session_id).await;
        self.agents.close(&session_id).await;
        Ok(())
    }

    async fn configure(
        &self,
        ConfigureSession { session_id, route, mode }: ConfigureSession,
    ) -> Result<SessionInfo, Failure> {
        let _passage = self.turnstiles.pass(&session_id).await;
        let agent = self.agent(&session_id)?;
        self.authorise_mode(mode)?;
        route.map_or(Ok(()), |route| agent.set_route(route))?;
        if let Some(mode) = mode {
            agent.set_mode(mode).await?;
        }
        Ok(agent.info())
    }

    async fn history(&self, ReadHistory { session_id, cursor }: ReadHistory) -> Result<HistoryPage, Failure> {
        drop(self.turnstiles.pass(&session_id).await);
        self.mailbox.flow.caught_up().await;
        let Some(page) = self.agent(&session_id)?.session().log().page(cursor)? else {
            return Ok(HistoryPage { events: Vec::new(), next: None });
        };
        let events = page.lines().map(|line| RawValue::from_string(line.to_owned())).collect::<Result<_, _>>();
        Ok(HistoryPage {
            events: events.map_err(|_| invalid("that is not the cursor of a page"))?,
            next: Some(page.next()),
        })
    }

    async fn list(&self, request: ListSessions) -> Result<SessionPage, Failure> {
        self.require(self.grants().sessions, "list stored sessions", |grants| grants.sessions = true)?;
        self.pager.page(&self.agents.store, request).await
    }

    fn decide(&self, DecideApproval { session_id, id, outcome }: DecideApproval) -> Result<(), Failure> {
        self.require(self.grants().approve, "answer approvals", |grants| grants.approve = true)?;
        self.agent(&session_id).map(|agent| agent.decide(&id, outcome))
    }

    async fn listen(&self, listen: Listen) -> Result<String, Failure> {
        self.require(self.grants().listen, "listen for HTTP", |grants| grants.listen = true)?;
        let mailbox = self.mailbox.clone();
        let listener =
            Listener::bind(&self.agents.config.webhook, listen, move |notice| mailbox.notice(&notice)).await?;
        Ok(self.listener.get_or_init(|| listener).address().to_string())
    }

    fn respond(&self, response: Respond) -> Result<(), Failure> {
        self.listener.get().map(|listener| listener.respond(response)).ok_or_else(|| invalid("nothing is listening"))
    }

    fn agent(&self, id: &str) -> Result<Rc<Agent>, Failure> {
        self.agents.get(id).ok_or_else(|| Failure::new(code::SESSION_NOT_FOUND, format!("session {id:?} is not open")))
    }

    /// Checks the grants that opening needs. Says whether the session must not be a stored one.
    fn authorise(&self, request: &OpenSession) -> Result<bool, Failure> {
        let grants = self.grants();
        self.authorise_mode(request.mode)?;
        if !grants.folders {
            self.folder(&request.cwd)?;
        }
        self.require(grants.approve || !request.approvals, "answer approvals", |grants| grants.approve = true)?;
        let declares_servers = request.mcp_servers.as_ref().is_some_and(|servers| !servers.is_empty());
        self.require(grants.spawn || !declares_servers, "start MCP servers", |grants| grants.spawn = true)?;

        let is_own = request.session_id.as_ref().is_some_and(|id| self.created.borrow().contains(&Digest::of(id)));
        let is_restricted = !grants.sessions && !is_own;
        if is_restricted && request.expect == Expect::Stored { Err(self.denied_sessions()) } else { Ok(is_restricted) }
    }

    fn authorise_mode(&self, mode: Option<Mode>) -> Result<(), Failure> {
        let Some(mode) = mode.filter(|mode| *mode > self.agents.config.mode) else { return Ok(()) };
        if self.agents.config.mode_is_explicit {
            return Err(Failure::new(code::DENIED, format!("{mode} is wider than --mode {}", self.agents.config.mode)));
        }
        self.require(Some(mode) <= self.grants().max_mode, format_args!("ask for {mode}"), |grants| {
            grants.max_mode = Some(mode)
        })
    }

    /// Whoever chooses the workspace chooses what can be written, so that takes a grant.
    fn folder(&self, path: &str) -> Result<String, Failure> {
        let real = real_folder(path);
        let is_inside =
            |real: &String| env::current_dir().is_ok_and(|started_in| Path::new(real).starts_with(started_in));
        let is_allowed = self.grants().folders || real.as_ref().map_or(true, is_inside);
        self.require(is_allowed, "work outside the folder that Oda was started in", |grants| grants.folders = true)
            .and(real)
    }

    fn grants(&self) -> &Grants {
        &self.profile.terms().grants
    }

    fn require(
        &self,
        is_granted: bool,
        what: impl fmt::Display,
        widen: impl FnOnce(&mut Grants),
    ) -> Result<(), Failure> {
        if is_granted { Ok(()) } else { Err(Failure::new(code::DENIED, self.profile.denial(what, widen))) }
    }

    fn denied_sessions(&self) -> Failure {
        Failure::new(
            code::DENIED,
            self.profile.denial("open sessions that it did not create", |grants| grants.sessions = true),
        )
    }
}

/// Reads a command, has `handle` carry it out, and writes its reply.
async fn answer<C: Command + DeserializeOwned>(
    data: Box<RawValue>,
    handle: impl AsyncFnOnce(C) -> Result<C::Reply, Failure>,
) -> Result<String, Failure> {
    let command = serde_json::from_str(data.get()).map_err(malformed)?;
    drop(data);
    Ok(to_json(&Box::pin(handle(command)).await?))
}

async fn receipt(agent: &Agent, message_id: String) -> Result<Receipt, Failure> {
    agent.session().log().sync().await.map(|()| Receipt { message_id })
}

fn malformed(error: serde_json::Error) -> Failure {
    invalid(format!("malformed command: {error}"))
}

fn invalid(message: impl fmt::Display) -> Failure {
    Failure::new(code::INVALID_ARGUMENT, message)
}
