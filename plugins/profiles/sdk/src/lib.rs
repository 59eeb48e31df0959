//! The profiles `sdk` and `sdk-minimal`: JSON-RPC on standard input and output, for programs.
//!
//! The host keeps the sessions, so all that a connection remembers is its handshake and the
//! approvals that it has asked for.

mod manifest;
mod notifications;
mod params;

use std::mem;

use oda_guest::{
    events::{
        Failure,
        command::{
            CancelSession, CloseSession, DecideApproval, Expect, OpenSession, ResolveFolder, ResolveRoute, Shutdown,
        },
        event::{ApprovalDecided, ApprovalOutcome},
        profile::{Manifest, Notice, Start},
        update::ApprovalRequest,
    },
    jsonrpc::{Backlog, Call, Connection, Error, Id, Incoming},
    profile::{Framing, Host, Profile, Report},
};
use serde_json::{Map, json};

use crate::{
    manifest::Flavour,
    notifications::InSession,
    params::{Handshake, PromptParams, SessionParams},
};

oda_guest::export_profile!(Sdk);

struct Sdk {
    flavour: Flavour,
    start: Start,
    phase: Phase,
    /// Each open question is the decision to send if its answer makes no sense.
    connection: Connection<DecideApproval>,
}

enum Phase {
    /// No handshake has succeeded.
    New,
    /// The host is checking a handshake.
    Greeting(Backlog),
    /// Sessions are opened as this command says.
    Ready(Box<OpenSession>),
    /// Sessions are being closed, and nothing more is reported about them.
    ShuttingDown,
}

impl Profile for Sdk {
    fn describe(name: &str) -> Manifest {
        Flavour::of(name).manifest()
    }

    fn start(start: Start, host: &mut Host<Self>) -> Option<Self> {
        host.read(Framing::Lines);
        Some(Self { flavour: Flavour::of(&start.profile), start, phase: Phase::New, connection: Connection::default() })
    }

    fn frame(&mut self, frame: Vec<u8>, host: &mut Host<Self>) {
        if let Phase::Greeting(backlog) = &mut self.phase {
            return backlog.hold_frame(frame);
        }
        match self.connection.receive(&frame, host) {
            Some(Incoming::Request(id, call)) => {
                if let Err(error) = self.serve(id.clone(), &call, host) {
                    host.refuse(&id, error);
                }
            }
            Some(Incoming::Answer(decision, result)) => {
                let outcome = result.and_then(params::approval_outcome).unwrap_or(decision.outcome);
                host.tell(DecideApproval { outcome, ..decision });
            }
            Some(Incoming::Notification(_)) | None => {}
        }
    }

    fn event(&mut self, event: &Report, host: &mut Host<Self>) {
        if matches!(self.phase, Phase::ShuttingDown) {
            return;
        }
        if let Some(ApprovalDecided { id, .. }) = event.event() {
            self.connection.forget(|question| question.id == id && question.session_id == event.session());
        }
        notifications::send_event(event, host);
    }

    fn update(&mut self, update: &Report, host: &mut Host<Self>) {
        if matches!(self.phase, Phase::ShuttingDown) {
            return;
        }
        match update.update() {
            Some(request) => self.ask_approval(update.session(), request, host),
            None => notifications::send_update(update, host),
        }
    }

    fn notice(&mut self, notice: Notice, host: &mut Host<Self>) {
        match (&mut self.phase, notice) {
            (Phase::Greeting(backlog), notice) => backlog.hold_notice(notice),
            (_, Notice::FrameTooLong { limit }) => host.refuse_long_frame(limit),
            (_, Notice::Disconnected | Notice::Signal { .. }) => self.shut_down(host),
            _ => {}
        }
    }
}

