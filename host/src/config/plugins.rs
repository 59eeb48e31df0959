//! `[plugins.NAME]`: which component has a name, what it may do, and how much it may use.

use std::{borrow::Borrow, fmt, num::NonZeroU32, path::PathBuf, str::FromStr, sync::Arc};

use oda_events::Mode;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use super::{
    secrets::hide_in_options,
    values::{as_string, positive, table},
};

table! {
    /// A plugin.
    pub struct PluginSettings {
        /// Whether it is registered.
        enabled: bool = true,
        /// The component. Without one, the entry is about the built-in of that name.
        path: Option<PathBuf> = None,
        /// The digest that the file must have.
        sha256: Option<String> = None,
        /// What it may do. A built-in has grants of its own until these replace them.
        grants: Option<Grants> = None,
        /// How much it may use.
        limits: Limits = Limits::default(),
        /// For a tool or a profile, which validates them.
        #[serde(serialize_with = "hide_in_options")]
        options: Map<String, Value> = Map::new(),
    }

    /// What a plugin may do. Nothing is granted by default.
    pub struct Grants {
        /// A tool may use the session's workspace.
        #[serde(skip_serializing_if = "Option::is_none")]
        workspace: Option<WorkspaceAccess> = None,
        /// A tool may send HTTP requests to these hosts.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        hosts: Vec<HostPattern> = Vec::new(),
        /// A tool may read these variables.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        env: Vec<String> = Vec::new(),
        /// A profile may start the MCP servers that its client declares.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        spawn: bool = false,
        /// A profile may answer approvals.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        approve: bool = false,
        /// A profile may list and open stored sessions that it did not create.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        sessions: bool = false,
        /// A profile may choose workspaces outside the folder that Oda was started in.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        folders: bool = false,
        /// A profile may start the HTTP listener.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        listen: bool = false,
        /// A profile may ask for this mode, although the configured one is narrower.
        #[serde(skip_serializing_if = "Option::is_none")]
        max_mode: Option<Mode> = None,
    }

    /// How much one instance of a plugin may use.
    #[derive(Copy)]
    pub struct Limits {
        /// Its memory.
        memory_mib: NonZeroU32 = positive!(1024),
        /// The time for one call.
        call_ms: NonZeroU32 = positive!(30_000),
    }
}

impl Grants {
    /// What both grant.
    #[must_use]
    pub fn intersect(&self, other: &Self) -> Self {
        fn common<T: Clone + PartialEq>(ours: &[T], theirs: &[T]) -> Vec<T> {
            ours.iter().filter(|item| theirs.contains(item)).cloned().collect()
        }
        Self {
            workspace: self.workspace.min(other.workspace),
            hosts: common(&self.hosts, &other.hosts),
            env: common(&self.env, &other.env),
            spawn: self.spawn && other.spawn,
            approve: self.approve && other.approve,
            sessions: self.sessions && other.sessions,
            folders: self.folders && other.folders,
            listen: self.listen && other.listen,
            max_mode: self.max_mode.min(other.max_mode),
        }
    }
}

/// The grants as an inline TOML table.
impl fmt::Display for Grants {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        toml::Value::try_from(self).map_err(|_| fmt::Error)?.fmt(formatter)
    }
}

/// How a tool may use the workspace.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkspaceAccess {
    /// It may only read.
    Read,
    /// It may also write, unless the session is read-only.
    Write,
}

/// The name of a plugin: 1 to 64 ASCII letters, digits, `-`, `_` or `.`, starting with a letter or digit.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct PluginName(Arc<str>);

impl PluginName {
    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for PluginName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_valid = name.len() <= 64
            && name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if !is_valid {
            return Err(format!(
                "{name:?} is not a plugin name; use 1 to 64 letters, digits, '-', '_' or '.', starting with a letter or digit"
            ));
        }
        Ok(Self(name.into()))
    }
}

impl Borrow<str> for PluginName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for PluginName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// `HOST` for the usual HTTP and HTTPS ports, or `HOST:PORT`. `*.HOST` stands for its subdomains.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct HostPattern {
    subdomains: bool,
    host: String,
    port: Option<u16>,
}

impl HostPattern {
    /// The narrowest pattern that admits `url`.
    pub fn of(url: &Url) -> Self {
        Self { subdomains: false, host: url.host_str().unwrap_or_default().to_owned(), port: url.port() }
    }

    /// Whether a request may go to `url`.
    pub fn admits(&self, url: &Url) -> bool {
        let prefix = url.host_str().and_then(|host| host.strip_suffix(&self.host));
        let host_fits =
            prefix.is_some_and(|prefix| if self.subdomains { prefix.ends_with('.') } else { prefix.is_empty() });
        host_fits && self.port.map_or(url.port().is_none(), |port| url.port_or_known_default() == Some(port))
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.strip_prefix("*.").unwrap_or(text);
        let (host, port) = match name.rsplit_once(':').map(|(host, port)| (host, port.parse())) {
            Some((host, Ok(port))) => (host, Some(port)),
            _ => (name, None),
        };
        match url::Host::parse(host) {
            Ok(host) if !name.contains('*') => Ok(Self { subdomains: name != text, host: host.to_string(), port }),
            _ => Err(format!("{text:?} is not a host; write example.com, example.com:8080 or *.example.com")),
        }
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", if self.subdomains { "*." } else { "" }, self.host)?;
        self.port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

as_string!(PluginName, HostPattern);
