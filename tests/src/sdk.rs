//! Shorthand for driving the SDK profiles, which is also the quickest way to try one tool.

use std::ops::{Deref, DerefMut};

use serde_json::{Value, json};

use crate::client::Client;
use crate::events::{Events, ToolResult};
use crate::mock::{Mock, Reply};
use crate::output::Output;

/// The session in which [`Sdk::tool`] runs.
pub const SESSION: &str = "main";

/// An initialized connection to `oda sdk` or `oda sdk-minimal`.
pub struct Sdk<'a> {
    /// The result of `initialize`.
    pub handshake: Value,
    client: Client,
    mock: &'a Mock,
}

/// A prompt that the server has accepted.
#[derive(Debug, Clone)]
pub struct Receipt {
    /// The session that it went to.
    pub session: String,
    /// The id of its message.
    pub message_id: String,
    /// How many frames had arrived when it was sent.
    sent_at: usize,
}

impl<'a> Sdk<'a> {
    /// Makes the handshake with a server that the test started itself.
    #[track_caller]
    pub fn initialize(mut client: Client, mock: &'a Mock, params: Value) -> Self {
        Self { handshake: client.call("initialize", params), client, mock }
    }

    /// Sends a prompt, and returns the session's events from its receipt until the session is idle.
    #[track_caller]
    pub fn prompt(&mut self, session: &str, text: &str) -> Events {
        let receipt = self.send_prompt(session, text);
        self.wait_idle(&receipt)
    }

    /// Sends a prompt, and waits only for its receipt.
    #[track_caller]
    pub fn send_prompt(&mut self, session: &str, text: &str) -> Receipt {
        self.send_blocks(session, json!([{"type": "text", "text": text}]))
    }

    /// Sends a prompt of any content blocks, and waits only for its receipt.
    #[track_caller]
    pub fn send_blocks(&mut self, session: &str, blocks: Value) -> Receipt {
        let sent_at = self.frames().len();
        let result = self.call("session/prompt", json!({"sessionId": session, "contentBlocks": blocks}));
        let message_id = result["messageId"].as_str().expect("a receipt has a message id").to_owned();
        Receipt { session: session.to_owned(), message_id, sent_at }
    }

    /// Returns the session's events from this receipt until the session is next idle.
    #[track_caller]
    pub fn wait_idle(&mut self, receipt: &Receipt) -> Events {
        let Receipt { session, message_id, sent_at } = receipt;
        let start = self.position(*sent_at, "the prompt's receipt event", |frame| {
            event_of(frame, session).is_some_and(|event| event["data"]["inserted"][0]["id"] == *message_id)
        });
        let end = self.position(start, "the session to become idle", |frame| {
            frame["params"]["sessionId"] == *session && frame["params"]["status"] == "idle"
        });
        events_of(&self.frames()[start..end], session)
    }

    /// Waits for the session's next event of this type.
    #[track_caller]
    pub fn wait_for_event(&mut self, session: &str, kind: &str) -> Value {
        let mut frame =
            self.wait_for(kind, |frame| event_of(frame, session).is_some_and(|event| event["type"] == kind));
        frame["params"]["event"].take()
    }

    /// Every event of the session that has been published so far.
    pub fn events(&mut self, session: &str) -> Events {
        events_of(self.frames(), session)
    }

    /// Has the model call one tool in [`SESSION`], and returns the result once the turn is over.
    #[track_caller]
    pub fn tool(&mut self, name: &str, arguments: Value) -> ToolResult {
        self.tool_in(SESSION, name, arguments)
    }

    /// As [`Sdk::tool`], in any session.
    #[track_caller]
    pub fn tool_in(&mut self, session: &str, name: &str, arguments: Value) -> ToolResult {
        let receipt = self.start_tool(session, name, arguments);
        self.tool_result(&receipt)
    }

    /// Has the model call one tool, without waiting. From now on, requests with no scripted reply get "Done.".
    #[track_caller]
    pub fn start_tool(&mut self, session: &str, name: &str, arguments: Value) -> Receipt {
        // A finished job can wake the agent at any moment, so the call is tied to its own prompt.
        let prompt = format!("Make call {} of {session}.", self.frames().len());
        let marker = prompt.clone();
        self.mock.push_when(move |request| request.fresh_mentions(&marker), Reply::call(name, arguments));
        self.mock.respond_unless_set(|_| Reply::text("Done."));
        self.send_prompt(session, &prompt)
    }

    /// The result of the call that [`Sdk::start_tool`] began, once the turn is over.
    #[track_caller]
    pub fn tool_result(&mut self, receipt: &Receipt) -> ToolResult {
        let events = self.wait_idle(receipt);
        let Some(result) = events.tool_results().into_iter().next() else {
            panic!("no tool ran, and the turn ended with {}", events.reason())
        };
        result
    }

    /// Asks the server to shut down, and waits for it to exit with code 0.
    #[track_caller]
    pub fn shutdown(&mut self) -> Output {
        self.call("shutdown", json!({}));
        self.wait().success()
    }
}

impl Deref for Sdk<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for Sdk<'_> {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}

fn events_of(frames: &[Value], session: &str) -> Events {
    Events(frames.iter().filter_map(|frame| event_of(frame, session)).cloned().collect())
}

fn event_of<'a>(frame: &'a Value, session: &str) -> Option<&'a Value> {
    let params = &frame["params"];
    (frame["method"] == "session.event" && params["sessionId"] == session).then(|| &params["event"])
}
