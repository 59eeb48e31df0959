//! The view of the file system inside a sandbox's mount namespace.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::fs::{DirBuilderExt, symlink},
    },
    path::{Path, PathBuf},
};

use anyhow::Context;
use rustix::{
    fs::{CWD, Mode, OFlags, StatVfsMountFlags},
    mount::{
        MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change, move_mount, open_tree,
    },
};

use super::Plan;
use crate::paths;

/// Makes everything read-only but the writable roots, covers the protected paths within those, and
/// hides the secrets and the `unreachable` files. Gives the secrets that could not be hidden.
pub fn arrange(plan: &Plan, unreachable: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::DOWNSTREAM)
        .context("cannot change mounts")?;
    if !plan.writable.iter().any(|root| root == Path::new("/")) {
        let copies: Vec<_> = plan.writable.iter().filter_map(|root| Some((copy(root).ok()?, root))).collect();
        open(Path::new("/")).and_then(make_read_only).context("cannot make the file system read-only")?;
        for (copy, root) in copies {
            attach(copy, root).with_context(|| format!("cannot keep {} writable", root.display()))?;
        }
    }
    let terminals = c"newinstance,ptmxmode=0666,mode=0620";
    mount("devpts", "/dev/pts", "devpts", MountFlags::NOSUID | MountFlags::NOEXEC, terminals)
        .context("cannot mount private terminals")?;

    for folder in &plan.own_folders {
        // A folder that cannot be made here cannot be made by a command either.
        let _ = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    }
    cover_protected(plan)?;

    let has_home = plan.home.is_dir();
    let (at_home, elsewhere): (Vec<_>, Vec<_>) =
        plan.secrets.iter().cloned().partition(|secret| has_home && secret.parent() == Some(&plan.home));
    if !at_home.is_empty() {
        veil(&plan.home, &at_home).context("cannot hide the credentials")?;
    }
    let (present, absent): (Vec<_>, Vec<_>) = elsewhere.into_iter().partition(|secret| secret.exists());
    for path in present.iter().chain(unreachable) {
        mask(path).with_context(|| format!("cannot hide {}", path.display()))?;
    }
    Ok(absent)
}

/// Makes each protected path read-only and immovable, unless it is so already. A cover falls off when
/// a program outside the sandbox replaces the file, so the host asks again when it sees that.
pub fn cover_protected(plan: &Plan) -> anyhow::Result<()> {
    for hooks in plan.git.iter().filter(|path| path.ends_with("hooks")) {
        // Where this fails, the folder exists or there is no repository.
        let _ = fs::create_dir(hooks);
    }
    for path in
        plan.own_folders.iter().chain(&plan.own_files).chain(&plan.git).flat_map(|path| paths::links_and_target(path))
    {
        cover(&path).with_context(|| format!("cannot protect {}", path.display()))?;
    }
    Ok(())
}

fn cover(path: &Path) -> io::Result<()> {
    if !is_writable(path) {
        return Ok(());
    }
    let cover = copy(path)?;
    make_read_only(&cover)?;
    attach(cover, path)?;
    // A folder on the way could be moved aside and made anew, unless it is a mount point.
    for (folder, parent) in path.ancestors().skip(1).zip(path.ancestors().skip(2)) {
        if is_writable(parent) {
            attach(copy(folder)?, folder)?;
        }
    }
    Ok(())
}

/// Replaces `folder` with a read-only likeness that lacks `secrets`. Unlike a mask on each file, it
/// still hides a secret that is written or replaced later.
fn veil(folder: &Path, secrets: &[PathBuf]) -> io::Result<()> {
    enum Entry {
        Link(PathBuf),
        Folder(OwnedFd),
        File(OwnedFd),
    }
    let mut entries = Vec::new();
    for found in fs::read_dir(folder)? {
        let (kind, path) = found.and_then(|found| Ok((found.file_type()?, found.path())))?;
        let entry = match kind {
            _ if secrets.contains(&path) => continue,
            kind if kind.is_symlink() => fs::read_link(&path).map(Entry::Link),
            kind if kind.is_dir() => copy(&path).map(Entry::Folder),
            _ => copy(&path).map(Entry::File),
        };
        // What vanished since it was listed is left out.
        entries.extend(entry.ok().map(|entry| (path, entry)));
    }
    mount("tmpfs", folder, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, c"mode=0700")?;
    for (path, entry) in entries {
        match entry {
            Entry::Link(target) => symlink(target, &path)?,
            Entry::Folder(copy) => fs::create_dir(&path).and_then(|()| attach(copy, &path))?,
            Entry::File(copy) => File::create(&path).and_then(|_| attach(copy, &path))?,
        }
    }
    make_read_only(open(folder)?)
}

/// Puts a device that cannot be opened in the place of a file.
fn mask(path: &Path) -> io::Result<()> {
    let mask = copy(Path::new("/dev/null"))?;
    set_attributes(&mask, libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV)?;
    attach(mask, path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Whether `path` exists on a mount that can be written.
fn is_writable(path: &Path) -> bool {
    let mount = open(path).and_then(|place| Ok(rustix::fs::fstatvfs(place)?));
    mount.is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::RDONLY))
}

fn open(path: &Path) -> io::Result<OwnedFd> {
    Ok(rustix::fs::open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?)
}

/// A detached copy of the mounts at and beneath `path`.
fn copy(path: &Path) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    Ok(open_tree(CWD, path, flags | OpenTreeFlags::AT_SYMLINK_NOFOLLOW)?)
}

fn attach(copy: OwnedFd, path: &Path) -> io::Result<()> {
    Ok(move_mount(copy, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

fn make_read_only(mounts: impl AsFd) -> io::Result<()> {
    set_attributes(mounts, libc::MOUNT_ATTR_RDONLY)
}

fn set_attributes(mounts: impl AsFd, set: u64) -> io::Result<()> {
    let attributes = libc::mount_attr { attr_set: set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (mounts, flags) = (mounts.as_fd().as_raw_fd(), libc::AT_EMPTY_PATH | libc::AT_RECURSIVE);
    // SAFETY: the call reads the empty path and `attributes`, whose size it is told.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mounts,
            c"".as_ptr(),
            flags,
            &raw const attributes,
            size_of_val(&attributes),
        )
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
