//! `agent`: the status alternates, and the live inbox is the one that the log gives.

use oda_guest::{
    check::{Joined, Observation},
    events::{
        Kind,
        event::{InboxSpliced, TurnEnd, TurnStart},
        observation::LiveInbox,
        update::{Status, StatusChanged},
    },
};
use serde::Deserialize;

use crate::{
    Part, Verdict,
    shared::{Span, Turn, ensure, is_late},
};

pub(crate) struct Agent {
    /// Statuses are not logged, so the first one seen is taken as it is.
    status: Option<Status>,
    turn: Span<Turn>,
    /// The ids of the waiting messages. A check that joined late starts from the live ones.
    inbox: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Splice {
    start: usize,
    #[serde(default)]
    removed_count: usize,
    inserted: Vec<Waiting>,
}

#[derive(Deserialize)]
struct Waiting {
    id: String,
}

impl Part for Agent {
    const KINDS: &[&str] = &[StatusChanged::KIND, InboxSpliced::KIND];
    const BACKGROUND: &[&str] = &[TurnStart::KIND, TurnEnd::KIND];

    fn open(joined: Joined<'_>) -> Self {
        Self { status: None, turn: Span::new(joined), inbox: (!is_late(joined)).then(Vec::new) }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        if let Some(LiveInbox(live)) = observation.live()? {
            let logged = self.inbox.get_or_insert_with(|| live.clone());
            ensure!(live == *logged, "the live inbox holds {live:?}, but the logged splices give {logged:?}");
        }
        match observation.kind() {
            TurnStart::KIND => self.turn = Span::Open(observation.data()?),
            TurnEnd::KIND => self.turn = Span::Closed,
            StatusChanged::KIND => self.change_status(observation.data::<StatusChanged>()?.status)?,
            InboxSpliced::KIND => self.splice(observation.data()?)?,
            _ => {}
        }
        Ok(())
    }
}

impl Agent {
    fn change_status(&mut self, status: Status) -> Verdict {
        let name = if status == Status::Idle { "idle" } else { "running" };
        ensure!(self.status.replace(status) != Some(status), "the status {name} repeats");
        if status == Status::Idle { self.turn.require_closed("the status idle") } else { Ok(()) }
    }

    fn splice(&mut self, Splice { start, removed_count, inserted }: Splice) -> Verdict {
        let Some(inbox) = &mut self.inbox else { return Ok(()) };
        let (end, waiting) = (start.saturating_add(removed_count), inbox.len());
        ensure!(end <= waiting, "a splice at {start} removes {removed_count} messages, but {waiting} are waiting");
        inbox.splice(start..end, inserted.into_iter().map(|message| message.id));
        Ok(())
    }
}
