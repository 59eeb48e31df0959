//! Keeping a long conversation within the model's window. Nothing is deleted: shorter messages are
//! logged that stand in for older ones.

use oda_events::{
    Block, Message, Role, Source,
    event::{CompactionEnd, CompactionPruned, CompactionStart, CompactionSummary, SeqRange, UserMessage},
    observation::HistoryCompacted,
    source,
};

use super::turn::{Ended, Turn};
use crate::{
    session::{BYTES_PER_TOKEN, Draft, Entry, State, new_id},
    tools::clip,
};

const PRUNE_ABOVE_BYTES: u64 = 8_192;
const CHECKPOINT_PREFACE: &str = "The conversation so far was summarised to make room. Go on from this summary:\n\n";

/// How a window is shared out, in tokens.
#[derive(Clone, Copy, Debug)]
pub(super) struct Room {
    /// What a request may fill before it is compacted.
    pub threshold: u64,
    /// The newest messages that stay as they are.
    keep: u64,
    /// The most that the instructions, a summary or an old tool result may take. With what is kept,
    /// they leave room under the threshold, so that one compaction does not call for the next.
    pub share: u64,
}

impl Turn<'_> {
    pub(super) fn room(&self) -> Room {
        self.room_in(self.model.usable_window())
    }

    fn room_in(&self, usable_window: u64) -> Room {
        let threshold = usable_window / 5 * 4;
        let free = threshold.saturating_sub(self.preamble_tokens());
        Room { threshold, keep: (usable_window / 100 * 16).min(free / 3), share: (free / 5).max(128) }
    }

    /// Compacts if the request would fill 80% of the usable window.
    pub(super) async fn compact_if_full(&mut self) -> Result<(), Ended> {
        let room = self.room();
        if self.agent.agents.config.agent.compaction && self.request_tokens() >= room.threshold {
            Box::pin(self.compact(room, false)).await?;
        }
        Ok(())
    }

    /// Compacts after the provider refused the request as too large. Says whether anything changed.
    pub(super) async fn compact_by_force(&mut self) -> Result<bool, Ended> {
        // The real window may be smaller than the configured one, but it is less than what was refused.
        let room = self.room_in(self.model.usable_window().min(self.request_tokens().max(self.estimated_tokens())));
        Ok(self.agent.agents.config.agent.compaction && Box::pin(self.compact(room, true)).await?)
    }

    /// Two passes at most. The second keeps only what the model has not yet answered.
    async fn compact(&mut self, room: Room, is_forced: bool) -> Result<bool, Ended> {
        let session = &self.agent.session;
        // Once the history changes there are only estimates, so note how far off they were.
        let (counted, estimated) = (self.request_tokens(), self.estimated_tokens().max(1));
        let fits =
            |turn: &Self| turn.estimated_tokens().saturating_mul(counted.max(estimated)) / estimated < room.threshold;

        let mut has_changed = false;
        for (keep, must_summarise) in [(room.keep, is_forced), (0, false)] {
            let boundary = boundary(&session.state(), keep);
            has_changed |= self.prune(boundary, room).await?;
            if fits(self) && !must_summarise {
                break;
            }
            let span = session.state().history.entries()[..boundary].to_vec();
            if (is_forced || !self.has_failed_to_summarise) && self.is_worth_summarising(&span, room, is_forced) {
                if !self.replace_with_summary(&span, room).await? {
                    self.has_failed_to_summarise = true;
                    break;
                }
                has_changed = true;
            }
            if fits(self) {
                break;
            }
        }
        if has_changed {
            self.agent.recall_instructions();
            self.describe_surroundings().await?;
        }
        Ok(has_changed)
    }

    /// Cuts the long tool results among the first `count` messages to their start and end.
    async fn prune(&self, count: usize, room: Room) -> Result<bool, Ended> {
        let session = &self.agent.session;
        let limit = PRUNE_ABOVE_BYTES.min(room.share * BYTES_PER_TOKEN * 2) as usize;
        let is_long = |entry: &&Entry| entry.role == Role::Tool && entry.json.len() > limit;
        let candidates: Vec<Entry> =
            session.state().history.entries()[..count].iter().filter(is_long).cloned().collect();

        let mut has_changed = false;
        for (seq, message) in candidates.iter().filter_map(|entry| Some((entry.seq, entry.message()?))) {
            let (text, has_image) =
                (message.text(), message.content.iter().any(|block| matches!(block, Block::Image { .. })));
            if text.len() <= limit && !has_image {
                continue;
            }
            let mut text = clip(&text, limit / 2, limit / 8, |omitted| {
                format!("[{omitted} bytes of this old result were left out]")
            });
            text.extend(has_image.then_some("\n[an image of this old result was left out]"));
            let message = Message { id: new_id(), content: vec![Block::Text { text }], ..message };
            session.commit(Draft::from(&CompactionPruned { turn: self.number, message }).replacing(vec![seq])).await?;
            has_changed = true;
        }
        Ok(has_changed)
    }

    /// Briefings come back after a compaction, and the summary takes a share, so a span must hold more
    /// than those for anything to be gained.
    fn is_worth_summarising(&self, span: &[Entry], room: Room, is_forced: bool) -> bool {
        let state = self.agent.session.state();
        let is_briefing = |entry: &&Entry| state.briefings.iter().any(|(seq, _)| *seq == entry.seq);
        let tokens: u64 = span.iter().filter(|entry| !is_briefing(entry)).map(|entry| entry.tokens).sum();
        span.iter().any(|entry| entry.role != Role::User) && (is_forced || tokens > room.summary_tokens() / 4 * 5)
            || tokens > room.threshold / 2
    }

    /// Says whether a summary could be had. If not, the request goes out as it is.
    async fn replace_with_summary(&self, span: &[Entry], room: Room) -> Result<bool, Ended> {
        let (session, turn, compaction_id) = (&self.agent.session, self.number, new_id());
        let (Some(first), Some(last)) = (span.first(), span.last()) else { return Ok(false) };
        let end = |error| CompactionEnd { compaction_id: compaction_id.clone(), turn, error };
        session.commit(&CompactionStart { compaction_id: compaction_id.clone(), turn }).await?;
        let (text, usage) = match self.summarise(span, room).await? {
            Ok(summary) => summary,
            Err(failure) => {
                tracing::warn!("the conversation could not be compacted: {failure}");
                session.commit(&end(Some(failure))).await?;
                return Ok(false);
            }
        };

        let (route, shadowed_seqs) = (self.model.route(), span.iter().map(|entry| entry.seq).collect::<Vec<_>>());
        let source = Source::new(source::COMPACT_CHECKPOINT).with("compactionId", &*compaction_id);
        let checkpoint =
            Message::new(new_id(), Role::User, vec![Block::text(CHECKPOINT_PREFACE.to_owned() + &text)], source);
        let summary = CompactionSummary {
            compaction_id: compaction_id.clone(),
            summary: vec![Block::Text { text }],
            shadowed_range: SeqRange { start: first.seq, end: last.seq },
            shadowed_seqs: shadowed_seqs.clone(),
            shadowed_token_count: span.iter().map(|entry| entry.tokens).sum(),
            provider: route.provider.clone(),
            model: route.model.clone(),
            usage,
        };
        session.commit(&summary).await?;
        session.commit(Draft::from(&UserMessage(checkpoint)).replacing(shadowed_seqs)).await?;
        let seqs = session.state().history.entries().iter().map(|entry| entry.seq).collect();
        session.observe(&HistoryCompacted { compaction_id: compaction_id.clone(), seqs }).await?;
        session.commit(&end(None)).await?;
        Ok(true)
    }
}

impl Room {
    /// The length that a summary may have.
    pub(super) fn summary_tokens(self) -> u64 {
        self.share.min(4_096)
    }
}

/// Where the messages that stay begin: the newest `keep` tokens, and never a result without its call.
/// This turn's unanswered messages always stay, and so do the latest results unless `keep` is zero.
fn boundary(state: &State, keep: u64) -> usize {
    let entries = state.history.entries();
    let is_past = |entry: &Entry| entry.role != Role::User || entry.seq < state.turn_start;
    let unseen = entries.iter().rposition(is_past).map_or(0, |last| last + 1);
    if keep == 0 {
        return unseen;
    }
    let mut kept = 0;
    let overflows = |entry: &Entry| {
        kept += entry.tokens;
        kept > keep
    };
    let newest = entries.iter().rposition(overflows).map_or(0, |too_old| too_old + 1).min(unseen);
    let is_start = |entry: &Entry| entry.role != Role::Tool;
    match entries[newest..].iter().position(is_start) {
        Some(later) => newest + later,
        None => entries.iter().rposition(is_start).unwrap_or(0),
    }
}
