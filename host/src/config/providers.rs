//! `[providers.NAME]`: where a provider is, how it is authenticated, and its models.

use std::{collections::BTreeMap, fmt, num::NonZeroU64, path::PathBuf, str::FromStr};

use http::HeaderName;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use super::{
    PluginName, Secret,
    secrets::hide_in_url,
    values::{as_string, table},
};

table! {
    /// A provider.
    pub struct ProviderSettings {
        /// The plugin that speaks its wire format.
        adapter: Option<PluginName> = None,
        /// Every request goes beneath this URL.
        #[serde(serialize_with = "hide_in_url")]
        base_url: Option<String> = None,
        /// A variable that overrides `base_url`.
        base_url_env: Option<String> = None,
        /// The variable that holds the key.
        api_key_env: Option<String> = None,
        /// A shell command that prints the key. It is run again after a 401.
        api_key_command: Option<Secret> = None,
        /// Whether requests are sent without a key when there is none.
        api_key_optional: bool = false,
        /// How the key is sent.
        auth: Auth = Auth::Bearer,
        /// Headers added to every request.
        headers: BTreeMap<String, Secret> = BTreeMap::new(),
        /// Headers whose values are in variables.
        headers_env: BTreeMap<String, String> = BTreeMap::new(),
        /// Query parameters added to every request.
        query: BTreeMap<String, Secret> = BTreeMap::new(),
        /// PEM certificates that are trusted beside the system's.
        ca_file: Option<PathBuf> = None,
        /// Whether it serves model names that have no entry.
        any_model: bool = false,
        /// The model that serves when no route is configured.
        default_model: Option<String> = None,
        /// Leaves its models out of the lists that clients see.
        hidden: bool = false,
        /// For the adapter, which validates them.
        options: Map<String, Value> = Map::new(),
        /// Its models, by name. An entry is laid over the catalogue's.
        models: BTreeMap<String, ModelSettings> = BTreeMap::new(),
    }

    /// A model. The catalogue's entries have the same shape.
    pub struct ModelSettings {
        /// The tokens that a request and its reply may fill.
        context_window: Option<NonZeroU64> = None,
        /// The cap on a reply.
        max_output_tokens: Option<NonZeroU64> = None,
        /// The reasoning levels that it takes.
        efforts: Option<Vec<String>> = None,
        /// The level that is sent when none is chosen.
        default_effort: Option<String> = None,
        /// Whether it takes images.
        images: Option<bool> = None,
        /// Leaves it out of the lists that clients see.
        hidden: bool = false,
        /// Laid over the provider's options.
        options: Map<String, Value> = Map::new(),
    }
}

impl ProviderSettings {
    /// The values in it that are sent to the provider, and may be credentials.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let url = self.base_url.as_deref().and_then(|url| Url::parse(url).ok());
        let in_url = url.into_iter().flat_map(|url| {
            let values = url.query_pairs().map(|(_, value)| value.into_owned());
            values.chain(url.password().map(str::to_owned)).collect::<Vec<_>>()
        });
        self.headers.values().chain(self.query.values()).map(|value| value.expose().to_owned()).chain(in_url)
    }

    pub(super) fn validate(&self, name: &str) -> Result<(), String> {
        if name.is_empty() || name.contains('/') {
            return Err(format!("providers.{name:?}: a provider's name must not be empty or hold a slash"));
        }
        if self.adapter.is_none() {
            return Err(format!("providers.{name} has no adapter; add a line such as adapter = \"chat-completions\""));
        }
        match self.headers.keys().chain(self.headers_env.keys()).find(|header| HeaderName::from_str(header).is_err()) {
            Some(header) => Err(format!("providers.{name}: {header:?} is not a valid header name")),
            None => Ok(()),
        }
    }
}

/// How a key is sent.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Auth {
    /// As `Authorization: Bearer KEY`.
    Bearer,
    /// As the whole value of this header.
    Header(HeaderName),
    /// The provider needs none.
    None,
}

impl FromStr for Auth {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.strip_prefix("header:").map(|name| name.trim().parse())) {
            ("bearer", _) => Ok(Self::Bearer),
            ("none", _) => Ok(Self::None),
            (_, Some(Ok(name))) => Ok(Self::Header(name)),
            // The value is not repeated, since people paste keys here.
            _ => Err("use \"bearer\", \"header:NAME\" or \"none\"".to_owned()),
        }
    }
}

impl fmt::Display for Auth {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bearer => formatter.write_str("bearer"),
            Self::Header(name) => write!(formatter, "header:{name}"),
            Self::None => formatter.write_str("none"),
        }
    }
}

as_string!(Auth);
