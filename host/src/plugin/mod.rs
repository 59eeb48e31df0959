//! The plugin host: the engine, the registry, limits and grants, and one typed wrapper for each world.
//!
//! An [`Engine`] turns bytes into a [`Component`]. A [`Registry`] gives a component a name, which lasts
//! as long as its [`Registration`]. The [`Plugin`] behind a name makes instances, and each instance has
//! a store of its own, with a memory limit and a deadline on every call.
//!
//! ```
//! use oda::plugin::{Engine, Registry, Terms};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> anyhow::Result<()> {
//! let engine = Engine::new(Default::default())?;
//! let registry = Registry::default();
//! let component = engine.built_in("script").expect("it ships with Oda");
//!
//! let registration = registry.register("rehearsal".parse().unwrap(), component, Terms::default()).await?;
//! assert!(registry.get("rehearsal").is_some());
//! drop(registration);
//! assert!(registry.get("rehearsal").is_none());
//! # Ok(())
//! # }
//! ```
//!
//! This module knows nothing of sessions or processes.

pub mod adapter;
pub mod check;
pub mod profile;
pub mod tool;

mod built_in;
mod cache;
mod compiler;
mod component;
mod deployment;
mod engine;
mod entry;
mod instance;
mod limiter;
mod output;
mod registry;
mod ticker;
mod tuning;

pub use compiler::{COMPILE_ARGUMENT, Compiler, compile_stdin};
pub use component::{Component, Kind, LoadError};
pub use deployment::{Declaration, Deployment};
pub use engine::{Engine, EngineOptions, read_component, sha256};
pub use entry::{Plugin, Terms};
pub use instance::Fault;
pub use registry::{RegisterError, Registration, Registry, Snapshot};
