//! Unconfined programs that Oda itself talks to, such as MCP servers.

use std::{io, os::fd::AsFd};

use tokio::net::unix::pipe::{Receiver, Sender};

use super::{Environment, ProcessTree, Program, link::Link, wire::Streams};
use crate::config::Config;

/// A running program and its standard streams.
pub struct PipedChild {
    /// What it reads.
    pub stdin: Sender,
    /// What it prints.
    pub stdout: Receiver,
    /// Its diagnostics. It blocks if nobody reads them.
    pub stderr: Receiver,
    /// Owns its processes.
    pub tree: ProcessTree,
}

/// Starts a program outside any sandbox, with the scrubbed environment plus its own variables.
pub async fn spawn_piped(config: &Config, program: Program) -> io::Result<PipedChild> {
    let reaper = Link::to_new_keeper(&Environment::scrubbed(config), None)?;
    let ((input, stdin), (stdout, output), (stderr, errors)) = (io::pipe()?, io::pipe()?, io::pipe()?);
    let passed = [output.as_fd(), errors.as_fd(), input.as_fd()];
    Ok(PipedChild {
        tree: ProcessTree::start(reaper, program, Streams::Passed, &passed).await?,
        stdin: Sender::from_owned_fd(stdin.into())?,
        stdout: Receiver::from_owned_fd(stdout.into())?,
        stderr: Receiver::from_owned_fd(stderr.into())?,
    })
}
