//! Builds the built-in components and precompiles them, so that a fresh install compiles nothing.
//!
//! For each component `NAME`, `OUT_DIR` gets `NAME.wasm`, `NAME.cwasm` and `NAME.sha256`. It also gets
//! the program `oda-keeper`.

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
const KEEPER: &str = "oda-keeper";
const LINKER_SCRIPT: &str = "host/hot-code.ld";
const INPUTS: [&str; 7] = ["Cargo.lock", "Cargo.toml", LINKER_SCRIPT, "host/keeper", "plugins", "sdk-guest", "wit"];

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
    order_code(&root)?;

    // A folder of its own avoids cargo's lock. It lies beside `debug/` and `release/`, so that each
    // profile and clippy, which get an `OUT_DIR` each, do not build everything again.
    let work = out.ancestors().nth(4).context("OUT_DIR is not inside a target folder")?.join("guests");
    let target = env::var("TARGET")?;
    fs::copy(build_packages(&root, &work, &target, &[KEEPER])?.join(KEEPER), out.join(KEEPER))?;
    let built = build_packages(&root, &work, GUEST_TARGET, &GUEST_PACKAGES)?;

    let mut config = tuning::config(false);
    // Naming the target keeps the code from assuming this machine's CPU features.
    config.target(&target)?;
    let engine = Engine::new(&config)?;
    for entry in fs::read_dir(built)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "wasm") {
            embed(&engine, &path, &work, &out).with_context(|| format!("cannot precompile {}", path.display()))?;
        }
    }
    Ok(())
}

/// The usual linkers of Linux take the script. One that the user chose, such as mold, may not.
fn order_code(root: &Path) -> Result<()> {
    let has_own_linker = env::var_os("RUSTC_LINKER").is_some() || env::var("CARGO_ENCODED_RUSTFLAGS")?.contains("link");
    if env::var("CARGO_CFG_TARGET_OS")? == "linux" && env::var("PROFILE")? == "release" && !has_own_linker {
        println!("cargo::rustc-link-arg-bins=-T{}", root.join(LINKER_SCRIPT).display());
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

/// Returns the folder that holds what was built.
fn build_packages(root: &Path, work: &Path, target: &str, packages: &[&str]) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root).args(["build", "--quiet", "--profile", "guest", "--target", target]);
    cargo.args(packages.iter().flat_map(|package| ["--package", package]));
    cargo.env("CARGO_TARGET_DIR", work).env("CARGO_BUILD_BUILD_DIR", work);
    // The host's flags and wrappers are not meant for these.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "");
    for variable in ["RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET"] {
        cargo.env_remove(variable);
    }
    ensure!(cargo.status()?.success(), "{} did not build", packages.join(", "));
    Ok(work.join(target).join("guest"))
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
