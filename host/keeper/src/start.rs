//! Starting a program inside a reaper, on pipes or on a new PTY.

use std::{
    fs::File,
    io,
    os::{
        fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd},
        unix::process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use portable_pty::{PtySize, native_pty_system};
use rustix::{
    fs::{Mode, OFlags},
    process::{ioctl_tiocsctty, setsid},
};

use crate::wire::{Program, Streams, missing_descriptor};

/// A program that has been started.
pub struct Started {
    /// Its process id.
    pub pid: i32,
    /// The master and the slave of its PTY, if it has one.
    pub terminal: Vec<OwnedFd>,
}

/// Starts a program as the leader of a process group, after `admit` has been told of its terminal.
pub fn start(
    program: Program,
    streams: Streams,
    mut passed: impl Iterator<Item = OwnedFd>,
    admit: impl FnOnce(Option<&Path>) -> io::Result<()>,
) -> io::Result<Started> {
    let mut command = Command::new(program.path);
    command.args(program.args).envs(program.env).current_dir(program.cwd);
    let terminal = match streams {
        Streams::Passed => {
            admit(None)?;
            let (stdout, stderr) = passed.next().zip(passed.next()).ok_or_else(missing_descriptor)?;
            command.stdout(stdout).stderr(stderr).stdin(passed.next().map_or_else(Stdio::null, Stdio::from));
            command.process_group(0);
            Vec::new()
        }
        Streams::Terminal { rows, cols, control } => {
            let (master, slave, path) = open_terminal(PtySize { rows, cols, ..PtySize::default() })?;
            admit(Some(&path))?;
            attach(&mut command, &slave, passed.next().zip(control))?;
            vec![master, slave.into()]
        }
    };
    Ok(Started { pid: command.spawn()?.id().cast_signed(), terminal })
}

fn open_terminal(size: PtySize) -> io::Result<(OwnedFd, File, PathBuf)> {
    let pair = native_pty_system().openpty(size).map_err(io::Error::other)?;
    let (master, path) =
        pair.master.as_raw_fd().zip(pair.master.tty_name()).ok_or_else(|| io::Error::other("the PTY has no name"))?;
    // SAFETY: `pair` keeps the descriptor open until this function returns.
    let master = unsafe { BorrowedFd::borrow_raw(master) }.try_clone_to_owned()?;
    let slave = rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
    Ok((master, slave.into(), path))
}

/// Makes `slave` the program's controlling terminal and its output. Its input is the terminal too, unless
/// it has a control socket, which the library's own way to start a program would close.
fn attach(command: &mut Command, slave: &File, control: Option<(OwnedFd, RawFd)>) -> io::Result<()> {
    let stdin = if control.is_some() { Stdio::null() } else { slave.try_clone()?.into() };
    command.stdin(stdin).stdout(slave.try_clone()?).stderr(slave.try_clone()?);
    let in_child = move || {
        setsid()?;
        ioctl_tiocsctty(rustix::stdio::stdout())?;
        if let Some((socket, place)) = &control {
            // SAFETY: what `place` named before is the empty stdin, or a descriptor that the exec would close anyway.
            let placed =
                unsafe { libc::dup2(socket.as_raw_fd(), *place) >= 0 && libc::fcntl(*place, libc::F_SETFD, 0) >= 0 };
            if !placed {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: the closure makes system calls only, and a reaper has no other thread that could hold a lock.
    unsafe { command.pre_exec(in_child) };
    Ok(())
}
