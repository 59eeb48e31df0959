//! A conversation that outgrows the model's window is shortened, and goes on.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use oda_tests::{Api, Finish, Fixture, PROVIDER, Reply, Request};
use serde_json::json;

use super::{failed_attempts, only_log};

const WINDOW: usize = 8192;
const SUMMARY: &str = "So far, some steps were taken.";

for_each_api!(a_long_task_fits_a_small_window, an_overflow_error_forces_a_compaction);

fn a_long_task_fits_a_small_window(api: Api) {
    let oda = Fixture::with_api(api);
    narrow_window(&oda, PROVIDER);
    let task = Task::start(&oda, 20, 2500);
    let output = oda.run(&["run", "Work"]).success();
    assert_eq!((output.stdout.trim(), task.steps_taken()), (Task::ANSWER, 20));

    let log = only_log(&oda);
    let compactions = log.all("compaction/summary").len();
    assert!((2..=10).contains(&compactions), "{compactions} compactions in 20 steps");
    assert_eq!(log.tool_results().len(), 20, "nothing leaves the log");
    let requests = oda.mock.requests();
    let last = requests.last().unwrap();
    assert!(last.mentions(SUMMARY) && last.system == requests[0].system);
    oda.run(&["sessions", "verify", &output.session_id()]).success();
}

fn an_overflow_error_forces_a_compaction(api: Api) {
    let oda = Fixture::with_api(api);
    let task = Task::start(&oda, 6, 3000);
    let mut sdk = oda.sdk();
    sdk.prompt("s", "Work");
    let overflow = Reply::error(400, api.overflow_message(130_000, 128_000));
    oda.mock.push(overflow);
    let events = sdk.prompt("s", "More");
    assert_eq!((events.answer().as_str(), task.steps_taken()), (Task::ANSWER, 6));
    assert_eq!(failed_attempts(&events), ["CONTEXT_WINDOW_EXCEEDED"]);
    assert_eq!(events.all("compaction/summary").len(), 1);
    assert!(oda.mock.last_request().mentions(SUMMARY) && oda.mock.last_request().mentions("More"));
}

#[test]
fn an_overflow_that_persists_fails_without_looping() {
    let oda = Fixture::new();
    Task::start(&oda, 3, 3000);
    let mut sdk = oda.sdk();
    sdk.prompt("s", "Work");
    oda.mock.respond(|request| if request.asks_for_summary() { Reply::text(SUMMARY) } else { Reply::status(413, "") });
    let events = sdk.prompt("s", "More");
    assert_eq!(events.reason()["error"]["code"], "CONTEXT_WINDOW_EXCEEDED");
    assert_eq!(failed_attempts(&events), ["CONTEXT_WINDOW_EXCEEDED"; 2]);
}

#[test]
fn sizes_are_estimated_when_the_provider_reports_none() {
    let oda = Fixture::new();
    narrow_window(&oda, PROVIDER);
    let answer = |request: &Request| if request.asks_for_summary() { SUMMARY.to_owned() } else { "word ".repeat(500) };
    oda.mock.respond(move |request| Reply::text(answer(request)).without_usage());
    let mut sdk = oda.sdk();
    for _ in 0..15 {
        assert_eq!(sdk.prompt("s", "Go on").reason()["kind"], "completed");
    }
    assert!(!sdk.events("s").all("compaction/summary").is_empty());
}

#[test]
fn a_count_of_zero_is_no_count() {
    let oda = Fixture::new();
    narrow_window(&oda, PROVIDER);
    let answer = |request: &Request| if request.asks_for_summary() { SUMMARY.to_owned() } else { "word ".repeat(500) };
    oda.mock.respond(move |request| Reply::text(answer(request)).usage(0, 0));
    let mut sdk = oda.sdk();
    for number in 0..15 {
        assert_eq!(sdk.prompt("s", &format!("Request {number}.")).reason()["kind"], "completed");
    }
    let events = sdk.events("s");
    assert!(failed_attempts(&events).is_empty());
    assert!(events.all("assistant/message").iter().all(|event| event["data"]["usage"].is_null()));
    let asked = oda.mock.requests().into_iter().find(|request| request.asks_for_summary()).unwrap();
    assert!(["Request 0.", "Request 1.", &"word ".repeat(400)].iter().all(|text| asked.mentions(text)));
}

#[test]
fn results_and_instructions_shrink_to_fit_a_small_window() {
    let oda = Fixture::new();
    narrow_window(&oda, PROVIDER);
    oda.write("AGENTS.md", "Keep to the house style.\n".repeat(2000));
    let task = Task::start(&oda, 5, 60_000);
    assert_eq!(oda.run(&["run", "Work"]).success().stdout.trim(), Task::ANSWER);
    assert_eq!(task.steps_taken(), 5);
}

#[test]
fn many_large_results_of_one_reply_fit_a_small_window() {
    let oda = Fixture::new();
    narrow_window(&oda, PROVIDER);
    Task::start(&oda, 0, 0);
    oda.mock.push((0..8).fold(Reply::empty(), |reply, _| reply.and_call("bash", json!({"command": "seq 1500"}))));
    assert_eq!(oda.run(&["run", "Work"]).success().stdout.trim(), Task::ANSWER);
}

#[test]
fn old_results_are_cut_before_anything_is_summarised() {
    let oda = Fixture::new();
    oda.config("providers.mock.models.model.context_window = 64000").mock.set_window(64_000);
    Task::start(&oda, 7, 30_000);
    oda.run(&["run", "Work"]).success();
    let request = oda.mock.last_request();
    let sizes: Vec<usize> = request.tool_results().iter().map(|result| result.len()).collect();
    assert!(sizes.len() == 7 && sizes[0] < 5500 && sizes[6] >= 30_000, "{sizes:?}");
    assert!(only_log(&oda).all("compaction/summary").is_empty());
}

