//! Request bodies that grow with the conversation. The host holds the bytes; only what is new crosses to it.

use oda_events::{Digest, Message, Role, to_json};
use serde_json::Value;

use super::{Adapter, AdapterSettings, Turn, endpoint::Post, turn::Reader, wit};

pub(super) struct Body {
    path: String,
    headers: Vec<(String, String)>,
    /// The body up to its first turn, until the first request takes it.
    head: String,
    start: Mark,
    /// The end of each turn in the last request.
    marks: Vec<Mark>,
}

/// A place between two turns.
#[derive(Clone, Copy)]
struct Mark {
    messages: usize,
    bytes: usize,
    is_list_empty: bool,
    /// Covers all that the model is shown up to here.
    prefix: Digest,
}

impl Body {
    pub(super) fn new(Post { path, headers, mut fields, list }: Post, settings: &AdapterSettings) -> Self {
        // With the list last, a longer conversation changes only the end of the body.
        let items = fields.shift_remove(list).filter(Value::is_array).unwrap_or(Value::Array(Vec::new()));
        let is_list_empty = items.get(0).is_none();
        fields.insert(list.to_owned(), items);
        let mut head = to_json(&fields);
        head.truncate(head.len() - TAIL.len());
        let prefix = Digest::of(&settings.system).then(&to_json(&settings.tools));
        let start = Mark { messages: 0, bytes: head.len(), is_list_empty, prefix };
        Self { path, headers, head, start, marks: Vec::new() }
    }

    /// Forgets the turns that do not lie within the first `keep` messages.
    pub(super) fn truncate(&mut self, keep: usize) {
        self.marks.truncate(self.marks.partition_point(|mark| mark.messages <= keep));
    }

    /// The request for `history`, which extends what was kept.
    pub(super) fn request<A: Adapter>(
        &mut self,
        adapter: &A,
        settings: &AdapterSettings,
        history: &[Message],
    ) -> wit::Request {
        let is_result = |index: usize| history.get(index).is_some_and(|message| message.role == Role::Tool);
        // More results for the same calls belong to the same turn.
        self.marks.pop_if(|mark| is_result(mark.messages - 1) && is_result(mark.messages));

        let mut mark = self.end();
        let mut text = std::mem::take(&mut self.head);
        let keep = mark.bytes - text.len();
        let reader = Reader { settings, format: A::FORMAT };
        while mark.messages < history.len() {
            let (turn, next): (Option<Turn<'_>>, usize) = reader.turn(history, mark.messages, mark.prefix);
            for item in turn.map(|turn| adapter.encode(turn)).unwrap_or_default() {
                let item = to_json(&item);
                if !std::mem::take(&mut mark.is_list_empty) {
                    text.push(',');
                }
                text.push_str(&item);
                mark.prefix = mark.prefix.then(&item);
            }
            mark = Mark { messages: next, bytes: keep + text.len(), ..mark };
            self.marks.push(mark);
        }
        text.push_str(TAIL);
        // A guest's sizes have 32 bits.
        wit::Request { path: self.path.clone(), headers: self.headers.clone(), keep: keep as u32, body: text.into() }
    }

    /// The digest of all that the last request showed the model.
    pub(super) fn prefix(&self) -> Digest {
        self.end().prefix
    }

    fn end(&self) -> Mark {
        self.marks.last().copied().unwrap_or(self.start)
    }
}

/// Closes the list and the body.
const TAIL: &str = "]}";
