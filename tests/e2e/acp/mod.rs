//! The `acp` profile, driven as an editor drives it. Every frame that [`editor::Editor`] receives is
//! validated against the protocol's published schema.

mod cancelling;
mod connection;
mod editor;
mod history;
mod manual;
mod mcp;
mod options;
mod permissions;
mod prompts;
mod scale;
mod schema;
mod sessions;
mod tools;
