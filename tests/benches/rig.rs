//! What the benchmarks share: their sizes, a fixture with the fast mock, and the ways of timing it.

use std::ops::Deref;
use std::process::Command;
use std::time::{Duration, Instant};

use oda_tests::{Api, Client, Events, FastMock, Fixture, Output, Reply, SESSION, Sdk, probe};
use serde_json::{Value, json};

use crate::report::mib;

/// How large the inputs are.
#[derive(Clone, Copy)]
pub enum Scale {
    Full,
    /// Just enough to show that a benchmark works.
    Quick,
}

impl Scale {
    /// The size for this scale.
    pub fn pick(self, full: usize, quick: usize) -> usize {
        match self {
            Self::Full => full,
            Self::Quick => quick,
        }
    }

    /// A tenth of that size, and that size.
    pub fn pair(self, full: usize, quick: usize) -> [usize; 2] {
        [self.pick(full, quick) / 10, self.pick(full, quick)]
    }

    /// How often to repeat something that takes a few milliseconds.
    pub fn many(self) -> usize {
        self.pick(51, 3)
    }

    /// How often to repeat something slower.
    pub fn few(self) -> usize {
        self.pick(5, 1)
    }
}

/// A fixture whose default route leads to the fast mock, with a window too large to fill.
pub struct Rig {
    pub model: FastMock,
    fixture: Fixture,
}

/// A step with one tool call.
pub struct Step {
    /// From the model's reply to the next request's arrival: the tool, and all that Oda does around it.
    pub time: Duration,
    /// The tool's result.
    pub text: String,
}

impl Rig {
    /// A rig that speaks Chat Completions.
    pub fn new() -> Self {
        Self::with_api(Api::ChatCompletions)
    }

    /// A rig that speaks `api`.
    pub fn with_api(api: Api) -> Self {
        let rig = Self { model: FastMock::start(api), fixture: Fixture::with_api(api) };
        rig.config(&format!("providers.mock.base_url = '{}'", rig.model.url()));
        rig.set_window(100_000_000);
        rig
    }

    /// Sets the model's context window.
    pub fn set_window(&self, tokens: usize) {
        self.config(&format!("providers.mock.models.model.context_window = {tokens}"));
    }

    /// Has the model make these calls in one turn, a step for each. All must succeed.
    pub fn steps(&self, sdk: &mut Sdk<'_>, calls: impl IntoIterator<Item = (&'static str, Value)>) -> Vec<Step> {
        self.model.take_exchanges();
        self.model.script(calls.into_iter().map(|(name, arguments)| Reply::call(name, arguments)));
        let results = turn(sdk, "Go on.").1.tool_results();
        let exchanges = self.model.take_exchanges();
        assert_eq!(exchanges.len(), results.len() + 1);
        let times = exchanges.windows(2).map(|pair| pair[1].received - pair[0].answered);
        times.zip(results).map(|(time, result)| Step { time, text: result.ok() }).collect()
    }

    /// The median time of `count` steps that make the same call, whose result must contain `expected`.
    pub fn repeat(&self, sdk: &mut Sdk<'_>, count: usize, call: (&'static str, Value), expected: &str) -> Duration {
        median(self.steps(sdk, vec![call; count]).iter().map(|step| step.expecting(expected)))
    }

    /// Starts `oda acp` and initializes it.
    pub fn acp(&self) -> Client {
        let mut acp = self.client(&["acp"]);
        acp.call("initialize", json!({"protocolVersion": 1}));
        acp
    }
}

impl Deref for Rig {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

impl Step {
    /// The time of a step whose result must contain `expected`.
    #[track_caller]
    pub fn expecting(&self, expected: &str) -> Duration {
        assert!(self.text.contains(expected), "no {expected:?} in {:.2000}", self.text);
        self.time
    }
}

/// A call of the tool that does the least.
pub fn cheap_call() -> (&'static str, Value) {
    ("todo_write", json!({"todos": [{"content": "Measure", "status": "pending"}]}))
}

/// Times a prompt until the session is idle. The turn must complete.
#[track_caller]
pub fn turn(sdk: &mut Sdk<'_>, prompt: &str) -> (Duration, Events) {
    let (time, events) = timed(|| sdk.prompt(SESSION, prompt));
    assert_eq!(events.reason(), &json!({"kind": "completed"}));
    (time, events)
}

/// Times a program from its start to its exit, which must be a success.
#[track_caller]
pub fn run(command: &mut Command) -> (Duration, Output) {
    let (time, output) = timed(|| command.output().expect("the program starts"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    (time, Output { status: output.status, stdout, stderr }.success())
}

/// A program's full path. Given a bare name, `Command` forks, and copying this process takes longer than the program.
pub fn on_path(name: &str) -> Option<std::path::PathBuf> {
    std::env::split_paths(&oda_tests::programs::path()).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// Times `work`.
pub fn timed<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed(), result)
}

/// The middle of some times.
pub fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times: Vec<Duration> = times.into_iter().collect();
    times.sort();
    times[times.len() / 2]
}

/// The most memory that a running Oda has had resident.
pub fn peak(oda: &Client) -> String {
    mib(probe::peak_memory_kib(oda.pid()))
}

/// Lines of about `bytes` in all, with quotes and accents for an encoder to deal with.
pub fn prose(bytes: usize) -> String {
    const LINE: &str = "    let café = parse(\"a line of ordinary source text\")?; // and why\n";
    LINE.repeat(bytes.div_ceil(LINE.len()))
}
