//! System-call filters, for what neither Landlock nor a namespace covers.

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// Lets this process make no socket that could leave the machine. In a private network, that is
/// every family but the ones that the namespace holds in; without one, every family but Unix sockets.
pub fn forbid_network(private_network: bool) -> anyhow::Result<()> {
    let allowed: &[libc::c_int] = if private_network {
        &[libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]
    } else {
        &[libc::AF_UNIX]
    };
    let other_family = allowed.iter().map(|&family| argument(0, SeccompCmpOp::Ne, family));
    let other_family = SeccompRule::new(other_family.collect::<Result<_, _>>()?)?;
    // A ring can make sockets without the system call.
    let calls = vec![(libc::SYS_socket, vec![other_family]), (libc::SYS_io_uring_setup, Vec::new())];
    Ok(seccompiler::apply_filter(&compile(calls, fail_with(libc::ENETUNREACH))?)?)
}

/// A filter that answers `calls` with `action` where one of their rules holds, or always if they have none.
pub fn compile(calls: Vec<(libc::c_long, Vec<SeccompRule>)>, action: SeccompAction) -> anyhow::Result<BpfProgram> {
    /// On x86-64, each call has a twin in the x32 interface, whose number has this bit set.
    const X32: i64 = 0x4000_0000;
    let twins = calls.iter().filter(|_| cfg!(target_arch = "x86_64")).map(|(call, rules)| (call | X32, rules.clone()));
    let calls = twins.chain(calls.iter().cloned()).collect();
    Ok(SeccompFilter::new(calls, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?.try_into()?)
}

/// A comparison of a call's argument with an integer.
pub fn argument(index: u8, operator: SeccompCmpOp, value: libc::c_int) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(index, SeccompCmpArgLen::Dword, operator, value.cast_unsigned().into())
}

/// The action that makes a call fail.
pub fn fail_with(errno: libc::c_int) -> SeccompAction {
    SeccompAction::Errno(errno.cast_unsigned())
}
