//! Holding the answer to a JSON Schema.

use jsonschema::Validator;
use oda_events::{Failure, Message, Source, code, source};
use serde_json::Value;

use super::turn::Turn;
use crate::tools::first_violations;

const MAX_CORRECTIONS: u32 = 2;

pub(super) struct OutputSchema {
    text: String,
    validator: Validator,
}

impl OutputSchema {
    pub(super) fn new(schema: &Value) -> Result<Self, Failure> {
        let unusable = |error| {
            Failure::new(code::INVALID_ARGUMENT, format!("the output schema is not a usable JSON Schema: {error}"))
        };
        Ok(Self { text: schema.to_string(), validator: jsonschema::validator_for(schema).map_err(unusable)? })
    }

    /// What the model is told.
    pub(super) fn request(&self) -> String {
        format!(
            "Your final answer must be only JSON, with no code fence or other text, that fits this JSON Schema:\n{}",
            self.text
        )
    }

    fn fault(&self, answer: &str) -> Option<String> {
        match serde_json::from_str(answer) {
            Ok(value) => first_violations(&self.validator, &value)
                .map(|violations| format!("does not fit the schema: {violations}")),
            Err(error) => Some(format!("is not JSON: {error}")),
        }
    }
}

impl Turn<'_> {
    /// What to tell the model if `answer` will not do. While sub-agents work or their reports wait, it
    /// is not the final one.
    pub(super) fn judge_answer(&mut self, answer: &Message) -> Result<Option<(String, Source)>, Failure> {
        let agent = self.agent;
        let is_final =
            !agent.family.has_active_children() && !agent.session.state().inbox.iter().any(|waiting| waiting.is_news);
        let schema = agent.manner.output_schema.as_ref().filter(|_| is_final);
        let Some(fault) = schema.and_then(|schema| schema.fault(&answer.text())) else { return Ok(None) };
        self.invalid_answers += 1;
        if self.invalid_answers > MAX_CORRECTIONS {
            return Err(Failure::new(
                code::OUTPUT_SCHEMA,
                format!("after {} tries the answer {fault}", self.invalid_answers),
            ));
        }
        Ok(Some((
            format!("Your answer {fault}\nAnswer again, with only the JSON."),
            Source::new(source::OUTPUT_SCHEMA),
        )))
    }
}
