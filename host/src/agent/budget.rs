//! Limits on a run, which a session shares with its sub-agents.

use std::{cell::Cell, future, time::Duration};

use oda_events::{Failure, code, command};
use tokio::time::{Instant, sleep_until};

/// What a run may use, and what it has used.
#[derive(Default)]
pub(super) struct Budget {
    limits: command::Budget,
    deadline: Option<Instant>,
    steps: Cell<u64>,
    tokens: Cell<u64>,
}

impl Budget {
    /// The time counts from now.
    pub(super) fn new(limits: command::Budget) -> Self {
        let deadline = limits.max_time_ms.and_then(|limit| Instant::now().checked_add(Duration::from_millis(limit)));
        Self { limits, deadline, ..Self::default() }
    }

    /// Counts a model call, if there is room for one.
    pub(super) fn take_step(&self) -> Result<(), Failure> {
        self.check()?;
        self.steps.update(|steps| steps + 1);
        Ok(())
    }

    pub(super) fn spend(&self, tokens: u64) {
        self.tokens.update(|spent| spent.saturating_add(tokens));
    }

    /// Fails if there is no room for another step.
    pub(super) fn check(&self) -> Result<(), Failure> {
        if let Some(limit) = self.limits.max_steps.filter(|limit| self.steps.get() >= *limit) {
            return Err(spent(format_args!("--max-steps {limit}")));
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(self.time_spent());
        }
        self.check_tokens()
    }

    /// Fails if there is no room for another attempt within a step.
    pub(super) fn check_tokens(&self) -> Result<(), Failure> {
        match self.limits.max_total_tokens.filter(|limit| self.tokens.get() >= *limit) {
            Some(limit) => Err(spent(format_args!("--max-total-tokens {limit} ({} used)", self.tokens.get()))),
            None => Ok(()),
        }
    }

    /// Waits until the time is up, which without a limit is never.
    pub(super) async fn out_of_time(&self) -> Failure {
        match self.deadline {
            // A turn that begins after the deadline still enters its message, and fails before the model call.
            Some(deadline) if deadline > Instant::now() => sleep_until(deadline).await,
            _ => future::pending().await,
        }
        self.time_spent()
    }

    fn time_spent(&self) -> Failure {
        spent(format_args!("--max-time {}", self.limits.max_time_ms.unwrap_or_default() as f64 / 1000.0))
    }
}

fn spent(option: std::fmt::Arguments<'_>) -> Failure {
    Failure::new(
        code::BUDGET,
        format!("the budget {option} is spent; raise it, or continue the session with --session-id"),
    )
}
