//! The engine's settings. The build script includes this file too, because precompiled code only loads
//! in an engine with the same ones.

use wasmtime::Config;

/// `frugal` is for processes with a cap on their address space. Each instance then reserves megabytes
/// in place of 4 GiB, and pays for it with bounds checks.
pub fn config(frugal: bool) -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true);
    // Traps are reported without a backtrace, so the tables for one would only cost memory and start-up time.
    config.wasm_backtrace_max_frames(None).generate_address_map(false).native_unwind_info(false);
    if frugal {
        config.memory_reservation(0).memory_guard_size(64 << 10).memory_reservation_for_growth(4 << 20);
    }
    config
}
