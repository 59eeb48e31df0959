//! A check that refuses every reply, once it has streamed.

use oda_guest::{
    check::{Check, Joined, Observation},
    events::{Kind, event::AssistantMessage},
};

oda_guest::export_check!(Censor);

struct Censor;

impl Check for Censor {
    fn install(_: &str) -> Result<Vec<&'static str>, String> {
        Ok(vec![AssistantMessage::KIND])
    }

    fn open(_: Joined<'_>) -> Self {
        Self
    }

    fn observe(&mut self, _: &Observation) -> Result<(), String> {
        Err("no reply may pass".to_owned())
    }
}
