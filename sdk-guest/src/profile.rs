//! The `profile` world: speak a protocol to Oda's user.

use std::{collections::HashMap, marker::PhantomData, mem};

use oda_events::{
    Failure, Kind, code,
    command::{Command, Envelope},
    event::Event,
    profile::{Manifest, Notice, Start},
    to_json,
};
use serde::de::DeserializeOwned;
pub use wit::{Framing, Style};

use crate::bindings::{Slot, profile::exports::oda::plugin::protocol as wit};

/// A protocol, as a state machine. Each method takes one input and acts through the [`Host`].
#[expect(unused_variables, reason = "the names document the methods that do nothing by default")]
pub trait Profile: Sized + 'static {
    /// The help, options and defaults of the profile registered under `name`.
    fn describe(name: &str) -> Manifest;

    /// The process has started. Returns none if the profile has nothing more to do and has called
    /// [`Host::exit`].
    fn start(start: Start, host: &mut Host<Self>) -> Option<Self>;

    /// The command line or the configuration was refused. The host prints the failure and exits.
    fn refused(arguments: &[String], failure: &Failure, host: &mut Host<Self>) {}

    /// A frame of standard input, once [`Host::read`] has asked for them.
    fn frame(&mut self, frame: Vec<u8>, host: &mut Host<Self>) {}

    /// An event has entered a session's log.
    fn event(&mut self, event: &Report, host: &mut Host<Self>) {}

    /// A live update about a session.
    fn update(&mut self, update: &Report, host: &mut Host<Self>) {}

    /// News about the process. By default a signal or a disconnection ends it cleanly.
    fn notice(&mut self, notice: Notice, host: &mut Host<Self>) {
        if matches!(notice, Notice::Disconnected | Notice::Signal { .. }) {
            host.exit(Ok(()));
        }
    }
}

/// An event or an update.
#[derive(Debug)]
pub struct Report(wit::Report);

impl Report {
    /// The session that it concerns.
    pub fn session(&self) -> &str {
        &self.0.session
    }

    /// The event's type, or the update's kind.
    pub fn kind(&self) -> &str {
        &self.0.kind
    }

    /// The whole event or update as JSON text, ready to pass on.
    pub fn json(&self) -> &str {
        &self.0.body
    }

    /// The payload, if this is an event of `T`'s kind.
    pub fn event<T: Kind + DeserializeOwned>(&self) -> Option<T> {
        (self.kind() == T::KIND).then(|| serde_json::from_str::<Event<T>>(self.json()).ok())?.map(|event| event.data)
    }

    /// The payload, if this is an update of `T`'s kind.
    pub fn update<T: Kind + DeserializeOwned>(&self) -> Option<T> {
        (self.kind() == T::KIND).then(|| serde_json::from_str(self.json()).ok())?
    }
}

type Continuation<P> = Box<dyn FnOnce(&mut P, Result<String, String>, &mut Host<P>)>;

/// What a profile can do. The host carries the actions out in order, once the batch of inputs is handled.
pub struct Host<P> {
    pub(crate) actions: Vec<wit::Action>,
    waiting: HashMap<u64, Continuation<P>>,
    next_ticket: u64,
}

impl<P> Host<P> {
    pub(crate) fn new() -> Self {
        Self { actions: Vec::new(), waiting: HashMap::new(), next_ticket: 0 }
    }

    /// Starts reading standard input.
    pub fn read(&mut self, framing: Framing) {
        self.actions.push(wit::Action::Read(framing));
    }

    /// Writes a frame and a newline to standard output.
    pub fn write(&mut self, frame: impl Into<String>) {
        self.actions.push(wit::Action::Write(frame.into()));
    }

    /// Shows text on standard error.
    pub fn show(&mut self, style: Style, text: impl Into<String>) {
        self.actions.push(wit::Action::Show((style, text.into())));
    }

    /// Closes every session and ends the process: with code 0 for `Ok`, otherwise 1.
    pub fn exit(&mut self, result: Result<(), ()>) {
        self.actions.push(wit::Action::Exit(result));
    }

    /// Sends a command, and calls `then` with its reply.
    pub fn ask<C: Command>(
        &mut self,
        command: C,
        then: impl FnOnce(&mut P, Result<C::Reply, Failure>, &mut Self) + 'static,
    ) {
        let ticket = self.send(&command);
        let continuation = |profile: &mut P, reply: Result<String, String>, host: &mut Self| {
            let reply = match reply {
                Ok(json) => parse_reply(&json),
                Err(json) => parse_reply(&json).and_then(Err),
            };
            then(profile, reply, host);
        };
        self.waiting.insert(ticket, Box::new(continuation));
    }

    /// Sends a command whose reply does not matter.
    pub fn tell(&mut self, command: impl Command) {
        self.send(&command);
    }

    fn send<C: Command>(&mut self, data: &C) -> u64 {
        self.next_ticket += 1;
        let envelope = to_json(&Envelope { kind: C::KIND.to_owned(), data });
        self.actions.push(wit::Action::Command((self.next_ticket, envelope)));
        self.next_ticket
    }
}

fn parse_reply<T: DeserializeOwned>(json: &str) -> Result<T, Failure> {
    serde_json::from_str(json).map_err(|error| Failure::new(code::UNKNOWN, format!("unreadable reply: {error}")))
}

/// Exports a [`Profile`](crate::profile::Profile) from the component.
#[macro_export]
macro_rules! export_profile {
    ($profile:ty) => {
        $crate::export_world!(profile, export_profile_bindings, $profile);
    };
}

#[doc(hidden)]
pub struct Glue<P>(PhantomData<P>);

struct Running<P> {
    profile: Option<P>,
    host: Host<P>,
}

thread_local!(static STATE: Slot = const { Slot::new() });

impl<P: Profile> wit::Guest for Glue<P> {
    fn describe(name: String) -> String {
        let host = Host::<P>::new();
        STATE.with(|slot| slot.set(Running { profile: None, host }));
        to_json(&P::describe(&name))
    }

    fn handle(inputs: Vec<wit::Input>) -> Vec<wit::Action> {
        STATE.with(|slot| {
            slot.with(|running: &mut Running<P>| {
                inputs.into_iter().for_each(|input| running.take(input));
                mem::take(&mut running.host.actions)
            })
        })
    }
}

impl<P: Profile> Running<P> {
    fn take(&mut self, input: wit::Input) {
        let host = &mut self.host;
        match (input, &mut self.profile) {
            (wit::Input::Notice(json), profile) => match (serde_json::from_str(&json), profile) {
                (Ok(Notice::Started(start)), profile) => *profile = P::start(*start, host),
                (Ok(Notice::Refused { arguments, failure }), _) => P::refused(&arguments, &failure, host),
                (Ok(notice), Some(profile)) => profile.notice(notice, host),
                _ => {}
            },
            (_, None) => {}
            (wit::Input::Frame(frame), Some(profile)) => profile.frame(frame, host),
            (wit::Input::Event(event), Some(profile)) => profile.event(&Report(event), host),
            (wit::Input::Update(update), Some(profile)) => profile.update(&Report(update), host),
            (wit::Input::Reply((ticket, reply)), Some(profile)) => {
                if let Some(continuation) = host.waiting.remove(&ticket) {
                    continuation(profile, reply, host);
                }
            }
        }
    }
}
