//! The profile `acp`: version 1 of the Agent Client Protocol on standard input and output, for editors.
//!
//! | Module | Job |
//! |---|---|
//! | this one | the connection: its handshake, which method goes where, and its end |
//! | [`sessions`] | creating, listing, resuming, loading and closing sessions |
//! | [`prompts`] | a prompt, from its request to its one response |
//! | [`transcript`] | what happens in a session, as updates |
//! | [`tools`], [`permissions`] | how a tool call is shown, and approved |
//! | [`options`] | the model, the effort and the access mode |
//! | [`content`], [`mcp`] | prompts and MCP servers, in the host's terms |

mod content;
mod mcp;
mod options;
mod permissions;
mod prompts;
mod sessions;
mod tools;
mod transcript;

use std::{
    collections::{BTreeMap, VecDeque},
    mem,
};

use agent_client_protocol_schema::v1 as acp;
use oda_guest::{
    events::{
        command::{DecideApproval, ResolveRoute, RouteName, Shutdown},
        event::ApprovalDecided,
        profile::{Manifest, Notice, Start},
    },
    jsonrpc::{Backlog, Call, Connection, Error, Id, Incoming},
    profile::{Framing, Profile, Report},
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use crate::sessions::Session;

oda_guest::export_profile!(Agent);

type Host = oda_guest::profile::Host<Agent>;

/// One connection to a client.
struct Agent {
    start: Start,
    phase: Phase,
    /// Each open question is the decision to send if its answer makes no sense.
    connection: Connection<DecideApproval>,
    /// The sessions that the client knows to be open. No other sends updates, so a sub-agent sends
    /// none, and none comes before the response that opens its session.
    sessions: BTreeMap<String, Session>,
    /// Frames about a session wait here while an earlier request opens, changes or closes it.
    backlogs: BTreeMap<String, Backlog>,
    /// The sessions that were closed last, which may be closed again.
    closed: VecDeque<String>,
    /// The models on offer, as the host last listed them.
    routes: Vec<RouteName>,
}

enum Phase {
    New,
    /// The host is looking up the default model for the handshake.
    Greeting(Backlog),
    Ready,
    ShuttingDown,
}

/// The params of any call about one session.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AboutSession {
    session_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AboutRequest<'a> {
    #[serde(borrow)]
    request_id: &'a RawValue,
}

/// What the handshake reads of its params. The client's files and terminals are never used.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Handshake {
    #[serde(rename = "protocolVersion")]
    _any_version: u64,
    #[serde(default)]
    client_capabilities: Value,
}

const HELP: &str = "\
Speaks version 1 of the Agent Client Protocol on standard input and output, until the input ends.
An editor starts it: add an agent whose command is `oda` and whose argument is `acp`.
`oda acp --login` is the same as `oda login`.";

impl Profile for Agent {
    fn describe(_name: &str) -> Manifest {
        let about = "Serve an editor over the Agent Client Protocol".to_owned();
        Manifest { about, help: HELP.to_owned(), ..Manifest::default() }
    }

    fn start(start: Start, host: &mut Host) -> Option<Self> {
        host.read(Framing::Lines);
        Some(Self {
            start,
            phase: Phase::New,
            connection: Connection::default(),
            sessions: BTreeMap::new(),
            backlogs: BTreeMap::new(),
            closed: VecDeque::new(),
            routes: Vec::new(),
        })
    }

    fn frame(&mut self, frame: Vec<u8>, host: &mut Host) {
        if let Phase::Greeting(backlog) = &mut self.phase {
            return backlog.hold_frame(frame);
        }
        let Some(incoming) = self.connection.receive(&frame, host) else { return };
        if let Incoming::Request(_, call) | Incoming::Notification(call) = &incoming
            && let Some(backlog) = self.backlog_of(call)
        {
            return backlog.hold_frame(frame);
        }
        match incoming {
            Incoming::Request(id, call) => {
                if let Err(error) = self.serve(id.clone(), &call, host) {
                    host.refuse(&id, error);
                }
            }
            Incoming::Notification(call) => self.heed(&call, host),
            Incoming::Answer(question, result) => permissions::decide(question, result, host),
        }
    }

    fn event(&mut self, event: &Report, host: &mut Host) {
        if let Some(ApprovalDecided { id, .. }) = event.event() {
            self.connection.forget(|question| question.id == id && question.session_id == event.session());
        } else if let Some(session) = self.sessions.get_mut(event.session()) {
            session.transcript.follow_event(event.kind(), event.json(), host);
            session.follow_prompt(event);
        }
    }

    fn update(&mut self, update: &Report, host: &mut Host) {
        if let Some(request) = update.update() {
            self.request_permission(update.session(), request, host);
        } else if let Some(session) = self.sessions.get_mut(update.session()) {
            session.transcript.follow_update(update, host);
            session.settle_prompt_if_idle(update, host);
        }
    }

