//! Telling whether a file is still what the session saw.

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

/// A fingerprint of a file's bytes. Unlike a timestamp, it misses no quick change and minds no `touch`.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Version(pub String);

impl Version {
    pub fn of(bytes: &[u8]) -> Self {
        Self::from_digest(xxh3_128(bytes))
    }

    /// The version of the bytes that `hasher` was fed.
    pub fn of_stream(hasher: &Xxh3Default) -> Self {
        Self::from_digest(hasher.digest128())
    }

    fn from_digest(digest: u128) -> Self {
        Self(format!("{digest:032x}"))
    }
}
