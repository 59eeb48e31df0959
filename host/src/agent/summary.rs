//! Asking the model for a summary of its own conversation.
//!
//! The span goes as one plain transcript, so the request needs no tools, pairs no calls and replays no
//! signatures, and it can be cut to fit any window.

use oda_events::{
    Block, Digest, Failure, Message, Role, Source, Usage, adapter::AdapterSettings, code, source, text_of, to_json,
};

use super::{
    compaction::Room,
    turn::{Ended, Turn},
};
use crate::{
    model::{Conversation, Finished, Reply, Setback},
    session::{BYTES_PER_TOKEN, Entry, estimate_tokens, new_id},
    tools::clip,
};

const SYSTEM: &str = "You summarise a coding agent's conversation, so that it can go on with only your summary.";
const TASK: &str = "\
Summarise the transcript above. Keep the user's requests and constraints, in their own words where that matters; what \
was done and found, with exact paths, names, commands and errors; decisions; the ids of jobs, terminals and sub-agents \
still in use; and what remains to do. Write only the summary, in at most";
/// How often the transcript is halved for a provider that finds it too long.
const MAX_HALVINGS: u32 = 3;

impl Turn<'_> {
    /// The outer error ends the turn; after the inner one it may go on without a summary.
    pub(super) async fn summarise(
        &self,
        span: &[Entry],
        room: Room,
    ) -> Result<Result<(String, Option<Usage>), Failure>, Ended> {
        let (budget, settings) = (&self.agent.manner.budget, &self.agent.agents.config.retry);
        let parts: Vec<String> =
            span.iter().filter_map(Entry::message).filter_map(|message| transcribe(&message)).collect();
        let mut max_bytes = (room.threshold * BYTES_PER_TOKEN) as usize;
        let (mut retry, mut halvings) = (0, 0);
        loop {
            budget.check_tokens()?;
            let transcript = fit(&parts, max_bytes);
            let setback = match self.ask_for_summary(&transcript, room).await? {
                Ok(Finished { content, usage, cut_off, .. }) => {
                    budget.spend(usage.map_or(transcript.len() as u64 / BYTES_PER_TOKEN, |usage| usage.total()));
                    let half = (room.summary_tokens() * BYTES_PER_TOKEN / 2) as usize;
                    return Ok(match text_of(&content).trim() {
                        "" => Err(Failure::new(code::EMPTY_RESPONSE, "the model's summary was empty")),
                        // Reasoning has used up the cap, and a stub must not stand in for the conversation.
                        text if cut_off
                            && estimate_tokens(text) < self.summary_cap(room).min(room.summary_tokens()) / 4 =>
                        {
                            Err(Failure::new(code::EMPTY_RESPONSE, "the model's summary was cut off"))
                        }
                        text => Ok((clip(text, half, half, |_| "[...]".to_owned()), usage)),
                    });
                }
                Err(setback) => setback,
            };
            if setback.failure.code == code::CONTEXT_WINDOW_EXCEEDED && halvings < MAX_HALVINGS {
                (max_bytes, halvings) = (transcript.len() / 2, halvings + 1);
                continue;
            }
            retry += 1;
            match setback.delay(retry, settings) {
                Ok(delay) => self.stop.unless(tokio::time::sleep(delay)).await?,
                Err(failure) => return Ok(Err(failure)),
            }
        }
    }

    /// Reasoning counts against the cap too, so it is well above the summary's own length, unless the route's is lower.
    fn summary_cap(&self, room: Room) -> u64 {
        let cap = (room.summary_tokens() * 4).min(room.threshold / 4).max(256);
        self.model.route().max_tokens.map_or(cap, |own| own.min(cap))
    }

    async fn ask_for_summary(&self, transcript: &str, room: Room) -> Result<Result<Finished, Setback>, Ended> {
        let words = room.summary_tokens() / 2;
        let text = format!("<transcript>\n{transcript}\n</transcript>\n\n{TASK} {words} words.");
        let message =
            to_json(&Message::new(new_id(), Role::User, vec![Block::Text { text }], Source::new(source::USER)));
        let settings = self.model.settings(self.agent.session.id(), SYSTEM, Vec::new());
        let settings = AdapterSettings { max_tokens: Some(self.summary_cap(room)), ..settings };

        let prepare = async {
            let mut conversation =
                Conversation::start(self.adapter.clone(), &self.model, Digest::default(), &settings).await?;
            conversation.prepare(0, &[&message]).await.map(|()| conversation)
        };
        match self.stop.unless(prepare).await? {
            Ok(mut conversation) => self.stream(&mut conversation, &new_id(), &mut Reply::default(), &|_, _| {}).await,
            Err(failure) => Ok(Err(failure.into())),
        }
    }
}

/// None for a briefing, which the model gets again in full.
fn transcribe(message: &Message) -> Option<String> {
    let speaker = match (message.role, message.source.kind.as_str()) {
        (_, source::RUNTIME_CONTEXT | source::AGENT_INSTRUCTIONS | source::SKILL_CATALOG) => return None,
        (_, source::COMPACT_CHECKPOINT) => "earlier summary",
        (Role::Assistant, _) => "agent",
        (Role::Tool, _) => "tool result",
        (Role::User | Role::System, _) => "user",
    };
    let blocks = message.content.iter().filter_map(|block| match block {
        Block::Text { text } => Some(text.clone()),
        Block::ToolCall(call) => Some(format!("calls {} {}", call.name, call.arguments)),
        Block::Image { .. } => Some("(an image)".to_owned()),
        Block::Reasoning { .. } | Block::Unknown => None,
    });
    Some(format!("[{speaker}]\n{}", blocks.collect::<Vec<_>>().join("\n")))
}

/// Joins `parts` in about `max_bytes`. The longest are cut first, so that short messages, which requests
/// usually are, stay whole.
fn fit(parts: &[String], max_bytes: usize) -> String {
    const MIN_PART_BYTES: usize = 400;
    let mut lengths: Vec<usize> = parts.iter().map(String::len).collect();
    lengths.sort_unstable();
    let (mut left, mut limit) = (max_bytes, max_bytes);
    for (position, &length) in lengths.iter().enumerate() {
        let even_share = left / (lengths.len() - position);
        if length > even_share {
            limit = even_share.max(MIN_PART_BYTES);
            break;
        }
        left -= length;
    }
    let cut = |text: &str, limit: usize| clip(text, limit / 2, limit / 2, |_| "[...]".to_owned());
    cut(&parts.iter().map(|part| cut(part, limit)).collect::<Vec<_>>().join("\n\n"), max_bytes + max_bytes / 32)
}
