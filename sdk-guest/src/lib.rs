//! Write plugins for Oda as WebAssembly components.
//!
//! Each world is one trait and one macro. Implement the trait, name your type in the macro, and build
//! a `cdylib` for `wasm32-wasip2`.
//!
//! | World | Trait | Macro |
//! |---|---|---|
//! | adapter | [`adapter::Adapter`] | [`export_adapter!`] |
//! | profile | [`profile::Profile`] | [`export_profile!`] |
//! | check | [`check::Check`] | [`export_check!`] |
//! | tool | [`tool::Tool`] | [`export_tool!`] |
//!
//! An adapter, a profile or a tool carries a check of its own by also calling [`export_check!`].
//! `oda plugin new KIND DIR` writes a working crate of each kind.

pub mod adapter;
pub mod check;
pub mod damage;
pub mod jsonrpc;
pub mod profile;
pub mod sse;
pub mod tool;

#[doc(hidden)]
pub mod bindings;

pub use oda_events as events;
pub use serde_json;
