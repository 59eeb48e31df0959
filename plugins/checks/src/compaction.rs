//! `compaction`: one runs at a time inside a turn, and its checkpoint takes the place of what it summarised.

use oda_guest::{
    check::{Joined, Observation},
    events::{
        Kind,
        event::{
            CompactionEnd, CompactionStart, CompactionSummary, Replace, SeqRange, SurfaceOp, TurnEnd, TurnStart,
            UserMessage,
        },
        observation::HistoryCompacted,
        source,
    },
};
use serde::Deserialize;

use crate::{
    Part, Verdict,
    shared::{Span, Turn, ensure},
};

pub(crate) struct Compaction {
    turn: Span<Turn>,
    running: Option<Running>,
}

struct Running {
    id: String,
    /// What the summary stands in for; empty until it comes.
    shadowed: Vec<u64>,
    checkpoint: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    compaction_id: String,
    shadowed_range: SeqRange,
    shadowed_seqs: Vec<u64>,
    shadowed_token_count: i64,
}

#[derive(Deserialize)]
struct Sourced {
    source: Source,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    kind: String,
    #[serde(default)]
    compaction_id: String,
}

impl Part for Compaction {
    const KINDS: &[&str] =
        &[CompactionStart::KIND, CompactionSummary::KIND, HistoryCompacted::KIND, CompactionEnd::KIND];
    const BACKGROUND: &[&str] = &[TurnStart::KIND, TurnEnd::KIND, UserMessage::KIND];

    fn open(joined: Joined<'_>) -> Self {
        Self { turn: Span::new(joined), running: None }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        match observation.kind() {
            TurnStart::KIND => self.turn = Span::Open(observation.data()?),
            TurnEnd::KIND => {
                self.require_none_running("the turn ends")?;
                self.turn = Span::Closed;
            }
            CompactionStart::KIND => self.start(observation.data()?)?,
            // A check that joined in mid-turn may have missed the start.
            _ if self.running.is_none() && self.turn == Span::Unknown => {}
            CompactionSummary::KIND => self.summarise(observation.data()?)?,
            UserMessage::KIND => self.checkpoint(observation)?,
            HistoryCompacted::KIND => self.compare(&observation.data()?)?,
            CompactionEnd::KIND => self.end(&observation.data()?)?,
            _ => {}
        }
        Ok(())
    }
}

impl Compaction {
    fn require_none_running(&self, what: &str) -> Verdict {
        self.running.as_ref().map_or(Ok(()), |Running { id, .. }| Err(format!("{what} while compaction {id:?} runs")))
    }

    fn running(&mut self, what: &str, id: &str) -> Result<&mut Running, String> {
        let running =
            self.running.as_mut().ok_or_else(|| format!("{what} names compaction {id:?}, but none is running"))?;
        ensure!(running.id == id, "{what} names compaction {id:?}, but {:?} is running", running.id);
        Ok(running)
    }

    fn start(&mut self, CompactionStart { compaction_id: id, turn }: CompactionStart) -> Verdict {
        self.turn.require(CompactionStart::KIND, Turn { turn })?;
        self.require_none_running("another compaction starts")?;
        self.running = Some(Running { id, shadowed: Vec::new(), checkpoint: None });
        Ok(())
    }

    fn summarise(&mut self, summary: Summary) -> Verdict {
        let Summary { compaction_id: id, shadowed_range: SeqRange { start, end }, shadowed_seqs, .. } = summary;
        let running = self.running("a summary", &id)?;
        ensure!(running.shadowed.is_empty(), "compaction {id:?} has a second summary");
        running.shadowed = shadowed_seqs;
        let ends = running.ends().ok_or_else(|| format!("the summary of {id:?} shadows no message"))?;
        ensure!(ends == (start, end), "the summary of {id:?} shadows {ends:?}, but its range is {:?}", (start, end));
        ensure!(summary.shadowed_token_count >= 0, "the summary of {id:?} shadows a negative number of tokens");
        Ok(())
    }

    fn checkpoint(&mut self, observation: &Observation) -> Verdict {
        let Some(SurfaceOp::Replace(Replace { start_seq, end_seq })) = observation.surface_op()? else { return Ok(()) };
        let Sourced { source: Source { kind, compaction_id: id } } = observation.data()?;
        if kind != source::COMPACT_CHECKPOINT {
            return Ok(());
        }
        let running = self.running("a checkpoint", &id)?;
        let (replaced, shadowed) = ((start_seq, end_seq), running.ends());
        let shadowed = shadowed.ok_or_else(|| format!("the checkpoint of {id:?} comes before any summary"))?;
        ensure!(
            replaced == shadowed,
            "the checkpoint of {id:?} replaces {replaced:?}, but its summary shadows {shadowed:?}"
        );
        ensure!(running.checkpoint.is_none(), "compaction {id:?} has a second checkpoint");
        running.checkpoint = observation.seq();
        Ok(())
    }

    fn compare(&mut self, HistoryCompacted { compaction_id: id, seqs }: &HistoryCompacted) -> Verdict {
        let running = self.running("the live history", id)?;
        let has_checkpoint = running.checkpoint.is_some_and(|seq| seqs.contains(&seq));
        ensure!(has_checkpoint, "the live history lacks the checkpoint of {id:?}");
        let mut live = seqs.clone();
        live.sort_unstable();
        match running.shadowed.iter().find(|seq| live.binary_search(seq).is_ok()) {
            Some(seq) => Err(format!("the live history still holds seq {seq}, which {id:?} shadows")),
            None => Ok(()),
        }
    }

    fn end(&mut self, CompactionEnd { compaction_id: id, turn, error }: &CompactionEnd) -> Verdict {
        self.turn.require(CompactionEnd::KIND, Turn { turn: *turn })?;
        let running = self.running(CompactionEnd::KIND, id)?;
        if error.is_none() {
            ensure!(!running.shadowed.is_empty(), "compaction {id:?} succeeds without a summary");
            ensure!(running.checkpoint.is_some(), "compaction {id:?} succeeds without a checkpoint");
        }
        self.running = None;
        Ok(())
    }
}

impl Running {
    fn ends(&self) -> Option<(u64, u64)> {
        Some((*self.shadowed.first()?, *self.shadowed.last()?))
    }
}
