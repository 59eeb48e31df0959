//! The user, mount and network namespaces of a sandbox.

use std::{
    fs, io,
    os::{fd::AsRawFd, unix::fs::FileTypeExt},
    path::PathBuf,
};

use anyhow::Context;
use rustix::{
    net::{AddressFamily, SocketType},
    process::{getegid, geteuid},
    thread::{UnshareFlags, unshare_unsafe},
};

use super::{LANDLOCK_WITH_SOCKETS, NOT_ALLOWED, Plan, landlock_version, mounts};

/// Sockets that are often mounted into a container, whose own list of sockets then omits them.
const CONTAINER_ENGINES: [&str; 3] = ["/run/docker.sock", "/run/podman/podman.sock", "/run/containerd/containerd.sock"];

/// Moves this process into new namespaces, if the plan has them. Gives the secrets that are still
/// readable there. After an error the process is in no state to build a sandbox of another kind.
pub fn enter_namespaces(plan: &Plan) -> anyhow::Result<Vec<PathBuf>> {
    let disks = disks();
    if !plan.namespaces {
        return Ok(plan.secrets.iter().cloned().chain(disks).collect());
    }
    let unreachable: Vec<PathBuf> = disks.into_iter().chain(outside_sockets(plan)).collect();
    let mut namespaces = UnshareFlags::NEWNS;
    namespaces.set(UnshareFlags::NEWNET, !plan.network);
    // Root does without a user namespace if it can: inside one, it loses its rights to other users' files.
    unshare(namespaces).or_else(|_| unshare_as_user(namespaces)).context(NOT_ALLOWED)?;
    if !plan.network {
        bring_up_loopback().context("cannot bring up the private loopback")?;
    }
    mounts::arrange(plan, &unreachable)
}

fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    // SAFETY: the table of descriptors is not among the things unshared.
    Ok(unsafe { unshare_unsafe(namespaces) }?)
}

fn unshare_as_user(namespaces: UnshareFlags) -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    unshare(namespaces | UnshareFlags::NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))
}

fn bring_up_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this request reads one `ifreq`.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The block devices, through which root could read any file.
fn disks() -> Vec<PathBuf> {
    let devices = geteuid().is_root().then(|| fs::read_dir("/dev").ok()).flatten().into_iter().flatten().flatten();
    devices
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_block_device()))
        .map(|entry| entry.path())
        .collect()
}

/// The sockets that outside programs listen on now, on a kernel whose Landlock cannot refuse them.
fn outside_sockets(plan: &Plan) -> Vec<PathBuf> {
    if landlock_version() >= Some(LANDLOCK_WITH_SOCKETS) {
        return Vec::new();
    }
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let listed = table.lines().filter_map(|line| line.find(" /").map(|start| &line[start + 1..]));
    let names: std::collections::BTreeSet<&str> = listed.chain(CONTAINER_ENGINES).collect();
    let sockets = names.into_iter().filter_map(|name| fs::canonicalize(name).ok());
    sockets
        .filter(|path| fs::metadata(path).is_ok_and(|found| found.file_type().is_socket()))
        .filter(|path| !plan.shared.iter().any(|shared| path.starts_with(shared)))
        .collect()
}
