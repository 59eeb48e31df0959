//! JSON-RPC 2.0 for profiles: one message a line, no batches.
//!
//! Give each frame to [`Connection::receive`], which answers whatever is malformed, and answer the
//! requests that it returns with [`Host::respond`] or [`Host::refuse`].

use std::{collections::BTreeMap, fmt};

use oda_events::{Failure, code, profile::Notice, to_json};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, value::RawValue};

use crate::profile::{Host, Profile};

/// The receiving end of a connection. It keeps a `Question` for each request that the profile has
/// sent, and hands it back with the answer.
#[derive(Debug)]
pub struct Connection<Question> {
    questions: BTreeMap<u64, Question>,
    last_id: u64,
}

/// A well-formed message from the client.
#[derive(Debug)]
pub enum Incoming<'a, Question> {
    /// A call that needs exactly one response.
    Request(Id, Call<'a>),
    /// A call that must get no response.
    Notification(Call<'a>),
    /// The reply to a [`Connection::ask`]: its result, unless it is an error or malformed.
    Answer(Question, Option<&'a RawValue>),
}

impl<Question> Connection<Question> {
    /// Reads a frame. Returns none for a blank line, for a reply that nobody waits for, and for a
    /// malformed frame, which it answers.
    pub fn receive<'a, P>(&mut self, frame: &'a [u8], host: &mut Host<P>) -> Option<Incoming<'a, Question>> {
        let text = frame.strip_prefix("\u{feff}".as_bytes()).unwrap_or(frame).trim_ascii();
        if text.is_empty() {
            return None;
        }
        let (id, error) = match Envelope::parse(text) {
            Ok(envelope) => match self.classify(&envelope) {
                Ok(incoming) => return incoming,
                Err(fault) => (envelope.id.and_then(Id::new), Error::invalid_request(fault)),
            },
            Err(error) => (None, error),
        };
        host.refuse(&id.unwrap_or_else(Id::null), error);
        None
    }

    /// Sends a request to the client.
    pub fn ask<P>(&mut self, method: &str, params: &impl Serialize, question: Question, host: &mut Host<P>) {
        self.last_id += 1;
        self.questions.insert(self.last_id, question);
        let (id, method, params) = (self.last_id, to_json(method), to_json(params));
        host.write(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":{method},"params":{params}}}"#));
    }

    /// Stops waiting for the answers to some questions. If they still come, they are ignored.
    pub fn forget(&mut self, mut is_moot: impl FnMut(&Question) -> bool) {
        self.questions.retain(|_, question| !is_moot(question));
    }

    fn classify<'a>(&mut self, envelope: &Envelope<'a>) -> Result<Option<Incoming<'a, Question>>, &'static str> {
        let string = |field: Option<&RawValue>| serde_json::from_str::<String>(field?.get()).ok();
        let has_version = string(envelope.jsonrpc).is_some_and(|version| version == "2.0");
        if envelope.method.is_none() {
            let question = envelope.id.and_then(|id| self.questions.remove(&id.get().parse().ok()?));
            let result = envelope.result.filter(|_| has_version && envelope.error.is_none());
            return match question {
                Some(question) => Ok(Some(Incoming::Answer(question, result))),
                // Answering a reply could start an endless exchange of errors.
                None if envelope.result.or(envelope.error).is_some() => Ok(None),
                None => Err("the request has no `method`"),
            };
        }
        if !has_version {
            return Err("`jsonrpc` must be \"2.0\"");
        }
        let call =
            Call { method: string(envelope.method).ok_or("`method` must be a string")?, params: envelope.params };
        Ok(Some(match envelope.id {
            Some(id) => Incoming::Request(Id::new(id).ok_or("`id` must be a string or a number")?, call),
            None => Incoming::Notification(call),
        }))
    }
}

impl<Question> Default for Connection<Question> {
    fn default() -> Self {
        Self { questions: BTreeMap::new(), last_id: 0 }
    }
}

