//! The model's tools, and the pipeline that every call goes through.
//!
//! An agent has one [`Toolbox`]. For each turn it gives a [`Menu`]; a call is [prepared](Toolbox::prepare)
//! against that, approved by the agent if it asks for wider access, run, and [`shorten`]ed. What a tool needs
//! from above it asks of a [`Context`]. This module does not know who is asking.

mod commands;
mod context;
pub mod files;
mod mcp;
mod menu;
mod pipeline;
mod plugin;
mod shorten;
pub mod skills;
mod todo;
mod tool;
mod toolbox;

pub use context::Context;
pub use mcp::Mcp;
pub use menu::Menu;
pub use pipeline::{Escalation, Prepared, first_violations};
pub use shorten::{clip, shorten};
pub use tool::{Call, Output, Tool, ToolError, Toolset, denial_note};
pub use toolbox::Toolbox;
