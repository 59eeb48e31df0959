//! The six `terminal_*` tools.

use std::{
    cell::{Cell, RefCell},
    fmt::Display,
    num::NonZeroUsize,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use futures_util::future::join_all;
use oda_events::{
    Failure, Mode,
    observation::{Change, TerminalChanged},
};
use serde::Deserialize;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

use super::{
    SHORT_GRACE, folder,
    jobs::{Job, Jobs, Outcome},
    report::{Report, TRUNCATED},
    specs::SIGNALS,
};
use crate::{
    config::Config,
    process::{Excerpt, Exit, Launcher, Terminal, Wait, signal_name, signal_named},
    tools::{Call, Context, ToolError},
};

const MAX_OPEN: usize = 32;
const DEFAULT_READ_LINES: usize = 500;

/// One agent's terminal sessions.
pub struct Terminals {
    config: Rc<Config>,
    sessions: RefCell<Vec<Rc<Session>>>,
    opened: Cell<u32>,
    starting: Cell<bool>,
}

struct Session {
    id: String,
    name: Option<String>,
    mode: Mode,
    terminal: Terminal,
    /// The position up to which sends have given the output.
    reported: Cell<usize>,
    /// Held during a send.
    turn: Arc<Mutex<()>>,
    config: Rc<Config>,
    context: Rc<dyn Context>,
}

/// The argument that names a session, beside a tool's own.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Target {
    session_id: String,
}

impl Terminals {
    /// No sessions yet.
    pub fn new(config: Rc<Config>) -> Self {
        Self { config, sessions: RefCell::default(), opened: Cell::default(), starting: Cell::default() }
    }

    /// The `terminal_open` tool.
    pub async fn open(&self, call: &Call, launcher: Rc<Launcher>) -> Result<String, ToolError> {
        #[derive(Deserialize)]
        struct Arguments {
            r#type: Option<String>,
            name: Option<String>,
            cwd: Option<String>,
        }
        let Arguments { r#type, name, cwd } = call.parse()?;
        if let Some(other) = r#type.filter(|kind| kind != "shell") {
            return Err(ToolError::invalid(format!("there is no terminal type {other:?}; the only one is \"shell\"")));
        }
        let name = name.filter(|name| !name.trim().is_empty());
        if let Some(holder) = self.sessions.borrow().iter().find(|session| name.is_some() && session.name == name) {
            return Err(
                holder.error(format_args!("it has taken the name {:?}; choose another", name.unwrap_or_default()))
            );
        }
        if self.sessions.borrow().len() >= MAX_OPEN {
            return Err(ToolError::failed(format!("{MAX_OPEN} terminals are open, which is the limit; close one")));
        }

        self.starting.set(true);
        let opened = self.start(call, launcher, name, cwd).await;
        self.starting.set(false);
        opened
    }

    async fn start(
        &self,
        call: &Call,
        launcher: Rc<Launcher>,
        name: Option<String>,
        cwd: Option<String>,
    ) -> Result<String, ToolError> {
        let (terminal, greeting) = Terminal::open(launcher, folder(call, cwd.as_deref()), &call.cancel)
            .await
            .map_err(|error| ToolError::failed(format!("no terminal was opened: {error}")))?;
        self.opened.update(|count| count + 1);
        let session = Session {
            id: format!("pty-{}", self.opened.get()),
            name,
            mode: call.mode,
            reported: terminal.position().into(),
            terminal,
            turn: Arc::default(),
            config: Rc::clone(&self.config),
            context: Rc::clone(&call.context),
        };
        session.observe(Change::Opened).await?;
        let text = format!("Opened terminal {}.\n{}", session.id, show(&greeting).finish());
        self.sessions.borrow_mut().push(session.into());
        Ok(text)
    }