/// The sending end of a JSON-RPC connection.
impl<P> Host<P> {
    /// Answers a request with its result.
    pub fn respond(&mut self, id: &Id, result: &impl Serialize) {
        self.write(format!(r#"{{"jsonrpc":"2.0","id":{},"result":{}}}"#, id.0, to_json(result)));
    }

    /// Answers a request with an error.
    pub fn refuse(&mut self, id: &Id, error: impl Into<Error>) {
        self.write(format!(r#"{{"jsonrpc":"2.0","id":{},"error":{}}}"#, id.0, to_json(&error.into())));
    }

    /// Answers the line that [`Notice::FrameTooLong`] stands for.
    pub fn refuse_long_frame(&mut self, limit: usize) {
        let message = format!("a line was longer than the limit of {limit} bytes, and was skipped");
        self.refuse(&Id::null(), Error::invalid_request(message));
    }

    /// Sends a notification.
    pub fn notify(&mut self, method: &str, params: &impl Serialize) {
        self.notify_raw(method, format_args!("{}", to_json(params)));
    }

    /// Sends a notification whose params are one line of JSON text already, which saves parsing them.
    pub fn notify_raw(&mut self, method: &str, params: fmt::Arguments<'_>) {
        self.write(format!(r#"{{"jsonrpc":"2.0","method":{},"params":{params}}}"#, to_json(method)));
    }
}

/// A request's id. It is kept as the client wrote it, so that any number is echoed exactly.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Id(Box<str>);

impl Id {
    /// Returns none unless `json` is a string or a number.
    pub fn new(json: &RawValue) -> Option<Self> {
        matches!(json.get().as_bytes(), [b'"' | b'-' | b'0'..=b'9', ..]).then(|| Self(json.get().into()))
    }

    fn null() -> Self {
        Self("null".into())
    }
}

/// A method, with params that are yet to be read.
#[derive(Debug)]
pub struct Call<'a> {
    /// The method's name.
    pub method: String,
    params: Option<&'a RawValue>,
}

impl<'a> Call<'a> {
    /// Reads the params. Absent or null ones count as `{}`. An error names the field at fault.
    pub fn params<T: Deserialize<'a>>(&self) -> Result<T, Error> {
        let json = self.params.map_or("{}", RawValue::get);
        if !json.starts_with('{') {
            return Err(self.invalid("params", "expected an object"));
        }
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
            let (path, cause) = (error.path(), error.inner());
            let field = if path.iter().len() == 0 { "params".to_owned() } else { path.to_string() };
            // The position counts from the start of the params, so it would mislead.
            let position = format!(" at line {} column {}", cause.line(), cause.column());
            self.invalid(&field, cause.to_string().trim_end_matches(&position))
        })
    }

    /// The error for a method that the profile does not have.
    pub fn unknown(&self) -> Error {
        Error::new(Error::METHOD_NOT_FOUND, format_args!("unknown method {:?}", self.method))
    }

    fn invalid(&self, field: &str, fault: &str) -> Error {
        Error::invalid_params(format_args!("{}: {field}: {fault}", self.method))
    }
}

/// The error of a response.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Error {
    /// One of the constants of this type, or a protocol's own.
    pub code: i32,
    /// One line.
    pub message: String,
    /// Details for programs.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

impl Error {
    /// The line is not JSON.
    pub const PARSE: i32 = -32700;
    /// The JSON is not a request, or the request is out of order.
    pub const INVALID_REQUEST: i32 = -32600;
    /// There is no such method.
    pub const METHOD_NOT_FOUND: i32 = -32601;
    /// The params cannot be used.
    pub const INVALID_PARAMS: i32 = -32602;
    /// Anything else.
    pub const INTERNAL: i32 = -32603;

    /// Messages quote the client's values, which can be as long as a frame.
    const MAX_MESSAGE_BYTES: usize = 1024;

    /// An error whose message is made one short line.
    pub fn new(code: i32, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        let (kept, cut) = message.split_at(message.floor_char_boundary(Self::MAX_MESSAGE_BYTES));
        let message = kept.replace(['\n', '\r'], " ") + if cut.is_empty() { "" } else { "…" };
        Self { code, message, data: Value::Null }
    }

    /// An error with the code [`Error::INVALID_REQUEST`].
    pub fn invalid_request(message: impl fmt::Display) -> Self {
        Self::new(Self::INVALID_REQUEST, message)
    }

    /// An error with the code [`Error::INVALID_PARAMS`].
    pub fn invalid_params(message: impl fmt::Display) -> Self {
        Self::new(Self::INVALID_PARAMS, message)
    }

    /// Sets `data` to an object with one field.
    #[must_use]
    pub fn with_data(self, key: &str, value: &str) -> Self {
        Self { data: Map::from_iter([(key.to_owned(), value.into())]).into(), ..self }
    }
}

/// Keeps the failure's message unchanged, and its code in `data.code`.
impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let code = match failure.code.as_str() {
            code::INVALID_ARGUMENT | code::UNSUPPORTED_CONTENT | code::SESSION_NOT_FOUND => Self::INVALID_PARAMS,
            _ => Self::INTERNAL,
        };
        Self { code, message: failure.message, data: Value::Null }.with_data("code", &failure.code)
    }
}

