//! A strict model provider on loopback, which speaks all four APIs.
//!
//! A request is read into an API-neutral [`Request`] (`view`), judged as a real provider would judge it (`rules`,
//! `replay`), and answered with the next scripted [`Reply`] in that API's own stream format (`wire`).

mod api;
mod fast;
mod gate;
mod http;
mod replay;
mod reply;
mod request;
mod rules;
mod server;
#[cfg(test)]
mod tests;
mod view;
mod wire;

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::{mem, thread};

pub use api::Api;
pub use fast::{Exchange, FastMock};
pub use gate::Gate;
pub use reply::{Finish, Reply};
pub use request::{Call, Image, Message, Request, Role, Thought, Tool};

use crate::wait::{PATIENCE, Watched};

/// The key that the mock demands unless told otherwise.
pub const KEY: &str = "mock-key-4f9c1e7ab2d85603";

/// The provider. Dropping it fails the test if it refused a request and nobody [took](Mock::take_refusals) that.
pub struct Mock {
    address: SocketAddr,
    state: Arc<Watched<State>>,
}

type Condition = Box<dyn Fn(&Request) -> bool + Send>;
type Responder = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

#[derive(Default)]
struct State {
    queue: VecDeque<(Condition, Reply)>,
    responder: Option<Responder>,
    rules: rules::Rules,
    ledger: replay::Ledger,
    requests: Vec<Arc<Request>>,
    refusals: Vec<String>,
    connections: usize,
    hangups: usize,
    stopped: bool,
}

impl Mock {
    /// Listens on a free port.
    pub fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("loopback has a free port");
        let mock = Self { address: listener.local_addr().expect("the port is bound"), state: Arc::default() };
        mock.set_key(Some(KEY));
        let state = Arc::clone(&mock.state);
        thread::spawn(move || server::accept(&listener, &state));
        mock
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The base URL for any of the APIs. A path may be added: only the end of a request's path selects the API.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Queues a reply.
    pub fn push(&self, reply: Reply) {
        self.push_when(|_| true, reply);
    }

    /// Queues replies, in order.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        replies.into_iter().for_each(|reply| self.push(reply));
    }

    /// Queues a reply that only a matching request takes.
    pub fn push_when(&self, condition: impl Fn(&Request) -> bool + Send + 'static, reply: Reply) {
        self.state.lock().queue.push_back((Box::new(condition), reply));
    }

    /// Answers the requests that the queue has no reply for. Without a responder they are refused.
    pub fn respond(&self, responder: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.state.lock().responder = Some(Arc::new(responder));
    }

    pub(crate) fn respond_unless_set(&self, responder: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.state.lock().responder.get_or_insert(Arc::new(responder));
    }

    /// Demands this key in the API's own header, or no longer looks for one.
    pub fn set_key(&self, key: Option<&str>) {
        self.state.lock().rules.key = key.map(str::to_owned);
    }

    /// Refuses, in each API's own words, a request of more [tokens](Request::tokens) than this.
    pub fn set_window(&self, tokens: usize) {
        self.state.lock().rules.window = Some(tokens);
    }

    /// Adds a rule. A request that breaks it is refused with status 400 and the rule's message.
    pub fn demand(&self, rule: impl Fn(&Request) -> Result<(), String> + Send + 'static) {
        self.state.lock().rules.demands.push(Box::new(rule));
    }

    /// Takes the reasons for the refusals so far, which then no longer fail the test.
    pub fn take_refusals(&self) -> Vec<String> {
        mem::take(&mut self.state.lock().refusals)
    }

    /// The requests so far, in order of arrival, refused ones included.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.state.lock().requests.clone()
    }

    /// The latest request.
    #[track_caller]
    pub fn last_request(&self) -> Arc<Request> {
        self.state.lock().requests.last().cloned().expect("the mock has had a request")
    }

    /// Waits until there have been `count` requests or more, and returns them.
    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) -> Vec<Arc<Request>> {
        let reached = self.state.when(PATIENCE, |state| state.requests.len() >= count).is_some();
        assert!(reached, "gave up waiting for request {count}");
        self.requests()
    }

    /// How many connections have been accepted.
    pub fn connections(&self) -> usize {
        self.state.lock().connections
    }

    /// How often a client has closed its connection in the middle of a reply.
    pub fn hangups(&self) -> usize {
        self.state.lock().hangups
    }

    /// Waits until there have been `count` [hang-ups](Mock::hangups) or more.
    #[track_caller]
    pub fn wait_for_hangups(&self, count: usize) {
        let reached = self.state.when(PATIENCE, |state| state.hangups >= count).is_some();
        assert!(reached, "gave up waiting for the client to hang up");
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.state.lock().stopped = true;
        // The listener notices once it has something to accept.
        TcpStream::connect(self.address).ok();
        let refusals = self.take_refusals();
        if !refusals.is_empty() {
            eprintln!("the mock provider refused: {refusals:#?}");
            assert!(thread::panicking(), "the mock provider refused a request");
        }
    }
}
