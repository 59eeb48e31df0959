//! One attempt at a reply: sending the request, and passing the response through the adapter.

use std::{pin::pin, task::Poll, time::Duration};

use futures_util::future::poll_fn;
use http::{HeaderMap, StatusCode};
use oda_events::{Failure, code, event::Route};
use reqwest::{Client, Response};
use tokio::time::timeout;

use super::{Conversation, Models, Setback, conversation::Prepared, endpoint::Endpoint, redact::Redactor};
use crate::{
    config::{ProviderSettings, Secret},
    net,
    plugin::adapter::Piece,
};

/// The most that the adapter is given at once. Small enough that a flood's first text is not held up.
const BATCH_BYTES: usize = 16 << 10;
/// Far above any reply, and what stops a provider that never ends one.
const MAX_RESPONSE_BYTES: usize = 1 << 30;
const MAX_ERROR_BYTES: usize = 256 << 10;
/// How long a response may stay open after its end marker before its connection is given up.
const DRAIN_LIMIT: Duration = Duration::from_millis(500);

/// A reply as it arrives.
pub struct Stream<'a> {
    conversation: &'a mut Conversation,
    source: Source,
}

enum Source {
    Adapter(Vec<Piece>),
    Provider(Box<Body>),
}

struct Body {
    /// None once it has ended.
    response: Option<Response>,
    status: StatusCode,
    /// The headers of an error status.
    advice: HeaderMap,
    received: usize,
    idle_timeout: Duration,
    cut_short: Option<Failure>,
    redactor: Redactor,
    error_redactor: Redactor,
}

/// The pieces that arrived together.
#[derive(Debug)]
pub struct Batch {
    /// The pieces.
    pub pieces: Vec<Piece>,
    /// No more will come.
    pub ended: bool,
}

impl Models {
    /// Makes an attempt at the reply that `conversation` has prepared.
    pub async fn attempt<'a>(&self, conversation: &'a mut Conversation) -> Result<Stream<'a>, Setback> {
        let route = conversation.held.route.clone();
        let (path, headers) = match &conversation.held.prepared {
            Prepared::Request { path, headers } => (path, headers),
            Prepared::Answer(pieces) => return Ok(Stream { source: Source::Adapter(pieces.clone()), conversation }),
        };
        let provider = self.provider(&route.provider)?;
        let mut key = self.key(&route, provider).await?;
        let endpoint = Endpoint::new(&route.provider, provider)?;
        let (url, headers) = match (endpoint.url(path), endpoint.adapter_headers(headers)) {
            (Ok(url), Ok(headers)) => (url, headers),
            (Err(fault), _) | (_, Err(fault)) => return Err(conversation.blame(fault).into()),
        };
        // Waiting for the last connection beats opening another, unless this provider leaves them hanging.
        if let Some(draining) = conversation.held.draining.take().filter(|_| !conversation.held.lingers) {
            conversation.held.lingers = draining.await.is_ok_and(|has_ended| !has_ended);
        }

        let (client, idle_timeout) =
            (self.client(provider)?, Duration::from_millis(self.config.retry.idle_timeout_ms.get()));
        let send = async |key: Option<&Secret>| {
            let request = client.post(url.clone()).headers(headers.clone()).headers(endpoint.operator_headers(key)?);
            let sent = timeout(idle_timeout, request.body(conversation.held.body.clone()).send()).await;
            sent.map_err(|_| Setback::from(silent(idle_timeout)))?
                .map_err(|error| unreachable(&route, &endpoint, error))
        };
        let mut response = send(key.as_ref()).await?;
        if let Some(refused) = key.as_ref().filter(|_| response.status() == StatusCode::UNAUTHORIZED)
            && self.forget_key(&route.provider, refused).await
        {
            key = self.key(&route, provider).await?;
            response = send(key.as_ref()).await?;
        }

        let secrets = || endpoint.secrets().chain(key.as_ref().map(|key| key.expose().to_owned()));
        let (status, error_redactor) = (response.status(), Redactor::for_errors(secrets()));
        let shown = response.headers().iter().filter(|(name, _)| *name != http::header::SET_COOKIE);
        let shown: Vec<_> =
            shown.filter_map(|(name, value)| Some((name, error_redactor.text(value.to_str().ok()?)))).collect();
        let shown: Vec<_> = shown.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        conversation.call(async |adapter| adapter.respond(status.as_u16(), &shown).await).await?;

        let (redactor, advice) = match status.is_success() {
            true => (Redactor::for_replies(key.as_ref()), HeaderMap::new()),
            false => (Redactor::for_errors(secrets()), response.headers().clone()),
        };
        let response = Some(response);
        let body =
            Body { response, status, advice, received: 0, idle_timeout, cut_short: None, redactor, error_redactor };
        Ok(Stream { conversation, source: Source::Provider(Box::new(body)) })
    }

    fn client(&self, provider: &ProviderSettings) -> Result<Client, Failure> {
        let mut clients = self.clients.borrow_mut();
        if let Some(client) = clients.get(&provider.ca_file) {
            return Ok(client.clone());
        }
        let client = net::client(provider.ca_file.as_deref());
        let client = client.map_err(|error| Failure::new(code::INVALID_REQUEST, format!("{error:#}")))?;
        Ok(clients.entry(provider.ca_file.clone()).or_insert(client).clone())
    }
}

