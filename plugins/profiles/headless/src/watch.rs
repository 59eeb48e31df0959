//! What a person at a terminal sees while they wait: tool activity, a spinner and a closing line.

use std::time::{Duration, Instant};

use oda_guest::{
    events::{Usage, event::ToolCalled, update::DeltaKind},
    profile::Style,
};
use serde_json::{Map, Value};

use crate::{Host, progress::Progress};

/// With a marker and a tool's name, this fits a terminal of 80 columns.
const MAX_DETAIL_CHARS: usize = 64;

/// The arguments that say most about a call, best first.
const TELLING_ARGUMENTS: [&str; 4] = ["command", "file_path", "pattern", "description"];

/// Follows a run, sub-agents included.
pub struct Watch {
    started: Instant,
    steps: u64,
    /// None until a provider has reported any.
    tokens: Option<u64>,
    /// The label of the spinner, which is empty while there is none.
    label: &'static str,
}

impl Watch {
    pub fn start() -> Self {
        Self { started: Instant::now(), steps: 0, tokens: None, label: "" }
    }

    pub fn show(&mut self, progress: &Progress, is_root: bool, host: &mut Host) {
        self.count(progress);
        if let Some(line) = activity(progress) {
            host.show(Style::Activity, format!("{}{line}", if is_root { "" } else { "  ↳ " }));
        }
        if let Some(label) = label(progress).filter(|&label| is_root && label != self.label) {
            self.label = label;
            host.show(Style::Spinner, label);
        }
    }

    pub fn closing_line(&self, succeeded: bool) -> String {
        let counts = [Some(counted(self.steps, "step")), self.tokens.map(|tokens| counted(tokens, "token"))];
        let parts: Vec<String> = counts.into_iter().flatten().chain([duration(self.started.elapsed())]).collect();
        format!("{} {}", if succeeded { '✓' } else { '✗' }, parts.join(" · "))
    }

    fn count(&mut self, progress: &Progress) {
        let usage = match progress {
            Progress::StepStart(_) => return self.steps += 1,
            Progress::Message(reply) => reply.usage,
            Progress::Attempt(attempt) => attempt.usage,
            Progress::Compacted(summary) => summary.usage,
            _ => None,
        };
        self.tokens = self.tokens.into_iter().chain(usage.as_ref().map(Usage::total)).reduce(u64::saturating_add);
    }
}

fn activity(progress: &Progress) -> Option<String> {
    match progress {
        Progress::Call(call) => Some(format!("● {} {}", shorten(&call.name), shorten(&subject(call)))),
        Progress::Result(result) if result.message.is_error == Some(true) => {
            Some(format!("  ✗ {}", shorten(&result.message.text())))
        }
        Progress::Retry(retry) => Some(format!(
            "↻ retry {} of {} in {}: {}",
            retry.retry,
            retry.max_retries,
            duration(Duration::from_millis(retry.delay_ms)),
            shorten(&retry.failure.to_string()),
        )),
        Progress::Compacted(summary) => {
            Some(format!("● summarised {}", counted(summary.shadowed_seqs.len() as u64, "older message")))
        }
        _ => None,
    }
}

fn label(progress: &Progress) -> Option<&'static str> {
    match progress {
        Progress::StepStart(_) | Progress::Retry(_) | Progress::Compacted(_) => Some("Thinking"),
        // Reasoning takes the spinner's place.
        Progress::Delta(delta) if delta.kind == DeltaKind::Reasoning => Some(""),
        Progress::Delta(_) => Some("Writing"),
        Progress::Call(_) => Some("Running"),
        Progress::Compacting => Some("Summarising"),
        Progress::TurnEnd(_) => Some("Waiting"),
        _ => None,
    }
}

/// What a call is about: its most telling argument, or else the first that is text.
fn subject(call: &ToolCalled) -> String {
    let arguments: Map<String, Value> = serde_json::from_str(&call.arguments).unwrap_or_default();
    let telling = TELLING_ARGUMENTS.iter().filter_map(|name| arguments.get(*name));
    telling.chain(arguments.values()).find_map(Value::as_str).unwrap_or_default().to_owned()
}

/// The start of the first line, with an ellipsis if there is more.
fn shorten(text: &str) -> String {
    let text = text.trim();
    let start: String = text.lines().next().unwrap_or_default().chars().take(MAX_DETAIL_CHARS).collect();
    if start.len() < text.len() { start + "…" } else { start }
}

/// Such as `1 step` or `12,345 tokens`.
fn counted(count: u64, noun: &str) -> String {
    let mut digits = count.to_string();
    for position in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(position, ',');
    }
    format!("{digits} {noun}{}", if count == 1 { "" } else { "s" })
}

fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{} ms", time.as_millis()),
        1..60 => format!("{:.1} s", time.as_secs_f64()),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}
