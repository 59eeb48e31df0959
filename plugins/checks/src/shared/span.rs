//! Which turn or step the log has open.

use std::fmt;

use oda_guest::check::Joined;
use serde::Deserialize;

use super::is_late;
use crate::Verdict;

/// The turn or the step that is open.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Span<T> {
    /// The check joined late, and has seen none start or end.
    Unknown,
    Closed,
    Open(T),
}

impl<T: Place> Span<T> {
    pub(crate) fn new(joined: Joined<'_>) -> Self {
        if is_late(joined) { Self::Unknown } else { Self::Closed }
    }

    /// Requires that one is open.
    pub(crate) fn require_open(self, kind: &str) -> Verdict {
        match self {
            Self::Closed => Err(format!("{kind} lies outside any {}", T::NOUN)),
            Self::Unknown | Self::Open(_) => Ok(()),
        }
    }

    /// Requires that `named` is the open one.
    pub(crate) fn require(self, kind: &str, named: T) -> Verdict {
        match self {
            Self::Closed => Err(format!("{kind} names {named}, but no {} is open", T::NOUN)),
            Self::Open(open) if open != named => Err(format!("{kind} names {named}, but {open} is open")),
            Self::Unknown | Self::Open(_) => Ok(()),
        }
    }

    /// Requires that none is open.
    pub(crate) fn require_closed(self, what: &str) -> Verdict {
        match self {
            Self::Open(open) => Err(format!("{what} comes while {open} is open")),
            Self::Unknown | Self::Closed => Ok(()),
        }
    }
}

/// A turn or a step.
pub(crate) trait Place: Copy + PartialEq + fmt::Display {
    const NOUN: &str;
}

/// The turn that an event names.
#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(crate) struct Turn {
    pub(crate) turn: u32,
}

impl Place for Turn {
    const NOUN: &str = "turn";
}

impl fmt::Display for Turn {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "turn {}", self.turn)
    }
}

/// The step that an event names.
#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(crate) struct Step {
    pub(crate) turn: u32,
    pub(crate) step: u32,
}

impl Place for Step {
    const NOUN: &str = "step";
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "step {} of turn {}", self.step, self.turn)
    }
}
