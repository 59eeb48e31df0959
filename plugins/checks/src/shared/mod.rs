//! What several checks have in common.

mod call;
mod life;
mod span;

use std::{borrow::Cow, collections::HashSet};

pub(crate) use call::{Answer, Call};
pub(crate) use life::Lives;
use oda_guest::{
    check::{Joined, Observation},
    events::Digest,
};
use serde::Deserialize;
pub(crate) use span::{Span, Step, Turn};

use crate::Verdict;

/// Returns the formatted finding unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($finding:tt)+) => {
        if !$condition {
            return Err(format!($($finding)+));
        }
    };
}
pub(crate) use ensure;

/// Whether the check missed the session's first events, and so must excuse what they could explain.
pub(crate) fn is_late(joined: Joined<'_>) -> bool {
    joined.at > 0
}

/// Compares the ids in a part's live state, if it is shown, with those that the check counts as open.
/// A check that joined late cannot have counted them all.
pub(crate) fn compare_live_ids<'a>(
    observation: &Observation,
    what: &str,
    open: impl Iterator<Item = &'a String>,
    is_late: bool,
) -> Verdict {
    let Some(mut live) = observation.live::<Vec<String>>()? else { return Ok(()) };
    let mut open: Vec<&String> = open.collect();
    live.sort_unstable();
    open.sort_unstable();
    let agree = if is_late { open.iter().all(|id| live.contains(id)) } else { live.iter().eq(open.iter().copied()) };
    ensure!(agree, "the live {what} are {live:?}, but the recorded ones are {open:?}");
    Ok(())
}

/// Requires each of `names` to be non-empty and unlike the others.
pub(crate) fn require_distinct<'a>(what: &str, names: impl IntoIterator<Item = &'a String>) -> Verdict {
    let mut seen = HashSet::new();
    for name in names {
        ensure!(!name.is_empty(), "a {what} is empty");
        ensure!(seen.insert(name), "the {what} {name:?} occurs twice");
    }
    Ok(())
}

/// The digest of the text in a `system/message`.
pub(crate) fn system_digest(observation: &Observation) -> Result<Digest, String> {
    #[derive(Deserialize)]
    struct Content<'a> {
        #[serde(borrow)]
        content: Vec<Text<'a>>,
    }
    #[derive(Deserialize)]
    struct Text<'a> {
        #[serde(borrow, default)]
        text: Cow<'a, str>,
    }

    let Carried::<Content> { message } = observation.data()?;
    Ok(Digest::of(&message.content.iter().map(|block| &*block.text).collect::<String>()))
}

/// The message of an event that carries one beside other fields.
#[derive(Deserialize)]
pub(crate) struct Carried<M> {
    pub(crate) message: M,
}
