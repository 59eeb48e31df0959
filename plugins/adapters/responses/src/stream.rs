//! Reads streams.

use oda_guest::{
    adapter::{BlockId, BlockKind, Event, Reply, Run, Stop, Text, stream_failure},
    events::{Failure, Usage, code},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value};

#[derive(Default)]
pub(crate) struct Stream {
    run: Run,
    items: Vec<Item>,
}

/// An item of the output. Servers name one by its index, by its id, or by both.
struct Item {
    index: Option<u64>,
    id: String,
    kind: BlockKind,
    block: BlockId,
    is_done: bool,
}

impl Stream {
    pub(crate) fn handle(&mut self, event: Event<'_>, reply: &mut Reply) -> Result<(), Failure> {
        if self.run.extend(event, reply) {
            return Ok(());
        }
        let Some(wire) = event.known_json::<Kind, Wire<'_>>()? else { return Ok(()) };
        let response = wire.response.map(|response| *response).unwrap_or_default();
        reply.usage = response.usage.as_ref().and_then(Counts::read).or(reply.usage);
        if wire.error.is_some() || response.error.is_some() {
            return Err(stream_failure(event.data));
        }
        let item = wire.item.map(|item| *item).unwrap_or_default();
        let mut append = |kind: BlockKind, text: &Text<'_>| {
            let block = self.find(wire.output_index, &wire.item_id, kind, reply).block;
            reply.append(block, text);
            self.run.start(event, text, block);
        };
        match wire.kind {
            Some(Kind::TextDelta) => append(BlockKind::Text, &wire.delta),
            Some(Kind::ArgumentsDelta) => append(BlockKind::ToolCall, &wire.delta),
            Some(Kind::ReasoningDelta) => append(BlockKind::Reasoning, &wire.delta),
            Some(Kind::SummaryAdded) if wire.summary_index > Some(0) => {
                let block = self.find(wire.output_index, &wire.item_id, BlockKind::Reasoning, reply).block;
                reply.append(block, PARAGRAPH);
            }
            Some(Kind::ItemAdded) => drop(self.describe(wire.output_index, &item, reply)),
            Some(Kind::ItemDone) => self.complete(wire.output_index, item, reply)?,
            Some(kind @ (Kind::Completed | Kind::Incomplete)) => {
                let stop = if kind == Kind::Completed { Stop::Complete } else { why_incomplete(&response)? };
                self.review(response.output.unwrap_or_default(), reply)?;
                reply.stop(stop);
                reply.finish();
            }
            Some(Kind::Failed) => return Err(stream_failure(event.data)),
            Some(Kind::SummaryAdded) | None => {}
        }
        Ok(())
    }

    /// The item that an event belongs to, begun now if it was never announced.
    fn find(&mut self, index: Option<u64>, id: &str, kind: BlockKind, reply: &mut Reply) -> &mut Item {
        let is_named = |item: &Item| match (index, item.index) {
            (Some(index), Some(known)) => index == known,
            _ if id.is_empty() || item.id.is_empty() => !item.is_done,
            _ => item.id == id,
        };
        match self.items.iter().rposition(|item| item.kind == kind && is_named(item)) {
            Some(position) => &mut self.items[position],
            None => {
                self.items.push_mut(Item { index, id: id.to_owned(), kind, block: reply.begin(kind), is_done: false })
            }
        }
    }

    /// Notes who an item is. Items that are not part of a reply, such as the provider's own tools, give none.
    fn describe(&mut self, index: Option<u64>, wire: &Value, reply: &mut Reply) -> Option<&mut Item> {
        let kind = match text(&wire["type"]) {
            "message" => BlockKind::Text,
            "reasoning" => BlockKind::Reasoning,
            "function_call" => BlockKind::ToolCall,
            _ => return None,
        };
        let item = self.find(index, text(&wire["id"]), kind, reply);
        let draft = reply.block(item.block);
        for (field, value) in [(&mut draft.id, &wire["call_id"]), (&mut draft.name, &wire["name"])] {
            if !text(value).is_empty() {
                text(value).clone_into(field);
            }
        }
        Some(item)
    }

    /// Only the closing form of an item is whole, so that is the one to send back.
    fn complete(&mut self, index: Option<u64>, wire: Value, reply: &mut Reply) -> Result<(), Failure> {
        let parts = |field: &str| wire[field].as_array().into_iter().flatten();
        if let Some(refusal) = parts("content").find(|part| part["type"] == "refusal") {
            return Err(Failure::new(code::REFUSAL, format_args!("the model refused: {}", text(&refusal["refusal"]))));
        }
        let Some(item) = self.describe(index, &wire, reply) else { return Ok(()) };
        item.is_done = true;
        let texts = |field: &str| parts(field).map(|part| text(&part["text"])).collect::<Vec<&str>>();
        let (whole, fields): (String, &[&str]) = match item.kind {
            BlockKind::Text => (texts("content").concat(), &["id", "phase"]),
            BlockKind::ToolCall => (text(&wire["arguments"]).to_owned(), &["id"]),
            BlockKind::Reasoning => {
                let shown = if parts("summary").next().is_some() { "summary" } else { "content" };
                (texts(shown).join(PARAGRAPH), &["type", "id", "summary", "content", "encrypted_content"])
            }
        };
        if reply.block(item.block).is_empty() {
            reply.append(item.block, &whole);
        }
        let kept =
            fields.iter().filter(|field| !wire[field].is_null()).map(|field| (field.to_string(), wire[field].clone()));
        reply.block(item.block).replay = Some(kept.collect::<Map<String, Value>>().into());
        Ok(())
    }

    /// Takes from the final output what the events left out: all of it at some servers, and the encrypted
    /// reasoning at Azure.
    fn review(&mut self, output: Vec<Value>, reply: &mut Reply) -> Result<(), Failure> {
        if self.items.is_empty() {
            return (0..).zip(output).try_for_each(|(index, item)| self.complete(Some(index), item, reply));
        }
        for wire in output.iter().filter(|wire| wire["encrypted_content"].is_string()) {
            let item = self.items.iter().find(|item| item.kind == BlockKind::Reasoning && wire["id"] == item.id);
            if let Some(Value::Object(kept)) = item.and_then(|item| reply.block(item.block).replay.as_mut()) {
                kept.entry("encrypted_content").or_insert_with(|| wire["encrypted_content"].clone());
            }
        }
        Ok(())
    }
}

