//! What the test components share: the ways to misbehave, and a check. The components are in `examples/`.

use std::{
    hint::black_box,
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::Duration,
};

use oda_guest::{
    check::{Check, Joined, Observation},
    events::{Kind, event::UserMessage},
};

/// Does what `act` names, and returns a text if it returns at all. Any other word does nothing.
pub fn misbehave(act: &str) -> Option<String> {
    match act {
        "loop" => loop {
            black_box(());
        },
        "sleep" => thread::sleep(Duration::from_secs(3600)),
        "trap" => panic!("trapped on request"),
        "overflow" => _ = recurse(0),
        "hoard" => loop {
            black_box(Vec::<u8>::with_capacity(16 << 20).leak());
        },
        "flood" => loop {
            println!("{}", "flood ".repeat(1000));
        },
        "gigabyte" => return Some("x".repeat(1 << 30)),
        _ => {}
    }
    None
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}

/// Acts on prompts of the form `check ACT`, where `check object` gives a finding.
///
/// Installed as `install-ACT` it acts while it installs, and as `muddled` it mixes sessions up.
pub struct Obedient {
    is_muddled: bool,
    joined_at: u64,
}

/// How many prompts this instance has seen, and the seq of the last, in any session.
static PROMPTS: AtomicU64 = AtomicU64::new(0);
static LAST_SEQ: AtomicU64 = AtomicU64::new(0);

impl Check for Obedient {
    fn install(part: &str) -> Result<Vec<&'static str>, String> {
        match part.strip_prefix("install-") {
            Some("refuse") => Err("refused on request".to_owned()),
            act => act.and_then(misbehave).map_or(Ok(vec![UserMessage::KIND]), Err),
        }
    }

    fn open(joined: Joined<'_>) -> Self {
        Self { is_muddled: joined.part == "muddled", joined_at: joined.at }
    }

    fn observe(&mut self, observation: &Observation) -> Result<(), String> {
        let seq = observation.seq().unwrap_or_default();
        if self.is_muddled && LAST_SEQ.swap(seq, Ordering::Relaxed) >= seq {
            return Err("seq went backwards".to_owned());
        }
        let UserMessage(message) = observation.data()?;
        let text = message.text();
        let Some(act) = text.strip_prefix("check ") else { return Ok(()) };
        let count = PROMPTS.fetch_add(1, Ordering::Relaxed) + 1;
        match act {
            "object" => {
                Err(format!("objection to prompt {count} of this instance, which joined at {}", self.joined_at))
            }
            _ => misbehave(act).map_or(Ok(()), Err),
        }
    }
}
