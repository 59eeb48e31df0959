//! One attempt's response: a stream for the adapter to decode, or an error body to classify.

use oda_events::{Failure, code};
use serde::de::IgnoredAny;

use super::{Adapter, Event, Framing, Reply, failure, stream_failure, wit};
use crate::sse::Parser;

/// How much of a body that is not a stream is read.
const MAX_BODY_BYTES: usize = 64 << 10;

const REQUEST_ID_HEADERS: [&str; 5] =
    ["x-request-id", "request-id", "x-goog-request-id", "apim-request-id", "x-amzn-requestid"];

pub(super) struct Response<A: Adapter> {
    provider: String,
    status: u16,
    parser: Parser,
    state: A::State,
    reply: Reply,
    /// The start of the body, for as long as it has held no event.
    body: Option<Vec<u8>>,
}

impl<A: Adapter> Response<A> {
    pub(super) fn new(provider: &str, status: u16, headers: &[(String, String)], mut reply: Reply) -> Self {
        let header = |wanted: &str| headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.clone());
        reply.request_id = REQUEST_ID_HEADERS.into_iter().find_map(header);
        let (parser, state) = (Parser::new(A::FRAMING), A::State::default());
        Self { provider: provider.to_owned(), status, parser, state, reply, body: Some(Vec::new()) }
    }

    pub(super) fn decode(&mut self, adapter: &A, bytes: &[u8]) -> Vec<wit::Piece> {
        if self.is_success() {
            let pushed = self.parser.push(bytes, |event| {
                self.body = None;
                handle(adapter, &mut self.state, event, &mut self.reply);
            });
            if let Err(error) = pushed {
                self.reply.fail(Failure::new(code::UNKNOWN, error));
            }
        }
        if let Some(body) = &mut self.body {
            body.extend_from_slice(&bytes[..bytes.len().min(MAX_BODY_BYTES - body.len())]);
            if body.len() == MAX_BODY_BYTES && !self.is_success() {
                self.fail_on_body();
            }
        }
        self.reply.take_pieces()
    }

    pub(super) fn finish(mut self, adapter: &A) -> Vec<wit::Piece> {
        // Some servers leave out the blank line after their last event. Only JSON shows that it is whole.
        self.parser.flush(|event| {
            if serde_json::from_str::<IgnoredAny>(event.data).is_ok() {
                self.body = None;
                handle(adapter, &mut self.state, event, &mut self.reply);
            }
        });
        self.fail_on_body();
        self.reply.finish();
        self.reply.take_pieces()
    }

    fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Fails the reply if the body is an error, or a document where a stream should be.
    fn fail_on_body(&mut self) {
        let Some(body) = self.body.take() else { return };
        let body = String::from_utf8_lossy(&body);
        let body = body.trim_start_matches('\u{feff}').trim();
        if !self.is_success() {
            self.reply.fail(failure::status_failure(&self.provider, self.status, body));
        } else if A::FRAMING == Framing::Events && body.starts_with(['{', '[', '<']) {
            self.reply.fail(failure::document_failure(&self.provider, body));
        }
    }
}

fn handle<A: Adapter>(adapter: &A, state: &mut A::State, event: Event<'_>, reply: &mut Reply) {
    if reply.has_outcome() {
        return;
    }
    let decoded =
        if event.name == "error" { Err(stream_failure(event.data)) } else { adapter.decode(state, event, reply) };
    if let Err(failure) = decoded {
        reply.fail(failure);
    }
}
