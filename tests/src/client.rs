//! A JSON-RPC client for the profiles that serve on standard input and output.

use std::collections::HashSet;
use std::ops::{Deref, DerefMut};
use std::time::Instant;

use serde_json::{Value, json};

use crate::output::parse_json;
use crate::process::Process;
use crate::wait::PATIENCE;

/// One connection. It keeps every frame that it receives, and fails on a line that is not JSON.
pub struct Client {
    process: Process,
    frames: Vec<Value>,
    /// How much of the process's output `frames` covers.
    parsed_bytes: usize,
    /// How much of it has been searched for a line's end.
    scanned_bytes: usize,
    /// The positions of the frames that [`Client::wait_for`] has returned.
    claimed: HashSet<usize>,
    last_id: u64,
}

impl Client {
    /// Talks to a process that has been started.
    pub fn new(process: Process) -> Self {
        Self { process, frames: Vec::new(), parsed_bytes: 0, scanned_bytes: 0, claimed: HashSet::new(), last_id: 0 }
    }

    /// Makes a request that has to succeed, and returns its result.
    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params, "result")
    }

    /// Makes a request that has to fail, and returns its error.
    #[track_caller]
    pub fn refusal(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params, "error")
    }

    /// Sends a request without waiting, and returns its id.
    pub fn send(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let id = json!(self.last_id);
        self.send_line(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string());
        id
    }

    /// Waits for the response with this id, and returns the whole frame.
    #[track_caller]
    pub fn response(&mut self, id: &Value) -> Value {
        self.response_from(0, id)
    }

    /// Sends a notification.
    pub fn notify(&mut self, method: &str, params: Value) {
        self.send_line(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Answers a request from the server.
    pub fn reply(&mut self, request: &Value, result: Value) {
        self.send_line(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string());
    }

    /// Answers a request from the server with an error.
    pub fn reply_error(&mut self, request: &Value, code: i64, message: &str) {
        let error = json!({"code": code, "message": message});
        self.send_line(json!({"jsonrpc": "2.0", "id": request["id"], "error": error}).to_string());
    }

    /// Sends any bytes, and a newline.
    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        self.process.write([line.as_ref(), b"\n"].concat());
    }

    /// Waits for a frame that matches, and that no earlier wait has returned.
    #[track_caller]
    pub fn wait_for(&mut self, what: &str, matches: impl FnMut(&Value) -> bool) -> Value {
        self.claim(0, what, matches)
    }

    /// Waits for the next request or notification with this method.
    #[track_caller]
    pub fn wait_for_method(&mut self, method: &str) -> Value {
        self.wait_for(method, |frame| frame["method"] == method)
    }

    /// Waits for a matching frame at or after position `from` of [`Client::frames`], and returns its position.
    #[track_caller]
    pub fn position(&mut self, mut from: usize, what: &str, mut matches: impl FnMut(&Value) -> bool) -> usize {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let seen_bytes = self.parse_new_lines();
            if let Some(offset) = self.frames[from..].iter().position(&mut matches) {
                return from + offset;
            }
            from = self.frames.len();
            let limit = deadline.saturating_duration_since(Instant::now());
            let more = self.process.stdout.when(limit, |output| output.closed || output.bytes.len() > seen_bytes);
            if more.is_none_or(|output| output.bytes.len() == seen_bytes) {
                self.process.fail(what);
            }
        }
    }

    /// Every frame received so far, in order.
    pub fn frames(&mut self) -> &[Value] {
        self.parse_new_lines();
        &self.frames
    }

    /// The params of every frame so far with this method.
    pub fn notifications(&mut self, method: &str) -> Vec<Value> {
        self.frames().iter().filter(|frame| frame["method"] == method).map(|frame| frame["params"].clone()).collect()
    }

    #[track_caller]
    fn request(&mut self, method: &str, params: Value, expected: &str) -> Value {
        let (from, id) = (self.frames.len(), self.send(method, params));
        let mut response = self.response_from(from, &id);
        assert!(response.get(expected).is_some(), "{method} gave no {expected}, but {response}");
        response[expected].take()
    }

    #[track_caller]
    fn response_from(&mut self, from: usize, id: &Value) -> Value {
        let is_response = |frame: &Value| frame.get("id") == Some(id) && frame.get("method").is_none();
        self.claim(from, &format!("the response to request {id}"), is_response)
    }

    #[track_caller]
    fn claim(&mut self, mut from: usize, what: &str, mut matches: impl FnMut(&Value) -> bool) -> Value {
        loop {
            let position = self.position(from, what, &mut matches);
            if self.claimed.insert(position) {
                return self.frames[position].clone();
            }
            from = position + 1;
        }
    }

    /// Parses the lines that have been completed, and returns how many bytes have arrived.
    fn parse_new_lines(&mut self) -> usize {
        let output = self.process.stdout.lock();
        while let Some(offset) = output.bytes[self.scanned_bytes..].iter().position(|byte| *byte == b'\n') {
            self.scanned_bytes += offset + 1;
            self.frames.push(parse_json(&output.bytes[self.parsed_bytes..self.scanned_bytes]));
            self.parsed_bytes = self.scanned_bytes;
        }
        self.scanned_bytes = output.bytes.len();
        self.scanned_bytes
    }
}

impl Deref for Client {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Client {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
