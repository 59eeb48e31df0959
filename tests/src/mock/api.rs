//! The four model APIs, and the small facts that tell them apart.

use serde_json::{Value, json};

/// A provider's wire format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Api {
    /// OpenAI Chat Completions.
    ChatCompletions,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Messages,
    /// Gemini's `streamGenerateContent`.
    Gemini,
}

impl Api {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::ChatCompletions, Self::Responses, Self::Messages, Self::Gemini];

    /// The name of the built-in adapter that speaks it.
    pub fn adapter(self) -> &'static str {
        match self {
            Self::ChatCompletions => "chat-completions",
            Self::Responses => "responses",
            Self::Messages => "messages",
            Self::Gemini => "gemini",
        }
    }

    /// The API that is served at this path and query.
    pub(super) fn at(target: &str) -> Option<Self> {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Self::ALL.into_iter().find(|api| match api {
            Self::ChatCompletions => path.ends_with("/chat/completions"),
            Self::Responses => path.ends_with("/responses"),
            Self::Messages => path.ends_with("/v1/messages"),
            Self::Gemini => path.ends_with(":streamGenerateContent") && query.split('&').any(|pair| pair == "alt=sse"),
        })
    }

    /// The `auth` setting of a provider entry for it.
    pub(crate) fn auth(self) -> &'static str {
        match self {
            Self::ChatCompletions | Self::Responses => "bearer",
            Self::Messages => "header:x-api-key",
            Self::Gemini => "header:x-goog-api-key",
        }
    }

    /// The name and value of the header that carries `key`.
    pub(super) fn key_header(self, key: &str) -> (&'static str, String) {
        match self.auth().strip_prefix("header:") {
            Some(name) => (name, key.to_owned()),
            None => ("authorization", format!("Bearer {key}")),
        }
    }

    /// The body of an error response.
    pub(super) fn error_body(self, status: u16, message: &str) -> Value {
        let (openai, anthropic, google) = match status {
            401 | 403 => ("authentication_error", "authentication_error", "UNAUTHENTICATED"),
            429 => ("rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED"),
            500.. => ("server_error", "api_error", "INTERNAL"),
            _ => ("invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"),
        };
        match self {
            Self::ChatCompletions | Self::Responses => {
                json!({"error": {"message": message, "type": openai, "param": null, "code": null}})
            }
            Self::Messages => json!({"type": "error", "error": {"type": anthropic, "message": message}}),
            Self::Gemini => json!({"error": {"code": status, "message": message, "status": google}}),
        }
    }

    /// How its providers say that a request of `tokens` does not fit `window`.
    pub fn overflow_message(self, tokens: usize, window: usize) -> String {
        match self {
            Self::ChatCompletions => {
                format!("This model's maximum context length is {window} tokens, but {tokens} were sent.")
            }
            Self::Responses => "Your input exceeds the context window of this model.".to_owned(),
            Self::Messages => format!("prompt is too long: {tokens} tokens > {window} maximum"),
            Self::Gemini => {
                format!("The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window}).")
            }
        }
    }
}
