//! The signatures that the mock has issued, and the rules for sending them back.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::rules::ensure;
use super::{Api, Message, Request, Thought};

/// What Gemini accepts in place of a signature, on another model's call.
const GEMINI_STAND_IN: &str = "skip_thought_signature_validator";

/// The memory that a real provider keeps in cryptography.
#[derive(Default)]
pub(super) struct Ledger {
    issued: HashMap<String, Issued>,
    /// The signatures that came before each call in its reply, by call id.
    owed: HashMap<String, Vec<String>>,
    /// Streams that a test wrote itself. The signatures in them are taken on trust.
    raw: String,
    last_number: usize,
}

struct Issued {
    api: Api,
    model: String,
    text: String,
    /// The digest of everything that the model had been shown.
    prefix: u64,
}

impl Ledger {
    /// A number that has not been used, for an id.
    pub(super) fn next_number(&mut self) -> usize {
        self.last_number += 1;
        self.last_number
    }

    /// Signs reasoning in the reply to `request`. The signature is valid Base64, as real ones are.
    pub(super) fn sign(&mut self, request: &Request, text: &str) -> String {
        let signature = format!("Signed+/{:08}", self.next_number());
        let mut prefix = preamble(request);
        request.messages.iter().for_each(|message| message.hash(&mut prefix));
        let (api, model) = (request.api, request.model.clone());
        self.issued.insert(signature.clone(), Issued { api, model, text: text.to_owned(), prefix: prefix.finish() });
        signature
    }

    /// Notes that this call may only be replayed together with these signatures. An id that is used twice no longer
    /// tells which reply it is from, and then owes nothing.
    pub(super) fn tie(&mut self, call_id: &str, signatures: &[String]) {
        self.owed.entry(call_id.to_owned()).and_modify(Vec::clear).or_insert_with(|| signatures.to_vec());
    }

    pub(super) fn note_raw(&mut self, bytes: &[u8]) {
        self.raw.push_str(&String::from_utf8_lossy(bytes));
    }

    pub(super) fn check(&self, request: &Request) -> Result<(), String> {
        let mut prefix = preamble(request);
        for message in &request.messages {
            for thought in &message.thoughts {
                self.check_thought(request, thought, prefix.finish())?;
            }
            self.check_nothing_is_missing(request, message, prefix.finish())?;
            message.hash(&mut prefix);
        }
        Ok(())
    }

    fn check_thought(&self, request: &Request, thought: &Thought, prefix: u64) -> Result<(), String> {
        let Some(signature) = &thought.signature else { return Ok(()) };
        let Some(issued) = self.issued.get(signature) else {
            let stands_in = request.api == Api::Gemini && signature == GEMINI_STAND_IN;
            return ensure(stands_in || self.raw.contains(signature), format_args!("{signature:?} was never issued"));
        };
        ensure(issued.is_for(request), format_args!("{signature:?} belongs to another model"))?;
        if request.api == Api::Messages {
            ensure(issued.text == thought.text, format_args!("the thinking under {signature:?} was changed"))?;
            ensure(
                issued.prefix == prefix || !enforces_binding(request),
                format_args!("the thinking block {signature:?} is bound to a different conversation"),
            )?;
        }
        Ok(())
    }

    fn check_nothing_is_missing(&self, request: &Request, message: &Message, prefix: u64) -> Result<(), String> {
        let owed = message.calls.iter().filter_map(|call| self.owed.get(&call.id)).flatten();
        for (signature, issued) in owed.filter_map(|signature| self.issued.get_key_value(signature)) {
            // Leaving a thinking block out is the remedy once what came before it has changed.
            let is_void = request.api == Api::Messages && issued.prefix != prefix;
            let is_present = message.thoughts.iter().any(|thought| thought.signature.as_ref() == Some(signature));
            ensure(is_present || is_void || !issued.is_for(request), format_args!("{signature:?} was not sent back"))?;
        }
        Ok(())
    }
}

impl Issued {
    fn is_for(&self, request: &Request) -> bool {
        self.api == request.api && self.model == request.model
    }
}

/// Whether a thinking block that follows a changed prefix is refused, rather than dropped at the client's wish.
fn enforces_binding(request: &Request) -> bool {
    let has_beta = request.header("anthropic-beta").is_some_and(|betas| betas.contains("thinking-binding-controls"));
    !(has_beta && request.body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block")
}

fn preamble(request: &Request) -> DefaultHasher {
    let mut hasher = DefaultHasher::new();
    (&request.system, &request.tools).hash(&mut hasher);
    hasher
}
