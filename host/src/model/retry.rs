//! Whether, and when, a failed attempt is made again.

use std::time::{Duration, SystemTime};

use http::HeaderMap;
use oda_events::{Failure, Usage, code};

use crate::config::RetrySettings;

const MAX_BACKOFF_MS: u64 = 10_000;
/// Providers have asked for waits of weeks. Beyond this the user is told instead.
const MAX_PROVIDER_WAIT_MS: u64 = 60_000;

/// A failed attempt.
#[derive(Clone, Debug)]
pub struct Setback {
    /// What went wrong.
    pub failure: Failure,
    /// What it cost, if the provider said.
    pub usage: Option<Usage>,
    /// The provider's own word on whether to try again.
    pub(super) should_retry: Option<bool>,
}

impl Setback {
    /// The wait before retry number `retry`, counting from 1, or the failure to give up with.
    pub fn delay(&self, retry: u32, settings: &RetrySettings) -> Result<Duration, Failure> {
        let failure = &self.failure;
        let is_hopeless = [code::QUOTA, code::CONTEXT_WINDOW_EXCEEDED].contains(&&*failure.code);
        if is_hopeless || retry > settings.max_retries || !self.should_retry.unwrap_or(failure.is_passing()) {
            return Err(failure.clone());
        }
        match failure.provider_retry_after_ms {
            Some(wait) if wait > MAX_PROVIDER_WAIT_MS => {
                let message = format!("{}; the provider asks for a wait of {} s", failure.message, wait / 1000);
                Err(Failure { message, ..failure.clone() })
            }
            Some(wait) => Ok(Duration::from_millis(wait)),
            None => {
                let backoff =
                    settings.initial_delay_ms.saturating_mul(2_u64.saturating_pow(retry - 1)).min(MAX_BACKOFF_MS);
                Ok(Duration::from_millis(backoff).mul_f64(0.9 + fastrand::f64() * 0.2))
            }
        }
    }

    /// Adds what the headers of an error status say about trying again.
    pub(super) fn advised_by(mut self, headers: &HeaderMap) -> Self {
        let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
        let number = |text: &str| text.parse::<f64>().ok().filter(|number| *number >= 0.0);
        let until =
            |date| Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
        let seconds = header("retry-after").and_then(|text| number(text).or_else(|| Some(until(text)?.as_secs_f64())));
        let wait_ms = header("retry-after-ms").and_then(number).or(seconds.map(|seconds| seconds * 1000.0));
        self.failure.provider_retry_after_ms =
            wait_ms.map(|wait| wait.ceil() as u64).or(self.failure.provider_retry_after_ms);
        self.should_retry = header("x-should-retry").and_then(|text| text.parse().ok());
        self
    }
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self { failure, usage: None, should_retry: None }
    }
}
