//! The operator's options. A dialect gives the default of each of the others.

use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ChatCompletions {
    pub(crate) dialect: Dialect,
    max_tokens_field: Option<MaxTokensField>,
    effort_style: Option<EffortStyle>,
    reasoning_replay: Option<ReasoningReplay>,
    stream_usage: Option<bool>,
    pub(crate) extra_body: Map<String, Value>,
}

#[derive(Clone, Copy, Default, Eq, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Dialect {
    #[default]
    Generic,
    OpenAi,
    DeepSeek,
    OpenRouter,
    #[serde(rename = "llama.cpp")]
    LlamaCpp,
    Ollama,
    Vllm,
    Gemini,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum MaxTokensField {
    MaxTokens,
    MaxCompletionTokens,
}

/// The field that carries the effort level.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum EffortStyle {
    ReasoningEffort,
    Reasoning,
    /// `thinking.type` beside `reasoning_effort`.
    Thinking,
    ChatTemplateKwargs,
}

/// When the text of earlier reasoning is sent back.
#[derive(Clone, Copy, Eq, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReasoningReplay {
    /// If there was any, in the field that it came in.
    Echo,
    /// On every reply, as an empty string if there was none.
    Always,
    Never,
}

impl ChatCompletions {
    pub(crate) fn max_tokens_field(&self) -> &'static str {
        match (self.max_tokens_field, self.dialect) {
            (Some(MaxTokensField::MaxCompletionTokens), _) | (None, Dialect::OpenAi) => "max_completion_tokens",
            _ => "max_tokens",
        }
    }

    pub(crate) fn effort_style(&self) -> EffortStyle {
        self.effort_style.unwrap_or(match self.dialect {
            Dialect::DeepSeek => EffortStyle::Thinking,
            Dialect::OpenRouter => EffortStyle::Reasoning,
            Dialect::LlamaCpp => EffortStyle::ChatTemplateKwargs,
            _ => EffortStyle::ReasoningEffort,
        })
    }

    pub(crate) fn reasoning_replay(&self) -> ReasoningReplay {
        self.reasoning_replay.unwrap_or(match self.dialect {
            Dialect::DeepSeek => ReasoningReplay::Always,
            Dialect::OpenAi | Dialect::Gemini => ReasoningReplay::Never,
            _ => ReasoningReplay::Echo,
        })
    }

    pub(crate) fn stream_usage(&self) -> bool {
        self.stream_usage.unwrap_or(true)
    }
}
