//! Child processes: the sandbox, one-shot commands, the persistent shell and terminal sessions.
//!
//! Every program is started by a [keeper](oda_keeper), which ends it and all its descendants when its owner goes,
//! also if Oda is killed. None inherits Oda's standard streams or secrets. This module knows nothing
//! of sessions or of how results are worded.

mod command;
mod environment;
mod git;
mod keeper;
mod launcher;
mod limits;
mod link;
mod piped;
mod policy;
mod pty;
mod readiness;
mod sandbox_handle;
mod scrollback;
mod shell;
mod tail;
mod terminal;
mod tree;

pub use command::{Command, Stream};
use environment::Environment;
pub use keeper::run_helper_if_asked;
pub use launcher::{LaunchError, Launcher};
pub use limits::prepare_host;
pub use oda_keeper::{
    exit::{Exit, signal_name, signal_named},
    paths::resolve,
    wire::Program,
};
use oda_keeper::{paths, procfs, sandbox, wire};
pub use piped::{PipedChild, spawn_piped};
pub use policy::{AccessPolicy, Denial};
pub use sandbox_handle::Enforcement;
pub use scrollback::Excerpt;
pub use shell::{Ending, Shell, shell_name};
pub use tail::Tail;
pub use terminal::{Terminal, Wait};
pub use tree::ProcessTree;
