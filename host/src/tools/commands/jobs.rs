//! Background jobs, and the three tools that list, read and stop them.

use std::{
    cell::{Cell, OnceCell, RefCell},
    fmt::Display,
    rc::Rc,
    time::Duration,
};

use oda_events::{
    Mode,
    event::{JobRegistered, JobSettled},
    observation::LiveJobs,
    source,
};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::{
    GRACE, SHORT_GRACE,
    denial::Circumstances,
    report::{Report, TRUNCATED},
};
use crate::{
    config::Config,
    process::Tail,
    session::now_ms,
    tools::{Call, Context, ToolError, denial_note},
};

const MAX_RUNNING: usize = 10;
/// How many finished jobs are remembered.
const MAX_FINISHED: usize = 100;
const KEPT_BYTES: usize = 256 << 10;
const MAX_LABEL_CHARS: usize = 120;
const DEFAULT_WAIT_MS: u64 = 30_000;
const MAX_WAIT_MS: u64 = 600_000;

/// One agent's jobs.
pub struct Jobs {
    config: Rc<Config>,
    table: Rc<Table>,
}

#[derive(Default)]
struct Table {
    jobs: RefCell<Vec<Rc<Job>>>,
    /// The agent is going, so nobody is left to tell.
    closing: Cell<bool>,
}

/// A piece of background work.
pub struct Job {
    record: JobRegistered,
    mode: Mode,
    unread: RefCell<Tail>,
    stop_request: CancellationToken,
    stop_reason: RefCell<Option<String>>,
    grace: Cell<Duration>,
    outcome: OnceCell<Outcome>,
    settled: CancellationToken,
}

/// How a job ended.
pub struct Outcome {
    status: &'static str,
    detail: String,
}

impl Outcome {
    /// The work came to its own end, whatever its exit code.
    pub fn completed(detail: impl Display) -> Self {
        Self { status: "completed", detail: detail.to_string() }
    }

    /// It was stopped, or a signal ended it.
    pub fn killed(detail: impl Display) -> Self {
        Self { status: "killed", detail: detail.to_string() }
    }

    /// Oda could not carry it out.
    pub fn failed(detail: impl Display) -> Self {
        Self { status: "failed", detail: detail.to_string() }
    }
}

impl Job {
    /// Adds to the output that the model has not read.
    pub fn print(&self, bytes: &[u8]) {
        self.unread.borrow_mut().push(bytes);
    }

    /// Fires when the work should stop.
    pub fn stop_request(&self) -> &CancellationToken {
        &self.stop_request
    }

    /// How long its processes may take to stop, once that has been asked.
    pub fn grace(&self) -> Duration {
        self.grace.get()
    }

    fn status(&self) -> &'static str {
        match self.outcome.get() {
            Some(outcome) => outcome.status,
            None if self.stop_request.is_cancelled() => "stopping",
            None => "running",
        }
    }

    fn status_notes(&self) -> String {
        let detail = self.outcome.get().map(|outcome| format!(" [{}]", outcome.detail));
        format!("[status: {}]{}", self.status(), detail.unwrap_or_default())
    }
}

impl Jobs {
    /// No jobs yet. Unless `enabled`, none can be started.
    pub fn new(config: Rc<Config>) -> Self {
        Self { config, table: Rc::default() }
    }

    /// Says why no job can be started now, if none can.
    pub fn ensure_room(&self) -> Result<(), ToolError> {
        if !self.config.agent.jobs {
            return Err(ToolError::failed("background jobs are turned off (agent.jobs); run this in the foreground"));
        }
        if self.table.running().len() >= MAX_RUNNING {
            return Err(ToolError::failed(format!(
                "{MAX_RUNNING} jobs are running, which is the limit; wait for one or use job_kill"
            )));
        }
        Ok(())
    }

