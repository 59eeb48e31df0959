//! The inputs that wait for the profile, in the order they happened.

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
};

use futures_util::future::LocalBoxFuture;
use oda_events::{Kind, profile::Notice, to_json, update::Delta};
use tokio::sync::Notify;

use super::flow::Flow;
use crate::{
    agent::Audience,
    plugin::profile::{Input, Report},
};

#[derive(Default)]
pub(super) struct Mailbox {
    pub flow: Arc<Flow>,
    inputs: RefCell<Vec<Input>>,
    /// The newest input, while it is a delta that another could still be joined to.
    delta: RefCell<Option<(String, Delta)>>,
    /// What the waiting inputs count for in the flow.
    bytes: Cell<usize>,
    is_closed: Cell<bool>,
    arrived: Notify,
}

impl Mailbox {
    pub(super) fn push(&self, input: Input) {
        if self.is_closed.get() {
            return;
        }
        self.seal_delta();
        self.count(match &input {
            Input::Event(report) | Input::Update(report) => report.body.len(),
            Input::Reply((_, Ok(json) | Err(json))) => json.len(),
            Input::Frame(frame) => frame.len(),
            Input::Notice(_) => 0,
        });
        self.inputs.borrow_mut().push(input);
    }

    pub(super) fn notice(&self, notice: &Notice) {
        self.push(Input::Notice(to_json(notice)));
    }

    /// Waits for inputs, and takes all there are.
    pub(super) async fn take(&self) -> Vec<Input> {
        loop {
            self.seal_delta();
            let inputs = self.inputs.take();
            if !inputs.is_empty() {
                self.flow.remove(self.bytes.take());
                return inputs;
            }
            self.arrived.notified().await;
        }
    }

    /// The profile has ended, so inputs are dropped from here on.
    pub(super) fn close(&self) {
        self.is_closed.set(true);
        self.flow.release();
    }

    fn seal_delta(&self) {
        if let Some((session, delta)) = self.delta.take() {
            self.inputs.borrow_mut().push(Input::Update(report(&session, Delta::KIND, to_json(&delta))));
        }
    }

    fn count(&self, bytes: usize) {
        self.bytes.update(|counted| counted + bytes);
        self.flow.add(bytes);
        self.arrived.notify_one();
    }
}

impl Audience for Mailbox {
    fn event(&self, session: &str, kind: &str, json: String) {
        self.push(Input::Event(report(session, kind, json)));
    }

    fn update(&self, session: &str, kind: &str, json: String) {
        self.push(Input::Update(report(session, kind, json)));
    }

    fn delta(&self, session: &str, delta: Delta) {
        self.count(delta.text.len());
        if let Some((_, newest)) = &mut *self.delta.borrow_mut()
            && (&newest.message_id, newest.kind) == (&delta.message_id, delta.kind)
        {
            return newest.text.push_str(&delta.text);
        }
        self.seal_delta();
        self.delta.replace(Some((session.to_owned(), delta)));
    }

    fn caught_up(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(self.flow.caught_up())
    }
}

fn report(session: &str, kind: &str, body: String) -> Report {
    Report { session: session.to_owned(), kind: kind.to_owned(), body }
}
