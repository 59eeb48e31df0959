//! Reads streams, as loosely as the servers that speak this format write them.

use std::borrow::Cow;

use oda_guest::{
    adapter::{BlockId, BlockKind, Event, First, Reply, Run, Stop, Text, stream_failure},
    events::{Failure, Usage, code},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json, value::RawValue};

use crate::repair::repair;

#[derive(Default)]
pub(crate) struct Stream {
    run: Run,
    calls: Vec<Call>,
    /// The reasoning came as `reasoning`, not as `reasoning_content`.
    uses_short_field: bool,
    /// OpenRouter's signed form of the reasoning.
    details: Vec<Map<String, Value>>,
}

/// A call, and what tells its fragments from the next call's.
struct Call {
    index: Option<u64>,
    block: BlockId,
    /// The arguments so far. They are kept only while there is no id to go by.
    arguments: String,
    /// The name came again after the arguments were complete.
    is_named_again: bool,
}

impl Call {
    /// Whether a fragment without an id begins another call. Some servers repeat the name in every fragment, so the
    /// same name does so only once further arguments follow complete ones.
    fn is_followed_by(&mut self, own_name: &str, index: Option<u64>, name: &str, arguments: &str) -> bool {
        if !name.is_empty() && !own_name.is_empty() {
            if index.is_none() || name != own_name {
                return true;
            }
            self.is_named_again =
                self.arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok();
        }
        self.is_named_again && !arguments.trim_start().is_empty()
    }
}

impl Stream {
    pub(crate) fn handle(&mut self, event: Event<'_>, reply: &mut Reply) -> Result<(), Failure> {
        if self.run.extend(event, reply) {
            return Ok(());
        }
        if event.data.trim_end() == "[DONE]" {
            reply.finish();
            return Ok(());
        }
        match event.known_json::<(), Chunk<'_>>() {
            Ok(Some(chunk)) => self.take(event, chunk, reply),
            Ok(None) => Ok(()),
            Err(failure) => {
                let Some(data) = &repair(event.data) else { return Err(failure) };
                let event = Event { data, ..event };
                self.take(event, event.json().map_err(|_| failure)?, reply)
            }
        }
    }

    fn take(&mut self, event: Event<'_>, chunk: Chunk<'_>, reply: &mut Reply) -> Result<(), Failure> {
        let choice = chunk.choices.0.unwrap_or_default();
        if let Some(usage) = chunk.usage.or(choice.usage) {
            reply.usage = usage.read().or(reply.usage);
        }
        if [chunk.error, choice.error].into_iter().flatten().any(says_something) || &*chunk.object == "error" {
            return Err(stream_failure(event.data));
        }
        if let Some(delta) = choice.delta {
            self.add(event, delta, reply)?;
        }
        match &*choice.finish_reason {
            "" => return Ok(()),
            "length" | "model_length" | "max_tokens" => reply.stop(Stop::CutOff),
            "content_filter" => {
                return Err(Failure::new(code::REFUSAL, "the provider's content filter stopped the reply"));
            }
            reason @ ("error" | "network_error" | "abort" | "insufficient_system_resource") => {
                return Err(Failure::new(code::SERVER, format_args!("the provider broke off the reply: {reason}")));
            }
            _ => reply.stop(Stop::Complete),
        }
        self.run = Run::default();
        self.note_reasoning(reply);
        Ok(())
    }

    fn add(&mut self, event: Event<'_>, delta: Delta<'_>, reply: &mut Reply) -> Result<(), Failure> {
        if !delta.refusal.is_empty() {
            return Err(Failure::new(code::REFUSAL, "the model refused to answer"));
        }
        // Some servers send the same text in both fields.
        if delta.reasoning_content.is_empty() && !delta.reasoning.is_empty() {
            self.uses_short_field = true;
            reply.reasoning(&delta.reasoning);
        } else {
            reply.reasoning(&delta.reasoning_content);
        }
        reply.text(&delta.content);
        if let Some((kind, text)) = delta.only_text() {
            self.run.start(event, text, reply.current(kind));
        }
        delta.reasoning_details.into_iter().flatten().for_each(|detail| self.add_detail(detail));
        delta.tool_calls.into_iter().flatten().for_each(|fragment| self.add_fragment(fragment, reply));
        Ok(())
    }

    fn add_fragment(&mut self, fragment: Fragment<'_>, reply: &mut Reply) {
        let Fragment { index, id, function, extra_content } = fragment;
        let Function { name, arguments } = function.unwrap_or_default();
        // They are JSON inside a string, except at servers that send the object itself.
        let raw = arguments.map_or("null", RawValue::get);
        let quoted: Option<Text<'_>> = serde_json::from_str(raw).ok();
        let arguments = quoted.as_deref().unwrap_or(raw);
        // Servers reuse an index or leave it out, so a different id always means a different call.
        let known = self.calls.iter().rposition(|call| {
            let known_id = &reply.block(call.block).id;
            (index.is_none() || index == call.index) && (id.is_empty() || known_id.is_empty() || *known_id == *id)
        });
        let mut name = Cow::Borrowed(&*name);
        let known = known.filter(|&position| {
            let call = &mut self.calls[position];
            let own_name = &reply.block(call.block).name;
            let is_over = id.is_empty() && call.is_followed_by(own_name, index, &name, arguments);
            if is_over && name.is_empty() {
                name = own_name.clone().into();
            }
            !is_over
        });
        let call = match known {
            Some(position) => &mut self.calls[position],
            None if id.is_empty() && name.is_empty() && arguments.is_empty() => return,
            None => {
                let block = reply.begin(BlockKind::ToolCall);
                self.calls.push_mut(Call { index, block, arguments: String::new(), is_named_again: false })
            }
        };
        let draft = reply.block(call.block);
        for (field, value) in [(&mut draft.id, &*id), (&mut draft.name, &*name)] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        if draft.id.is_empty() {
            call.arguments.push_str(arguments);
        }
        draft.replay = extra_content.or(draft.replay.take());
        reply.append(call.block, arguments);
    }

    /// Details arrive as fragments, and have to go back whole.
    fn add_detail(&mut self, detail: Map<String, Value>) {
        let continues = |last: &&mut Map<String, Value>| {
            let is_closed = last.contains_key("data") || last.get("signature").is_some_and(is_filled);
            !is_closed && ["type", "index"].into_iter().all(|field| last.get(field) == detail.get(field))
        };
        let Some(last) = self.details.last_mut().filter(continues) else { return self.details.push(detail) };
        for (field, value) in detail.into_iter().filter(|(_, value)| is_filled(value)) {
            let is_prose = field == "text" || field == "summary";
            match (last.entry(field).or_insert(Value::Null), value) {
                (Value::String(so_far), Value::String(more)) if is_prose => so_far.push_str(&more),
                (slot, value) => *slot = value,
            }
        }
    }

    /// Records how the reasoning is to be sent back, unless that is the usual way.
    fn note_reasoning(&mut self, reply: &mut Reply) {
        let note = match std::mem::take(&mut self.uses_short_field) {
            _ if !self.details.is_empty() => json!({"details": std::mem::take(&mut self.details)}),
            true => json!({"field": "reasoning"}),
            false => return,
        };
        let block = reply.begin(BlockKind::Reasoning);
        reply.block(block).replay = Some(note);
    }
}

