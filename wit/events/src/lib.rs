//! The JSON that crosses the boundary between Oda's host and its components.
//!
//! The WIT package `oda:plugin` types what is small and settled. Whatever will grow travels as JSON
//! in the shapes defined here, which host and guests share. Readers ignore kinds and fields that they
//! do not know, so adding one breaks no compiled plugin.
//!
//! | Module | Used by |
//! |---|---|
//! | the crate root | everyone: messages, failures, access modes |
//! | [`event`] | the session log, profiles and checks |
//! | [`adapter`] | adapters |
//! | [`profile`], [`command`], [`update`] | profiles |
//! | [`observation`] | checks |
//! | [`tool`] | tools |

pub mod adapter;
pub mod command;
pub mod event;
pub mod observation;
pub mod profile;
pub mod tool;
pub mod update;

mod digest;
mod failure;
mod message;
mod mode;

pub use digest::Digest;
pub use failure::{Failure, code};
pub use message::{Block, Image, Message, Replay, Role, Source, ToolCall, Usage, source, text_of};
pub use mode::Mode;

/// Writes one of this crate's types, or any other plain data, as JSON text.
///
/// # Panics
/// If `value` has a map whose keys are not strings, which none of this crate's types has.
pub fn to_json<T: serde::Serialize + ?Sized>(value: &T) -> String {
    serde_json::to_string(value).expect("plain data is valid JSON")
}

/// A payload that travels under a fixed kind: an event's type, an update's or an observation's kind.
pub trait Kind {
    /// The name on the wire.
    const KIND: &'static str;
}

/// Implements [`Kind`] for each `Type = "kind"`.
macro_rules! kinds {
    ($($payload:ty = $kind:literal,)*) => {
        $(impl $crate::Kind for $payload {
            const KIND: &'static str = $kind;
        })*
    };
}
pub(crate) use kinds;

pub(crate) fn is_false(value: &bool) -> bool {
    !value
}
