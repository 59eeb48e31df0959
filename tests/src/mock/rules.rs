//! What every provider demands of a request, whatever its API.

use std::collections::HashSet;

use super::{Api, Message, Request, Role};

type Demand = Box<dyn Fn(&Request) -> Result<(), String> + Send>;

/// The rules that a test can change.
#[derive(Default)]
pub(super) struct Rules {
    pub(super) key: Option<String>,
    pub(super) window: Option<usize>,
    pub(super) demands: Vec<Demand>,
}

/// Why a request is not served.
pub(super) struct Refusal {
    pub(super) status: u16,
    pub(super) message: String,
}

impl Rules {
    pub(super) fn check(&self, request: &Request) -> Result<(), Refusal> {
        if let Some((name, value)) = self.key.as_deref().map(|key| request.api.key_header(key))
            && request.header(name) != Some(&value)
        {
            return Err(Refusal { status: 401, message: format!("the {name} header does not hold the key") });
        }
        check_tools(request)?;
        check_conversation(request)?;
        check_pairing(&request.messages)?;
        self.demands.iter().try_for_each(|demand| demand(request))?;
        match self.window.map(|window| (request.tokens(), window)) {
            Some((tokens, window)) if tokens > window => Err(request.api.overflow_message(tokens, window).into()),
            _ => Ok(()),
        }
    }
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self { status: 400, message }
    }
}

/// Refuses with `message` unless the condition holds.
pub(super) fn ensure(condition: bool, message: impl ToString) -> Result<(), String> {
    if condition { Ok(()) } else { Err(message.to_string()) }
}

fn check_tools(request: &Request) -> Result<(), String> {
    let mut names = HashSet::new();
    for tool in &request.tools {
        let name = &tool.name;
        ensure(is_identifier(name), format_args!("the tool name {name:?} is not valid"))?;
        ensure(names.insert(name), format_args!("the tool name {name:?} is repeated"))?;
        ensure(tool.schema["type"] == "object", format_args!("the schema of {name} does not describe an object"))?;
    }
    Ok(())
}

fn check_conversation(request: &Request) -> Result<(), String> {
    let (first, last) = (request.messages.first(), request.messages.last());
    ensure(last.is_some_and(|last| last.role != Role::Assistant), "the conversation leaves nothing to answer")?;
    if matches!(request.api, Api::Messages | Api::Gemini) {
        ensure(first.is_some_and(|first| first.role == Role::User), "the user has to speak first")?;
    }
    for (index, message) in request.messages.iter().enumerate() {
        let is_empty = message.text.is_empty() && message.calls.is_empty() && message.images.is_empty();
        ensure(message.role == Role::Tool || !is_empty, format_args!("message {index} is empty"))?;
        for call in &message.calls {
            ensure(is_identifier(&call.name), format_args!("a call names the invalid tool {:?}", call.name))?;
            ensure(call.arguments.is_object(), format_args!("the arguments of {} are not an object", call.id))?;
        }
    }
    Ok(())
}

/// Each call has an id of its own, and exactly one result straight after its message.
fn check_pairing(messages: &[Message]) -> Result<(), String> {
    let mut seen = HashSet::new();
    let mut open: HashSet<&str> = HashSet::new();
    for message in messages {
        if message.role == Role::Tool {
            let id = message.call_id.as_str();
            ensure(open.remove(id), format_args!("the result for {id:?} answers no open call"))?;
            continue;
        }
        ensure(open.is_empty(), format_args!("the calls {open:?} have no result"))?;
        for id in message.calls.iter().map(|call| call.id.as_str()) {
            ensure(!id.is_empty(), "a call has no id")?;
            ensure(seen.insert(id), format_args!("the call id {id:?} is repeated"))?;
            open.insert(id);
        }
    }
    ensure(open.is_empty(), format_args!("the calls {open:?} have no result"))
}

/// Whether `name` fits `[A-Za-z0-9_-]{1,64}`.
pub(super) fn is_identifier(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
