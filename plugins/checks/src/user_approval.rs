//! `user-approval`: each question gets one known decision, inside its turn.

use std::collections::BTreeSet;

use oda_guest::{
    check::{Joined, Observation},
    events::{
        Kind,
        event::{ApprovalAsked, ApprovalDecided, TurnEnd, TurnStart},
    },
};

use crate::{
    Part, Verdict,
    shared::{Span, Turn, compare_live_ids, ensure},
};

pub(crate) struct UserApproval {
    turn: Span<Turn>,
    open: BTreeSet<String>,
}

impl Part for UserApproval {
    const KINDS: &[&str] = &[ApprovalAsked::KIND, ApprovalDecided::KIND];
    const BACKGROUND: &[&str] = &[TurnStart::KIND, TurnEnd::KIND];

    fn open(joined: Joined<'_>) -> Self {
        Self { turn: Span::new(joined), open: BTreeSet::new() }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        // No question outlives its turn, so only those of the turn that the check joined can be unseen.
        let may_have_missed_some = self.turn == Span::Unknown;
        compare_live_ids(observation, "pending questions", self.open.iter(), may_have_missed_some)?;
        match observation.kind() {
            TurnStart::KIND => self.turn = Span::Open(observation.data()?),
            TurnEnd::KIND => {
                ensure!(self.open.is_empty(), "the turn ends with the questions {:?} undecided", self.open);
                self.turn = Span::Closed;
            }
            ApprovalAsked::KIND => {
                self.turn.require_open(ApprovalAsked::KIND)?;
                let ApprovalAsked { id, tool_name, .. } = observation.data()?;
                ensure!(!tool_name.is_empty(), "the question {id:?} names no tool");
                ensure!(self.open.insert(id.clone()), "the question {id:?} is asked while it is still open");
            }
            ApprovalDecided::KIND => {
                self.turn.require_open(ApprovalDecided::KIND)?;
                let ApprovalDecided { id, .. } = observation.data()?;
                ensure!(self.open.remove(&id) || may_have_missed_some, "the decision {id:?} answers no open question");
            }
            _ => {}
        }
        Ok(())
    }
}
