//! Turns a scripted [`Reply`] into the event stream of the request's API.

mod chat;
mod gemini;
mod messages;
mod responses;

use serde_json::Value;

use super::replay::Ledger;
use super::reply::{Ending, Form, Part, Reported, Usage};
use super::request::tokens_in;
use super::{Api, Finish, Gate, Reply, Request};

/// One step of playing a stream. A stream without an `End` is broken off.
pub(super) enum Action {
    Send(Vec<u8>),
    Wait(Gate),
    End(Vec<u8>),
}

/// One API's events. Each method returns the text to send.
trait Encoder {
    fn start(&mut self, usage: Option<Usage>) -> String;
    fn text(&mut self, text: &str) -> String;
    fn reasoning(&mut self, text: &str, signer: &mut Signer<'_>) -> String;
    fn call(&mut self, call: &WireCall<'_>, signer: &mut Signer<'_>) -> String;
    fn error(&mut self, message: &str) -> String;
    fn finish(&mut self, finish: Finish, usage: Option<Usage>, signer: &mut Signer<'_>) -> String;
}

struct WireCall<'a> {
    id: &'a str,
    name: &'a str,
    arguments: &'a str,
}

/// Issues the signatures of one reply.
struct Signer<'a> {
    request: &'a Request,
    ledger: &'a mut Ledger,
    issued: Vec<String>,
}

pub(super) fn encode(request: &Request, reply: &Reply, ledger: &mut Ledger) -> Vec<Action> {
    let (number, model) = (ledger.next_number(), request.model.clone());
    let mut encoder: Box<dyn Encoder> = match request.api {
        Api::ChatCompletions => Box::new(chat::Stream::new(number, request)),
        Api::Responses => Box::new(responses::Stream::new(number, model)),
        Api::Messages => Box::new(messages::Stream::new(number, model)),
        Api::Gemini => Box::new(gemini::Stream::new(model)),
    };
    let mut signer = Signer { request, ledger, issued: Vec::new() };
    let is_framed = matches!(reply.form, Form::Stream);
    let usage = usage(request, reply);
    let mut finish = Finish::Stop;
    let mut actions = Vec::new();
    if is_framed {
        actions.push(Action::Send(encoder.start(usage).into()));
    }
    for part in &reply.parts {
        actions.push(match part {
            Part::Text(text) => Action::Send(encoder.text(text).into()),
            Part::Reasoning(text) => Action::Send(encoder.reasoning(text, &mut signer).into()),
            Part::Call { id, name, arguments } => {
                finish = Finish::ToolCalls;
                let id = id.clone().unwrap_or_else(|| format!("call_{}", signer.ledger.next_number()));
                let events = encoder.call(&WireCall { id: &id, name, arguments }, &mut signer);
                signer.ledger.tie(&id, &signer.issued);
                Action::Send(events.into())
            }
            Part::Raw(bytes) => {
                signer.ledger.note_raw(bytes);
                Action::Send(bytes.clone())
            }
            Part::Error(message) => Action::End(encoder.error(message).into()),
            Part::Wait(gate) => Action::Wait(gate.clone()),
        });
    }
    actions.extend(match reply.ending {
        Ending::Close => None,
        Ending::Stall => Some(Action::Wait(Gate::new())),
        _ if !is_framed => Some(Action::End(Vec::new())),
        Ending::Natural => Some(Action::End(encoder.finish(finish, usage, &mut signer).into())),
        Ending::Finish(finish) => Some(Action::End(encoder.finish(finish, usage, &mut signer).into())),
    });
    actions
}

fn usage(request: &Request, reply: &Reply) -> Option<Usage> {
    let size = |part: &Part| match part {
        Part::Text(text) | Part::Reasoning(text) => text.len(),
        Part::Call { name, arguments, .. } => name.len() + arguments.len(),
        Part::Raw(_) | Part::Error(_) | Part::Wait(_) => 0,
    };
    match reply.usage {
        Reported::Measured => {
            Some(Usage { input: request.tokens(), output: tokens_in(reply.parts.iter().map(size).sum()) })
        }
        Reported::Given(usage) => Some(usage),
        Reported::Nothing => None,
    }
}

impl Signer<'_> {
    fn sign(&mut self, text: &str) -> String {
        self.issued.push_mut(self.ledger.sign(self.request, text)).clone()
    }
}

/// An event without a name.
fn data(value: &Value) -> String {
    format!("data: {value}\n\n")
}

/// An event that is named after its `type` field.
fn typed(value: &Value) -> String {
    format!("event: {}\n{}", value["type"].as_str().unwrap_or_default(), data(value))
}

/// Splits text that a real provider would send in fragments, so that a client has to join them.
fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}
