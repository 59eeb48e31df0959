//! Turning a component into native code.

use std::{
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Result, bail};
use tokio::{io::AsyncWriteExt, process::Command};

use super::{LoadError, engine::address_space_is_capped, tuning};

/// The only argument of a program that is started as a [`Compiler::Child`].
pub const COMPILE_ARGUMENT: &str = "--compile-component";

/// Where compiling happens.
#[derive(Clone, Debug, Default)]
pub enum Compiler {
    /// On a thread of this process, which keeps some of the memory that it took.
    #[default]
    InProcess,
    /// In this program, which must call [`compile_stdin`] when it is given [`COMPILE_ARGUMENT`].
    Child(PathBuf),
}

impl Compiler {
    pub(super) async fn compile(&self, engine: &wasmtime::Engine, wasm: &[u8]) -> Result<Vec<u8>, LoadError> {
        match self {
            Self::InProcess => {
                let (engine, wasm) = (engine.clone(), wasm.to_vec());
                let compiled = tokio::task::spawn_blocking(move || engine.precompile_component(&wasm)).await;
                compiled.map_err(LoadError::invalid)?.map_err(LoadError::invalid)
            }
            Self::Child(program) => compile_in_child(program, wasm).await.map_err(LoadError::invalid),
        }
    }
}

async fn compile_in_child(program: &Path, wasm: &[u8]) -> Result<Vec<u8>> {
    let mut child = Command::new(program)
        .arg(COMPILE_ARGUMENT)
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(wasm).await?;
    }
    let output = child.wait_with_output().await?;
    match (output.status.success(), String::from_utf8_lossy(&output.stderr).trim()) {
        (true, _) => Ok(output.stdout),
        (false, "") => bail!("the compiler ended with {}", output.status),
        (false, message) => bail!("{message}"),
    }
}

/// Compiles the component on standard input to standard output.
pub fn compile_stdin() -> Result<()> {
    let mut wasm = Vec::new();
    io::stdin().read_to_end(&mut wasm)?;
    // A child inherits the cap, so it comes to the same settings as its parent.
    let frugal = address_space_is_capped();
    let mut config = tuning::config(frugal);
    // Each thread takes a stack and a malloc arena out of the address space.
    config.parallel_compilation(!frugal);
    let code = wasmtime::Engine::new(&config)?.precompile_component(&wasm)?;
    Ok(io::stdout().write_all(&code)?)
}
