//! Puts the session's guard in front of each WASI function that opens or changes a path.
//!
//! A preopened folder is all or nothing, but a workspace may hold Oda's own files and Git's hooks.

use std::{fs, os::fd::AsRawFd};

use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::{
    filesystem::{Descriptor, WasiFilesystemView},
    p2::{
        FsResult,
        bindings::filesystem::types::{DescriptorFlags, ErrorCode, HostDescriptor, NewTimestamp, OpenFlags, PathFlags},
    },
};

use super::{super::instance::State, Touch, access::WASI_VERSION};

type Folder = Resource<Descriptor>;

pub(super) fn guard_paths(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let mut types = linker.instance(&format!("wasi:filesystem/types@{WASI_VERSION}"))?;
    macro_rules! guard {
        ($name:literal, $method:ident($($argument:ident: $type:ty),*), $($folder:ident / $path:ident => $touch:expr),*) => {
            types.func_wrap_async(concat!("[method]descriptor.", $name), |mut store, ($($argument,)*): ($($type,)*)| {
                Box::new(async move {
                    let state = store.data_mut();
                    if !($(admits(state, &$folder, &$path, $touch))&&*) {
                        return Ok((Err(ErrorCode::NotPermitted),));
                    }
                    for_guest(state.filesystem().$method($($argument),*).await)
                })
            })?;
        };
    }
    guard!(
        "open-at",
        open_at(at: Folder, follow: PathFlags, path: String, open: OpenFlags, flags: DescriptorFlags),
        at / path => touch_of(open, flags)
    );
    guard!("create-directory-at", create_directory_at(at: Folder, path: String), at / path => Touch::Write);
    guard!("remove-directory-at", remove_directory_at(at: Folder, path: String), at / path => Touch::Move);
    guard!("unlink-file-at", unlink_file_at(at: Folder, path: String), at / path => Touch::Move);
    guard!("symlink-at", symlink_at(at: Folder, target: String, path: String), at / path => Touch::Move);
    guard!(
        "set-times-at",
        set_times_at(at: Folder, follow: PathFlags, path: String, accessed: NewTimestamp, modified: NewTimestamp),
        at / path => Touch::Write
    );
    guard!(
        "link-at",
        link_at(at: Folder, follow: PathFlags, path: String, to: Folder, new_path: String),
        at / path => Touch::Write, to / new_path => Touch::Write
    );
    guard!(
        "rename-at",
        rename_at(at: Folder, path: String, to: Folder, new_path: String),
        at / path => Touch::Move, to / new_path => Touch::Move
    );
    Ok(())
}

fn touch_of(open: OpenFlags, flags: DescriptorFlags) -> Touch {
    let writes = open.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE) || flags.contains(DescriptorFlags::WRITE);
    if writes { Touch::Write } else { Touch::Read }
}

fn admits(state: &mut State, folder: &Folder, path: &str, touch: Touch) -> bool {
    let Ok(Descriptor::Dir(folder)) = state.table.get(folder) else { return false };
    // Only the kernel knows where an open folder is now.
    let folder = fs::read_link(format!("/proc/self/fd/{}", folder.dir.as_raw_fd()));
    folder.is_ok_and(|folder| state.access.admits(&folder.join(path), touch))
}

/// An error code goes to the guest. Anything else is a trap.
fn for_guest<T>(result: FsResult<T>) -> wasmtime::Result<(Result<T, ErrorCode>,)> {
    match result {
        Ok(value) => Ok((Ok(value),)),
        Err(error) => Ok((Err(error.downcast()?),)),
    }
}
