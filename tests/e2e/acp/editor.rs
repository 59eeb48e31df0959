//! The client's side of a connection.

use std::collections::HashMap;
use std::ops::{Deref, DerefMut};
use std::thread;

use oda_tests::{Client, Fixture, Reply};
use serde_json::{Value, json};

use super::schema;

/// A one-pixel PNG.
pub const PIXEL: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/// A connection to `oda acp`. Dropping it fails the test if a frame broke the schema, or if a request was
/// answered twice.
pub struct Editor<'a> {
    oda: &'a Fixture,
    client: Client,
    /// The method of each request, by its id as JSON.
    methods: HashMap<String, String>,
}

/// What a prompt brought.
pub struct Turn {
    pub updates: Vec<Value>,
    pub response: Value,
}

impl<'a> Editor<'a> {
    /// Starts the agent, and sends nothing yet.
    pub fn start(oda: &'a Fixture, options: &[&str]) -> Self {
        Self { oda, client: oda.client(&[&["acp"], options].concat()), methods: HashMap::new() }
    }

    pub fn connect(oda: &'a Fixture) -> Self {
        let mut editor = Self::start(oda, &[]);
        editor.initialize();
        editor
    }

    /// A connection with one new session.
    pub fn open(oda: &'a Fixture) -> (Self, String) {
        let mut editor = Self::connect(oda);
        let session = editor.new_session();
        (editor, session)
    }

    pub fn initialize(&mut self) -> Value {
        self.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}))
    }

    pub fn new_session(&mut self) -> String {
        let params = json!({"cwd": self.oda.workspace, "mcpServers": []});
        self.call("session/new", params)["sessionId"].as_str().unwrap().to_owned()
    }

    /// The params that resume or load a session.
    pub fn stored(&self, session: &str) -> Value {
        json!({"sessionId": session, "cwd": self.oda.workspace, "mcpServers": []})
    }

    pub fn send(&mut self, method: &str, params: Value) -> Value {
        let id = json!(self.methods.len() + 1);
        self.send_as(&id, method, params);
        id
    }

    pub fn send_as(&mut self, id: &Value, method: &str, params: Value) {
        self.methods.insert(id.to_string(), method.to_owned());
        self.client.send_line(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string());
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let mut response = self.response(&id);
        assert!(response.get("result").is_some(), "{method} failed: {response}");
        response["result"].take()
    }

    /// Makes a request that has to be refused with this code, by a message that names `culprit`.
    #[track_caller]
    pub fn refused(&mut self, method: &str, params: Value, code: i64, culprit: &str) -> Value {
        let id = self.send(method, params);
        let mut response = self.response(&id);
        assert_eq!(response["error"]["code"], code, "{method}: {response}");
        assert!(response["error"]["message"].as_str().unwrap().contains(culprit), "no {culprit:?} in {response}");
        response["error"].take()
    }

    /// Makes a request, and returns its response with the updates that came between the two.
    #[track_caller]
    pub fn exchange(&mut self, method: &str, params: Value) -> Turn {
        let id = self.send(method, params);
        self.turn(&id)
    }

    #[track_caller]
    pub fn prompt(&mut self, session: &str, text: &str) -> Turn {
        self.exchange("session/prompt", text_prompt(session, text))
    }

    pub fn send_prompt(&mut self, session: &str, text: &str) -> Value {
        self.send("session/prompt", text_prompt(session, text))
    }

    /// Has the model call one tool and then answer, without waiting.
    pub fn start_tool(&mut self, session: &str, name: &str, arguments: Value) -> Value {
        self.oda.mock.script([Reply::call(name, arguments), Reply::text("Done.")]);
        self.send_prompt(session, "Use a tool.")
    }

    #[track_caller]
    pub fn tool(&mut self, session: &str, name: &str, arguments: Value) -> Turn {
        let id = self.start_tool(session, name, arguments);
        self.turn(&id)
    }

    /// Waits for a response, and returns it with the updates since the response before it.
    #[track_caller]
    pub fn turn(&mut self, id: &Value) -> Turn {
        let response = self.response(id);
        let frames = self.frames();
        let before = &frames[..frames.iter().rposition(|frame| *frame == response).unwrap()];
        let since = before.rsplit(|frame| frame.get("method").is_none()).next().unwrap();
        Turn { updates: since.iter().filter_map(|frame| frame["params"].get("update")).cloned().collect(), response }
    }

    #[track_caller]
    pub fn wait_for_update(&mut self, kind: &str) -> Value {
        self.wait_for(kind, |frame| frame["params"]["update"]["sessionUpdate"] == kind)["params"]["update"].take()
    }

    pub fn cancel(&mut self, session: &str) {
        self.notify("session/cancel", json!({"sessionId": session}));
    }

    #[track_caller]
    pub fn set(&mut self, session: &str, option: &str, value: &str) -> Value {
        self.call("session/set_config_option", setting(session, option, value))["configOptions"].take()
    }

    /// Ends the connection, and checks that the last thing that the agent sent is `response`.
    #[track_caller]
    pub fn finish_after(&mut self, response: &Value) {
        self.finish().success();
        assert_eq!(self.frames().last(), Some(response));
    }
}

impl Turn {
    #[track_caller]
    pub fn stop_reason(&self) -> &str {
        let Some(reason) = self.response["result"]["stopReason"].as_str() else { panic!("{}", self.response) };
        reason
    }

    pub fn all(&self, kind: &str) -> Vec<&Value> {
        self.updates.iter().filter(|update| update["sessionUpdate"] == kind).collect()
    }

    /// The text of the chunks of one kind.
    pub fn joined(&self, kind: &str) -> String {
        self.all(kind).iter().filter_map(|chunk| chunk["content"]["text"].as_str()).collect()
    }

    pub fn answer(&self) -> String {
        self.joined("agent_message_chunk")
    }

    /// The statuses that the turn's call at this position went through.
    pub fn statuses(&self, position: usize) -> Vec<&str> {
        let id = &self.all("tool_call")[position]["toolCallId"];
        let about_it = self.updates.iter().filter(|update| update["toolCallId"] == *id);
        about_it.map(|update| update["status"].as_str().unwrap()).collect()
    }

    /// The content of the last call's final update.
    pub fn tool_content(&self) -> &Value {
        &self.all("tool_call_update").pop().unwrap()["content"]
    }
}

pub fn text_prompt(session: &str, text: &str) -> Value {
    json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]})
}

pub fn setting(session: &str, option: &str, value: &str) -> Value {
    json!({"sessionId": session, "configId": option, "value": value})
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            return;
        }
        let mut unanswered: HashMap<&str, &str> = self.methods.iter().map(|(id, method)| (&**id, &**method)).collect();
        let frames = self.client.frames().iter().map(|frame| {
            let id = frame["id"].to_string();
            let is_response = frame.get("method").is_none() && self.methods.contains_key(&id);
            (
                frame,
                is_response.then(|| unanswered.remove(&*id).unwrap_or_else(|| panic!("a second response: {frame}"))),
            )
        });
        assert_eq!(schema::faults(&frames.collect::<Vec<_>>()), [""; 0]);
    }
}

impl Deref for Editor<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for Editor<'_> {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}
