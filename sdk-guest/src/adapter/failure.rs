//! Classifies a provider's errors. Their shapes and words differ, but no two providers contradict each other, so
//! one reading serves every format.

use std::time::Duration;

use oda_events::{Failure, code};
use serde_json::Value;

/// How much of a provider's message is kept.
const MAX_MESSAGE_BYTES: usize = 1000;

/// The status that an error's name stands for, when it arrives inside a stream.
const STATUS_OF_NAME: [(u16, &[&str]); 5] = [
    (429, &["rate_limit", "too_many_requests", "resource_exhausted"]),
    (401, &["authentication", "unauthenticated", "invalid_api_key", "permission"]),
    (404, &["not_found"]),
    (408, &["timeout", "deadline_exceeded"]),
    (400, &["invalid", "badrequest", "bad_request", "image_", "failed_precondition"]),
];

const QUOTA_NAMES: &[&str] = &["insufficient_quota", "billing", "usage_limit_reached", "exceeded_current_quota"];
const REFUSAL_NAMES: &[&str] = &["content_filter", "_policy"];
const OVERFLOW_NAMES: &[&str] = &["context_length_exceeded", "exceed_context_size", "request_too_large"];
const OVERFLOW_PHRASES: &[&str] = &[
    "exceeds the context window",
    "maximum context length",
    "maximum model length",
    "maximum prompt length",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "exceeds the available context size",
    "context size has been exceeded",
    "exceed context limit",
    "exceeds the maximum number of tokens",
];

/// The failure for an error that arrives inside a stream, given the data of its event. It is treated like the
/// HTTP status that it names, or else like a fault of the server's.
pub fn stream_failure(data: &str) -> Failure {
    let report = Report::read(data);
    let message = if report.message.is_empty() { "the provider reported an error" } else { &report.message };
    report.failure(report.implied_status(), message)
}

/// The failure for a response with an error status.
pub(super) fn status_failure(provider: &str, status: u16, body: &str) -> Failure {
    let report = Report::read(body);
    let separator = if report.message.is_empty() { "" } else { ": " };
    let message = format!("{provider} answered HTTP {status}{separator}{}", report.message);
    Failure { status: Some(status), ..report.failure(status, &message) }
}

/// The failure for a successful response that holds a document in place of a stream.
pub(super) fn document_failure(provider: &str, body: &str) -> Failure {
    let report = Report::read(body);
    if report.has_error_field {
        return stream_failure(body);
    }
    let remedy = "check its base_url and adapter, and that it can stream";
    Failure::new(code::UNKNOWN, format_args!("{provider} sent no event stream; {remedy}. It sent: {}", report.message))
}

/// The start of a provider's text, fit for one line of a terminal.
pub(super) fn excerpt(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)];
    let is_cut = start.len() < text.len();
    // Half a key would get past the host, which removes whole ones.
    let start = if is_cut { start.trim_end_matches(could_be_in_key) } else { start };
    let words = start.split(|letter: char| letter.is_whitespace() || letter.is_control()).chain(is_cut.then_some("…"));
    words.filter(|word| !word.is_empty()).collect::<Vec<&str>>().join(" ")
}

fn could_be_in_key(letter: char) -> bool {
    letter.is_ascii_graphic() && !"\",<>{}".contains(letter)
}

/// What an error body says.
struct Report {
    message: String,
    /// Its codes and types, in lower case.
    names: String,
    /// The part that describes the error.
    error: Value,
    has_error_field: bool,
    request_id: Option<String>,
}

