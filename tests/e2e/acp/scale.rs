//! Many sessions, and clients that do not keep up.

use std::fs::OpenOptions;
use std::io::{self, BufRead, BufReader, Lines, PipeReader, Write};

use oda_tests::{Client, Fixture, Gate, Process, Reply, probe, wait_until};
use serde_json::{Value, json};

use super::editor::{Editor, text_prompt};

/// A client that reads only when it is told to.
struct SlowClient {
    requests: Client,
    frames: Lines<BufReader<PipeReader>>,
}

impl SlowClient {
    fn connect(oda: &Fixture) -> Self {
        let (reader, writer) = io::pipe().unwrap();
        let requests = Client::new(Process::spawn(oda.command(&["acp"]).stdout(writer)));
        let mut client = Self { requests, frames: BufReader::new(reader).lines() };
        client.call("initialize", json!({"protocolVersion": 1}));
        client
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.call_all(method, vec![params]).remove(0)
    }

    /// Sends the requests together, and returns their results in any order.
    fn call_all(&mut self, method: &str, params: Vec<Value>) -> Vec<Value> {
        let ids: Vec<Value> = params.into_iter().map(|params| self.requests.send(method, params)).collect();
        ids.iter().map(|_| self.next_result().1).collect()
    }

    /// Returns how many frames came before the next response, and its result.
    fn next_result(&mut self) -> (usize, Value) {
        let frames = self.frames.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let (count, mut response) = frames.enumerate().find(|(_, frame)| frame.get("id").is_some()).unwrap();
        assert!(response.get("result").is_some(), "{response}");
        (count, response["result"].take())
    }

    /// Waits until Oda has gone to sleep and stays so.
    fn wait_until_agent_rests(&self) {
        let (mut last, mut quiet_looks) = (0, 0);
        wait_until("Oda to stop working", || {
            let now = probe::context_switches(self.requests.pid());
            quiet_looks = if now == last { quiet_looks + 1 } else { 0 };
            last = now;
            quiet_looks == 100
        });
    }
}

#[test]
fn a_client_that_stops_reading_makes_the_agent_wait_and_can_still_cancel() {
    let oda = Fixture::new();
    oda.config("providers.mock.models.model.context_window = 1000000000");
    oda.mock.respond(|_| Reply::text("word ".repeat(40_000)).and_call("job_list", json!({})));
    let mut client = SlowClient::connect(&oda);
    let session = client.call("session/new", json!({"cwd": oda.workspace, "mcpServers": []}))["sessionId"].take();
    let session = session.as_str().unwrap();
    client.requests.send("session/prompt", text_prompt(session, "Talk for ever"));
    oda.mock.wait_for_requests(1);
    client.wait_until_agent_rests();
    assert!(oda.mock.requests().len() < 50);

    client.requests.notify("session/cancel", json!({"sessionId": session}));
    wait_until("the turn to be aborted", || oda.read(oda.log_path(session)).contains(r#""kind":"aborted""#));
    assert_eq!(client.next_result().1["stopReason"], "cancelled");
}

#[test]
fn a_replay_waits_for_its_reader() {
    const TITLES: usize = 800;
    let oda = Fixture::new();
    let (mut editor, session) = Editor::open(&oda);
    let params = editor.stored(&session);
    editor.finish().success();
    // Titles are replayed but never sent to a model, so the open session has no need to hold these 50 MiB.
    let mut log = OpenOptions::new().append(true).open(oda.log_path(&session)).unwrap();
    let data = json!({"title": "t".repeat(1 << 16), "messageSeqs": [], "source": {"kind": "fallback"}}).to_string();
    for seq in 1..=TITLES {
        writeln!(log, r#"{{"type":"session/title","seq":{seq},"time":1,"data":{data}}}"#).unwrap();
    }

    let mut client = SlowClient::connect(&oda);
    client.call("session/resume", params.clone());
    let before = probe::peak_memory_kib(client.requests.pid());
    client.requests.send("session/load", params);
    client.frames.next().unwrap().unwrap();
    client.wait_until_agent_rests();
    let growth = probe::memory_kib(client.requests.pid()).saturating_sub(before);
    assert!(growth < 25 << 10, "it grew by {growth} KiB");
    assert_eq!(client.next_result().0, TITLES - 1);
}

#[test]
fn five_hundred_sessions_run_at_once_and_a_slow_one_delays_no_other() {
    let oda = Fixture::new();
    let (slow_gate, gate) = (Gate::new(), Gate::new());
    oda.mock.push_when(|request| request.mentions("Be slow"), Reply::empty().and_wait(&slow_gate).and_text("Late."));
    let reply = Reply::empty().and_wait(&gate).and_text("Quick.");
    oda.mock.respond(move |_| reply.clone());
    let (mut editor, slow_session) = Editor::open(&oda);
    let slow = editor.send_prompt(&slow_session, "Be slow");
    let sessions: Vec<String> = (1..500).map(|_| editor.new_session()).collect();
    let prompts: Vec<Value> = sessions.iter().map(|session| editor.send_prompt(session, "Be quick")).collect();
    gate.wait_until_reached_by(499);
    gate.open();
    for prompt in &prompts {
        assert_eq!(editor.response(prompt)["result"]["stopReason"], "end_turn");
    }
    slow_gate.open();
    assert_eq!(editor.turn(&slow).answer(), "Late.");
}

#[test]
fn opening_and_closing_ten_thousand_sessions_leaves_memory_and_descriptors_flat() {
    let oda = Fixture::new();
    let mut client = SlowClient::connect(&oda);
    // A hundred at a time, so that their waits for the disk overlap.
    let mut churn = |hundreds: usize| {
        for _ in 0..hundreds {
            let opened = client.call_all("session/new", vec![json!({"cwd": oda.workspace, "mcpServers": []}); 100]);
            client.call_all("session/close", opened.iter().map(|it| json!({"sessionId": it["sessionId"]})).collect());
        }
        (probe::memory_kib(client.requests.pid()), probe::descriptors(client.requests.pid()))
    };
    let (memory, descriptors) = churn(20);
    let (later_memory, later_descriptors) = churn(80);
    assert!(later_memory < memory + 1024, "from {memory} to {later_memory} KiB");
    assert!(later_descriptors <= descriptors, "from {descriptors} to {later_descriptors}");
}
