//! End-to-end tests: each one starts the real binary, and only the model is a mock.

#![allow(clippy::unwrap_used, reason = "a panic is how a test and its helpers fail")]

mod acp;
mod adapters;
mod checks;
mod cli;
mod clients;
mod commands;
mod context;
mod files;
mod headless;
mod mcp;
mod plugins;
mod project;
mod providers;
mod sdk;
mod subagents;
mod survival;
mod webhook;
