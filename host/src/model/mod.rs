//! Models: routes, credentials, and carrying an adapter's request to its provider.
//!
//! [`Models::resolve`] turns a route into a [`Model`]. A [`Conversation`] is an adapter's instance for
//! it; each attempt at a reply is a [`Stream`] of pieces, which a [`Reply`] puts together. The key is
//! added here and nowhere else. This module does not know who is asking.

mod catalogue;
mod conversation;
mod credentials;
mod endpoint;
mod redact;
mod reply;
mod retry;
mod routes;
mod stream;
pub mod vet;

use std::{cell::RefCell, collections::HashMap, path::PathBuf, rc::Rc};

pub use conversation::Conversation;
pub use credentials::KeySource;
pub use reply::{Finished, Reply};
pub use retry::Setback;
pub use routes::Model;
pub use stream::Batch;

use crate::config::{Config, Secret};

/// Every provider of a process, and the connections to them.
pub struct Models {
    config: Rc<Config>,
    /// By the extra authority that they trust.
    clients: RefCell<HashMap<Option<PathBuf>, reqwest::Client>>,
    /// What each provider's `api_key_command` last printed. The lock keeps sessions from running it at once.
    command_keys: tokio::sync::Mutex<HashMap<String, Secret>>,
}

impl Models {
    /// The providers of `config`. Nothing is read or connected until it is needed.
    pub fn new(config: Rc<Config>) -> Self {
        Self { config, clients: RefCell::default(), command_keys: Default::default() }
    }
}
