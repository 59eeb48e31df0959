//! Oda is killed at random moments of turns with tools, retries, sub-agents and compaction, and then resumed.
//!
//! `ODA_CRASHES` sets the number of kills, and `ODA_CRASH_SEED` the first seed. A seed fixes the model's replies and
//! where each kill is aimed; where it lands also depends on timing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;
use oda_tests::{Api, Fixture, Reply, Request, Role, Signal, probe, wait_until};
use serde_json::{Value, json};

const SESSION: &str = "root";
const KILLS_PER_SESSION: u64 = 4;
const PROMPTS_PER_LIFE: usize = 3;
const ERRAND: &str = "An errand for a sub-agent.";

#[test]
fn a_kill_at_any_moment_loses_nothing() {
    let setting = |name: &str, default: u64| env::var(name).map_or(default, |value| value.parse().unwrap());
    let (kills, first_seed) = (setting("ODA_CRASHES", 36), setting("ODA_CRASH_SEED", 0));
    let mut exercised = BTreeSet::new();
    for seed in first_seed..first_seed + kills.div_ceil(KILLS_PER_SESSION) {
        println!("ODA_CRASH_SEED={seed}");
        exercised.extend(crash_and_resume(seed));
    }
    if kills >= 36 {
        for feature in ["tool/result", "llm/retry", "compaction/summary", "subagent-settled", "interrupted"] {
            assert!(exercised.contains(feature), "no session had {feature}, only {exercised:?}");
        }
    }
}

/// Takes one session through several crashes, and returns the kinds of thing that happened in it.
fn crash_and_resume(seed: u64) -> BTreeSet<String> {
    let mut rng = Rng::with_seed(seed);
    let oda = Fixture::with_api(Api::ALL[seed as usize % Api::ALL.len()]);
    oda.config("providers.mock.models.model.context_window = 8192").mock.set_window(8192);
    let model = Mutex::new(Model { rng: rng.fork(), commands: 0, has_just_failed: false });
    oda.mock.respond(move |request| model.lock().unwrap().reply(request));

    let mut heard = Vec::new();
    for _ in 0..KILLS_PER_SESSION {
        heard.extend(live_until_killed(&oda, &mut rng));
        check_no_process_survives(&oda);
    }
    oda.mock.respond(|_| Reply::text("Done."));
    let mut sdk = oda.sdk();
    assert_eq!(sdk.prompt(SESSION, "Wrap up").reason()["kind"], "completed");
    sdk.shutdown();

    check_nothing_heard_is_lost(&oda, &heard);
    check_no_command_ran_twice(&oda);
    for session in oda.session_ids() {
        oda.run(&["sessions", "verify", &session]).success();
    }
    let kinds = ["/type", "/data/source/kind", "/data/reason/kind"];
    let log = oda.log(SESSION);
    log.iter().flat_map(|event| kinds.map(|kind| Some(event.pointer(kind)?.as_str()?.to_owned()))).flatten().collect()
}

/// Sends some prompts, kills the process a random number of frames later, and returns all that the client heard.
fn live_until_killed(oda: &Fixture, rng: &mut Rng) -> Vec<Value> {
    let mut sdk = oda.sdk();
    for _ in 0..PROMPTS_PER_LIFE {
        sdk.send("session/prompt", json!({"sessionId": SESSION, "contentBlocks": [{"type": "text", "text": "Work"}]}));
    }
    let mut frames_left = rng.usize(1..150);
    sdk.position(0, "the moment to kill", |frame| {
        assert!(frame.get("error").is_none(), "a prompt was refused: {frame}");
        frames_left -= 1;
        frames_left == 0 || (frame["params"]["sessionId"] == SESSION && frame["params"]["status"] == "idle")
    });
    // This is not a wait: it moves the kill off the moments at which Oda writes a frame.
    thread::sleep(Duration::from_micros(rng.u64(0..3000)));
    sdk.signal(Signal::KILL);
    sdk.wait();
    sdk.frames().to_vec()
}

fn check_no_process_survives(oda: &Fixture) {
    let mut reported = BTreeSet::new();
    wait_until("Oda's children to end with it", || {
        let survivors = oda.processes();
        for pid in survivors.iter().filter(|pid| reported.insert(**pid)) {
            println!("waiting for {pid}: {}", probe::command_line(*pid));
        }
        survivors.is_empty()
    });
}

fn check_nothing_heard_is_lost(oda: &Fixture, heard: &[Value]) {
    let logs: BTreeMap<_, _> = oda.session_ids().into_iter().map(|id| (id.clone(), oda.log(&id))).collect();
    for frame in heard {
        if frame["method"] == "session.event" {
            let (session, event) = (frame["params"]["sessionId"].as_str().unwrap(), &frame["params"]["event"]);
            assert_eq!(logs[session].get(event["seq"].as_u64().unwrap() as usize), Some(event));
            assert_ne!(event["data"]["reason"]["kind"], "error", "{event}");
        }
        if let Some(id) = frame["result"].get("messageId") {
            let deliveries =
                logs[SESSION].all("user/message").iter().filter(|event| event["data"]["id"] == *id).count();
            assert_eq!(deliveries, 1, "the receipted prompt {id} has to enter the history once");
        }
    }
}

fn check_no_command_ran_twice(oda: &Fixture) {
    let ran = std::fs::read_to_string(oda.path("ran")).unwrap_or_default();
    assert_eq!(ran.lines().count(), ran.lines().collect::<BTreeSet<_>>().len(), "{ran}");
}

/// A model that does a little of everything. Each of its commands writes a number of its own to the file `ran`.
struct Model {
    rng: Rng,
    commands: usize,
    has_just_failed: bool,
}

impl Model {
    fn reply(&mut self, request: &Request) -> Reply {
        self.has_just_failed = !self.has_just_failed && self.rng.u8(..6) == 0;
        if self.has_just_failed {
            return if self.rng.bool() { Reply::error(500, "a blip") } else { Reply::text("Half").then_close() };
        }
        if request.asks_for_summary() {
            return Reply::text("Some work was done.");
        }
        let is_child = request.texts(Role::User).contains(&ERRAND);
        let reply = Reply::reasoning("What next?");
        match self.rng.u8(..10) {
            0..3 => reply.and_call("bash", self.command("seq 700")),
            3 => reply.and_call("bash", self.command("sleep 0.02")).and_call("bash", self.command("seq 700")),
            4 => reply.and_call("bash", self.command("sleep 600 & setsid sleep 600 &")),
            5 => {
                let mut job = self.command("sleep 600");
                job["run_in_background"] = true.into();
                reply.and_call("bash", job)
            }
            6 if !is_child => reply.and_call("subagent", json!({"description": "Errand", "prompt": ERRAND})),
            _ => reply.and_text("Done."),
        }
    }

    fn command(&mut self, rest: &str) -> Value {
        self.commands += 1;
        json!({"command": format!("echo {} >> ran; {rest}", self.commands)})
    }
}
