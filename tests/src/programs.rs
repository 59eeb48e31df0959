//! Where the binary under test is, and the third-party programs that `tests/install` fetches.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The root of this repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests live in a folder of the repository")
}

/// The binary under test: `ODA_BIN`, or else the release build.
pub fn oda() -> PathBuf {
    let path = env::var_os("ODA_BIN").map_or_else(|| repository().join("target/release/oda"), PathBuf::from);
    assert!(path.is_file(), "{} is missing; run `cargo build --release`, or set ODA_BIN", path.display());
    path
}

/// Node.js 22.
pub fn node() -> PathBuf {
    installed("conda/bin/node")
}

/// PowerShell.
pub fn pwsh() -> PathBuf {
    installed("conda/bin/pwsh")
}

/// The packages of `tests/tools/package.json`.
pub fn node_modules() -> PathBuf {
    installed("npm/node_modules")
}

/// A command of one of those packages. It finds Node.js through [`path`].
pub fn npm_bin(name: &str) -> PathBuf {
    installed(&format!("npm/node_modules/.bin/{name}"))
}

/// A Python that has the packages of `tests/tools/requirements.txt`.
pub fn python() -> PathBuf {
    python_bin("python")
}

/// A command of one of those packages.
pub fn python_bin(name: &str) -> PathBuf {
    installed(&format!("python/bin/{name}"))
}

/// componentize-py. It is too large for `tests/install`, so this installs it.
pub fn componentize_py() -> PathBuf {
    let environment = tools().join("componentize-py");
    let run = |command: &mut Command| {
        let output = command.output().expect("the installer starts");
        assert!(output.status.success(), "{command:?} failed: {output:?}");
    };
    run(Command::new(python()).args(["-m", "venv"]).arg(&environment));
    run(Command::new(environment.join("bin/pip")).args(["install", "--quiet", "componentize-py==0.25.1"]));
    environment.join("bin/componentize-py")
}

/// A folder with the wheels that the Office skill needs.
pub fn wheels() -> PathBuf {
    installed("wheels")
}

/// The caller's `PATH`, with the installed Python, Node.js and PowerShell ahead of it.
pub fn path() -> OsString {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let folders = [tools().join("python/bin"), tools().join("conda/bin")];
    env::join_paths(folders.into_iter().chain(env::split_paths(&inherited))).expect("no folder's name has a colon")
}

fn installed(relative: &str) -> PathBuf {
    let path = tools().join(relative);
    assert!(path.exists(), "{} is missing; run tests/install", path.display());
    path
}

fn tools() -> PathBuf {
    repository().join("target/test-tools")
}
