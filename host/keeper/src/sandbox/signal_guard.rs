//! Keeps signals inside a sandbox on kernels before 6.12, whose Landlock does not.
//!
//! A filter holds each call that signals a process by its id until the spawner has looked at the
//! target. The id is in a register, so the caller cannot change it after the verdict.

use std::{
    io,
    os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, getpgid, getpid},
};
use seccompiler::{SeccompAction, SeccompCmpOp, SeccompRule};

use super::filters::{argument, compile, fail_with};
use crate::procfs;

/// Requests that name a signal's receiver in memory, where it could change after the verdict.
const F_SETOWN_EX: libc::c_int = 15;
const FIOSETOWN: libc::c_int = 0x8901;
const SIOCSPGRP: libc::c_int = 0x8902;

/// The spawner's end of the filter. Once it is closed, the calls that it would judge fail.
pub struct SignalGuard(OwnedFd);

impl SignalGuard {
    /// Installs the filter on this process and all that it starts.
    pub fn install() -> anyhow::Result<Self> {
        let request = |value| SeccompRule::new(vec![argument(1, SeccompCmpOp::Eq, value)?]);
        // Programs take this error to mean an old kernel, and fall back to the calls that are judged.
        let refused = vec![
            (libc::SYS_pidfd_send_signal, Vec::new()),
            (libc::SYS_fcntl, vec![request(F_SETOWN_EX)?]),
            (libc::SYS_ioctl, vec![request(FIOSETOWN)?, request(SIOCSPGRP)?]),
        ];
        seccompiler::apply_filter(&compile(refused, fail_with(libc::ENOSYS))?)?;

        let by_id =
            [libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo];
        let judged =
            by_id.into_iter().map(|call| (call, Vec::new())).chain([(libc::SYS_fcntl, vec![request(libc::F_SETOWN)?])]);
        // The compiler has no action for asking a supervisor, so another one stands in for it.
        let mut program = compile(judged.collect(), SeccompAction::Log)?;
        for instruction in &mut program {
            if u32::from(instruction.code) == libc::BPF_RET && instruction.k == libc::SECCOMP_RET_LOG {
                instruction.k = libc::SECCOMP_RET_USER_NOTIF;
            }
        }
        let program = libc::sock_fprog { len: program.len().try_into()?, filter: program.as_mut_ptr().cast() };
        let (operation, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
        // SAFETY: `program` describes instructions in the kernel's layout, which outlive the call.
        let listener = unsafe { libc::syscall(libc::SYS_seccomp, operation, flags, &raw const program) };
        anyhow::ensure!(listener >= 0, io::Error::last_os_error());
        // SAFETY: the call returned a new descriptor, which nothing else owns.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(listener.try_into()?) }))
    }

    /// Answers the calls that wait for a verdict.
    pub fn judge_pending(&self) {
        while poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&Timespec::default())) == Ok(1) {
            // SAFETY: all zeros is a valid `seccomp_notif`, and is what the kernel wants to be given.
            let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: this request fills one `seccomp_notif`.
            if unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) } != 0 {
                return;
            }
            let target = call.data.args[if libc::c_long::from(call.data.nr) == libc::SYS_fcntl { 2 } else { 0 }];
            let mut verdict = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags: 0 };
            match judge(target as libc::pid_t, call.pid) {
                Ok(()) => verdict.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
                Err(errno) => verdict.error = -errno,
            }
            // SAFETY: this request reads one `seccomp_notif_resp`. It fails only if the caller is gone.
            unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const verdict) };
        }
    }
}

impl AsFd for SignalGuard {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Allows a signal to a thread, process or group that lies beneath a reaper. The spawner and the
/// reapers are out of reach, so the spawner never has to resume one, which would wait on itself.
fn judge(target: libc::pid_t, caller: u32) -> Result<(), libc::c_int> {
    let id = match target {
        0 => getpgid(Pid::from_raw(caller.cast_signed())).map_err(|_| libc::ESRCH)?,
        _ => target.checked_abs().and_then(Pid::from_raw).ok_or(libc::ESRCH)?,
    };
    let mut inside = procfs::children(getpid()).into_iter().flat_map(procfs::descendants);
    let (found, exists) = if target > 0 {
        let thread = id.as_raw_pid().to_string();
        let found = inside.any(|process| process == id || procfs::threads(process).any(|path| path.ends_with(&thread)));
        (found, getpgid(Some(id)).is_ok())
    } else {
        // A command can join the group of the keeper that it descends from, and -1 means everybody.
        let reserved = target == -1 || getpgid(None) == Ok(id);
        (!reserved && inside.any(|process| getpgid(Some(process)) == Ok(id)), reserved || getpgid(Some(id)).is_ok())
    };
    match (found, exists) {
        (true, _) => Ok(()),
        (false, true) => Err(libc::EPERM),
        (false, false) => Err(libc::ESRCH),
    }
}
