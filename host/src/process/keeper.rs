//! Starting a keeper.
//!
//! Oda's own binary can serve as one, but takes milliseconds to load and several megabytes to run. So
//! the keeper is also built alone, embedded, and run from memory wherever the system allows that.

use std::{io, os::fd::OwnedFd, path::Path, process::Stdio};

use tokio::process::{Child, Command};

use super::Environment;

/// The name that a keeper is started under.
const NAME: &str = "oda-keeper";

/// Serves as a keeper, and never returns, if this process was started as one.
pub fn run_helper_if_asked() {
    if std::env::args_os().next().is_some_and(|name| name == NAME) {
        oda_keeper::run();
    }
}

/// Starts a keeper that listens on `socket`.
pub fn spawn(environment: &Environment, socket: &OwnedFd) -> io::Result<Child> {
    let start = |program: &Path| {
        let mut command = Command::new(program);
        command.arg0(NAME).env_clear().envs(environment.variables());
        command.stdin(socket.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    };
    #[cfg(target_os = "linux")]
    // Unlike the binary's path, this one still works after an upgrade has replaced the file.
    return embedded::path().and_then(|path| start(&path)).or_else(|_| start(Path::new("/proc/self/exe")));
    #[cfg(not(target_os = "linux"))]
    start(&std::env::current_exe()?)
}

#[cfg(target_os = "linux")]
mod embedded {
    use std::{
        fs::File,
        io::{self, Write},
        os::fd::AsRawFd,
        path::PathBuf,
        sync::OnceLock,
    };

    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

    static PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/oda-keeper"));
    static FILE: OnceLock<File> = OnceLock::new();

    /// The path of a file in memory that holds the keeper, and that nothing can change.
    pub fn path() -> io::Result<PathBuf> {
        let file = match FILE.get() {
            Some(file) => file,
            None => {
                let mut file = File::from(memfd_create(super::NAME, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
                file.write_all(PROGRAM)?;
                fcntl_add_seals(&file, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL)?;
                FILE.get_or_init(|| file)
            }
        };
        Ok(format!("/proc/self/fd/{}", file.as_raw_fd()).into())
    }
}
