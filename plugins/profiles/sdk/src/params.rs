//! What clients send.

use std::num::NonZeroU64;

use oda_guest::events::{
    Block, Image,
    command::Prompt,
    event::{ApprovalOutcome, Route},
};
use serde::Deserialize;
use serde_json::value::RawValue;

/// The params of `initialize`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Handshake {
    pub cwd: String,
    pub provider: String,
    pub model: String,
    pub reasoning_effort: Option<String>,
    pub max_tokens: Option<NonZeroU64>,
    pub stream: Option<bool>,
    pub approvals: Option<bool>,
}

impl Handshake {
    pub fn route(&self) -> Route {
        Route {
            provider: self.provider.clone(),
            model: self.model.clone(),
            max_tokens: self.max_tokens.map(NonZeroU64::get),
            reasoning_effort: self.reasoning_effort.clone(),
        }
    }
}

/// The params of the methods that only name a session.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionParams {
    pub session_id: String,
}

/// The params of `session/prompt`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PromptParams {
    session_id: String,
    content_blocks: Vec<ContentBlock>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum ContentBlock {
    Text { text: String },
    Image(Image),
}

impl PromptParams {
    /// The session's id, and the prompt.
    pub fn into_parts(self) -> (String, Prompt) {
        let content = self.content_blocks.into_iter().map(|block| match block {
            ContentBlock::Text { text } => Block::Text { text },
            ContentBlock::Image(attachment) => Block::Image { attachment },
        });
        (self.session_id, Prompt { content: content.collect(), source: None })
    }
}

/// Reads the answer to `approval/request`. An option that was never offered is a rejection.
pub fn approval_outcome(result: &RawValue) -> Option<ApprovalOutcome> {
    let result: serde_json::Value = serde_json::from_str(result.get()).ok()?;
    let is_allowed = result.get("optionId")?.as_str()? == "allow-once";
    Some(if is_allowed { ApprovalOutcome::AllowedOnce } else { ApprovalOutcome::Rejected })
}
