//! Reads streams. Each event is a whole response that holds the parts that are new.

use oda_guest::{
    adapter::{BlockId, BlockKind, Event, First, Reply, Run, Stop, Text, stream_failure},
    events::{Failure, Usage, code},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

pub(crate) fn handle(run: &mut Run, event: Event<'_>, reply: &mut Reply) -> Result<(), Failure> {
    if run.extend(event, reply) {
        return Ok(());
    }
    let Some(response) = event.known_json::<(), Response<'_>>()? else { return Ok(()) };
    if response.error.is_some() {
        return Err(stream_failure(event.data));
    }
    let usage = response.usage_metadata.as_ref().and_then(Counts::read);
    reply.usage = usage.or(reply.usage);
    if let Some(reason) = response.prompt_feedback.and_then(|feedback| feedback.block_reason) {
        return Err(Failure::new(code::REFUSAL, format_args!("the provider blocked the prompt: {reason}")));
    }
    let Some(candidate) = response.candidates.0 else { return Ok(()) };
    let parts = candidate.content.and_then(|content| content.parts).unwrap_or_default();
    for part in &parts {
        let block = add(part, reply);
        let is_only_text = parts.len() == 1 && part.function_call.is_none() && part.thought_signature.is_empty();
        if let Some(block) = block.filter(|_| is_only_text) {
            run.start(event, &part.text, block);
        }
    }
    if let Some(stop) = stop(&candidate.finish_reason)? {
        reply.stop(stop);
        // Nothing marks the end of the stream, and only the usage can still be to come.
        if usage.is_some() {
            reply.finish();
        }
    }
    Ok(())
}

fn add(part: &Part<'_>, reply: &mut Reply) -> Option<BlockId> {
    let block = match &part.function_call {
        Some(call) => reply.call(&call.id, &call.name, call.args.map_or("{}", RawValue::get)),
        None if part.text.is_empty() && part.thought_signature.is_empty() => return None,
        None => {
            let block = reply.current(if part.thought == Some(true) { BlockKind::Reasoning } else { BlockKind::Text });
            reply.append(block, &part.text);
            block
        }
    };
    if !part.thought_signature.is_empty() {
        reply.block(block).replay = Some((*part.thought_signature).into());
    }
    Some(block)
}

fn stop(reason: &str) -> Result<Option<Stop>, Failure> {
    let code = match reason {
        "" | "FINISH_REASON_UNSPECIFIED" => return Ok(None),
        // The second is not Google's, but servers that copy the format send it.
        "STOP" | "FUNCTION_CALL" => return Ok(Some(Stop::Complete)),
        "MAX_TOKENS" => return Ok(Some(Stop::CutOff)),
        "SAFETY"
        | "RECITATION"
        | "LANGUAGE"
        | "BLOCKLIST"
        | "PROHIBITED_CONTENT"
        | "SPII"
        | "ESCALATION"
        | "MODEL_ARMOR"
        | "PUP_LIMITED_DISABLED"
        | "IMAGE_SAFETY"
        | "IMAGE_PROHIBITED_CONTENT"
        | "IMAGE_RECITATION" => code::REFUSAL,
        "MISSING_THOUGHT_SIGNATURE" => code::INVALID_REQUEST,
        // A malformed call and its like are chance, and may not happen again.
        _ => code::SERVER,
    };
    Err(Failure::new(code, format_args!("the provider stopped the reply: {reason}")))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    #[serde(borrow)]
    candidates: First<Candidate<'a>>,
    usage_metadata: Option<Counts>,
    prompt_feedback: Option<Feedback>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate<'a> {
    #[serde(borrow)]
    content: Option<Content<'a>>,
    finish_reason: Text<'a>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    parts: Option<Vec<Part<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(borrow)]
    text: Text<'a>,
    thought: Option<bool>,
    thought_signature: Text<'a>,
    function_call: Option<Call<'a>>,
}

#[derive(Deserialize)]
struct Call<'a> {
    #[serde(borrow)]
    id: Text<'a>,
    name: Text<'a>,
    args: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    prompt_token_count: Option<u64>,
    candidates_token_count: Option<u64>,
    thoughts_token_count: Option<u64>,
    cached_content_token_count: Option<u64>,
    total_token_count: Option<u64>,
}

impl Counts {
    fn read(&self) -> Option<Usage> {
        Some(Usage {
            input_tokens: self.prompt_token_count?,
            output_tokens: self
                .candidates_token_count
                .into_iter()
                .chain(self.thoughts_token_count)
                .fold(0, u64::saturating_add),
            total_tokens: self.total_token_count,
            cache_read_tokens: self.cached_content_token_count,
            cache_write_tokens: None,
            reasoning_tokens: self.thoughts_token_count,
        })
    }
}
