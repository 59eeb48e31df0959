//! A provider for benchmarks. It parses and judges nothing, so that the time measured is Oda's.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Instant;
use std::{io, mem, thread};

use serde_json::json;

use super::http::Connection;
use super::replay::Ledger;
use super::wire::{self, Action};
use super::{Api, Reply, Request};
use crate::wait::Watched;

/// A provider of one API that only plays whole streams. It listens until the process ends.
pub struct FastMock {
    address: SocketAddr,
    state: Arc<Watched<State>>,
    api: Api,
}

/// One request, and when the mock had it.
#[derive(Debug, Clone, Copy)]
pub struct Exchange {
    /// When its last byte had arrived.
    pub received: Instant,
    /// When the reply began to leave.
    pub answered: Instant,
    /// The size of its body.
    pub bytes: usize,
}

type Responder = Arc<dyn Fn(&str) -> Reply + Send + Sync>;

#[derive(Default)]
struct State {
    queue: VecDeque<Vec<u8>>,
    responder: Option<Responder>,
    ledger: Ledger,
    exchanges: Vec<Exchange>,
}

impl FastMock {
    /// What it says when it has nothing else to say.
    pub const DONE: &str = "Done.";

    /// Listens on a free port.
    pub fn start(api: Api) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("loopback has a free port");
        let mock = Self { address: listener.local_addr().expect("the port is bound"), state: Arc::default(), api };
        let state = Arc::clone(&mock.state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = Arc::clone(&state);
                thread::spawn(move || serve(stream, api, &state));
            }
        });
        mock
    }

    /// The base URL.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Queues replies. They are encoded now, before any clock runs.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        let State { queue, ledger, .. } = &mut *self.state.lock();
        queue.extend(replies.into_iter().map(|reply| encode(self.api, &reply, ledger)));
    }

    /// Answers the requests that the queue has no reply for, given their bodies.
    pub fn respond(&self, responder: impl Fn(&str) -> Reply + Send + Sync + 'static) {
        self.state.lock().responder = Some(Arc::new(responder));
    }

    /// The exchanges since the last call.
    pub fn take_exchanges(&self) -> Vec<Exchange> {
        mem::take(&mut self.state.lock().exchanges)
    }
}

fn serve(stream: TcpStream, api: Api, state: &Watched<State>) -> io::Result<()> {
    let mut connection = Connection::new(stream)?;
    loop {
        let body = connection.read_request()?.body;
        let received = Instant::now();
        let (queued, responder) = state.update(|state| (state.queue.pop_front(), state.responder.clone()));
        let events = queued.unwrap_or_else(|| {
            let reply = responder.map(|respond| respond(&String::from_utf8_lossy(&body)));
            encode(api, &reply.unwrap_or_else(|| Reply::text(FastMock::DONE)), &mut state.lock().ledger)
        });
        state.lock().exchanges.push(Exchange { received, answered: Instant::now(), bytes: body.len() });
        connection.start_stream(&[])?;
        connection.end_stream(&events)?;
    }
}

fn encode(api: Api, reply: &Reply, ledger: &mut Ledger) -> Vec<u8> {
    let request = Request {
        api,
        path: String::new(),
        headers: Vec::new(),
        body: json!({"stream_options": {"include_usage": true}}),
        model: crate::MODEL.to_owned(),
        system: String::new(),
        tools: Vec::new(),
        messages: Vec::new(),
        connection: 0,
        received: Instant::now(),
    };
    let bytes = |action| match action {
        Action::Send(bytes) | Action::End(bytes) => bytes,
        Action::Wait(_) => panic!("the fast mock cannot hold a reply"),
    };
    wire::encode(&request, reply, ledger).into_iter().flat_map(bytes).collect()
}
