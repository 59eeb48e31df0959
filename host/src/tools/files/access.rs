//! Reaching exactly the file that a path named when the policy judged it.
//!
//! The policy judges real paths, which hold no symlink. Opening one folder by folder, and following no
//! link, therefore either arrives at the judged place or fails, whatever a command renames meanwhile.

use std::{
    ffi::OsStr,
    fs::{self, File, Metadata},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions},
};

use super::Fault;
use crate::process::{AccessPolicy, Denial};

/// A regular file, open for reading.
pub struct Opened {
    pub file: File,
    pub metadata: Metadata,
}

impl Opened {
    /// Opens the file at a real path, if `policy` lets it be read.
    pub fn permitted(real: &Path, policy: &AccessPolicy) -> Result<Self, Fault> {
        policy.check_read(real)?;
        Self::at(real)?.unless_among(policy.secrets())
    }

    /// Opens the file at a real path.
    pub fn at(real: &Path) -> Result<Self, Fault> {
        // Merely opening a device can have effects, so look first.
        require_regular(&fs::symlink_metadata(real)?)?;
        let (folder, name) = split(real)?;
        Self::within(Trail::default().enter(folder)?, name)
    }

    /// Opens the file `name` of `folder`. A pipe that has taken its place does not block.
    pub fn within(folder: &Dir, name: &OsStr) -> Result<Self, Fault> {
        let file = folder.open_with(name, OpenOptions::new().read(true).nonblock(true).follow(FollowSymlinks::No))?;
        let file = file.into_std();
        let metadata = file.metadata()?;
        require_regular(&metadata)?;
        Ok(Self { file, metadata })
    }

    /// Refuses a hard link to one of `secrets`, which no judgement of paths can see.
    pub fn unless_among(self, secrets: &[PathBuf]) -> Result<Self, Fault> {
        if self.metadata.nlink() > 1 && secrets.iter().any(|secret| self.is(secret)) {
            return Err(Denial::Secret.into());
        }
        Ok(self)
    }

    /// Whether `path` leads to this very file.
    fn is(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|other| (other.dev(), other.ino()) == (self.metadata.dev(), self.metadata.ino()))
    }

    /// What is left to read, unless that is more than `limit` bytes.
    pub fn read_up_to(&self, limit: usize, remedy: &'static str) -> Result<Vec<u8>, Fault> {
        let too_large = Fault::TooLarge { limit, remedy };
        let Some(size) = usize::try_from(self.metadata.len()).ok().filter(|&size| size <= limit) else {
            return Err(too_large);
        };
        let mut bytes = Vec::with_capacity(size);
        (&self.file).take(limit as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > limit { Err(too_large) } else { Ok(bytes) }
    }
}

fn require_regular(metadata: &Metadata) -> Result<(), Fault> {
    match metadata.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(Fault::Folder),
        kind if kind.is_symlink() => Err(Fault::Io(rustix::io::Errno::LOOP.into())),
        _ => Err(Fault::Special),
    }
}

/// The folder and the name of a file.
pub fn split(real: &Path) -> Result<(&Path, &OsStr), Fault> {
    real.parent().zip(real.file_name()).ok_or(Fault::Folder)
}

/// The open folders from the root down to the last one entered. Entering one nearby reuses most of them.
#[derive(Default)]
pub struct Trail {
    /// With one component for each of the folders.
    path: PathBuf,
    folders: Vec<Dir>,
}

impl Trail {
    /// Opens the folder at a real path.
    pub fn enter(&mut self, real: &Path) -> io::Result<&Dir> {
        self.descend(real, |parent, name| parent.open_dir_nofollow(name))
    }

    /// Opens the folder at a real path, creating what is missing of it.
    pub fn create(&mut self, real: &Path) -> io::Result<&Dir> {
        self.descend(real, |parent, name| match parent.open_dir_nofollow(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => match parent.create_dir(name) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
                _ => parent.open_dir_nofollow(name),
            },
            result => result,
        })
    }

    fn descend(&mut self, real: &Path, step: impl Fn(&Dir, &OsStr) -> io::Result<Dir>) -> io::Result<&Dir> {
        if self.path.as_os_str() != real.as_os_str() {
            while !real.starts_with(&self.path) && self.path.pop() {
                self.folders.pop();
            }
            for component in real.components().skip(self.folders.len()) {
                self.folders.push(match (component, self.folders.last()) {
                    (Component::RootDir, _) => Dir::open_ambient_dir("/", ambient_authority())?,
                    (Component::Normal(name), Some(parent)) => step(parent, name)?,
                    _ => return Err(io::ErrorKind::NotFound.into()),
                });
                self.path.push(component);
            }
        }
        self.folders.last().ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}
