//! The memory limit of a store. It covers all memories and tables together, since a component may have many.

use wasmtime::{ResourceLimiter, Result, bail};

/// Far more core instances, memories or tables than any toolchain's output has.
const MAX_PARTS: usize = 256;

pub(super) struct Limiter {
    limit_mib: u32,
    used: usize,
}

impl Limiter {
    pub(super) fn new(limit_mib: u32) -> Self {
        Self { limit_mib, used: 0 }
    }

    /// Refusing by a trap gives a clear message, where a failed `memory.grow` would give the guest's own.
    fn take(&mut self, bytes: usize) -> Result<bool> {
        self.used = self.used.saturating_add(bytes);
        if self.used as u64 > u64::from(self.limit_mib) << 20 {
            bail!("it needs more than its {} MiB of memory; limits.memory_mib sets that", self.limit_mib);
        }
        Ok(true)
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.take(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.take(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        MAX_PARTS
    }

    fn tables(&self) -> usize {
        MAX_PARTS
    }

    fn memories(&self) -> usize {
        MAX_PARTS
    }
}