    /// The `terminal_send` tool.
    pub async fn send(&self, call: &Call, jobs: &Jobs) -> Result<String, ToolError> {
        #[derive(Deserialize)]
        struct Arguments {
            text: String,
            submit: Option<bool>,
            run_in_background: Option<bool>,
        }
        let Arguments { mut text, submit, run_in_background } = call.parse()?;
        let session = self.find(call)?;
        let turn = session.turn.clone().try_lock_owned();
        let turn = turn.map_err(|_| session.error("it is busy with a send; wait for that job, or use job_kill"))?;
        session.terminal.accepts(&text).map_err(|error| session.error(error))?;
        let label = format!("{}: {text}", session.id);
        // The Enter key sends CR. But later lines wait in the terminal for whichever program comes next,
        // and by then nothing turns a CR into the end of a line.
        let enter = if text.contains('\n') { '\n' } else { '\r' };
        text.extend(submit.unwrap_or(true).then_some(enter));

        if run_in_background.unwrap_or(false) {
            jobs.ensure_room()?;
            let id = jobs.start(call, "pty-send", &label, |job| session.send_as_job(job, text, turn)).await?;
            return Ok(format!("Started job {id}. You will be told when the wait ends; job_output reads its output."));
        }
        let wait = session.send(&text, &call.cancel).await?;
        let report = show(&session.take_output()).add(session.notes(wait)).finish();
        if wait == Wait::Cancelled { Err(ToolError::failed(report)) } else { Ok(report) }
    }

    /// The `terminal_read` tool.
    pub fn read(&self, call: &Call) -> Result<String, ToolError> {
        #[derive(Deserialize)]
        struct Arguments {
            offset: Option<usize>,
            count: Option<NonZeroUsize>,
        }
        let Arguments { offset, count } = call.parse()?;
        let terminal = &self.find(call)?.terminal;
        let (excerpt, lines) = terminal.read(offset.unwrap_or(0), count.map_or(DEFAULT_READ_LINES, NonZeroUsize::get));
        let (first, (_, total)) = ((lines.start + 1).min(lines.end), terminal.kept());
        Ok(show(&excerpt).add(format_args!("[lines: {first}-{} of {total}]", lines.end)).finish())
    }

    /// The `terminal_signal` tool.
    pub fn signal(&self, call: &Call) -> Result<String, ToolError> {
        #[derive(Deserialize)]
        struct Arguments {
            signal: String,
        }
        let Arguments { signal: name } = call.parse()?;
        let signal = signal_named(&name).filter(|_| SIGNALS.contains(&name.as_str()));
        let signal =
            signal.ok_or_else(|| ToolError::invalid(format!("signal must be one of {}", SIGNALS.join(", "))))?;
        let session = self.find(call)?;
        let group = session.terminal.signal(signal).map_err(|error| session.error(error))?;
        Ok(format!("Sent {name} to foreground process group {group} of {}.", session.id))
    }

    /// The `terminal_close` tool.
    pub async fn close(&self, call: &Call) -> Result<String, ToolError> {
        let session = self.find(call)?;
        let closed = session.close(self.grace()).await;
        self.sessions.borrow_mut().retain(|other| other.id != session.id);
        closed.map(|()| format!("Closed terminal {}.", session.id))
    }

    /// The `terminal_list` tool.
    pub fn list(&self) -> String {
        let sessions = self.sessions.borrow();
        let mut report = Report::default();
        for session in sessions.iter() {
            let name = session.name.as_ref().map(|name| format!(" {name:?}")).unwrap_or_default();
            report.add(format_args!("{}{name} {} pid={}", session.id, session.state(), session.terminal.pid()));
        }
        report.add_if(sessions.is_empty(), "There are no terminals.").finish()
    }

    /// Says which sessions stand in the way of another access mode, if any do.
    pub fn ensure_none(&self) -> Result<(), String> {
        let mut open: Vec<String> = self.sessions.borrow().iter().map(|session| session.id.clone()).collect();
        open.extend(self.starting.get().then(|| "one that is starting".to_owned()));
        if open.is_empty() {
            return Ok(());
        }
        Err(format!(
            "the access mode cannot change while terminals are open ({}); wait for them and close them",
            open.join(", ")
        ))
    }

    /// Closes every session.
    pub async fn close_all(&self) {
        let grace = self.grace().min(SHORT_GRACE);
        for error in join_all(self.sessions.take().iter().map(|session| session.close(grace)))
            .await
            .into_iter()
            .filter_map(Result::err)
        {
            tracing::warn!(?error, "a terminal did not close cleanly");
        }
    }

