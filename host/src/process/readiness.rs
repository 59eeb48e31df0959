//! Waiting for descriptors that are read with plain system calls.
//!
//! Tokio's own reads trust what it last heard from the kernel. Right after a command has ended, that
//! may not include its last output, so these descriptors are read directly.

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
};

use tokio::io::{Interest, unix::AsyncFd};

/// Makes a descriptor non-blocking, and has the runtime watch it.
pub fn watch(descriptor: OwnedFd, interest: Interest) -> io::Result<AsyncFd<OwnedFd>> {
    rustix::io::ioctl_fionbio(&descriptor, true)?;
    // SAFETY: an `OwnedFd` keeps its one descriptor open for as long as it lives.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, interest) }?)
}

/// Tells the runtime that a read has found nothing.
pub fn forget_readable(source: &AsyncFd<impl AsRawFd>) {
    let _ = source.try_io(Interest::READABLE, |_| io::Result::<()>::Err(io::ErrorKind::WouldBlock.into()));
}