impl Sdk {
    /// Starts on a request. Unless this returns an error, the request has been or will be answered.
    fn serve(&mut self, id: Id, call: &Call<'_>, host: &mut Host<Self>) -> Result<(), Error> {
        let out_of_order = |why: &str| Error::invalid_request(format_args!("{}: {why}", call.method));
        let template = match &self.phase {
            Phase::Ready(template) => Ok(template),
            Phase::New | Phase::Greeting(_) => Err(out_of_order("send `initialize` first")),
            Phase::ShuttingDown => return Err(out_of_order("the runtime is shutting down")),
        };
        match call.method.as_str() {
            "initialize" if template.is_ok() => return Err(out_of_order("the connection is initialized already")),
            "initialize" => self.greet(id, call.params()?, host),
            "shutdown" => {
                // Clients allow a second for the answer, and a stubborn command takes longer to end.
                host.respond(&id, &Map::new());
                self.shut_down(host);
            }
            "session/prompt" => {
                let open = OpenSession::clone(template?);
                let (session_id, prompt) = call.params::<PromptParams>()?.into_parts();
                let open =
                    OpenSession { session_id: Some(session_id), expect: Expect::Either, prompt: Some(prompt), ..open };
                host.ask(open, move |_, session, host| match session {
                    Ok(session) => host.respond(&id, &json!({ "messageId": session.message_id })),
                    Err(failure) => host.refuse(&id, failure),
                });
            }
            "session/resume" => {
                let open = OpenSession::clone(template?);
                let SessionParams { session_id } = call.params()?;
                host.ask(OpenSession { session_id: Some(session_id), expect: Expect::Stored, ..open }, acknowledge(id));
            }
            "session/cancel" => {
                let SessionParams { session_id } = template.and_then(|_| call.params())?;
                host.ask(CancelSession { session_id }, acknowledge(id));
            }
            "session/close" => {
                let SessionParams { session_id } = template.and_then(|_| call.params())?;
                host.ask(CloseSession { session_id }, acknowledge(id));
            }
            _ => return Err(call.unknown()),
        }
        Ok(())
    }

    /// Has the host check the handshake's folder, and then its route.
    fn greet(&mut self, id: Id, handshake: Handshake, host: &mut Host<Self>) {
        self.phase = Phase::Greeting(Backlog::default());
        host.ask(ResolveFolder { path: handshake.cwd.clone() }, move |sdk, cwd, host| match cwd {
            Ok(cwd) => host.ask(ResolveRoute { route: Some(handshake.route()) }, move |sdk, route, host| {
                sdk.finish_greeting(&id, route.map(|_| Handshake { cwd, ..handshake }), host);
            }),
            Err(failure) => sdk.finish_greeting(&id, Err(failure), host),
        });
    }

    fn finish_greeting(&mut self, id: &Id, checked: Result<Handshake, Failure>, host: &mut Host<Self>) {
        let next = match checked {
            Ok(handshake) => {
                let approvals = self.flavour.has_approvals();
                let result = json!({
                    "serverInfo": { "name": "oda-sdk-runtime", "version": self.start.version },
                    "capabilities": { "cancel": true, "close": true, "resume": true, "stream": true, "approvals": approvals },
                });
                host.respond(id, &result);
                Phase::Ready(Box::new(OpenSession {
                    route: Some(handshake.route()),
                    cwd: handshake.cwd,
                    stream: handshake.stream == Some(true),
                    approvals: approvals && handshake.approvals == Some(true),
                    accept_max_tokens: self.start.max_tokens_as_success,
                    ..OpenSession::default()
                }))
            }
            Err(failure) => {
                host.refuse(id, failure);
                Phase::New
            }
        };
        if let Phase::Greeting(backlog) = mem::replace(&mut self.phase, next) {
            backlog.release(self, host);
        }
    }

    fn ask_approval(&mut self, session_id: &str, request: ApprovalRequest, host: &mut Host<Self>) {
        let outcome = ApprovalOutcome::Unavailable;
        let question = DecideApproval { session_id: session_id.to_owned(), id: request.id.clone(), outcome };
        let params = InSession { session_id, body: ApprovalRequest { diff: None, ..request } };
        self.connection.ask("approval/request", &params, question, host);
    }

    fn shut_down(&mut self, host: &mut Host<Self>) {
        if !matches!(mem::replace(&mut self.phase, Phase::ShuttingDown), Phase::ShuttingDown) {
            host.ask(Shutdown {}, |_, _, host| host.exit(Ok(())));
        }
    }
}

/// Answers `{}` once a command has succeeded.
fn acknowledge<Reply>(id: Id) -> impl FnOnce(&mut Sdk, Result<Reply, Failure>, &mut Host<Sdk>) {
    move |_, reply, host| match reply {
        Ok(_) => host.respond(&id, &Map::new()),
        Err(failure) => host.refuse(&id, failure),
    }
}