/// Separates the parts of a summary.
const PARAGRAPH: &str = "\n\n";

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn why_incomplete(response: &Response) -> Result<Stop, Failure> {
    match text(&response.incomplete_details["reason"]) {
        "max_output_tokens" | "max_tokens" => Ok(Stop::CutOff),
        "content_filter" => Err(Failure::new(code::REFUSAL, "the provider's content filter stopped the reply")),
        reason => Err(Failure::new(code::SERVER, format_args!("the provider left the reply incomplete: {reason:?}"))),
    }
}

#[derive(Clone, Copy, Eq, PartialEq, Deserialize)]
enum Kind {
    #[serde(rename = "response.output_text.delta")]
    TextDelta,
    #[serde(rename = "response.function_call_arguments.delta")]
    ArgumentsDelta,
    #[serde(rename = "response.reasoning_summary_text.delta", alias = "response.reasoning_text.delta")]
    ReasoningDelta,
    #[serde(rename = "response.reasoning_summary_part.added")]
    SummaryAdded,
    #[serde(rename = "response.output_item.added")]
    ItemAdded,
    #[serde(rename = "response.output_item.done")]
    ItemDone,
    #[serde(rename = "response.completed")]
    Completed,
    #[serde(rename = "response.incomplete")]
    Incomplete,
    #[serde(rename = "response.failed", alias = "error")]
    Failed,
}

/// The fields of every kind of event. A tagged enum would make the parser buffer each one.
#[derive(Deserialize)]
struct Wire<'a> {
    #[serde(rename = "type")]
    kind: Option<Kind>,
    #[serde(borrow)]
    delta: Text<'a>,
    item_id: Text<'a>,
    output_index: Option<u64>,
    summary_index: Option<u64>,
    item: Option<Box<Value>>,
    response: Option<Box<Response>>,
    error: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Response {
    output: Option<Vec<Value>>,
    usage: Option<Counts>,
    #[serde(default)]
    incomplete_details: Value,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    total_tokens: Option<u64>,
    #[serde(default)]
    input_tokens_details: Value,
    #[serde(default)]
    output_tokens_details: Value,
}

impl Counts {
    fn read(&self) -> Option<Usage> {
        Some(Usage {
            input_tokens: self.input_tokens?,
            output_tokens: self.output_tokens.unwrap_or_default(),
            total_tokens: self.total_tokens,
            cache_read_tokens: self.input_tokens_details["cached_tokens"].as_u64(),
            cache_write_tokens: self.input_tokens_details["cache_write_tokens"].as_u64(),
            reasoning_tokens: self.output_tokens_details["reasoning_tokens"].as_u64(),
        })
    }
}
