//! The lines that `--json` prints.

use oda_guest::events::{Block, Failure, Usage, command::SessionInfo};
use serde_json::{Value, json};

use crate::{Host, bounds::Bounds, progress::Progress};

/// Reports what the root session commits.
#[derive(Default)]
pub struct Stream {
    /// What each attempt of the open step used.
    attempts: Vec<Option<Usage>>,
}

impl Stream {
    pub fn report(&mut self, progress: &Progress, host: &mut Host) {
        let bounds = Bounds::default();
        let event = match progress {
            Progress::TurnStart(start) => json!({"type": "status", "phase": "turn_start", "turn": start.turn}),
            Progress::StepStart(start) => {
                json!({"type": "status", "phase": "step_start", "turn": start.turn, "step": start.step})
            }
            Progress::Attempt(attempt) => return self.attempts.push(attempt.usage),
            Progress::Message(reply) => {
                self.attempts.push(reply.usage);
                return reply.message.content.iter().filter_map(block).for_each(|line| host.write(line));
            }
            Progress::Call(call) => {
                let input = match call.arguments.trim() {
                    "" => json!({}),
                    text => bounds.parse_field(text).unwrap_or_else(|| call.arguments.as_str().into()),
                };
                json!({"type": "tool_call", "callId": call.call_id, "tool": call.name, "input": input})
            }
            Progress::Result(result) => json!({
                "type": "tool_result",
                "callId": result.message.tool_call_id,
                "status": if result.message.is_error == Some(true) { "error" } else { "completed" },
                "result": result.message.text(),
            }),
            Progress::StepEnd(end) => {
                let mut event = json!({"type": "status", "phase": "step_end", "turn": end.turn, "step": end.step});
                if let Some(usage) = self.attempts.drain(..).reduce(|sum, next| Some(sum? + next?)).flatten() {
                    event["usage"] = json!(usage);
                }
                event
            }
            Progress::TurnEnd(end) => {
                json!({"type": "status", "phase": "turn_end", "turn": end.turn, "reason": end.reason})
            }
            _ => return,
        };
        host.write(bounds.line(event));
    }
}

/// The first line of a run.
pub fn session(session: &SessionInfo) -> String {
    line(json!({"type": "session", "sessionId": session.session_id, "cwd": session.cwd}))
}

/// The last line of a run, which is never cut.
pub fn last(answer: &str) -> String {
    json!({"type": "final", "text": answer}).to_string()
}

/// The only line of a run that did not start.
pub fn error(failure: &Failure) -> String {
    line(json!({"type": "error", "message": failure.message, "code": failure.code}))
}

fn block(block: &Block) -> Option<String> {
    match block {
        Block::Reasoning { text } => Some(line(json!({"type": "thinking", "text": text}))),
        Block::Text { text } => Some(line(json!({"type": "text", "text": text}))),
        _ => None,
    }
}

fn line(event: Value) -> String {
    Bounds::default().line(event)
}