/// Input that is put aside while the profile waits for the host. With it, a client may send a
/// handshake and the calls that depend on it without waiting in between.
#[derive(Debug, Default)]
pub struct Backlog(Vec<Held>);

#[derive(Debug)]
enum Held {
    Frame(Vec<u8>),
    Notice(Notice),
}

impl Backlog {
    /// Puts a frame aside.
    pub fn hold_frame(&mut self, frame: Vec<u8>) {
        self.0.push(Held::Frame(frame));
    }

    /// Puts a notice aside, so that the end of input does not overtake the frames before it.
    pub fn hold_notice(&mut self, notice: Notice) {
        self.0.push(Held::Notice(notice));
    }

    /// Gives the profile all of it again, in order.
    pub fn release<P: Profile>(self, profile: &mut P, host: &mut Host<P>) {
        for held in self.0 {
            match held {
                Held::Frame(frame) => profile.frame(frame, host),
                Held::Notice(notice) => profile.notice(notice, host),
            }
        }
    }
}

/// Any JSON object, with the fields of JSON-RPC picked out but not yet judged.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Envelope<'a> {
    jsonrpc: Option<&'a RawValue>,
    #[serde(deserialize_with = "even_if_null")]
    id: Option<&'a RawValue>,
    method: Option<&'a RawValue>,
    params: Option<&'a RawValue>,
    #[serde(deserialize_with = "even_if_null")]
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

impl<'a> Envelope<'a> {
    fn parse(text: &'a [u8]) -> Result<Self, Error> {
        let not_json = |cause: &dyn fmt::Display| Error::new(Error::PARSE, format!("the line is not JSON: {cause}"));
        let text = str::from_utf8(text).map_err(|error| not_json(&error))?;
        if !text.starts_with('{') {
            serde_json::from_str::<&RawValue>(text).map_err(|error| not_json(&error))?;
            return Err(Error::invalid_request("a request is one JSON object, and there are no batches"));
        }
        serde_json::from_str(text)
            .map_err(|error| if error.is_data() { Error::invalid_request(error) } else { not_json(&error) })
    }
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{bindings::profile::exports::oda::plugin::protocol::Action, damage::damaged};

    #[test]
    fn a_damaged_frame_gets_at_most_one_short_answer() {
        let samples = [
            r#"{"jsonrpc":"2.0","id":"é\u0031","method":"session/prompt","params":{"list":[1.5,{"a":null}]}}"#,
            r#"{"jsonrpc":"2.0","id":1,"result":{"outcome":"allowed"}}"#,
        ];
        for frame in samples.into_iter().flat_map(damaged) {
            let (mut connection, mut host) = (Connection::default(), Host::<()>::new());
            connection.ask("question", &(), (), &mut host);
            host.actions.clear();
            if let Some(Incoming::Request(id, call)) = connection.receive(&frame, &mut host) {
                host.refuse(&id, call.params::<BTreeMap<String, Vec<u8>>>().err().unwrap_or_else(|| call.unknown()));
            }
            match &host.actions[..] {
                [] => {}
                [Action::Write(line)] => {
                    let answer: BTreeMap<&str, &RawValue> = serde_json::from_str(line).unwrap();
                    assert!(
                        !line.contains('\n') && answer["error"].get().len() < 8 * Error::MAX_MESSAGE_BYTES,
                        "{line}"
                    );
                }
                actions => panic!("{actions:?}"),
            }
        }
    }
}
