//! `todo`: items are tidy and distinct, and the live list is the one last written.

use oda_guest::{
    check::{Joined, Observation},
    events::{
        Kind,
        event::{self, TodoWrite, TurnEnd},
        observation::LiveTodos,
        to_json,
    },
};

use crate::{
    Part, Verdict,
    shared::{ensure, is_late, require_distinct},
};

pub(crate) struct Todo {
    /// None if the check joined late and has seen no list.
    written: Option<Vec<event::Todo>>,
}

impl Part for Todo {
    const KINDS: &[&str] = &[TodoWrite::KIND];
    const BACKGROUND: &[&str] = &[TurnEnd::KIND];

    fn open(joined: Joined<'_>) -> Self {
        Self { written: (!is_late(joined)).then(Vec::new) }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        if let (Some(LiveTodos(live)), Some(written)) = (observation.live()?, &self.written) {
            ensure!(live == *written, "the live list is {}, but the log has {}", to_json(&live), to_json(written));
        }
        if observation.is::<TodoWrite>() {
            let TodoWrite { todos } = observation.data()?;
            require_distinct("to-do item", todos.iter().map(|todo| &todo.content))?;
            for event::Todo { content, .. } in &todos {
                ensure!(content.trim() == content, "the to-do item {content:?} is not trimmed");
            }
            self.written = Some(todos);
        }
        Ok(())
    }
}
