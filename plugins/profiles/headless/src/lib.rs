//! The `headless` profile, which `oda run` starts: it answers one task, then exits.

mod bounds;
mod manifest;
mod progress;
mod request;
mod run;
mod stream;
mod watch;

use std::mem;

use oda_guest::{
    events::{
        Failure, code,
        command::{OpenSession, SessionInfo},
        profile::{Manifest, Notice, Start},
    },
    export_profile,
    profile::{Framing, Profile, Report, Style},
};

use crate::{progress::Progress, request::Task, run::Run};

export_profile!(Headless);

type Host = oda_guest::profile::Host<Headless>;

struct Headless {
    audience: Audience,
    phase: Phase,
}

/// Who reads the output.
#[derive(Clone, Copy)]
struct Audience {
    /// Standard output carries the event stream, in place of the answer.
    wants_json: bool,
    /// A person watches standard error.
    is_watching: bool,
}

enum Phase {
    /// The task is on its way from standard input.
    Reading(Box<OpenSession>),
    /// The turn may begin before the host has said which session is ours, so what happens is kept.
    Opening {
        early: Vec<(String, Progress)>,
        signal: Option<String>,
    },
    Running(Box<Run>),
    Over,
}

impl Profile for Headless {
    fn describe(_name: &str) -> Manifest {
        manifest::manifest()
    }

    fn start(start: Start, host: &mut Host) -> Option<Self> {
        let wants_json = start.options.contains_key(manifest::JSON);
        let audience = Audience { wants_json, is_watching: start.stderr_is_terminal };
        let mut profile = Self { audience, phase: Phase::Over };
        match request::session(&start).and_then(|session| Ok((session, Task::of(&start)?))) {
            Ok((session, Task::Words(text))) => profile.open(session, Ok(text), host),
            Ok((session, Task::Stdin)) => {
                profile.phase = Phase::Reading(Box::new(session));
                host.read(Framing::Whole);
            }
            Err(failure) => profile.refuse(&failure, host),
        }
        Some(profile)
    }

    fn refused(arguments: &[String], failure: &Failure, host: &mut Host) {
        let mut options = arguments.iter().take_while(|argument| *argument != "--");
        if options.any(|option| option.strip_prefix("--") == Some(manifest::JSON)) {
            host.write(stream::error(failure));
        }
    }

    fn frame(&mut self, frame: Vec<u8>, host: &mut Host) {
        if let Phase::Reading(session) = &mut self.phase {
            let session = mem::take(&mut **session);
            self.open(session, request::decode(frame), host);
        }
    }

    fn event(&mut self, event: &Report, host: &mut Host) {
        if let Some(progress) = Progress::of_event(event) {
            self.advance(event.session(), progress, host);
        }
    }

    fn update(&mut self, update: &Report, host: &mut Host) {
        if let Some(progress) = Progress::of_update(update) {
            self.advance(update.session(), progress, host);
        }
    }

    fn notice(&mut self, notice: Notice, host: &mut Host) {
        match notice {
            Notice::Signal { name } => self.stop(format!("stopped by {name}"), host),
            Notice::Disconnected => self.stop("stopped because standard output was closed".to_owned(), host),
            Notice::FrameTooLong { limit } => {
                let fault = format!("the task is larger than {} MiB; put it in a file and name that", limit >> 20);
                self.refuse(&Failure::new(code::INVALID_ARGUMENT, fault), host);
            }
            _ => {}
        }
    }
}

impl Headless {
    fn open(&mut self, session: OpenSession, task: Result<String, Failure>, host: &mut Host) {
        match task.and_then(request::prompt) {
            Ok(prompt) => {
                self.phase = Phase::Opening { early: Vec::new(), signal: None };
                host.ask(OpenSession { prompt: Some(prompt), ..session }, Self::opened);
            }
            Err(failure) => self.refuse(&failure, host),
        }
    }

    fn opened(&mut self, reply: Result<SessionInfo, Failure>, host: &mut Host) {
        let Phase::Opening { early, signal } = mem::replace(&mut self.phase, Phase::Over) else { return };
        match reply {
            Ok(session) => self.phase = Phase::Running(Box::new(Run::begin(session, self.audience, host))),
            Err(failure) => self.refuse(&request::with_remedy(failure), host),
        }
        if let Some(cause) = signal {
            self.stop(cause, host);
        }
        for (session, progress) in early {
            self.advance(&session, progress, host);
        }
    }

    fn advance(&mut self, session: &str, progress: Progress, host: &mut Host) {
        match &mut self.phase {
            Phase::Opening { early, .. } => early.push((session.to_owned(), progress)),
            Phase::Running(run) => {
                if run.advance(session, progress, host).is_break() {
                    self.phase = Phase::Over;
                }
            }
            Phase::Reading(_) | Phase::Over => {}
        }
    }

    fn stop(&mut self, cause: String, host: &mut Host) {
        match &mut self.phase {
            Phase::Running(run) => run.cancel(cause, host),
            // The session exists, so its id is about to arrive.
            Phase::Opening { early, signal } if !early.is_empty() => *signal = Some(cause),
            Phase::Opening { .. } | Phase::Reading(_) => self.refuse(&Failure::new(code::UNKNOWN, cause), host),
            Phase::Over => {}
        }
    }

    /// Ends the process before a run has started.
    fn refuse(&mut self, failure: &Failure, host: &mut Host) {
        self.phase = Phase::Over;
        if self.audience.wants_json {
            host.write(stream::error(failure));
        }
        // These two could as well have ended a turn, so they read the same here.
        let is_coded = [code::INVARIANT, code::MISSING_CREDENTIAL].contains(&failure.code.as_str());
        host.show(Style::Diagnostic, if is_coded { failure.to_string() } else { failure.message.clone() });
        host.exit(Err(()));
    }
}
