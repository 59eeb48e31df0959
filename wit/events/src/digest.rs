//! A cheap fingerprint, so that a check can compare long texts without being sent them.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A fingerprint of a sequence of texts. It detects drift, not forgery.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq, Deserialize, Serialize)]
pub struct Digest(pub u64);

impl Digest {
    /// The digest of one text.
    pub fn of(text: &str) -> Self {
        Self::default().then(text)
    }

    /// The digest of this sequence with `text` added.
    #[must_use]
    pub fn then(self, text: &str) -> Self {
        self.chain(Self(xxh3_64_with_seed(text.as_bytes(), 0)))
    }

    /// The digest of this sequence with another digest added as one item.
    #[must_use]
    pub fn chain(self, item: Self) -> Self {
        Self(xxh3_64_with_seed(&item.0.to_le_bytes(), self.0))
    }
}
