//! Decides whether a request is a well-formed, signed `POST`, and reads its body within bounds.

use std::{collections::BTreeMap, env, os::unix::ffi::OsStrExt};

use hmac::{Hmac, KeyInit, Mac};
use http::{Method, Request, StatusCode, header, request::Parts};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use oda_events::command::Listen;
use sha2::Sha256;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time,
};

use super::READ_TIMEOUT;
use crate::config::WebhookSettings;

/// What all bodies in hand may take together, unless a single one may be larger.
const MAX_BYTES_IN_FLIGHT: usize = 64 << 20;

/// The demands on a request.
pub(super) struct Gate {
    path: String,
    listen: Listen,
    keyed: Hmac<Sha256>,
    max_body_bytes: usize,
    /// A permit a byte. They are taken as bytes arrive, so merely declaring a large body starves nobody.
    room: Semaphore,
}

/// A request that met them.
pub(super) struct Admitted<'gate> {
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// The body's share of the bytes in flight.
    pub room: SemaphorePermit<'gate>,
}

/// Why a request did not. No case repeats anything that the client sent.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("nothing is served at this path")]
    Path,
    #[error("only POST is served")]
    Method,
    #[error("the content type must be {0}")]
    ContentType(String),
    #[error("the body is larger than {0} bytes (webhook.max_body_bytes)")]
    TooLarge(usize),
    #[error("the header {0} is missing")]
    MissingHeader(String),
    #[error("the body did not arrive within {} seconds", READ_TIMEOUT.as_secs())]
    TooSlow,
    #[error("the body was cut short")]
    Broken,
    #[error("too many bodies are being read; try again later")]
    Busy,
    #[error("the signature is wrong")]
    Signature,
    #[error("the body is not UTF-8")]
    NotText,
}

impl Refusal {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::Path => StatusCode::NOT_FOUND,
            Self::Method => StatusCode::METHOD_NOT_ALLOWED,
            Self::ContentType(_) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::MissingHeader(_) | Self::Broken | Self::NotText => StatusCode::BAD_REQUEST,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
            Self::Signature => StatusCode::UNAUTHORIZED,
        }
    }
}

impl Gate {
    /// Reads the secret from its variable. An error names the setting to mend.
    pub fn new(settings: &WebhookSettings, listen: Listen) -> Result<Self, String> {
        let WebhookSettings { path, secret_env, .. } = settings;
        if !path.starts_with('/') || path.contains(['?', '#', ' ']) {
            return Err(format!("webhook.path is {path:?}; it must be a plain path, such as \"/github\""));
        }
        let secret = env::var_os(secret_env)
            .filter(|secret| !secret.is_empty())
            .ok_or_else(|| format!("{secret_env} is unset or empty; set it to the webhook's secret"))?;
        let keyed = Hmac::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
        let max_body_bytes = settings.max_body_bytes.get();
        let room = Semaphore::new(max_body_bytes.clamp(MAX_BYTES_IN_FLIGHT, u32::MAX as usize));
        Ok(Self { path: path.clone(), listen, keyed, max_body_bytes, room })
    }

    pub async fn admit(&self, request: Request<Incoming>) -> Result<Admitted<'_>, Refusal> {
        let (head, body) = request.into_parts();
        self.check_target(&head)?;
        if body.size_hint().lower() > self.max_body_bytes as u64 {
            return Err(Refusal::TooLarge(self.max_body_bytes));
        }
        let signature = required(&head, &self.listen.signature_header)?;
        for name in &self.listen.required_headers {
            required(&head, name)?;
        }
        let (body, room) = time::timeout(READ_TIMEOUT, self.read(body)).await.map_err(|_| Refusal::TooSlow)??;
        self.verify(signature, &body)?;

        let headers = head
            .headers
            .iter()
            .filter(|(name, _)| !name.as_str().eq_ignore_ascii_case(&self.listen.signature_header))
            .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())))
            .collect();
        Ok(Admitted { headers, body: String::from_utf8(body).map_err(|_| Refusal::NotText)?, room })
    }

    fn check_target(&self, head: &Parts) -> Result<(), Refusal> {
        if head.uri.path() != self.path {
            return Err(Refusal::Path);
        }
        if head.method != Method::POST {
            return Err(Refusal::Method);
        }
        let content_type = required(head, header::CONTENT_TYPE.as_str()).unwrap_or_default();
        let essence = content_type.split(';').next().unwrap_or_default().trim();
        if !self.listen.content_types.iter().any(|accepted| accepted.eq_ignore_ascii_case(essence)) {
            return Err(Refusal::ContentType(self.listen.content_types.join(" or ")));
        }
        Ok(())
    }

    async fn read(&self, mut body: Incoming) -> Result<(Vec<u8>, SemaphorePermit<'_>), Refusal> {
        let reserve = |bytes: usize| {
            u32::try_from(bytes).ok().and_then(|bytes| self.room.try_acquire_many(bytes).ok()).ok_or(Refusal::Busy)
        };
        let (mut bytes, mut room) = (Vec::new(), reserve(0)?);
        while let Some(frame) = body.frame().await {
            let chunk = frame.map_err(|_| Refusal::Broken)?.into_data().unwrap_or_default();
            if bytes.len() + chunk.len() > self.max_body_bytes {
                return Err(Refusal::TooLarge(self.max_body_bytes));
            }
            room.merge(reserve(chunk.len())?);
            bytes.extend_from_slice(&chunk);
        }
        Ok((bytes, room))
    }

    /// Compares in constant time.
    fn verify(&self, signature: &str, body: &[u8]) -> Result<(), Refusal> {
        let digits = signature.strip_prefix(&self.listen.signature_prefix).ok_or(Refusal::Signature)?;
        let claimed = hex::decode(digits).map_err(|_| Refusal::Signature)?;
        self.keyed.clone().chain_update(body).verify_slice(&claimed).map_err(|_| Refusal::Signature)
    }
}

fn required<'head>(head: &'head Parts, name: &str) -> Result<&'head str, Refusal> {
    let value = head.headers.get(name).and_then(|value| value.to_str().ok()).filter(|value| !value.is_empty());
    value.ok_or_else(|| Refusal::MissingHeader(name.to_owned()))
}
