//! Creating, listing, resuming, loading and closing sessions.

use std::path::Path;

use agent_client_protocol_schema::v1 as acp;
use oda_guest::{
    events::{
        Failure, code,
        command::{CloseSession, Expect, ListSessions, OpenSession, ReadHistory, SessionInfo},
    },
    jsonrpc::{Error, Id},
};

use crate::{Agent, Host, mcp, options, prompts::InFlight, transcript::Transcript};

/// The protocol's code for a session that is not there.
const NOT_FOUND: i32 = -32002;

/// How many closed sessions are told from unknown ones.
const REMEMBERED_CLOSES: usize = 1024;

/// A session that the client has open.
pub struct Session {
    pub info: SessionInfo,
    pub transcript: Transcript,
    pub prompt: Option<InFlight>,
}

impl Session {
    fn new(info: SessionInfo) -> Self {
        Self { transcript: Transcript::new(&info), info, prompt: None }
    }
}

/// A `session/resume` or `session/load` that is under way.
struct Reopening {
    request: Id,
    session_id: String,
    /// What the client had open under this id, which it keeps if the request is refused.
    previous: Option<Session>,
}

/// Serves `session/new`.
pub fn create(id: Id, request: acp::NewSessionRequest, host: &mut Host) -> Result<(), Error> {
    refuse_unadvertised(&request.additional_directories, request.system_prompt.as_ref())?;
    let open = open_command(&request.cwd, request.mcp_servers)?;
    options::refresh_routes(host);
    host.ask(open, move |agent, info, host| match info {
        Ok(info) => {
            let response = acp::NewSessionResponse::new(info.session_id.clone());
            host.respond(&id, &response.config_options(agent.options(&info)));
            agent.sessions.insert(info.session_id.clone(), Session::new(info));
        }
        Err(failure) => host.refuse(&id, failure),
    });
    Ok(())
}

/// Serves `session/list`.
pub fn list(id: Id, request: acp::ListSessionsRequest, host: &mut Host) {
    let cwd = request.cwd.map(|cwd| cwd.display().to_string());
    host.ask(ListSessions { cwd, cursor: request.cursor }, move |_, page, host| match page {
        Ok(page) => {
            let sessions = page.sessions.into_iter().map(|stored| {
                acp::SessionInfo::new(stored.session_id, stored.cwd).title(stored.title).updated_at(stored.updated_at)
            });
            host.respond(&id, &acp::ListSessionsResponse::new(sessions.collect()).next_cursor(page.next));
        }
        Err(failure) => host.refuse(&id, failure),
    });
}

impl Agent {
    /// The session, if the client has it open.
    pub fn session(&mut self, session_id: &str) -> Result<&mut Session, Error> {
        self.sessions.get_mut(session_id).ok_or_else(|| {
            let message = format!("session {session_id:?} is not open; create, resume or load it first");
            Error::new(NOT_FOUND, message).with_data("sessionId", session_id)
        })
    }

    pub fn resume(&mut self, id: Id, request: acp::ResumeSessionRequest, host: &mut Host) -> Result<(), Error> {
        refuse_unadvertised(&request.additional_directories, request.system_prompt.as_ref())?;
        let open = open_command(&request.cwd, request.mcp_servers)?;
        self.reopen(id, &request.session_id, open, host, |agent, reopening, session, host| {
            agent.finish_reopening(reopening, Ok(session), host);
        })
    }

    pub fn load(&mut self, id: Id, request: acp::LoadSessionRequest, host: &mut Host) -> Result<(), Error> {
        refuse_unadvertised(&request.additional_directories, request.system_prompt.as_ref())?;
        let open = open_command(&request.cwd, request.mcp_servers)?;
        self.reopen(id, &request.session_id, open, host, |_, reopening, session, host| {
            replay(Reopening { previous: None, ..reopening }, session, None, host);
        })
    }

