//! Turns the command line into a session and a prompt, or refuses it.

use std::{num::NonZeroU64, time::Duration};

use oda_guest::events::{
    Block, Failure, code,
    command::{Budget, Expect, OpenSession, Prompt},
    profile::Start,
};
use serde_json::Value;

use crate::manifest::{JSON, MAX_STEPS, MAX_TIME, MAX_TOTAL_TOKENS, OUTPUT_SCHEMA, SESSION_ID};

/// The session that the options ask for, so far without a prompt.
pub fn session(start: &Start) -> Result<OpenSession, Failure> {
    let session_id = start.options.get(SESSION_ID).cloned();
    if session_id.as_ref().is_some_and(|id| id.trim().is_empty()) {
        return Err(invalid(format!("--{SESSION_ID} is blank; give an id from `oda sessions list`, or omit it")));
    }
    let budget = Budget {
        max_steps: count(start, MAX_STEPS)?,
        max_time_ms: milliseconds(start, MAX_TIME)?,
        max_total_tokens: count(start, MAX_TOTAL_TOKENS)?,
    };
    Ok(OpenSession {
        expect: if session_id.is_some() { Expect::Stored } else { Expect::New },
        session_id,
        id_prefix: "session-".to_owned(),
        cwd: start.cwd.clone(),
        // Deltas serve only to show reasoning, which the event stream reports once it is committed.
        stream: !start.options.contains_key(JSON),
        budget,
        output_schema: schema(start)?,
        ..OpenSession::default()
    })
}

/// Where the task is.
pub enum Task {
    Words(String),
    Stdin,
}

impl Task {
    pub fn of(start: &Start) -> Result<Self, Failure> {
        match start.words.as_slice() {
            [] if start.stdin_is_terminal => Err(no_task()),
            [] => Ok(Self::Stdin),
            [word] if word == "-" => Ok(Self::Stdin),
            words if words.iter().any(|word| word == "-") => {
                Err(invalid("\"-\" reads the task from standard input, so it must be the only word; quote the task"))
            }
            words => Ok(Self::Words(words.join(" "))),
        }
    }
}

/// The text of a task from standard input, as it would be without a byte-order mark and CRLF.
pub fn decode(bytes: Vec<u8>) -> Result<String, Failure> {
    let text = String::from_utf8(bytes)
        .map_err(|_| invalid("the task on standard input is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub fn prompt(task: String) -> Result<Prompt, Failure> {
    if task.trim().is_empty() {
        return Err(no_task());
    }
    Ok(Prompt { content: vec![Block::text(task)], source: None })
}

/// The host's refusal to open a session, with what a user of this command can do about it.
pub fn with_remedy(mut failure: Failure) -> Failure {
    // A sub-agent's id has the same code, and a remedy of its own.
    if failure.code == code::SESSION_NOT_FOUND && failure.message.ends_with("does not exist") {
        failure.message += "; omit --session-id to start a new Session";
    }
    failure
}

fn count(start: &Start, option: &str) -> Result<Option<u64>, Failure> {
    let parse = |text: &String| {
        let count = text.parse().map(NonZeroU64::get);
        count.map_err(|_| invalid(format!("--{option} must be a whole number above 0, not {text:?}")))
    };
    start.options.get(option).map(parse).transpose()
}

fn milliseconds(start: &Start, option: &str) -> Result<Option<u64>, Failure> {
    let parse = |text: &String| {
        let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let milliseconds = time.and_then(|time| u64::try_from(time.as_millis()).ok()).filter(|&count| count > 0);
        milliseconds.ok_or_else(|| invalid(format!("--{option} must be a number of seconds above 0, not {text:?}")))
    };
    start.options.get(option).map(parse).transpose()
}

fn schema(start: &Start) -> Result<Option<Value>, Failure> {
    let (Some(path), Some(text)) = (start.options.get(OUTPUT_SCHEMA), start.files.get(OUTPUT_SCHEMA)) else {
        return Ok(None);
    };
    match serde_json::from_str(text) {
        Ok(schema @ (Value::Object(_) | Value::Bool(_))) => Ok(Some(schema)),
        Ok(_) => Err(invalid(format!("--{OUTPUT_SCHEMA}: {path} is not a JSON Schema, which is an object"))),
        Err(error) => Err(invalid(format!("--{OUTPUT_SCHEMA}: {path} is not JSON: {error}"))),
    }
}

fn no_task() -> Failure {
    invalid("there is no task; give one as in: oda run \"explain the failing test\"")
}

fn invalid(message: impl Into<String>) -> Failure {
    Failure::new(code::INVALID_ARGUMENT, message.into())
}