impl Report {
    fn read(text: &str) -> Self {
        let json: Value = serde_json::from_str(text).unwrap_or_default();
        let body = json.get(0).unwrap_or(&json);
        let field = [&body["error"], &body["response"]["error"], &body["choices"][0]["error"]];
        let field = field.into_iter().find(|field| !field.is_null());
        let error = field.filter(|field| field.is_object()).unwrap_or(body);

        let said = [&error["message"], &body["error"], &body["detail"], body].into_iter().find_map(Value::as_str);
        let said = said.or_else(|| html_title(text)).unwrap_or(text);
        // A router puts the words of the provider behind it here.
        let upstream = error["metadata"]["raw"].as_str().unwrap_or_default();
        let reasons = details(error).map(|detail| &detail["reason"]);
        let names = [&error["code"], &error["type"], &error["status"]].into_iter().chain(reasons);
        Self {
            message: excerpt(format!("{said} {upstream}").trim()),
            names: names.filter_map(Value::as_str).collect::<Vec<&str>>().join(" ").to_ascii_lowercase(),
            error: error.clone(),
            has_error_field: field.is_some(),
            request_id: body["request_id"].as_str().map(excerpt),
        }
    }

    fn failure(&self, status: u16, message: &str) -> Failure {
        Failure {
            request_id: self.request_id.clone(),
            provider_retry_after_ms: self.wait().map(|wait| wait.as_millis().try_into().unwrap_or(u64::MAX)),
            ..Failure::new(&self.code(status), message)
        }
    }

    fn code(&self, status: u16) -> String {
        let message = self.message.to_ascii_lowercase();
        let is_overflow = self.is_named(OVERFLOW_NAMES) || OVERFLOW_PHRASES.iter().any(|words| message.contains(words));
        let code = match status {
            402 => code::QUOTA,
            _ if self.is_named(QUOTA_NAMES) || message.contains("credit balance is too low") => code::QUOTA,
            429 if self.is_daily_limit() => code::QUOTA,
            // A limit on tokens a minute can sound like an overflow, and even come as a 413.
            429 => code::RATE_LIMIT,
            401 | 403 => code::AUTH,
            _ if self.is_named(&["rate_limit"]) => code::RATE_LIMIT,
            _ if self.is_named(&["api_key_invalid"]) => code::AUTH,
            _ if status == 413 || is_overflow => code::CONTEXT_WINDOW_EXCEEDED,
            _ if self.is_named(REFUSAL_NAMES) => code::REFUSAL,
            400 => code::INVALID_REQUEST,
            408 => code::TIMEOUT,
            409 | 500.. => code::SERVER,
            _ => return format!("HTTP_{status}"),
        };
        code.to_owned()
    }

    fn implied_status(&self) -> u16 {
        let number = |value: &Value| value.as_u64().or_else(|| value.as_str()?.parse().ok());
        let numbers = ["code", "status", "status_code"].into_iter().filter_map(|field| number(&self.error[field]));
        let given = numbers.filter_map(|number| u16::try_from(number).ok()).find(|number| (400..600).contains(number));
        let named = || STATUS_OF_NAME.iter().find(|(_, names)| self.is_named(names)).map(|(status, _)| *status);
        given.or_else(named).unwrap_or(500)
    }

    fn is_named(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.names.contains(name))
    }

    /// Google words a spent day's quota and a busy minute alike, and tells them apart only here.
    fn is_daily_limit(&self) -> bool {
        let violations = details(&self.error).filter_map(|detail| detail["violations"].as_array()).flatten();
        violations.filter_map(|violation| violation["quotaId"].as_str()).any(|quota| quota.contains("PerDay"))
    }

    fn wait(&self) -> Option<Duration> {
        let delay =
            details(&self.error).find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok());
        let seconds = delay.or_else(|| self.error["resets_in_seconds"].as_f64())?;
        Duration::try_from_secs_f64(seconds).ok()
    }
}

fn details(error: &Value) -> impl Iterator<Item = &Value> {
    error["details"].as_array().into_iter().flatten()
}

