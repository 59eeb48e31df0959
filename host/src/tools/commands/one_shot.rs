//! The `bash` or `pwsh` tool that starts a fresh shell for each command.

use std::{num::NonZeroU64, rc::Rc, time::Duration};

use serde::Deserialize;

use super::{
    GRACE, SHORT_GRACE,
    capture::Capture,
    check_command,
    denial::Circumstances,
    folder,
    jobs::{Job, Jobs, Outcome},
    report::Report,
};
use crate::{
    process::{Command, Exit, Launcher, Stream},
    tools::{Call, ToolError, denial_note},
};

const DEFAULT_TIMEOUT_MS: u64 = 60_000;
const MAX_TIMEOUT_MS: u64 = 600_000;

#[derive(Deserialize)]
struct Arguments {
    command: String,
    description: Option<String>,
    #[serde(rename = "timeoutMs")]
    timeout_ms: Option<NonZeroU64>,
    workdir: Option<String>,
    run_in_background: Option<bool>,
}

/// Runs the call's command to its end, or as a job.
pub async fn run(call: &Call, launcher: Rc<Launcher>, jobs: &Jobs) -> Result<String, ToolError> {
    let Arguments { command: script, description, timeout_ms, workdir, run_in_background } = call.parse()?;
    check_command(&script)?;
    if script.len() > Command::MAX_SCRIPT_BYTES {
        let (length, limit) = (script.len(), Command::MAX_SCRIPT_BYTES);
        return Err(ToolError::invalid(format!(
            "the command has {length} bytes, over the limit of {limit}; put it in a file"
        )));
    }
    let in_background = run_in_background.unwrap_or(false);
    if in_background {
        jobs.ensure_room()?;
    }
    let label = description.as_deref().filter(|text| !text.trim().is_empty()).unwrap_or(&script);
    let mut command = Command::start(&launcher, &script, folder(call, workdir.as_deref())).await?;
    if in_background {
        let id = jobs.start(call, &call.name, label, |job| run_as_job(job, command, launcher)).await?;
        return Ok(format!("Started job {id}. You will be told when it ends; job_output reads its output."));
    }

    let (mut stdout, mut stderr) = (Capture::new("stdout"), Capture::new("stderr"));
    let mut sink = |stream: Stream, bytes: &[u8]| match stream {
        Stream::Stdout => stdout.push(bytes, &*call.context),
        Stream::Stderr => stderr.push(bytes, &*call.context),
    };
    let timeout_ms = timeout_ms.map_or(DEFAULT_TIMEOUT_MS, NonZeroU64::get).min(MAX_TIMEOUT_MS);
    let in_time = tokio::time::timeout(Duration::from_millis(timeout_ms), command.run(&mut sink));
    let (exit, note) = match call.cancel.run_until_cancelled(in_time).await {
        Some(Ok(exit)) => (exit, if exit.success() { String::new() } else { format!("[{exit}]") }),
        Some(Err(_)) if jobs.ensure_room().is_ok() => {
            let id = jobs.start(call, &call.name, label, |job| run_as_job(job, command, Rc::clone(&launcher))).await?;
            let note = format!("[still running after {timeout_ms}ms, now as job {id}; use job_output or job_kill]");
            return Ok(describe(call, &launcher, [stdout, stderr], None).await.add(note).finish());
        }
        Some(Err(_)) => (command.terminate(GRACE, &mut sink).await, format!("[timed out after {timeout_ms}ms]")),
        None => {
            command.terminate(SHORT_GRACE, &mut sink).await;
            command.release(&launcher);
            return Err(ToolError::failed(
                describe(call, &launcher, [stdout, stderr], None).await.add("[the command was interrupted]").finish(),
            ));
        }
    };
    command.release(&launcher);
    Ok(describe(call, &launcher, [stdout, stderr], Some(exit)).await.add(note).finish())
}

async fn describe(call: &Call, launcher: &Launcher, streams: [Capture; 2], exit: Option<Exit>) -> Report {
    let [stdout, stderr] = streams.map(Capture::finish);
    let code = if let Some(Exit::Code(code)) = exit { Some(code) } else { None };
    let command = Circumstances { config: launcher.config(), workspace: call.context.cwd(), mode: call.mode, code };
    // A command that succeeded may only be showing a file that holds such words.
    let denied = command.looks_denied(stderr.lines())
        || (exit.is_some_and(|exit| !exit.success()) && command.looks_denied(stdout.lines()));
    let mut report = Report::default();
    report.add(&stdout).add_if(!stderr.is_empty(), "[stderr]").add(&stderr);
    report.add_if(stdout.is_empty() && stderr.is_empty(), "(no output)");
    if denied {
        let frozen = launcher.enforcement().await.and_then(|enforcement| enforcement.frozen_note());
        report.add(denial_note(call.mode)).add(frozen.unwrap_or_default());
    }
    report
}

async fn run_as_job(job: Rc<Job>, mut command: Command, launcher: Rc<Launcher>) -> Outcome {
    let mut sink = |_: Stream, bytes: &[u8]| job.print(bytes);
    let outcome = match job.stop_request().run_until_cancelled(command.run(&mut sink)).await {
        Some(exit @ Exit::Code(_)) => Outcome::completed(exit),
        Some(exit @ Exit::Signal(_)) => Outcome::killed(exit),
        Some(exit @ Exit::Unknown) => Outcome::failed(exit),
        None => Outcome::killed(command.terminate(job.grace(), &mut sink).await),
    };
    command.release(&launcher);
    outcome
}