/// Some servers put an empty `error` in every chunk.
fn says_something(error: &RawValue) -> bool {
    !matches!(&*error.get().replace(char::is_whitespace, ""), "{}" | "[]" | "\"\"" | "false")
}

fn is_filled(value: &Value) -> bool {
    !value.is_null() && value != ""
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    object: Text<'a>,
    choices: First<Choice<'a>>,
    usage: Option<Box<Counts>>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    finish_reason: Text<'a>,
    usage: Option<Box<Counts>>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Text<'a>,
    reasoning_content: Text<'a>,
    reasoning: Text<'a>,
    refusal: Text<'a>,
    reasoning_details: Option<Vec<Map<String, Value>>>,
    tool_calls: Option<Vec<Fragment<'a>>>,
}

impl<'a> Delta<'a> {
    /// The one field that has text, if the delta holds nothing else.
    fn only_text(&self) -> Option<(BlockKind, &Text<'a>)> {
        if self.reasoning_details.iter().flatten().next().is_some() || self.tool_calls.iter().flatten().next().is_some()
        {
            return None;
        }
        match (&*self.content, &*self.reasoning_content, &*self.reasoning) {
            ("", "", "") => None,
            (_, "", "") => Some((BlockKind::Text, &self.content)),
            ("", _, "") => Some((BlockKind::Reasoning, &self.reasoning_content)),
            ("", "", _) => Some((BlockKind::Reasoning, &self.reasoning)),
            _ => None,
        }
    }
}

#[derive(Deserialize)]
struct Fragment<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    id: Text<'a>,
    function: Option<Function<'a>>,
    /// Gemini's signature.
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    arguments: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    prompt_cache_hit_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl Counts {
    /// An object without counts says nothing, which is not the same as zero.
    fn read(self) -> Option<Usage> {
        let prompt = self.prompt_tokens_details.unwrap_or_default();
        Some(Usage {
            input_tokens: self.prompt_tokens?,
            output_tokens: self.completion_tokens.unwrap_or_default(),
            total_tokens: self.total_tokens,
            cache_read_tokens: prompt.cached_tokens.or(self.prompt_cache_hit_tokens),
            cache_write_tokens: prompt.cache_write_tokens,
            reasoning_tokens: self.completion_tokens_details.and_then(|details| details.reasoning_tokens),
        })
    }
}
