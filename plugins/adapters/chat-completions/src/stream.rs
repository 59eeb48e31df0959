//! Reads streams, as loosely as the servers that speak this format write them.

use oda_guest::{
    adapter::{BlockId, BlockKind, Event, First, Reply, Run, Stop, Text, stream_failure},
    events::{Failure, Usage, code},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json, value::RawValue};

#[derive(Default)]
pub(crate) struct Stream {
    run: Run,
    /// Each call, with the index that its fragments carry.
    calls: Vec<(Option<u64>, BlockId)>,
    /// The reasoning came as `reasoning`, not as `reasoning_content`.
    uses_short_field: bool,
    /// OpenRouter's signed form of the reasoning.
    details: Vec<Map<String, Value>>,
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
        let Some(chunk) = event.known_json::<(), Chunk<'_>>()? else { return Ok(()) };
        let choice = chunk.choices.0.unwrap_or_default();
        if let Some(usage) = chunk.usage.or(choice.usage) {
            reply.usage = usage.read().or(reply.usage);
        }
        if chunk.error.is_some() || choice.error.is_some() || &*chunk.object == "error" {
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
        let known = self.calls.iter().rev().find(|(known_index, call)| {
            let known_id = &reply.block(*call).id;
            (index.is_none() || index == *known_index) && (id.is_empty() || known_id.is_empty() || *known_id == *id)
        });
        let known = known.map(|(_, call)| *call).filter(|call| {
            // With neither an index nor an id, only a second name tells two calls apart.
            index.is_some() || !id.is_empty() || name.is_empty() || reply.block(*call).name.is_empty()
        });
        let call = match known {
            Some(call) => call,
            None if id.is_empty() && name.is_empty() && arguments.is_empty() => return,
            None => self.calls.push_mut((index, reply.begin(BlockKind::ToolCall))).1,
        };
        let draft = reply.block(call);
        for (field, value) in [(&mut draft.id, id), (&mut draft.name, name)] {
            if field.is_empty() {
                field.push_str(&value);
            }
        }
        draft.replay = extra_content.or(draft.replay.take());
        reply.append(call, arguments);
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

fn is_filled(value: &Value) -> bool {
    !value.is_null() && value != ""
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    object: Text<'a>,
    choices: First<Choice<'a>>,
    usage: Option<Box<Counts>>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    finish_reason: Text<'a>,
    usage: Option<Box<Counts>>,
    error: Option<IgnoredAny>,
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
