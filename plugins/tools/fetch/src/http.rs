//! A bounded `GET` over `wasi:http`. The host follows no redirect, so it judges every hop made here.

use std::io::Read;

use oxiri::Iri;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use wasip2::http::{
    outgoing_handler,
    types::{ErrorCode, Fields, IncomingResponse, OutgoingRequest, Scheme},
};

pub(crate) const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_REDIRECTS: usize = 5;
const USER_AGENT: &str = concat!("oda-fetch/", env!("CARGO_PKG_VERSION"));

/// What people leave unescaped in a URL, although it may not appear there.
const UNESCAPED: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

/// The response at the end of the redirects.
pub(crate) struct Page {
    pub(crate) url: String,
    pub(crate) status: u16,
    pub(crate) content_type: String,
    pub(crate) body: Vec<u8>,
    /// The body went on past [`MAX_BODY_BYTES`].
    pub(crate) is_cut: bool,
}

pub(crate) fn get(asked: &str) -> Result<Page, String> {
    let mut url = Iri::parse(escape(asked)).map_err(|error| format!("{asked:?} is not a full URL: {error}"))?;
    for _ in 0..=MAX_REDIRECTS {
        let failed = |cause: String| format!("cannot fetch {url}: {cause}");
        let response = send(&url).map_err(failed)?;
        let status = response.status();
        if let (301 | 302 | 303 | 307 | 308, Some(location)) = (status, header(&response, "location")) {
            let next = url.resolve(&escape(&location));
            url = next.map_err(|error| failed(format!("it redirects to {location:?}: {error}")))?;
            continue;
        }
        let mut body = read_body(&response).map_err(failed)?;
        let is_cut = body.len() > MAX_BODY_BYTES;
        body.truncate(MAX_BODY_BYTES);
        let content_type = header(&response, "content-type").unwrap_or_default();
        return Ok(Page { url: url.into_inner(), status, content_type, body, is_cut });
    }
    Err(format!("cannot fetch {asked}: it redirects more than {MAX_REDIRECTS} times"))
}

fn escape(url: &str) -> String {
    utf8_percent_encode(url.trim(), UNESCAPED).to_string()
}

fn send(url: &Iri<String>) -> Result<IncomingResponse, String> {
    let scheme = match url.scheme().to_ascii_lowercase().as_str() {
        "http" => Scheme::Http,
        "https" => Scheme::Https,
        _ => return Err("only http and https URLs can be fetched".to_owned()),
    };
    let path = if url.path().is_empty() { "/" } else { url.path() };
    let target = url.query().map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"));

    let headers =
        Fields::from_list(&[("user-agent".to_owned(), USER_AGENT.into())]).map_err(|error| error.to_string())?;
    let request = OutgoingRequest::new(headers);
    request
        .set_scheme(Some(&scheme))
        .and(request.set_authority(url.authority()))
        .and(request.set_path_with_query(Some(&target)))
        .map_err(|()| "its host or path is malformed")?;

    let pending = outgoing_handler::handle(request, None).map_err(describe)?;
    pending.subscribe().block();
    pending.get().and_then(Result::ok).expect("a ready response can be taken once").map_err(describe)
}

fn header(response: &IncomingResponse, name: &str) -> Option<String> {
    response.headers().get(name).first().map(|value| String::from_utf8_lossy(value).into_owned())
}

/// Reads one byte past the limit, which shows whether there was more.
fn read_body(response: &IncomingResponse) -> Result<Vec<u8>, String> {
    let body = response.consume().expect("the body is taken once");
    let stream = body.stream().expect("the stream is taken once");
    let mut bytes = Vec::new();
    stream
        .take(MAX_BODY_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| format!("the page broke off: {error}"))?;
    Ok(bytes)
}

fn describe(error: ErrorCode) -> String {
    match error {
        ErrorCode::HttpRequestDenied => "its host is not granted".to_owned(),
        ErrorCode::InternalError(Some(cause)) => cause,
        other => other.to_string(),
    }
}
