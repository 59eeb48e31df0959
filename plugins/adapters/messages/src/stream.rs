//! Reads streams.

use oda_guest::{
    adapter::{BlockId, BlockKind, Event, Reply, Run, Stop, Text, stream_failure},
    events::{Failure, Usage, code, to_json},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

#[derive(Default)]
pub(crate) struct Stream {
    run: Run,
    blocks: Vec<Open>,
    counts: Counts,
    is_cut_off: bool,
}

struct Open {
    index: u64,
    block: BlockId,
    /// The input that a call started with. Anthropic's is empty, but other servers send it all there.
    input: Map<String, Value>,
}

impl Stream {
    pub(crate) fn handle(&mut self, event: Event<'_>, reply: &mut Reply) -> Result<(), Failure> {
        if self.run.extend(event, reply) {
            return Ok(());
        }
        let Some(wire) = event.known_json::<Kind, Wire<'_>>()? else { return Ok(()) };
        if wire.error.is_some() {
            return Err(stream_failure(event.data));
        }
        let delta = wire.delta.unwrap_or_default();
        match wire.kind {
            Some(Kind::MessageStart) => self.count(wire.message.and_then(|message| message.usage), reply),
            Some(Kind::ContentBlockStart) => self.start(wire.index, *wire.content_block.unwrap_or_default(), reply),
            Some(Kind::ContentBlockDelta) => self.add(event, wire.index, &delta, reply),
            Some(Kind::ContentBlockStop) => self.close(wire.index, reply),
            Some(Kind::MessageDelta) => {
                self.count(wire.usage, reply);
                self.is_cut_off |= is_cut_off(&delta)?;
            }
            Some(Kind::MessageStop) => {
                reply.stop(if self.is_cut_off { Stop::CutOff } else { Stop::Complete });
                reply.finish();
            }
            Some(Kind::Error) => return Err(stream_failure(event.data)),
            Some(Kind::Ping) | None => {}
        }
        Ok(())
    }

    fn start(&mut self, index: u64, start: Start<'_>, reply: &mut Reply) {
        let (kind, text, replay) = match &*start.kind {
            "text" => (BlockKind::Text, &*start.text, None),
            "thinking" => (BlockKind::Reasoning, &*start.thinking, None),
            "redacted_thinking" => (BlockKind::Reasoning, "", Some(json!({"redacted": &*start.data}))),
            "tool_use" => (BlockKind::ToolCall, "", None),
            _ => return,
        };
        let block = reply.begin(kind);
        let draft = reply.block(block);
        (draft.id, draft.name, draft.replay) = (start.id.to_string(), start.name.to_string(), replay);
        reply.append(block, text);
        sign(block, &start.signature, reply);
        self.blocks.push(Open { index, block, input: start.input.unwrap_or_default() });
    }

    fn add(&mut self, event: Event<'_>, index: u64, delta: &Delta<'_>, reply: &mut Reply) {
        let Some(&Open { block, .. }) = self.find(index) else { return };
        let text = match reply.block(block).kind() {
            BlockKind::Text => &delta.text,
            BlockKind::ToolCall => &delta.partial_json,
            BlockKind::Reasoning => &delta.thinking,
        };
        reply.append(block, text);
        if delta.signature.is_empty() {
            self.run.start(event, text, block);
        } else {
            sign(block, &delta.signature, reply);
        }
    }

    fn close(&self, index: u64, reply: &mut Reply) {
        if let Some(open) = self.find(index).filter(|open| !open.input.is_empty() && reply.block(open.block).is_empty())
        {
            reply.append(open.block, &to_json(&open.input));
        }
    }

    fn find(&self, index: u64) -> Option<&Open> {
        self.blocks.iter().rfind(|open| open.index == index)
    }

    /// Counts are cumulative, so a later one replaces an earlier one.
    fn count(&mut self, counts: Option<Box<Counts>>, reply: &mut Reply) {
        let Some(new) = counts else { return };
        let old = &self.counts;
        self.counts = Counts {
            input_tokens: new.input_tokens.or(old.input_tokens),
            output_tokens: new.output_tokens.or(old.output_tokens),
            cache_read_input_tokens: new.cache_read_input_tokens.or(old.cache_read_input_tokens),
            cache_creation_input_tokens: new.cache_creation_input_tokens.or(old.cache_creation_input_tokens),
            output_tokens_details: new.output_tokens_details.or(old.output_tokens_details),
        };
        reply.usage = self.counts.read();
    }
}

fn sign(block: BlockId, signature: &str, reply: &mut Reply) {
    match &mut reply.block(block).replay {
        _ if signature.is_empty() => {}
        Some(Value::String(so_far)) => so_far.push_str(signature),
        replay => *replay = Some(signature.into()),
    }
}

fn is_cut_off(delta: &Delta<'_>) -> Result<bool, Failure> {
    match &*delta.stop_reason {
        "refusal" => {
            let explanation = delta.stop_details.as_ref().and_then(|details| details.explanation.as_deref());
            Err(Failure::new(code::REFUSAL, explanation.unwrap_or("the model refused to answer")))
        }
        "model_context_window_exceeded" => {
            Err(Failure::new(code::CONTEXT_WINDOW_EXCEEDED, "the reply reached the end of the model's context window"))
        }
        "schema_enforcement_failed" => {
            Err(Failure::new(code::SERVER, "the provider could not make the reply fit its schema"))
        }
        reason => Ok(reason == "max_tokens"),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    ContentBlockDelta,
    ContentBlockStart,
    ContentBlockStop,
    MessageStart,
    MessageDelta,
    MessageStop,
    Ping,
    Error,
}

/// The fields of every kind of event. A tagged enum would make the parser buffer each one.
#[derive(Deserialize)]
struct Wire<'a> {
    #[serde(rename = "type")]
    kind: Option<Kind>,
    #[serde(default)]
    index: u64,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    content_block: Option<Box<Start<'a>>>,
    message: Option<Opening>,
    usage: Option<Box<Counts>>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    thinking: Text<'a>,
    signature: Text<'a>,
    partial_json: Text<'a>,
    stop_reason: Text<'a>,
    stop_details: Option<StopDetails>,
}

#[derive(Deserialize)]
struct StopDetails {
    explanation: Option<String>,
}

#[derive(Default, Deserialize)]
struct Start<'a> {
    #[serde(borrow, rename = "type")]
    kind: Text<'a>,
    text: Text<'a>,
    thinking: Text<'a>,
    signature: Text<'a>,
    data: Text<'a>,
    id: Text<'a>,
    name: Text<'a>,
    input: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Opening {
    usage: Option<Box<Counts>>,
}

#[derive(Default, Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens_details: Option<OutputDetails>,
}

#[derive(Clone, Copy, Deserialize)]
struct OutputDetails {
    thinking_tokens: Option<u64>,
}

impl Counts {
    fn read(&self) -> Option<Usage> {
        // Here, unlike in the other formats, cached tokens are not part of the input.
        let cached = self.cache_read_input_tokens.into_iter().chain(self.cache_creation_input_tokens);
        Some(Usage {
            input_tokens: cached.fold(self.input_tokens?, u64::saturating_add),
            output_tokens: self.output_tokens.unwrap_or_default(),
            total_tokens: None,
            cache_read_tokens: self.cache_read_input_tokens,
            cache_write_tokens: self.cache_creation_input_tokens,
            reasoning_tokens: self.output_tokens_details.and_then(|details| details.thinking_tokens),
        })
    }
}