    fn grace(&self) -> Duration {
        Duration::from_millis(self.config.terminal.dispose_grace_ms.get())
    }

    fn find(&self, call: &Call) -> Result<Rc<Session>, ToolError> {
        let Target { session_id: id } = call.parse()?;
        let sessions = self.sessions.borrow();
        let by_id = sessions.iter().find(|session| session.id == id);
        let found = by_id.or_else(|| sessions.iter().find(|session| session.name.as_ref() == Some(&id)));
        found.cloned().ok_or_else(|| {
            ToolError::failed(format!(
                "terminal {id}: it is unknown, closed or another agent's; terminal_list shows yours"
            ))
        })
    }
}

impl Session {
    async fn send(&self, text: &str, cancel: &CancellationToken) -> Result<Wait, ToolError> {
        self.observe(Change::Began).await?;
        let wait = self.terminal.send(text, cancel).await;
        self.observe(Change::Ended).await?;
        wait.map_err(|error| self.error(error))
    }

    async fn send_as_job(self: Rc<Self>, job: Rc<Job>, text: String, _turn: OwnedMutexGuard<()>) -> Outcome {
        let mut send = std::pin::pin!(self.send(&text, job.stop_request()));
        loop {
            let sent = tokio::select! {
                sent = &mut send => Some(sent),
                () = self.terminal.printed() => None,
            };
            job.print(self.take_output().text.as_bytes());
            return match sent {
                None => continue,
                Some(Ok(Wait::Cancelled)) => Outcome::killed("the foreground program was sent SIGINT"),
                Some(Ok(wait)) => Outcome::completed(format_args!("wait: {}; session: {}", reason(wait), self.state())),
                Some(Err(ToolError::Failed { message, .. } | ToolError::Halt(Failure { message, .. }))) => {
                    Outcome::failed(message)
                }
            };
        }
    }

    /// The output that no send has given yet, which includes what came while none was waiting.
    fn take_output(&self) -> Excerpt {
        self.terminal.output_since(self.reported.replace(self.terminal.position()))
    }

    async fn close(&self, grace: Duration) -> Result<(), ToolError> {
        let closed = self.terminal.close(grace).await;
        // A send in the background ends with the shell, and the checks must see that first.
        let _turn = self.turn.lock().await;
        self.observe(Change::Closed).await?;
        closed.map_err(|error| self.error(error))
    }

    async fn observe(&self, change: Change) -> Result<(), Failure> {
        let (kept_bytes, kept_lines) = self.terminal.kept();
        let state = TerminalChanged {
            id: self.id.clone(),
            owner: self.context.session_id().to_owned(),
            mode: self.mode,
            change,
            kept_bytes,
            kept_lines,
            max_bytes: self.config.terminal.scrollback_max_bytes.get(),
            max_lines: self.config.terminal.scrollback_lines.get(),
        };
        self.context.observe(&state).await
    }

    fn notes(&self, wait: Wait) -> String {
        format!("[wait: {}]\n[session: {}]", reason(wait), self.state())
    }

    fn state(&self) -> String {
        match self.terminal.exit() {
            None => "running".to_owned(),
            Some(Exit::Code(code)) => format!("exited code={code} signal=null"),
            Some(Exit::Signal(signal)) => format!("exited code=null signal={}", signal_name(signal)),
            Some(Exit::Unknown) => "exited code=null signal=null".to_owned(),
        }
    }

    fn error(&self, cause: impl Display) -> ToolError {
        ToolError::failed(format!("terminal {}: {cause}", self.id))
    }
}

fn reason(wait: Wait) -> &'static str {
    match wait {
        Wait::SessionExit => "session_exit",
        Wait::StdinRead => "stdin_read",
        Wait::InferredIdle => "inferred_idle",
        Wait::Timeout => "timeout",
        Wait::Cancelled => "interrupted",
    }
}

fn show(excerpt: &Excerpt) -> Report {
    let mut report = Report::default();
    report.add(&excerpt.text).add_if(excerpt.cut, TRUNCATED);
    report
}
