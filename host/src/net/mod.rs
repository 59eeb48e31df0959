//! The one HTTP client: TLS, proxies and connection timeouts. It does not know what is sent.

mod tls;

use std::{path::Path, time::Duration};

use anyhow::Result;
use reqwest::{Client, redirect::Policy};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// A client that keeps connections alive, takes proxies from the usual variables, follows no redirect,
/// and trusts the certificates in `ca_file` beside the system's. Clones share their connections.
pub fn client(ca_file: Option<&Path>) -> Result<Client> {
    let builder = Client::builder()
        .user_agent(concat!("oda/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        // Expiring idle connections would take a timer, and an idle process must not wake.
        .pool_idle_timeout(None)
        .tls_backend_preconfigured(tls::config(ca_file)?);
    Ok(builder.build()?)
}

/// An error with its causes, but without the URL, whose query may hold a secret.
pub fn describe(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::new(error.without_url()))
}