fn html_title(text: &str) -> Option<&str> {
    Some(text.split_once("<title>")?.1.split_once("</title>")?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statuses_and_bodies_are_classified() {
        let said = |message: &str| format!(r#"{{"error":{{"message":"{message}"}}}}"#);
        let named = |name: &str| format!(r#"{{"error":{{"message":"maximum context length","code":"{name}"}}}}"#);
        let daily = r#"[{"error":{"details":[{"violations":[{"quotaId":"RequestsPerDayPerProject"}]}]}}]"#;
        let cases = [
            (400, said("no such field"), "INVALID_REQUEST"),
            (
                400,
                said("The input token count (9) exceeds the maximum number of tokens allowed"),
                "CONTEXT_WINDOW_EXCEEDED",
            ),
            (400, said("Your credit balance is too low"), "QUOTA"),
            (400, r#"{"error":{"details":[{"reason":"API_KEY_INVALID"}]}}"#.into(), "AUTH"),
            (400, r#"{"error":{"code":"content_filter"}}"#.into(), "REFUSAL"),
            (400, r#"{"error":"prompt too long; exceeded max context length"}"#.into(), "CONTEXT_WINDOW_EXCEEDED"),
            (401, String::new(), "AUTH"),
            (402, String::new(), "QUOTA"),
            (403, "<html>".into(), "AUTH"),
            (404, "null".into(), "HTTP_404"),
            (408, "[]".into(), "TIMEOUT"),
            (409, "7".into(), "SERVER"),
            (413, String::new(), "CONTEXT_WINDOW_EXCEEDED"),
            (413, named("rate_limit_exceeded"), "RATE_LIMIT"),
            (429, named("tokens"), "RATE_LIMIT"),
            (429, named("insufficient_quota"), "QUOTA"),
            (429, daily.into(), "QUOTA"),
            (500, said("the request exceeds the available context size"), "CONTEXT_WINDOW_EXCEEDED"),
            (529, said("Overloaded"), "SERVER"),
        ];
        for (status, body, code) in cases {
            assert_eq!(status_failure("acme", status, &body).code, code, "{status} {body}");
        }
    }

    #[test]
    fn an_error_in_a_stream_is_treated_like_its_status() {
        let cases = [
            (r#"{"error":{"message":"busy","code":500}}"#, "SERVER: busy"),
            (r#"{"error":{"message":"slow","code":"429"}}"#, "RATE_LIMIT: slow"),
            (r#"{"object":"error","message":"bad","type":"BadRequestError"}"#, "INVALID_REQUEST: bad"),
            (r#"{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}"#, "SERVER: Overloaded"),
            (r#"{"type":"error","error":{"type":"permission_error","message":"no"}}"#, "AUTH: no"),
            (
                r#"{"response":{"error":{"code":"context_length_exceeded","message":"x"}}}"#,
                "CONTEXT_WINDOW_EXCEEDED: x",
            ),
            (r#"{"error":{"message":"Provider error","metadata":{"raw":"down"}}}"#, "SERVER: Provider error down"),
            ("it broke", "SERVER: it broke"),
        ];
        for (data, expected) in cases {
            assert_eq!(stream_failure(data).to_string(), expected);
        }
    }

    #[test]
    fn a_wait_and_an_id_are_read_from_the_body() {
        let failure = status_failure("acme", 429, r#"{"error":{"details":[{"retryDelay":"1.5s"}]},"request_id":"r"}"#);
        assert_eq!((failure.provider_retry_after_ms, failure.request_id.as_deref()), (Some(1500), Some("r")));
        let failure = status_failure("acme", 429, r#"{"error":{"details":[{"retryDelay":"-1s"}]}}"#);
        assert_eq!(failure.provider_retry_after_ms, None);
    }

    #[test]
    fn a_message_is_one_short_line_without_half_a_key() {
        let message = |body: &str| status_failure("acme", 502, body).message;
        assert_eq!(message(""), "acme answered HTTP 502");
        assert_eq!(message("<html><title>Bad Gateway</title></html>"), "acme answered HTTP 502: Bad Gateway");
        assert_eq!(message("a\r\n\u{1b}[2Jb"), "acme answered HTTP 502: a [2Jb");
        assert!(message(&format!("{} sk-0123456789abcdef", "内".repeat(330))).ends_with("内 …"));
    }
}
