//! Builds the built-in components and precompiles them, so that a fresh install compiles nothing.
//!
//! For each component `NAME`, `OUT_DIR` gets `NAME.wasm`, `NAME.cwasm` and `NAME.sha256`.

#[path = "src/plugin/tuning.rs"]
mod tuning;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use wasmtime::Engine;

const GUEST_TARGET: &str = "wasm32-wasip2";
const GUEST_PACKAGES: [&str; 4] = ["oda-adapter-*", "oda-profile-*", "oda-tool-*", "oda-checks"];
const INPUTS: [&str; 5] = ["Cargo.lock", "Cargo.toml", "plugins", "sdk-guest", "wit"];

fn main() {
    if let Err(error) = build() {
        println!("cargo::error={error:#}");
    }
}

fn build() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for input in INPUTS {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    require_guest_target()?;

    // A folder of its own avoids cargo's lock. It lies beside `build/`, so that clippy, which gets
    // another `OUT_DIR`, does not build everything again.
    let work = out.ancestors().nth(3).context("OUT_DIR is not inside a target folder")?.join("guests");
    let built = build_guests(&root, &work)?;

    let mut config = tuning::config(false);
    // Naming the target keeps the code from assuming this machine's CPU features.
    config.target(&env::var("TARGET")?)?;
    let engine = Engine::new(&config)?;
    for entry in fs::read_dir(built)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "wasm") {
            embed(&engine, &path, &work, &out).with_context(|| format!("cannot precompile {}", path.display()))?;
        }
    }
    Ok(())
}

fn require_guest_target() -> Result<()> {
    let output =
        Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", GUEST_TARGET]).output()?;
    ensure!(
        Path::new(String::from_utf8(output.stdout)?.trim()).is_dir(),
        "Oda's components need the {GUEST_TARGET} target; add it with: rustup target add {GUEST_TARGET}"
    );
    Ok(())
}

/// Returns the folder that holds the components.
fn build_guests(root: &Path, work: &Path) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root).args(["build", "--quiet", "--profile", "guest", "--target", GUEST_TARGET]);
    cargo.args(GUEST_PACKAGES.iter().flat_map(|package| ["--package", package]));
    cargo.env("CARGO_TARGET_DIR", work).env("CARGO_BUILD_BUILD_DIR", work);
    // The host's flags and wrappers are not meant for wasm.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "");
    for variable in ["RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET"] {
        cargo.env_remove(variable);
    }
    ensure!(cargo.status()?.success(), "the built-in components did not build");
    Ok(work.join(GUEST_TARGET).join("guest"))
}

fn embed(engine: &Engine, component: &Path, work: &Path, out: &Path) -> Result<()> {
    let name = component.file_name().context("it has no name")?;
    let wasm = fs::read(component)?;
    let digest = hex::encode(Sha256::digest(&wasm));
    // Every artifact records the engine's version and settings, so that of an empty component stands for them.
    let settings = hex::encode(Sha256::digest(engine.precompile_component(b"\0asm\x0d\0\x01\0")?));

    let (kept, stamp) = (work.join(name).with_extension("cwasm"), work.join(name).with_extension("stamp"));
    let wanted = format!("{digest} {settings}");
    if !fs::read_to_string(&stamp).is_ok_and(|found| found == wanted) {
        fs::write(&stamp, "")?;
        fs::write(&kept, engine.precompile_component(&wasm)?)?;
        fs::write(&stamp, wanted)?;
    }
    fs::copy(kept, out.join(name).with_extension("cwasm"))?;
    fs::write(out.join(name).with_extension("sha256"), digest)?;
    Ok(fs::write(out.join(name), wasm)?)
}
