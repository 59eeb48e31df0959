//! The HTTP listener. It passes on the requests that its [`Gate`] admits and answers all others
//! itself, so the secret never reaches a profile.

mod gate;

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    convert::Infallible,
    io,
    net::SocketAddr,
    rc::Rc,
    time::Duration,
};

use http::{HeaderValue, Request, Response, StatusCode, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use oda_events::{
    Failure, code,
    command::{Listen, Respond},
    profile::Notice,
};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::oneshot,
    task::{self, JoinSet},
    time,
};
use tokio_util::task::AbortOnDropHandle;

use self::gate::Gate;
use crate::config::WebhookSettings;

/// Well under the usual limit of 1,024 descriptors. Further connections wait in the backlog.
const MAX_CONNECTIONS: usize = 256;
const BACKLOG: u32 = 4096;
const MAX_HEAD_BYTES: usize = 32 << 10;
/// For the head, and again for the body. GitHub itself gives up on a delivery after this long.
const READ_TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(2);
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// A listening socket and its connections, all of which end when it is dropped.
pub struct Listener {
    address: SocketAddr,
    endpoint: Rc<Endpoint>,
    _accepting: AbortOnDropHandle<()>,
}

impl Listener {
    /// Starts listening, on a local runtime. Each well-formed, signed `POST` is given to `deliver` as
    /// a [`Notice::HttpRequest`], and waits for [`respond`](Self::respond).
    pub async fn bind(
        settings: &WebhookSettings,
        listen: Listen,
        deliver: impl Fn(Notice) + 'static,
    ) -> Result<Self, Failure> {
        let gate = Gate::new(settings, listen).map_err(|fault| Failure::new(code::INVALID_ARGUMENT, fault))?;
        let (socket, address) = open_socket(settings.listen).map_err(|error| {
            let fault = format!("cannot listen on {}: {error}; set webhook.listen to a free address", settings.listen);
            Failure::new(code::INVALID_ARGUMENT, fault)
        })?;
        let endpoint =
            Rc::new(Endpoint { gate, deliver: Box::new(deliver), waiting: RefCell::default(), next_id: Cell::new(0) });
        let accepting = task::spawn_local(accept(socket, Rc::clone(&endpoint)));
        Ok(Self { address, endpoint, _accepting: AbortOnDropHandle::new(accepting) })
    }

    /// The address that was bound, with the port that the system chose for port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers a delivered request. An answer that comes too late, or a second time, is ignored.
    pub fn respond(&self, Respond { id, status, body }: Respond) {
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        if let Some(sender) = self.endpoint.waiting.borrow_mut().remove(&id) {
            // The client may have gone.
            let _ = sender.send(plain_text(status, body));
        }
    }
}

fn open_socket(address: SocketAddr) -> io::Result<(TcpListener, SocketAddr)> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(BACKLOG)?, address))
}

async fn accept(socket: TcpListener, endpoint: Rc<Endpoint>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = socket.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn_local(Rc::clone(&endpoint).serve(stream))),
                // Descriptors have run out, and the kernel will not say when one is free again.
                Err(_) => time::sleep(ACCEPT_BACKOFF).await,
            },
        }
    }
}

/// What the connections share.
struct Endpoint {
    gate: Gate,
    deliver: Box<dyn Fn(Notice)>,
    waiting: RefCell<HashMap<u64, oneshot::Sender<Response<String>>>>,
    next_id: Cell<u64>,
}

impl Endpoint {
    /// Serves one request. A connection that fails concerns only its client.
    async fn serve(self: Rc<Self>, mut stream: TcpStream) {
        let service = service_fn(|request| async { Ok::<_, Infallible>(self.answer(request).await) });
        let _ = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(READ_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES)
            .keep_alive(false)
            .half_close(true)
            .serve_connection(TokioIo::new(&mut stream), service)
            .await;
        // Closing with a refused body still unread would reset the connection, and lose the refusal.
        let _ = time::timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<String> {
        let admitted = match self.gate.admit(request).await {
            Ok(admitted) => admitted,
            Err(refusal) => return plain_text(refusal.status(), refusal.to_string()),
        };
        let id = self.next_id.replace(self.next_id.get() + 1);
        let (sender, answer) = oneshot::channel();
        self.waiting.borrow_mut().insert(id, sender);
        (self.deliver)(Notice::HttpRequest { id, headers: admitted.headers, body: admitted.body });
        let answer = time::timeout(ANSWER_TIMEOUT, answer).await;
        self.waiting.borrow_mut().remove(&id);
        drop(admitted.room);
        match answer {
            Ok(Ok(response)) => response,
            _ => plain_text(StatusCode::SERVICE_UNAVAILABLE, "the profile did not answer".to_owned()),
        }
    }
}

fn plain_text(status: StatusCode, text: String) -> Response<String> {
    let mut response = Response::new(text + "\n");
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    if status == StatusCode::METHOD_NOT_ALLOWED {
        headers.insert(header::ALLOW, HeaderValue::from_static("POST"));
    }
    response
}
