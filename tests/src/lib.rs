//! What the end-to-end tests stand on.
//!
//! A test makes a [`Fixture`] (scratch folders, a clean environment and a [`Mock`] provider), scripts the model's
//! [`Reply`]s, and drives the real `oda` binary: as a one-off [`Process`], through a JSON-RPC [`Client`], or through
//! the [`Sdk`] shorthand. Everything here fails by panicking, with what it saw.
//!
//! ```ignore
//! let oda = Fixture::new();
//! oda.mock.script([Reply::bash("echo hi"), Reply::text("It said hi.")]);
//! assert_eq!(oda.run(&["run", "Say hi"]).success().stdout, "It said hi.\n");
//! assert_eq!(oda.mock.last_request().tool_results(), ["hi\n"]);
//! ```

mod client;
mod events;
mod fixture;
mod guests;
mod manual;
mod mock;
mod output;
pub mod probe;
mod process;
pub mod programs;
mod sdk;
mod wait;

pub use client::Client;
pub use events::{Events, ToolResult};
pub use fixture::{Fixture, KEY_VARIABLE, MODEL, PROVIDER, ROUTE};
pub use guests::{build_components, guest};
pub use manual::examples;
pub use mock::{
    Api, Call, Exchange, FastMock, Finish, Gate, Image, KEY, Message, Mock, Reply, Request, Role, Thought, Tool,
};
pub use output::{Output, assert_has};
pub use process::Process;
pub use programs::repository;
pub use rustix::process::Signal;
pub use sdk::{Receipt, SESSION, Sdk};
pub use wait::{PATIENCE, wait_for, wait_until};