    /// Logs a job, runs its `work` in the background, and gives its id. Call [`Jobs::ensure_room`] first.
    pub async fn start<Work: Future<Output = Outcome> + 'static>(
        &self,
        call: &Call,
        kind: &str,
        label: &str,
        work: impl FnOnce(Rc<Job>) -> Work,
    ) -> Result<String, ToolError> {
        // A random suffix keeps the ids of a resumed session apart from those in its history.
        let id = format!("{kind}-{:06x}", fastrand::u32(..1 << 24));
        let words = label.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
        let record = JobRegistered {
            job_id: id.clone(),
            owner: call.context.session_id().to_owned(),
            kind: kind.to_owned(),
            label: words.take(MAX_LABEL_CHARS).collect(),
            started_at: now_ms(),
        };
        call.context.commit(&record).await?;
        let job = Rc::new(Job {
            record,
            mode: call.mode,
            unread: Tail::new(KEPT_BYTES).into(),
            stop_request: CancellationToken::new(),
            stop_reason: RefCell::default(),
            grace: SHORT_GRACE.into(),
            outcome: OnceCell::new(),
            settled: CancellationToken::new(),
        });
        self.table.add(Rc::clone(&job));
        call.context.set_live(&LiveJobs(self.table.running()));

        let (work, table, context) = (work(Rc::clone(&job)), Rc::clone(&self.table), Rc::clone(&call.context));
        tokio::task::spawn_local(async move { table.settle(&job, work.await, &context).await });
        Ok(id)
    }

    /// The `job_list` tool.
    pub fn list(&self) -> String {
        let jobs = self.table.jobs.borrow();
        let mut report = Report::default();
        for job in jobs.iter() {
            let JobRegistered { job_id, kind, label, .. } = &job.record;
            report.add(format_args!("{job_id} [{kind}] {}: {label}", job.status()));
        }
        report.add_if(jobs.is_empty(), "There are no jobs.").finish()
    }

    /// The `job_output` tool.
    pub async fn output(&self, call: &Call) -> Result<String, ToolError> {
        #[derive(Deserialize)]
        struct Arguments {
            job_id: String,
            wait: Option<bool>,
            timeout_ms: Option<u64>,
        }
        let Arguments { job_id, wait, timeout_ms } = call.parse()?;
        let job = self.find(&job_id)?;
        if wait.unwrap_or(false) {
            let limit = Duration::from_millis(timeout_ms.unwrap_or(DEFAULT_WAIT_MS).min(MAX_WAIT_MS));
            call.cancel.run_until_cancelled(tokio::time::timeout(limit, job.settled.cancelled())).await;
        }
        let mut unread = job.unread.borrow_mut();
        let (cut, text) = (unread.is_cut(), unread.take_text(job.outcome.get().is_none()));
        let mut report = Report::default();
        report.add(&text).add_if(text.is_empty(), "(no new output)").add_if(cut, TRUNCATED);
        let command = Circumstances { config: &self.config, workspace: call.context.cwd(), mode: job.mode, code: None };
        Ok(report.add_if(command.looks_denied(text.lines()), denial_note(job.mode)).add(job.status_notes()).finish())
    }

    /// The `job_kill` tool.
    pub async fn kill(&self, call: &Call) -> Result<String, ToolError> {
        #[derive(Deserialize)]
        struct Arguments {
            job_id: String,
            reason: Option<String>,
        }
        let Arguments { job_id, reason } = call.parse()?;
        let job = self.find(&job_id)?;
        if job.outcome.get().is_some() {
            return Ok(format!("Job {job_id} had already finished.\n{}", job.status_notes()));
        }
        job.stop_reason.replace(reason.filter(|reason| !reason.trim().is_empty()));
        job.grace.set(GRACE);
        job.stop_request.cancel();
        call.cancel.run_until_cancelled(job.settled.cancelled()).await;
        Ok(format!("Stopped job {job_id}.\n{}", job.status_notes()))
    }

    /// Stops every job, and returns when each is logged as settled.
    pub async fn close(&self) {
        self.table.closing.set(true);
        let jobs = self.table.jobs.borrow().clone();
        jobs.iter().for_each(|job| job.stop_request.cancel());
        for job in jobs {
            job.settled.cancelled().await;
        }
    }

    fn find(&self, id: &str) -> Result<Rc<Job>, ToolError> {
        let found = self.table.jobs.borrow().iter().find(|job| job.record.job_id == id).cloned();
        found.ok_or_else(|| ToolError::failed(format!("unknown job {id:?}; job_list shows yours")))
    }
}

impl Table {
    fn running(&self) -> Vec<String> {
        self.jobs
            .borrow()
            .iter()
            .filter(|job| job.outcome.get().is_none())
            .map(|job| job.record.job_id.clone())
            .collect()
    }

    fn add(&self, job: Rc<Job>) {
        let running = self.running().len();
        let mut jobs = self.jobs.borrow_mut();
        if jobs.len() - running >= MAX_FINISHED
            && let Some(oldest) = jobs.iter().position(|job| job.outcome.get().is_some())
        {
            jobs.remove(oldest);
        }
        jobs.push(job);
    }

    async fn settle(&self, job: &Job, mut outcome: Outcome, context: &Rc<dyn Context>) {
        if let Some(reason) = job.stop_reason.take() {
            outcome.detail = format!("{}; {reason}", outcome.detail);
        }
        let settled = JobSettled {
            job: job.record.clone(),
            // The clock may have been set back.
            finished_at: now_ms().max(job.record.started_at),
            status: outcome.status.to_owned(),
            detail: outcome.detail.clone(),
        };
        // The work is over either way, and there is no turn here for a refusal to stop.
        let logged = context.commit(&settled).await.inspect_err(|failure| tracing::error!("{}", failure.message));
        job.outcome.get_or_init(|| outcome);
        context.set_live(&LiveJobs(self.running()));
        if logged.is_ok() && !self.closing.get() {
            let JobRegistered { job_id, label, .. } = &job.record;
            let news =
                format!("Job {job_id} ({label}) has finished. {} job_output reads its output.", job.status_notes());
            context.announce(source::TOOL_JOBS, news);
        }
        job.settled.cancel();
    }
}
