//! Joins one profile component to the process's streams, its signals, the HTTP listener and the agents.
//!
//! Whatever happens is put in the [mailbox](mailbox::Mailbox), the profile is given each batch, and its
//! actions are carried out in order. This module is the only writer of protocol frames, and knows no
//! wire format.

mod commands;
pub mod console;
mod flow;
mod listener;
mod mailbox;
mod pager;
mod stdin;
mod stdout;
mod turnstile;

use std::{io, mem::ManuallyDrop, pin::pin, rc::Rc, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use oda_events::{
    Failure,
    profile::{Notice, Start},
    to_json,
};
use tokio::{
    signal::unix::{SignalKind, signal},
    task::spawn_local,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use self::{commands::Commands, mailbox::Mailbox, stdout::Stdout};
use crate::{
    agent::Agents,
    config::Config,
    plugin::{
        Deployment, Plugin,
        profile::{Action, Framing, Input, Profile, Style},
    },
};

/// How long the profile has to exit once it should, and then how long the host has to clean up. Clients
/// are promised 5 s in all.
const PROFILE_GRACE: Duration = Duration::from_secs(4);
const HOST_GRACE: Duration = Duration::from_millis(800);

struct Server {
    profile: Profile,
    mailbox: Rc<Mailbox>,
    commands: Rc<Commands>,
    stdout: Stdout,
    framing: Option<Framing>,
    /// Fires on a signal, or when the client has gone.
    leaving: CancellationToken,
}

/// Serves `profile`, an instance of `plugin`, until it exits. Says whether it succeeded.
pub async fn serve(
    plugin: Arc<Plugin>,
    profile: Profile,
    start: Start,
    config: Rc<Config>,
    deployment: Deployment,
) -> Result<bool> {
    let (mailbox, leaving) = (Rc::new(Mailbox::default()), CancellationToken::new());
    mailbox.notice(&Notice::Started(Box::new(start)));
    let commands = Commands::new(plugin, Agents::new(config, deployment, mailbox.clone()), mailbox.clone());
    watch_signals(&commands, &mailbox, &leaving).context("cannot watch for signals")?;
    let stdout = Stdout::start(&mailbox, &leaving).context("cannot use standard output")?;
    // The process ends with this function, which is quicker than unmapping each instance.
    let server =
        &mut *ManuallyDrop::new(Server { profile, mailbox, commands, stdout, framing: None, leaving: leaving.clone() });

    let mut overdue = pin!(async {
        leaving.cancelled().await;
        sleep(PROFILE_GRACE).await;
    });
    let (outcome, is_overdue) = tokio::select! {
        outcome = server.run() => (outcome, false),
        () = &mut overdue => (Ok(false), true),
    };
    console::clear();
    server.mailbox.close();

    let mut finish = pin!(async {
        server.commands.shut_down().await;
        server.stdout.finish().await
    });
    let written = tokio::select! {
        biased;
        written = &mut finish => written,
        () = &mut overdue, if !is_overdue => timeout(HOST_GRACE, finish).await.unwrap_or(Err(io::ErrorKind::TimedOut.into())),
        () = sleep(HOST_GRACE), if is_overdue => Err(io::ErrorKind::TimedOut.into()),
    };
    // A client that has gone is a clean end. An answer that nobody could be given is not.
    if server.framing == Some(Framing::Lines) {
        return outcome.map(|success| success || is_overdue);
    }
    written.context("cannot write to standard output").and(outcome)
}

/// Lets `profile` put a refusal of its command line, or of the configuration, into its own protocol.
pub async fn refuse(mut profile: Profile, arguments: Vec<String>, failure: Failure) {
    let notice = Input::Notice(to_json(&Notice::Refused { arguments, failure }));
    for action in profile.handle(&[notice]).await.unwrap_or_default() {
        if let Action::Write(frame) = action {
            // The failure is reported on stderr either way.
            let _ = io::Write::write_all(&mut io::stdout(), (console::printable(&frame) + "\n").as_bytes());
        }
    }
}

impl Server {
    async fn run(&mut self) -> Result<bool> {
        loop {
            let inputs = self.mailbox.take().await;
            let actions = self.profile.handle(&inputs).await?;
            drop(inputs);
            for action in actions {
                match action {
                    Action::Read(framing) => self.read(framing)?,
                    Action::Write(frame) => self.stdout.write(frame),
                    Action::Show((style, text)) => show(style, &text),
                    Action::Command((ticket, command)) => self.commands.start(ticket, &command),
                    Action::Exit(result) => return Ok(result.is_ok()),
                }
            }
            self.stdout.flush();
        }
    }

    fn read(&mut self, framing: Framing) -> Result<()> {
        if self.framing.replace(framing).is_none() {
            stdin::start(framing, &self.mailbox, &self.leaving).context("cannot read standard input")?;
        }
        Ok(())
    }
}

fn show(style: Style, text: &str) {
    match style {
        Style::Diagnostic => console::diagnostic(text),
        Style::Aside => console::aside(text),
        Style::Activity => console::activity(text),
        Style::Spinner => console::spinner(text),
    }
}

fn watch_signals(commands: &Rc<Commands>, mailbox: &Rc<Mailbox>, leaving: &CancellationToken) -> io::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (commands, mailbox, leaving) = (commands.clone(), mailbox.clone(), leaving.clone());
    spawn_local(async move {
        loop {
            let name = tokio::select! {
                _ = interrupt.recv() => "SIGINT",
                _ = terminate.recv() => "SIGTERM",
            };
            commands.is_signalled.set(true);
            mailbox.notice(&Notice::Signal { name: name.to_owned() });
            leaving.cancel();
        }
    });
    Ok(())
}
