//! Serves the `adapter` world's calls with an [`Adapter`].

use std::marker::PhantomData;

use oda_events::{Digest, Failure, Message, code};
use serde_json::Value;

use super::{
    Adapter, AdapterSettings, Endpoint, Reply,
    body::Body,
    endpoint::{Play, Target},
    response::Response,
    wit,
};
use crate::bindings::Slot;

/// One conversation.
pub(super) struct Driver<A: Adapter> {
    adapter: A,
    settings: AdapterSettings,
    history: Vec<Message>,
    replies: Replies,
    response: Option<Response<A>>,
}

enum Replies {
    Requested(Body),
    Played(Box<Play>),
}

impl<A: Adapter> Driver<A> {
    pub(super) fn configure(settings: AdapterSettings) -> Result<Self, String> {
        let adapter: A =
            serde_path_to_error::deserialize(Value::Object(settings.options.clone())).map_err(|error| {
                let place: String = error.path().iter().map(|segment| format!(".{segment}")).collect();
                format!("options{}: {}", place.replace(".[", "["), error.inner())
            })?;
        let replies = match adapter.endpoint(&settings)? {
            Endpoint(Target::Provider(post)) => Replies::Requested(Body::new(post, &settings)),
            Endpoint(Target::Local(play)) => Replies::Played(play),
        };
        Ok(Self { adapter, settings, history: Vec::new(), replies, response: None })
    }

    pub(super) fn prepare(&mut self, keep: usize, append: Vec<String>) -> wit::Plan {
        self.response = None;
        let mut reply = Reply::new(A::FORMAT, Digest::default());
        let played = match (self.update(keep, append), &mut self.replies) {
            (Err(failure), _) => Err(failure),
            (Ok(()), Replies::Played(play)) => play(&self.history, &mut reply),
            (Ok(()), Replies::Requested(body)) => {
                return wit::Plan::Send(body.request(&self.adapter, &self.settings, &self.history));
            }
        };
        match played {
            Ok(()) => reply.finish(),
            Err(failure) => reply.fail(failure),
        }
        wit::Plan::Answer(reply.take_pieces())
    }

    fn update(&mut self, keep: usize, append: Vec<String>) -> Result<(), Failure> {
        if keep > self.history.len() {
            return Err(Failure::new(code::UNKNOWN, "the adapter was told to keep messages that it does not have"));
        }
        self.history.truncate(keep);
        if let Replies::Requested(body) = &mut self.replies {
            body.truncate(keep);
        }
        for json in append {
            let message = serde_json::from_str(&json).map_err(|error| {
                Failure::new(code::UNSUPPORTED_CONTENT, format_args!("the adapter cannot read a message: {error}"))
            })?;
            self.history.push(message);
        }
        Ok(())
    }

    pub(super) fn respond(&mut self, status: u16, headers: &[(String, String)]) {
        let prefix = if let Replies::Requested(body) = &self.replies { body.prefix() } else { Digest::default() };
        self.response = Some(Response::new(&self.settings.provider, status, headers, Reply::new(A::FORMAT, prefix)));
    }

    pub(super) fn decode(&mut self, bytes: &[u8]) -> Vec<wit::Piece> {
        self.response.as_mut().map(|response| response.decode(&self.adapter, bytes)).unwrap_or_default()
    }

    pub(super) fn finish(&mut self) -> Vec<wit::Piece> {
        self.response.take().map(|response| response.finish(&self.adapter)).unwrap_or_default()
    }
}

#[doc(hidden)]
pub struct Glue<A>(PhantomData<A>);

thread_local!(static STATE: Slot = const { Slot::new() });

fn driver<A: Adapter, R>(act: impl FnOnce(&mut Driver<A>) -> R) -> R {
    STATE.with(|slot| slot.with(act))
}

impl<A: Adapter> wit::Guest for Glue<A> {
    fn configure(settings: String) -> Result<(), String> {
        let driver = Driver::<A>::configure(serde_json::from_str(&settings).map_err(|error| error.to_string())?)?;
        STATE.with(|slot| slot.set(driver));
        Ok(())
    }

    fn prepare(keep: u32, append: Vec<String>) -> wit::Plan {
        driver::<A, _>(|driver| driver.prepare(keep as usize, append))
    }

    fn respond(status: u16, headers: Vec<(String, String)>) {
        driver::<A, _>(|driver| driver.respond(status, &headers));
    }

    fn decode(bytes: Vec<u8>) -> Vec<wit::Piece> {
        driver::<A, _>(|driver| driver.decode(&bytes))
    }

    fn finish() -> Vec<wit::Piece> {
        driver(Driver::<A>::finish)
    }
}
