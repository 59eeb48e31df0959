//! The components of `tests/guests`, built on first use.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::repository;

/// The test component of the world `kind`: `adapter`, `check`, `profile` or `tool`. `censor` is a second check.
pub fn guest(kind: &str) -> PathBuf {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        // The built-in components are made here too, so all that they depend on is compiled already.
        let target = repository().join("target/release/guests");
        build_components(repository(), &target, &["--profile", "guest", "--package", "oda-test-guests", "--examples"]);
        target.join("wasm32-wasip2/guest/examples")
    });
    BUILT.join(format!("{kind}.wasm"))
}

/// Runs `cargo build` for `wasm32-wasip2` in `folder`, with its output in `target`.
pub fn build_components(folder: &Path, target: &Path, arguments: &[&str]) {
    let output = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .current_dir(folder)
        .args(["build", "--target", "wasm32-wasip2"])
        .args(arguments)
        .env("CARGO_TARGET_DIR", target)
        .env("CARGO_ENCODED_RUSTFLAGS", "")
        .output()
        .expect("cargo starts");
    assert!(output.status.success(), "the build failed:\n{}", String::from_utf8_lossy(&output.stderr));
}
