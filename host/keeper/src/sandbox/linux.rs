//! The order in which a spawner gives up its rights.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use rustix::{
    process::{DumpableBehavior, geteuid, set_dumpable_behavior},
    thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs},
};

use super::{Plan, SignalGuard, filters, rules};

/// The first version that lets a file move between folders, as every build tool needs (Linux 5.19).
const LANDLOCK_WITH_RENAMES: u32 = 2;
/// The first version that covers truncation, which otherwise takes read-only mounts (Linux 6.2).
const LANDLOCK_WITH_TRUNCATION: u32 = 3;
/// The first version that covers signals (Linux 6.12).
const LANDLOCK_WITH_SIGNALS: u32 = 6;

/// What root keeps: enough to work on other users' files and processes inside the sandbox, and
/// nothing that mounts, traces, opens by handle or makes devices.
const ROOT_KEEPS: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// Confines this process and all that it starts, for good. `exposed` are the secrets that no mount
/// hides. On a kernel whose Landlock does not cover signals, the caller must serve the returned guard.
pub fn confine(plan: &Plan, exposed: &[PathBuf]) -> anyhow::Result<Option<SignalGuard>> {
    let version = landlock_version().context("the kernel has no Landlock, or a container's filter hides it")?;
    let (needed, linux) =
        if plan.namespaces { (LANDLOCK_WITH_RENAMES, "5.19") } else { (LANDLOCK_WITH_TRUNCATION, "6.2") };
    ensure!(version >= needed, "the kernel's Landlock is version {version}, and {needed} is needed (Linux {linux})");

    set_no_new_privs(true).context("cannot forbid new privileges")?;
    rules::restrict(plan, exposed, version).context("cannot apply the Landlock rules")?;
    drop_capabilities().context("cannot drop capabilities")?;
    // Commands share this process's sandbox, and could otherwise take over its socket to the host.
    set_dumpable_behavior(DumpableBehavior::NotDumpable).context("cannot forbid tracing")?;
    if !plan.network {
        filters::forbid_network(plan.namespaces).context("cannot cut the network")?;
    }
    (version < LANDLOCK_WITH_SIGNALS).then(SignalGuard::install).transpose().context("cannot keep signals inside")
}

/// The version of Landlock that the kernel offers, if any.
pub fn landlock_version() -> Option<u32> {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call reads no memory and creates nothing.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0usize, ASK_VERSION) };
    u32::try_from(version).ok()
}

/// With new privileges forbidden, no program can get back what is dropped here.
fn drop_capabilities() -> rustix::io::Result<()> {
    let kept = if geteuid().is_root() { capabilities(None)?.permitted & ROOT_KEEPS } else { CapabilitySet::empty() };
    set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() })
}
