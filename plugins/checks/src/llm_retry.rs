//! `llm-retry`: retries lie in their step, count up to their limit, and start at most once.

use std::collections::BTreeSet;

use oda_guest::{
    check::{Joined, Observation},
    events::{
        Failure, Kind,
        event::{RequestHeader, Retry, RetryStarted, Route, StepEnd, StepStart},
    },
};
use serde::Deserialize;

use crate::{
    Part, Verdict,
    shared::{Span, Step, ensure},
};

/// Far above any wait that Oda chooses, so that only a nonsensical one is found.
const MAX_DELAY_MS: u64 = 60 * 60 * 1000;

pub(crate) struct LlmRetry {
    step: Span<Step>,
    provider: Option<String>,
    /// The retries of the open step.
    chain: Option<Chain>,
    used_ids: BTreeSet<String>,
}

struct Chain {
    id: String,
    latest: u32,
    is_waiting: bool,
}

#[derive(Deserialize)]
struct Logged {
    header: Header,
}

#[derive(Deserialize)]
struct Header {
    config: Route,
}

impl Part for LlmRetry {
    const KINDS: &[&str] = &[Retry::KIND, RetryStarted::KIND];
    const BACKGROUND: &[&str] = &[StepStart::KIND, StepEnd::KIND, RequestHeader::KIND];

    fn open(joined: Joined<'_>) -> Self {
        Self { step: Span::new(joined), provider: None, chain: None, used_ids: BTreeSet::new() }
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        match observation.kind() {
            StepStart::KIND => self.step = Span::Open(observation.data()?),
            StepEnd::KIND => (self.step, self.chain) = (Span::Closed, None),
            RequestHeader::KIND => self.provider = Some(observation.data::<Logged>()?.header.config.provider),
            Retry::KIND => self.schedule(observation.data()?)?,
            RetryStarted::KIND => self.start(&observation.data()?)?,
            _ => {}
        }
        Ok(())
    }
}

impl LlmRetry {
    fn schedule(&mut self, scheduled: Retry) -> Verdict {
        let Retry { retry_id: id, turn, step, provider, retry, max_retries, delay_ms, failure } = scheduled;
        self.step.require(Retry::KIND, Step { turn, step })?;
        if let Some(asked) = &self.provider {
            ensure!(provider == *asked, "a retry names the provider {provider:?}, but the request went to {asked:?}");
        }
        require_well_formed(&failure)?;
        ensure!(delay_ms <= MAX_DELAY_MS, "a retry waits {delay_ms} ms, which is more than an hour");
        ensure!((1..=max_retries).contains(&retry), "retry {retry} is not between 1 and the limit of {max_retries}");

        let previous = match &self.chain {
            Some(chain) if chain.id == id => chain.latest,
            _ => {
                ensure!(self.used_ids.insert(id.clone()), "the retry id {id:?} belongs to another chain");
                if self.step == Span::Unknown { retry - 1 } else { 0 }
            }
        };
        ensure!(retry - 1 == previous, "retry {retry} of {id:?} follows {previous} earlier ones");
        self.chain = Some(Chain { id, latest: retry, is_waiting: true });
        Ok(())
    }

    fn start(&mut self, started: &RetryStarted) -> Verdict {
        let RetryStarted { retry_id: id, turn, step, retry } = started;
        self.step.require(RetryStarted::KIND, Step { turn: *turn, step: *step })?;
        match &mut self.chain {
            Some(chain) if chain.id == *id && chain.latest == *retry => {
                ensure!(chain.is_waiting, "retry {retry} of {id:?} starts twice");
                chain.is_waiting = false;
            }
            None if self.step == Span::Unknown => {}
            _ => return Err(format!("retry {retry} of {id:?} starts, but was not scheduled")),
        }
        Ok(())
    }
}

fn require_well_formed(failure: &Failure) -> Verdict {
    ensure!(!failure.code.is_empty() && !failure.message.is_empty(), "a retried failure lacks a code or a message");
    if let Some(status) = failure.status {
        ensure!((100..=599).contains(&status), "a retried failure has the status {status}, which HTTP does not");
    }
    Ok(())
}