impl Stream<'_> {
    /// The next pieces. Whatever has arrived goes to the adapter at once; nothing waits for a timer.
    pub async fn next(&mut self) -> Result<Batch, Failure> {
        let body = match &mut self.source {
            Source::Adapter(pieces) => return Ok(Batch { pieces: std::mem::take(pieces), ended: true }),
            Source::Provider(body) => body,
        };
        let bytes = body.read().await?;
        let mut pieces = self.conversation.call(async |adapter| adapter.decode(&bytes).await).await?;
        let has_outcome = pieces.iter().any(|piece| matches!(piece, Piece::Outcome(_)));
        let ended = has_outcome || body.response.is_none();
        if has_outcome {
            self.conversation.held.draining = Some(tokio::spawn(drain(body.response.take())));
        } else if ended {
            pieces.extend(self.conversation.call(async |adapter| adapter.finish().await).await?);
        }
        Ok(Batch { pieces, ended })
    }

    /// The failure for an adapter whose pieces break the contract.
    pub fn blame(&mut self, cause: String) -> Failure {
        self.conversation.blame(cause)
    }

    /// Hangs up after a failure, and adds what only the host knows to the adapter's account of it.
    pub fn explain(&mut self, mut setback: Setback) -> Setback {
        self.conversation.held.draining.take().inspect(|draining| draining.abort());
        let Source::Provider(body) = &self.source else { return setback };
        let failure = &mut setback.failure;
        if let Some(cause) = body.cut_short.as_ref().filter(|_| failure.code == code::TRANSPORT) {
            *failure = Failure { request_id: failure.request_id.take(), ..cause.clone() };
        }
        let provider = &self.conversation.held.route.provider;
        let message = body.error_redactor.text(&failure.message);
        failure.message = match &*failure.code {
            code::AUTH => {
                format!("provider {provider:?} refused the key; check it, or run `oda login {provider}`: {message}")
            }
            _ => message,
        };
        if !body.status.is_success() {
            failure.status = Some(body.status.as_u16()).filter(|status| *status < 600);
        }
        setback.advised_by(&body.advice)
    }
}

impl Body {
    /// Waits for bytes, then takes whatever else is there already.
    async fn read(&mut self) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        while let Some(response) = self.response.as_mut().filter(|_| bytes.len() < BATCH_BYTES) {
            let chunk = match bytes.is_empty() {
                true => timeout(self.idle_timeout, response.chunk()).await.ok(),
                false => if_ready(response.chunk()).await,
            };
            match chunk {
                Some(Ok(Some(chunk))) => bytes.extend_from_slice(&chunk),
                Some(Ok(None)) => self.response = None,
                Some(Err(error)) => {
                    let message =
                        format!("the connection broke before the reply was complete: {}", net::describe(error));
                    (self.response, self.cut_short) = (None, Some(Failure::new(code::TRANSPORT, message)));
                }
                None if bytes.is_empty() => (self.response, self.cut_short) = (None, Some(silent(self.idle_timeout))),
                None => break,
            }
        }
        self.received += bytes.len();
        if !self.status.is_success() && self.received > MAX_ERROR_BYTES {
            self.response = None;
        } else if self.received > MAX_RESPONSE_BYTES {
            return Err(Failure::new(code::UNKNOWN, "the provider's response is over the limit of 1 GiB"));
        }
        self.redactor.stream(&mut bytes, self.response.is_none());
        Ok(bytes)
    }
}

/// The future's output, if it needs no I/O. The connection is a task of its own that hands over one
/// chunk at a time, so it gets a turn first.
async fn if_ready<T>(future: impl Future<Output = T>) -> Option<T> {
    let (mut future, mut has_yielded) = (pin!(future), false);
    poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending if has_yielded => Poll::Ready(None),
        Poll::Pending => {
            has_yielded = true;
            context.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await
}

/// Says whether the response ended in time.
async fn drain(response: Option<Response>) -> bool {
    let read = async move {
        let Some(mut response) = response else { return };
        while let Ok(Some(_)) = response.chunk().await {}
    };
    let has_ended = timeout(DRAIN_LIMIT, read).await.is_ok();
    // The connection goes back to the pool in a task of its own.
    tokio::task::yield_now().await;
    has_ended
}

fn silent(idle_timeout: Duration) -> Failure {
    let waited = idle_timeout.as_millis();
    Failure::new(
        code::TIMEOUT,
        format!("the provider was silent for {waited} ms; retry.idle_timeout_ms sets that limit"),
    )
}

fn unreachable(route: &Route, endpoint: &Endpoint<'_>, error: reqwest::Error) -> Setback {
    let (provider, address, cause) = (&route.provider, endpoint.address(), net::describe(error));
    let mut message = format!("cannot reach provider {provider:?} at {address}: {cause}");
    let is_untrusted = cause.contains("invalid peer certificate");
    if is_untrusted {
        message += &format!("; to trust an authority of your own, set providers.{provider}.ca_file");
    }
    Setback { should_retry: is_untrusted.then_some(false), ..Failure::new(code::TRANSPORT, message).into() }
}
