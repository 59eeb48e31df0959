//! A tool's HTTP requests. Redirects are not followed, so each hop comes back here to be judged.

use std::sync::OnceLock;

use http::{Request, Response, header::HOST};
use http_body_util::BodyExt;
use url::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};

use super::{super::instance::State, access::MAX_DENIALS};
use crate::{config::HostPattern, net};

/// A request's body is held in the host, outside the guest's memory limit.
const MAX_BODY_BYTES: usize = 16 << 20;

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

#[derive(Default)]
pub(super) struct Http {
    context: WasiHttpCtx,
    hosts: Hosts,
}

#[derive(Default)]
struct Hosts {
    granted: Vec<HostPattern>,
    denied: Vec<HostPattern>,
}

impl Http {
    pub(super) fn new(granted: Vec<HostPattern>) -> Self {
        Self { hosts: Hosts { granted, denied: Vec::new() }, ..Self::default() }
    }

    pub(super) fn denied(&self) -> &[HostPattern] {
        &self.hosts.denied
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let Http { context, hosts } = &mut self.access.http;
        WasiHttpCtxView { ctx: context, table: &mut self.table, hooks: hosts }
    }
}

impl WasiHttpHooks for Hosts {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Pending<()>,
    ) -> Pending<(Response<WasiBody>, Pending<()>)> {
        let url = self.admit(&request);
        Box::new(async move { Ok((send(url?, request).await?, Box::new(async { Ok(()) }) as Pending<()>)) })
    }
}

impl Hosts {
    fn admit(&mut self, request: &Request<WasiBody>) -> Result<Url, Error> {
        let url = Url::parse(&request.uri().to_string()).map_err(|_| Error::HttpRequestUriInvalid)?;
        if self.granted.iter().any(|host| host.admits(&url)) {
            return Ok(url);
        }
        let host = HostPattern::of(&url);
        if self.denied.len() < MAX_DENIALS && !self.denied.contains(&host) {
            self.denied.push(host);
        }
        Err(Error::HttpRequestDenied)
    }
}

async fn send(url: Url, request: Request<WasiBody>) -> Result<Response<WasiBody>, Error> {
    static CLIENT: OnceLock<Result<reqwest::Client, String>> = OnceLock::new();
    let client = CLIENT.get_or_init(|| net::client(None).map_err(|error| format!("{error:#}")));
    let client = client.as_ref().map_err(|error| Error::InternalError(Some(error.clone())))?;
    let failed = |error| Error::InternalError(Some(net::describe(error)));

    let (mut head, body) = request.into_parts();
    // The URL that was judged decides where the request goes.
    head.headers.remove(HOST);
    let body = http_body_util::Limited::new(body, MAX_BODY_BYTES).collect().await;
    let body = body.map_err(|_| Error::HttpRequestBodySize(Some(MAX_BODY_BYTES as u64)))?.to_bytes();
    let response = client.request(head.method, url).headers(head.headers).body(body).send().await.map_err(failed)?;
    Ok(Response::from(response).map(|body| body.map_err(failed).boxed_unsync()))
}
