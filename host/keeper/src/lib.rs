//! The small processes that stand between Oda and the programs it starts.
//!
//! They exist because only a separate process can clean up after Oda has been killed, and because the
//! host is too large to fork. The host starts them, and speaks to them as [`wire`] describes.
//!
//! ```text
//! full access:  oda ── reaper ── program
//! confined:     oda ── keeper ── spawner ─┬─ reaper ── program
//!                                         └─ reaper ── program
//! ```
//!
//! A *reaper* runs one program at a time and adopts its orphans. In a sandbox, the *keeper* owns the
//! namespaces and stays out of the commands' reach, and the *spawner* confines itself once and forks
//! the reapers, so that all of a session's commands share one sandbox. Each has a single thread, and
//! kills everything beneath it when its socket closes.

pub mod exit;
pub mod paths;
pub mod procfs;
pub mod sandbox;
pub mod wire;

mod family;
mod reaper;
#[cfg(target_os = "linux")]
mod spawner;
mod start;

use std::{fs::File, io, os::fd::AsFd};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::{
    family::Family,
    wire::{Channel, Setup},
};

/// Serves the host, whose socket is this process's standard input. The process must have one thread.
pub fn run() -> ! {
    // The only way out is an error: at the latest, the end of the conversation with the host.
    let _ = serve();
    quit()
}

fn serve() -> io::Result<()> {
    // Whatever started Oda may have left it descriptors, which no command should get.
    portable_pty::unix::close_random_fds();
    // A session of its own takes the keeper away from the user's terminal, and from signals to Oda's group.
    rustix::process::setsid()?;
    std::env::set_current_dir("/")?;
    #[cfg(target_os = "linux")]
    rustix::thread::set_name(c"oda-keeper")?;

    let mut host = Channel::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let setup: Setup = host.receive()?;
    if let Some(limit) = setup.descriptor_limit {
        // Some programs use `select`, which cannot take high descriptors.
        setrlimit(Resource::Nofile, Rlimit { current: Some(limit), ..getrlimit(Resource::Nofile) })?;
    }
    match setup.sandbox {
        #[cfg(target_os = "linux")]
        Some(plan) => spawner::keep(host, &plan),
        _ => reaper::serve(host, |_| Ok(())),
    }
}

/// Kills everything beneath this process and ends it. The sockets close last, which tells the host
/// that the work is done.
fn finish(family: Family) -> ! {
    family.end();
    quit()
}

fn quit() -> ! {
    // SAFETY: `_exit` may be called at any time. It skips the handlers that a forked process shares with its parent.
    unsafe { libc::_exit(0) }
}
