//! A session's events as text for a person.
//!
//! Only Oda's headings start at the margin. Whatever a user, a model or a tool said is indented and
//! made printable, so it can pass neither for a heading nor for a command to the terminal.

use std::mem;

use jiff::Timestamp;
use oda_events::{
    Block, Kind, Message, Usage,
    event::{
        ApprovalDecided, AssistantAttempt, AssistantMessage, CompactionSummary, Event, InboxSpliced, RequestContext,
        SandboxMode, StepStart, SystemMessage, ToolCalled, ToolResult, TurnEnd, TurnEndReason, TurnStart, UserMessage,
    },
    source,
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{
    serve::console::{Screen, one_line, printable},
    session::Header,
};

/// How much of a tool's input or output, of reasoning and of Oda's own messages is shown by default.
const EXCERPT_LINES: usize = 8;
const EXCERPT_LINE_CHARS: usize = 200;

/// The messages that every session has, and that say nothing about this one.
const CONTEXT: [&str; 4] =
    [source::SYSTEM_PROMPT, source::RUNTIME_CONTEXT, source::AGENT_INSTRUCTIONS, source::SKILL_CATALOG];

pub(super) struct Transcript {
    screen: Screen,
    is_full: bool,
    lines: Vec<String>,
    /// The route, as the heading of the model's replies.
    model: String,
    /// Whether the last heading is the model's, which then covers its further steps.
    is_model_speaking: bool,
    turn: Option<OpenTurn>,
    /// Prompts that have not had a turn, and may never.
    waiting: usize,
}

struct OpenTurn {
    started_ms: u64,
    steps: u32,
    usage: Option<Usage>,
}

/// How much room a text gets.
#[derive(Clone, Copy, PartialEq)]
enum Weight {
    /// What the user and the model say to each other, which is always whole.
    Speech,
    /// The rest, which is faint and may be shortened.
    Detail,
}

impl Transcript {
    pub(super) fn new(header: &Header, screen: Screen, is_full: bool) -> Self {
        let mut lines = vec![screen.bold(&header.id).into_owned(), format!("folder  {}", one_line(&header.cwd))];
        lines.extend(header.parent.iter().map(|parent| format!("parent  {}", one_line(parent))));
        Self { screen, is_full, lines, model: "model".to_owned(), is_model_speaking: false, turn: None, waiting: 0 }
    }

    /// Adds what a reader would want to know of `event`.
    pub(super) fn add(&mut self, event: &Event<'_>) {
        if let Some(SandboxMode { mode }) = payload(event) {
            self.lines.push(format!("mode    {mode}"));
        } else if let Some(InboxSpliced { inserted, removed_count, .. }) = payload(event) {
            self.waiting = (self.waiting + inserted.len()).saturating_sub(removed_count.unwrap_or_default());
        } else if let Some(TurnStart { turn, .. }) = payload(event) {
            self.turn = Some(OpenTurn { started_ms: event.time, steps: 0, usage: None });
            self.lines.extend([String::new(), self.rule(&format!("turn {turn} · {}", date(event.time)))]);
        } else if let (Some(StepStart { step, .. }), Some(turn)) = (payload(event), &mut self.turn) {
            turn.steps = step;
        } else if let Some(RequestContext { provider, model, .. }) = payload(event) {
            self.model = format!("{provider}/{model}");
        } else if let Some(SystemMessage { message, .. }) = payload(event) {
            self.told(&message);
        } else if let Some(UserMessage(message)) = payload(event) {
            self.told(&message);
        } else if let Some(reply) = payload(event) {
            self.reply(&reply);
        } else if let Some(AssistantAttempt { failure, usage, .. }) = payload(event) {
            self.count(usage);
            self.note(&format!("a model call failed: {failure}"));
        } else if let Some(call) = payload(event) {
            self.call(&call);
        } else if let Some(ToolResult { message, .. }) = payload(event) {
            let margin = if message.is_error == Some(true) { "    ✗ " } else { "    │ " };
            self.quote(margin, &text_of(&message), Weight::Detail);
        } else if let Some(ApprovalDecided { outcome, .. }) = payload(event) {
            self.note(&format!("it asked for wider access: {}", oda_events::to_json(&outcome).trim_matches('"')));
        } else if let Some(CompactionSummary { shadowed_seqs, usage, .. }) = payload(event) {
            self.count(usage);
            self.note(&format!("{} older messages were summarised", shadowed_seqs.len()));
        } else if let Some(TurnEnd { reason, .. }) = payload(event) {
            self.end_turn(&reason, event.time);
        }
    }

    /// Adds what is left open at the end of the log.
    pub(super) fn finish(&mut self) {
        if self.turn.is_some() {
            self.lines.extend([String::new(), self.rule("still running, or cut short by a crash")]);
        }
        if self.waiting > 0 {
            self.lines.extend([String::new(), self.rule(&format!("messages waiting for a turn: {}", self.waiting))]);
        }
    }

    /// The lines added since the last call, if there are any.
    pub(super) fn take_lines(&mut self) -> Option<String> {
        (!self.lines.is_empty()).then(|| mem::take(&mut self.lines).join("\n"))
    }

    /// A message to the model.
    fn told(&mut self, message: &Message) {
        let kind = message.source.kind.as_str();
        if self.is_full || !CONTEXT.contains(&kind) {
            let news = [source::TOOL_JOBS, source::SUBAGENT_SETTLED, source::COMPACT_CHECKPOINT, source::OUTPUT_SCHEMA];
            let is_from_oda = news.contains(&kind) || CONTEXT.contains(&kind);
            self.heading(kind);
            self.quote("  ", &text_of(message), if is_from_oda { Weight::Detail } else { Weight::Speech });
        }
    }

    fn reply(&mut self, reply: &AssistantMessage) {
        self.count(reply.usage);
        if self.is_model_speaking {
            self.lines.push(String::new());
        } else {
            self.heading(&self.model.clone());
            self.is_model_speaking = true;
        }
        for block in &reply.message.content {
            match block {
                Block::Reasoning { text } => self.quote("  ┆ ", text, Weight::Detail),
                Block::Text { text } => self.quote("  ", text, Weight::Speech),
                _ => {}
            }
        }
    }

    /// Short arguments stand beside the tool's name, and the others beneath it.
    fn call(&mut self, call: &ToolCalled) {
        let arguments: Map<String, Value> = serde_json::from_str(&call.arguments)
            .unwrap_or_else(|_| Map::from_iter([("arguments".to_owned(), call.arguments.as_str().into())]));
        let mut line = format!("  ● {}", self.screen.bold(&one_line(&call.name)));
        let mut long = Vec::new();
        for (name, value) in arguments {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let label = format!("{}:", one_line(&name));
            if text.contains('\n') || text.len() > EXCERPT_LINE_CHARS {
                long.push((label, text));
            } else {
                line += &format!("  {} {}", self.screen.dim(&label), printable(&text));
            }
        }
        self.lines.push(line);
        for (label, text) in long {
            self.lines.push(format!("    {}", self.screen.dim(&label)));
            self.quote("      ", &text, Weight::Detail);
        }
    }

    fn end_turn(&mut self, reason: &TurnEndReason, time_ms: u64) {
        let mut parts = vec![match reason {
            TurnEndReason::Completed => "completed".to_owned(),
            TurnEndReason::MaxTokens { .. } => "cut off at the output token limit".to_owned(),
            TurnEndReason::Error { error } => format!("failed: {error}"),
            TurnEndReason::Aborted { .. } => "cancelled".to_owned(),
            TurnEndReason::Interrupted => "interrupted by a crash".to_owned(),
        }];
        if let Some(OpenTurn { started_ms, steps, usage }) = self.turn.take() {
            parts.push(format!("{steps} step{}", if steps == 1 { "" } else { "s" }));
            parts.extend(usage.map(|usage| format!("{} tokens in, {} out", usage.input_tokens, usage.output_tokens)));
            // A crash's turn is closed when the session is next opened, which may be days later.
            if *reason != TurnEndReason::Interrupted {
                parts.push(format!("{:.1} s", time_ms.saturating_sub(started_ms) as f64 / 1000.0));
            }
        }
        self.is_model_speaking = false;
        self.lines.extend([String::new(), self.rule(&parts.join(" · "))]);
    }

    fn count(&mut self, usage: Option<Usage>) {
        if let (Some(turn), Some(usage)) = (&mut self.turn, usage) {
            turn.usage = Some(turn.usage.unwrap_or_default() + usage);
        }
    }

    fn heading(&mut self, speaker: &str) {
        self.is_model_speaking = false;
        self.lines.extend([String::new(), self.screen.bold(&one_line(speaker)).into_owned()]);
    }

    fn rule(&self, text: &str) -> String {
        self.screen.dim(&format!("── {}", one_line(text))).into_owned()
    }

    fn note(&mut self, text: &str) {
        self.quote("! ", &one_line(text), Weight::Detail);
    }

    fn quote(&mut self, margin: &str, text: &str, weight: Weight) {
        let (screen, is_whole) = (self.screen, self.is_full || weight == Weight::Speech);
        let mut push = |line: &str| {
            let line = format!("{margin}{line}");
            self.lines.push(if weight == Weight::Speech { line } else { screen.dim(line.trim_end()).into_owned() });
        };
        let text = printable(text);
        let mut lines = text.trim_end().lines();
        for line in lines.by_ref().take(if is_whole { usize::MAX } else { EXCERPT_LINES }) {
            match line.char_indices().nth(EXCERPT_LINE_CHARS).filter(|_| !is_whole) {
                Some((end, _)) => push(&format!("{}…", &line[..end])),
                None => push(line),
            }
        }
        match lines.count() {
            0 => {}
            rest => push(&format!("… and {rest} more; --full shows every line")),
        }
    }
}

fn payload<T: Kind + DeserializeOwned>(event: &Event<'_>) -> Option<T> {
    (event.kind == T::KIND).then(|| serde_json::from_str(event.data.get()).ok())?
}

/// A message's text, with a line for each picture.
fn text_of(message: &Message) -> String {
    let part = |block: &Block| match block {
        Block::Text { text } => Some(text.clone()),
        Block::Image { attachment } => Some(format!("[{}]", attachment.mime_type)),
        _ => None,
    };
    message.content.iter().filter_map(part).collect::<Vec<String>>().join("\n")
}

fn date(time_ms: u64) -> String {
    let time = i64::try_from(time_ms).ok().and_then(|time| Timestamp::from_millisecond(time).ok()).unwrap_or_default();
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}
