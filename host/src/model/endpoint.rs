//! Turns an adapter's request into an HTTP one that can only go where the operator said.

use http::{
    HeaderMap, HeaderName, HeaderValue,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use oda_events::{Failure, code};
use url::Url;

use super::credentials::variable;
use crate::config::{Auth, ProviderSettings, Secret};

/// Headers that carry credentials, that steer a request, or that would disguise an echo of the key.
const HOST_ONLY_HEADERS: [&str; 16] = [
    "accept-encoding",
    "api-key",
    "authorization",
    "connection",
    "content-length",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "proxy-authorization",
    "range",
    "te",
    "transfer-encoding",
    "upgrade",
    "x-api-key",
    "x-goog-api-key",
];
const HOST_ONLY_PREFIXES: [&str; 4] = ["x-forwarded-", "x-http-method", "x-original-", "x-rewrite-"];

/// A provider's address and the operator's additions to its requests.
pub(super) struct Endpoint<'a> {
    name: &'a str,
    provider: &'a ProviderSettings,
    base: Url,
}

impl<'a> Endpoint<'a> {
    pub(super) fn new(name: &'a str, provider: &'a ProviderSettings) -> Result<Self, Failure> {
        let from_variable = provider.base_url_env.as_deref().and_then(|name| Some((variable(name)?, name.to_owned())));
        let setting = format!("providers.{name}.base_url");
        let Some((text, origin)) = from_variable.or_else(|| Some((provider.base_url.clone()?, setting.clone()))) else {
            let remedy = provider.base_url_env.as_ref().unwrap_or(&setting);
            return Err(misconfigured(format!("provider {name:?} has no base URL; set {remedy}")));
        };
        match Url::parse(&text) {
            Ok(base) if matches!(base.scheme(), "http" | "https") => Ok(Self { name, provider, base }),
            _ => Err(misconfigured(format!("{origin} must be an http:// or https:// URL"))),
        }
    }

    /// The host and port, which are safe to show.
    pub(super) fn address(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    /// `path` beneath the base URL. An error is the adapter's fault.
    pub(super) fn url(&self, path: &str) -> Result<Url, String> {
        let (own_path, own_query) = path.split_once('?').unwrap_or((path, ""));
        // Servers and proxies differ in what they decode before they resolve `..`.
        let decoded = own_path.to_ascii_lowercase().replace("%25", "%").replace("%2e", ".");
        if !own_path.starts_with('/')
            || own_path.starts_with("//")
            || decoded.contains("..")
            || path.contains(|c: char| c.is_control() || c == '\\')
        {
            return Err(format!("its request's path {path:?} does not lie beneath the provider's base URL"));
        }
        let mut url = self.base.clone();
        url.set_path(&format!("{}{own_path}", self.base.path().trim_end_matches('/')));

        let is_operators =
            |key: &str| self.provider.query.contains_key(key) || self.base.query_pairs().any(|(own, _)| own == key);
        for (key, value) in url::form_urlencoded::parse(own_query.as_bytes()).filter(|(key, _)| !is_operators(key)) {
            url.query_pairs_mut().append_pair(&key, &value);
        }
        for (key, value) in &self.provider.query {
            url.query_pairs_mut().append_pair(key, value.expose());
        }
        Ok(url)
    }

    /// The adapter's headers. An error is its fault.
    pub(super) fn adapter_headers(&self, headers: &[(String, String)]) -> Result<HeaderMap, String> {
        let mut map = HeaderMap::new();
        for (name, value) in headers {
            let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
                return Err(format!("its request's header {name:?} is malformed"));
            };
            let is_host_only = HOST_ONLY_HEADERS.contains(&name.as_str())
                || HOST_ONLY_PREFIXES.iter().any(|prefix| name.as_str().starts_with(prefix))
                || matches!(&self.provider.auth, Auth::Header(auth) if *auth == name);
            if is_host_only {
                return Err(format!("its request sets the header {name}, which only the host may set"));
            }
            map.try_append(name, value).map_err(|_| "its request has too many headers")?;
        }
        if !map.contains_key(CONTENT_TYPE) {
            map.try_insert(CONTENT_TYPE, HeaderValue::from_static("application/json"))
                .map_err(|error| error.to_string())?;
        }
        Ok(map)
    }

    /// The operator's headers and the key, which replace any of the same name.
    pub(super) fn operator_headers(&self, key: Option<&Secret>) -> Result<HeaderMap, Failure> {
        let mut pairs: Vec<(&str, String)> = Vec::new();
        pairs.extend(self.provider.headers.iter().map(|(name, value)| (name.as_str(), value.expose().to_owned())));
        for (header, name) in &self.provider.headers_env {
            let unset = || format!("provider {:?} takes its header {header} from {name}, which is not set", self.name);
            pairs.push((header, variable(name).ok_or_else(|| Failure::new(code::MISSING_CREDENTIAL, unset()))?));
        }
        match (&self.provider.auth, key) {
            (Auth::Bearer, Some(key)) => pairs.push((AUTHORIZATION.as_str(), format!("Bearer {}", key.expose()))),
            (Auth::Header(name), Some(key)) => pairs.push((name.as_str(), key.expose().to_owned())),
            _ => {}
        }
        let mut map = HeaderMap::new();
        for (name, value) in pairs {
            let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
                let provider = self.name;
                return Err(misconfigured(format!(
                    "the value for the header {name} of provider {provider:?} holds a line break or a control character"
                )));
            };
            value.set_sensitive(true);
            map.insert(header, value);
        }
        Ok(map)
    }

    /// The values besides the key that must not come back in an error.
    pub(super) fn secrets(&self) -> impl Iterator<Item = String> {
        let values =
            self.provider.secrets().chain(self.provider.headers_env.values().filter_map(|name| variable(name)));
        // Of `Bearer TOKEN`, a provider echoes only the token.
        values.filter_map(|value| value.split_whitespace().next_back().map(str::to_owned))
    }
}

fn misconfigured(message: String) -> Failure {
    Failure::new(code::INVALID_REQUEST, message)
}
