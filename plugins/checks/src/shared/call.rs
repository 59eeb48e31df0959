//! Tool calls and their results, without their text.

use std::borrow::Cow;

use oda_guest::events::event::ToolFault;
use serde::Deserialize;

use super::Step;

/// A `tool/call`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Call<'a> {
    turn: u32,
    step: u32,
    #[serde(borrow)]
    pub(crate) call_id: Cow<'a, str>,
    #[serde(borrow)]
    pub(crate) name: Cow<'a, str>,
}

impl Call<'_> {
    pub(crate) fn step(&self) -> Step {
        Step { turn: self.turn, step: self.step }
    }
}

/// A `tool/result`.
#[derive(Deserialize)]
pub(crate) struct Answer<'a> {
    turn: u32,
    step: u32,
    #[serde(borrow)]
    message: Message<'a>,
    pub(crate) error: Option<ToolFault>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    #[serde(borrow)]
    tool_call_id: Cow<'a, str>,
    #[serde(default)]
    is_error: bool,
    #[serde(borrow)]
    source: Source<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source<'a> {
    #[serde(borrow)]
    call_id: Cow<'a, str>,
}

impl Answer<'_> {
    pub(crate) fn step(&self) -> Step {
        Step { turn: self.turn, step: self.step }
    }

    /// The call that the model is told this answers.
    pub(crate) fn call_id(&self) -> &str {
        &self.message.tool_call_id
    }

    /// The call that it came from.
    pub(crate) fn source_call_id(&self) -> &str {
        &self.message.source.call_id
    }

    pub(crate) fn is_error(&self) -> bool {
        self.message.is_error
    }

    pub(crate) fn has_code(&self, code: &str) -> bool {
        self.error.as_ref().is_some_and(|error| error.code == code)
    }
}
