//! The limit on open descriptors: raised for Oda, and remembered for the programs that it starts.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

static INHERITED: OnceLock<u64> = OnceLock::new();

/// Raises the limit on open descriptors as far as it goes: hundreds of sessions need thousands.
pub fn prepare_host() {
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return };
    if setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).is_ok() {
        INHERITED.get_or_init(|| current);
    }
}

/// The limit that Oda was started with, if it has been raised since.
pub fn inherited_descriptor_limit() -> Option<u64> {
    INHERITED.get().copied()
}
