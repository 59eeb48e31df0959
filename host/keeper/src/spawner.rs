//! The two processes that hold a sandbox: the keeper, outside it, and the spawner, inside.

use std::{io, os::fd::AsFd};

use rustix::process::{Pid, Signal, WaitStatus, kill_process};

use super::{Family, finish, quit, reaper};
use crate::{
    sandbox::{self, Plan, SignalGuard},
    wire::{Channel, Outcome, missing_descriptor},
};

/// Builds the namespaces and forks the spawner. From then on, each message from the host asks for
/// the protected paths to be covered afresh.
pub fn keep(mut host: Channel, plan: &Plan) -> io::Result<()> {
    let requests = Channel::from(host.take_descriptors().next().ok_or_else(missing_descriptor)?);
    let exposed = answer(&host, sandbox::enter_namespaces(plan))?;
    let family = Family::adopt()?;
    if is_forked_child()? {
        drop((host, family));
        let guard = answer(&requests, sandbox::confine(plan, &exposed))?;
        return spawn_reapers(requests, plan, guard);
    }
    drop(requests);
    loop {
        match host.try_receive() {
            Ok(Some(())) => drop(answer(&host, sandbox::cover_protected(plan))),
            Ok(None) => family.sleep(&[host.as_fd()], None),
            Err(_) => finish(family),
        }
        family.reap(resume_if_stopped);
    }
}

/// Forks a reaper for each socket that the host sends. What is left at the end falls to the keeper.
fn spawn_reapers(mut host: Channel, plan: &Plan, guard: Option<SignalGuard>) -> io::Result<()> {
    let family = Family::adopt()?;
    loop {
        while let Some(()) = host.try_receive()? {
            for socket in host.take_descriptors().collect::<Vec<_>>() {
                // If the fork fails, the socket closes, and the host reports that.
                if is_forked_child().unwrap_or(false) {
                    drop((host, family, guard));
                    let _ = reaper::serve(socket.into(), |terminal| sandbox::hide_other_terminals(plan, terminal));
                    quit();
                }
            }
        }
        let sources: Vec<_> = guard.iter().map(AsFd::as_fd).chain([host.as_fd()]).collect();
        family.sleep(&sources, None);
        family.reap(resume_if_stopped);
        if let Some(guard) = &guard {
            guard.judge_pending();
        }
    }
}

/// Tells the host how a step went, and passes its result on.
fn answer<T>(host: &Channel, result: anyhow::Result<T>) -> io::Result<T> {
    let outcome: Outcome = result.as_ref().map(drop).map_err(|error| format!("{error:#}"));
    host.send(&outcome, &[])?;
    result.map_err(io::Error::other)
}

/// Undoes a command's SIGSTOP to its own reaper or spawner, which would leave the host waiting.
fn resume_if_stopped(pid: Pid, status: WaitStatus) {
    if status.stopped() {
        let _ = kill_process(pid, Signal::CONT);
    }
}

/// Forks, and says which of the two processes this is.
fn is_forked_child() -> io::Result<bool> {
    // SAFETY: a keeper has one thread, so the child may do whatever the parent could.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(pid == 0),
    }
}