    fn notice(&mut self, notice: Notice, host: &mut Host) {
        match (&mut self.phase, notice) {
            (Phase::Greeting(backlog), notice) => backlog.hold_notice(notice),
            (_, Notice::FrameTooLong { limit }) => host.refuse_long_frame(limit),
            (Phase::New | Phase::Ready, Notice::Disconnected | Notice::Signal { .. }) => self.shut_down(host),
            _ => {}
        }
    }
}

impl Agent {
    /// Starts on a request. Unless this returns an error, the request has been or will be answered.
    fn serve(&mut self, id: Id, call: &Call<'_>, host: &mut Host) -> Result<(), Error> {
        let out_of_order = |why: &str| Error::invalid_request(format_args!("{}: {why}", call.method));
        match (&self.phase, call.method.as_str()) {
            (Phase::ShuttingDown, _) => Err(out_of_order("the agent is shutting down")),
            (_, "initialize") => call.params().map(|handshake| self.greet(id, &handshake, host)),
            (Phase::New | Phase::Greeting(_), _) => Err(out_of_order("send `initialize` first")),
            (_, "authenticate") => call.params().map(|_: acp::AuthenticateRequest| {
                host.respond(&id, &acp::AuthenticateResponse::new());
            }),
            (_, "session/new") => sessions::create(id, call.params()?, host),
            (_, "session/list") => call.params().map(|request| sessions::list(id, request, host)),
            (_, "session/resume") => self.resume(id, call.params()?, host),
            (_, "session/load") => self.load(id, call.params()?, host),
            (_, "session/close") => self.close(id, call.params::<AboutSession>()?.session_id, host),
            (_, "session/prompt") => self.prompt(id, call.params()?, host),
            (_, "session/set_config_option") => self.set_option(id, &call.params()?, host),
            _ => Err(call.unknown()),
        }
    }

    /// Acts on a notification. One that makes no sense is dropped, since it cannot be answered.
    fn heed(&mut self, call: &Call<'_>, host: &mut Host) {
        let session = match call.method.as_str() {
            "session/cancel" => {
                call.params().ok().and_then(|about: AboutSession| self.sessions.get_mut(&about.session_id))
            }
            "$/cancel_request" => {
                let id = call.params().ok().and_then(|about: AboutRequest<'_>| Id::new(about.request_id));
                id.and_then(|id| self.sessions.values_mut().find(|session| session.is_answering(&id)))
            }
            _ => None,
        };
        if let Some(session) = session {
            session.cancel(host);
        }
    }

    fn greet(&mut self, id: Id, handshake: &Handshake, host: &mut Host) {
        let offers_login = handshake.client_capabilities["auth"]["terminal"] == true;
        self.phase = Phase::Greeting(Backlog::default());
        host.ask(ResolveRoute { route: None }, move |agent, route, host| {
            // Without a usable route the handshake still succeeds, so that the user can sign in.
            let takes_images = route.is_ok_and(|route| route.images);
            let result = json!({
                "protocolVersion": 1,
                "agentInfo": acp::Implementation::new("oda-acp", &agent.start.version),
                "authMethods": Vec::from_iter(offers_login.then(login_method)),
                "agentCapabilities": {
                    "loadSession": true,
                    "mcpCapabilities": { "http": true },
                    "promptCapabilities": acp::PromptCapabilities::new().image(takes_images).embedded_context(true),
                    "sessionCapabilities": { "close": {}, "list": {}, "resume": {} },
                },
            });
            host.respond(&id, &result);
            if let Phase::Greeting(backlog) = mem::replace(&mut agent.phase, Phase::Ready) {
                backlog.release(agent, host);
            }
        });
    }

    fn shut_down(&mut self, host: &mut Host) {
        self.phase = Phase::ShuttingDown;
        self.sessions.values_mut().for_each(Session::mark_cancelled);
        host.ask(Shutdown {}, |agent, _, host| {
            agent.sessions.values_mut().for_each(|session| session.settle_prompt(host));
            host.exit(Ok(()));
        });
    }

    /// Makes later frames about a session wait until [`Agent::release`].
    fn hold(&mut self, session_id: &str) {
        self.backlogs.insert(session_id.to_owned(), Backlog::default());
    }

    fn release(&mut self, session_id: &str, host: &mut Host) {
        if let Some(backlog) = self.backlogs.remove(session_id) {
            backlog.release(self, host);
        }
    }

    fn backlog_of(&mut self, call: &Call<'_>) -> Option<&mut Backlog> {
        // The usual case is spared a second reading of the params.
        if self.backlogs.is_empty() {
            return None;
        }
        self.backlogs.get_mut(&call.params::<AboutSession>().ok()?.session_id)
    }
}

/// The client appends the arguments to the command that it starts the agent with.
fn login_method() -> acp::AuthMethod {
    let method = acp::AuthMethodTerminal::new("login", "Sign in to a model provider");
    acp::AuthMethod::Terminal(method.description("Stores a provider's API key").args(vec!["--login".to_owned()]))
}