    pub fn close(&mut self, id: Id, session_id: String, host: &mut Host) -> Result<(), Error> {
        if !self.sessions.contains_key(&session_id) && self.closed.contains(&session_id) {
            host.respond(&id, &acp::CloseSessionResponse::new());
            return Ok(());
        }
        self.session(&session_id)?.mark_cancelled();
        self.hold(&session_id);
        host.ask(CloseSession { session_id: session_id.clone() }, move |agent, reply, host| {
            if let Some(mut session) = agent.sessions.remove(&session_id) {
                session.settle_prompt(host);
            }
            match reply {
                Ok(()) => host.respond(&id, &acp::CloseSessionResponse::new()),
                Err(failure) => host.refuse(&id, failure),
            }
            agent.closed.truncate(REMEMBERED_CLOSES - 1);
            agent.closed.push_front(session_id.clone());
            agent.release(&session_id, host);
        });
        Ok(())
    }

    /// Opens a stored session afresh, and hands it to `then` if that succeeds.
    fn reopen(
        &mut self,
        request: Id,
        session_id: &acp::SessionId,
        open: OpenSession,
        host: &mut Host,
        then: fn(&mut Self, Reopening, Session, &mut Host),
    ) -> Result<(), Error> {
        let session_id = session_id.to_string();
        self.sessions.get(&session_id).map_or(Ok(()), Session::ensure_no_prompt)?;
        self.hold(&session_id);
        let open = OpenSession {
            session_id: Some(session_id.clone()),
            expect: Expect::Stored,
            reopen: true,
            keep_route: true,
            ..open
        };
        let reopening = Reopening { request, previous: self.sessions.remove(&session_id), session_id };
        options::refresh_routes(host);
        host.ask(open, move |agent, info, host| match info {
            Ok(info) => then(agent, reopening, Session::new(info), host),
            Err(failure) => agent.finish_reopening(reopening, Err(failure), host),
        });
        Ok(())
    }

    fn finish_reopening(&mut self, reopening: Reopening, opened: Result<Session, Failure>, host: &mut Host) {
        let Reopening { request, session_id, previous } = reopening;
        let session = match opened {
            Ok(session) => {
                // The responses to a resume and to a load have the same fields.
                host.respond(&request, &acp::ResumeSessionResponse::new().config_options(self.options(&session.info)));
                Some(session)
            }
            Err(failure) => {
                host.refuse(&request, refusal(&session_id, failure));
                previous
            }
        };
        self.sessions.extend(session.map(|session| (session_id.clone(), session)));
        self.release(&session_id, host);
    }
}

/// The error for a command about one session that has failed.
pub fn refusal(session_id: &str, failure: Failure) -> Error {
    if failure.code == code::SESSION_NOT_FOUND {
        Error::new(NOT_FOUND, failure.message).with_data("sessionId", session_id)
    } else {
        failure.into()
    }
}

/// Sends the conversation as updates. Only one page is in hand at a time, and the host holds the next
/// one back while the client is not reading.
fn replay(reopening: Reopening, mut session: Session, cursor: Option<u64>, host: &mut Host) {
    let session_id = reopening.session_id.clone();
    host.ask(ReadHistory { session_id, cursor }, move |agent, page, host| match page {
        Ok(page) => {
            page.events.iter().for_each(|event| session.transcript.replay(event.get(), host));
            match page.next {
                None => agent.finish_reopening(reopening, Ok(session), host),
                next => replay(reopening, session, next, host),
            }
        }
        Err(failure) => {
            host.tell(CloseSession { session_id: session.info.session_id });
            agent.finish_reopening(reopening, Err(failure), host);
        }
    });
}

fn open_command(cwd: &Path, servers: Vec<acp::McpServer>) -> Result<OpenSession, Error> {
    Ok(OpenSession {
        cwd: cwd.display().to_string(),
        mcp_servers: Some(mcp::servers(servers)?),
        stream: true,
        approvals: true,
        ..OpenSession::default()
    })
}

/// Ignoring these would leave the client believing that they apply.
fn refuse_unadvertised(folders: &[impl AsRef<Path>], system_prompt: Option<&acp::SystemPrompt>) -> Result<(), Error> {
    if !folders.is_empty() {
        return Err(Error::invalid_params("additionalDirectories is not supported; see the setting sandbox.writable"));
    }
    if system_prompt.is_some() {
        return Err(Error::invalid_params("systemPrompt is not supported; see the setting system_prompt"));
    }
    Ok(())
}
