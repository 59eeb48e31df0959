//! Oda is an AI-agent runtime: a small native host, with its model adapters, protocols, checks and
//! third-party tools in sandboxed WebAssembly components.
//!
//! The library's API is the [`plugin`] registry, and the [`config`] types that it takes. The `oda` binary
//! is [`cli::main`].
//!
//! The modules are layers, and each imports only from those listed after it: `cli`; `serve`; `agent`;
//! `tools` and `model`; `session`; `plugin` and `process`; `net`; `config`.

pub mod cli;
pub mod config;
pub mod plugin;

mod agent;
mod model;
mod net;
mod process;
mod serve;
mod session;
mod tools;