#[test]
fn a_restart_continues_from_the_summary() {
    let oda = Fixture::new();
    narrow_window(&oda, PROVIDER);
    Task::start(&oda, 10, 2500);
    let session = oda.run(&["run", "Work"]).success().session_id();
    let before = oda.mock.last_request();
    oda.config("providers.mock.models.model.context_window = 128000").mock.set_window(128_000);
    oda.run(&["run", "--session-id", &session, "More"]).success();
    assert!(before.mentions(SUMMARY) && oda.mock.last_request().messages.starts_with(&before.messages));
}

#[test]
fn a_failed_summary_loses_nothing() {
    let oda = Fixture::new();
    narrow_window(&oda, PROVIDER);
    oda.mock.respond(
        |request| if request.asks_for_summary() { Reply::error(402, "no credit") } else { Reply::bash("seq 600") },
    );
    let mut sdk = oda.sdk();
    let events = sdk.prompt("s", "Work");
    // The turn goes on uncompacted for as long as it fits.
    assert_eq!(events.find_last("compaction/end")["data"]["error"]["code"], "QUOTA");
    assert_eq!(events.reason()["error"]["code"], "CONTEXT_WINDOW_EXCEEDED");
    assert_eq!(oda.mock.take_refusals().len(), 1);
    Task::start(&oda, 0, 0);
    assert_eq!(sdk.prompt("s", "More").answer(), Task::ANSWER);
    sdk.shutdown();
    oda.run(&["sessions", "verify", "s"]).success();
}

#[test]
fn a_summary_that_fails_or_is_a_stub_replaces_nothing_and_is_asked_for_once_a_turn() {
    for (summary, code) in
        [(Reply::text("The").finish(Finish::MaxTokens), "EMPTY_RESPONSE"), (Reply::error(402, "no credit"), "QUOTA")]
    {
        let oda = Fixture::new();
        // The mock takes more than this, so that no refusal forces another try.
        oda.config(&format!("providers.mock.models.model.context_window = {WINDOW}"));
        oda.mock.respond(move |request| match request.replies() {
            _ if request.asks_for_summary() => summary.clone(),
            ..10 => Reply::text("word ".repeat(800)).and_call("job_list", json!({})),
            _ => Reply::text(Task::ANSWER),
        });
        let mut sdk = oda.sdk();
        for prompt in ["Work", "More"] {
            let events = sdk.prompt("s", prompt);
            let failures = events.all("compaction/end").into_iter().map(|event| &event["data"]["error"]["code"]);
            assert_eq!(failures.collect::<Vec<_>>(), [code]);
            assert!(events.all("compaction/summary").is_empty() && oda.mock.last_request().mentions("Work"));
            assert_eq!(events.answer(), Task::ANSWER);
        }
        assert_eq!(oda.mock.requests().iter().filter(|request| request.asks_for_summary()).count(), 2);
    }
}

#[test]
fn a_summary_that_fills_a_low_output_cap_is_accepted() {
    let oda = Fixture::new();
    oda.config(&format!("providers.mock.models.model = {{ context_window = {WINDOW}, max_output_tokens = 100 }}"));
    oda.mock.respond(|request| match request.replies() {
        _ if request.asks_for_summary() => Reply::text(SUMMARY.repeat(13)).finish(Finish::MaxTokens),
        ..10 if !request.mentions(SUMMARY) => Reply::text("word ".repeat(800)).and_call("job_list", json!({})),
        _ => Reply::text(Task::ANSWER),
    });
    let events = oda.sdk().prompt("s", "Work");
    assert_eq!((events.answer().as_str(), events.all("compaction/summary").len()), (Task::ANSWER, 1));
}

#[test]
fn a_prompt_larger_than_the_window_does_not_wedge_the_session() {
    let oda = Fixture::new();
    narrow_window(&oda, PROVIDER);
    Task::start(&oda, 0, 0);
    let mut sdk = oda.sdk();
    sdk.prompt("s", &"word ".repeat(20_000));
    assert!(oda.mock.take_refusals().len() <= 2);
    assert_eq!(sdk.prompt("s", "Shorter, then").answer(), Task::ANSWER);
}

/// Gives the provider's model the smallest supported window, and has the mock enforce it.
pub(super) fn narrow_window(oda: &Fixture, provider: &str) {
    oda.config(&format!("providers.{provider}.models.model.context_window = {WINDOW}"));
    oda.mock.set_window(WINDOW);
}

/// A model that reasons and runs a command for some steps, then answers, and writes a summary when asked to.
pub(super) struct Task(Arc<AtomicUsize>);

impl Task {
    pub(super) const ANSWER: &str = "All done.";

    pub(super) fn start(oda: &Fixture, steps: usize, bytes_per_step: usize) -> Self {
        let taken = Arc::new(AtomicUsize::new(0));
        let task = Self(Arc::clone(&taken));
        oda.mock.respond(move |request| {
            if request.asks_for_summary() {
                return Reply::text(SUMMARY);
            }
            if taken.load(Ordering::SeqCst) == steps {
                return Reply::text(Self::ANSWER);
            }
            let step = taken.fetch_add(1, Ordering::SeqCst);
            let command = format!("yes 'step {step}' | head -c {bytes_per_step}; echo end");
            Reply::reasoning(format!("Now step {step}.")).and_call("bash", json!({"command": command}))
        });
        task
    }

    pub(super) fn steps_taken(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}
