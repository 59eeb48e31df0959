//! Holds an adapter's request to the host's rules without sending it.

use super::endpoint::Endpoint;
use crate::{config::ProviderSettings, plugin::adapter::Request};

/// Why no provider could be sent `request`, if its path or a header is one that the host refuses.
pub fn request(request: &Request) -> Result<(), String> {
    let provider = ProviderSettings { base_url: Some("https://provider.invalid".to_owned()), ..Default::default() };
    let endpoint = Endpoint::new("test", &provider).map_err(|failure| failure.message)?;
    endpoint.url(&request.path)?;
    endpoint.adapter_headers(&request.headers).map(drop)
}
