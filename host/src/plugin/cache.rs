//! Compiled components on disk, keyed by digest and engine.
//!
//! An entry is wasmtime's artifact followed by a checksum of the entry's name and that artifact, so a
//! damaged or misplaced entry is never run.

use std::{
    fs::File,
    hash::Hash,
    io::{self, Read},
    path::{Path, PathBuf},
};

use wasmtime::{Engine, component::Component};
use xxhash_rust::xxh3::Xxh3Default;

use crate::config::write_atomically;

type Checksum = [u8; 16];

/// The place of one component in the cache.
pub(super) struct Cache<'a> {
    engine: &'a Engine,
    name: String,
    path: PathBuf,
}

impl<'a> Cache<'a> {
    pub(super) fn new(engine: &'a Engine, folder: &Path, digest: &str) -> Self {
        let mut settings = Xxh3Default::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let name = format!("{digest}-{:016x}.cwasm", settings.digest());
        Self { engine, path: folder.join(&name), name }
    }

    /// The entry, if it is there and whole.
    pub(super) fn load(&self) -> Option<Component> {
        self.verify().ok()?;
        // SAFETY: The checksum shows that this is what `store` wrote for this component. No confined
        // command can write to the cache, and entries are only ever replaced by renaming, so the mapped
        // file does not change.
        unsafe { Component::deserialize_file(self.engine, &self.path) }.ok()
    }

    /// Writes the entry and loads it back; none if the cache cannot be written.
    pub(super) fn store(&self, code: &[u8]) -> Option<Component> {
        let checksum = self.checksum(code).ok()?;
        write_atomically(&self.path, &[code, &checksum].concat()).ok()?;
        self.load()
    }

    fn verify(&self) -> io::Result<()> {
        let mut file = File::open(&self.path)?;
        let code_bytes = file.metadata()?.len().saturating_sub(size_of::<Checksum>() as u64);
        let actual = self.checksum((&mut file).take(code_bytes))?;
        let mut stored = Checksum::default();
        file.read_exact(&mut stored)?;
        if actual == stored { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    fn checksum(&self, mut code: impl Read) -> io::Result<Checksum> {
        let mut hasher = Xxh3Default::new();
        hasher.update(self.name.as_bytes());
        let mut buffer = vec![0; 32 << 10];
        loop {
            match code.read(&mut buffer)? {
                0 => return Ok(hasher.digest128().to_le_bytes()),
                count => hasher.update(&buffer[..count]),
            }
        }
    }
}
