//! The engine: wasmtime, narrowed to the one way Oda uses it.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use anyhow::Result;
use rustix::process::{Resource, getrlimit};
use sha2::{Digest, Sha256};
use wasmtime::component::Linker;

use super::{
    Compiler, Component, Kind, LoadError, built_in, cache::Cache, instance::State, ticker::Ticker, tool, tuning,
};

/// Several times the size of a component that embeds a whole Python or JavaScript runtime.
const MAX_COMPONENT_BYTES: u64 = 256 << 20;

/// Compiles and runs components. Clones share one engine.
#[derive(Clone)]
pub struct Engine(Arc<Inner>);

/// How an [`Engine`] gets native code for components that are not built in.
#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    /// Where compiled components are kept. They are run as they are found, so nothing untrusted may
    /// write there. A folder that cannot be written only costs time.
    pub cache: Option<PathBuf>,
    /// Where compiling happens.
    pub compiler: Compiler,
}

struct Inner {
    wasmtime: wasmtime::Engine,
    options: EngineOptions,
    frugal: bool,
    ticker: Ticker,
    linker: Linker<State>,
    tool_linker: OnceLock<Linker<State>>,
}

impl Engine {
    /// Starts an engine. This compiles and loads nothing.
    pub fn new(options: EngineOptions) -> Result<Self> {
        let frugal = address_space_is_capped();
        let mut config = tuning::config(frugal);
        config.with_custom_code_memory(Some(Arc::new(built_in::InPlace)));
        let wasmtime = wasmtime::Engine::new(&config)?;
        let mut linker = Linker::new(&wasmtime);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        let ticker = Ticker::start(wasmtime.clone())?;
        Ok(Self(Arc::new(Inner { wasmtime, options, frugal, ticker, linker, tool_linker: OnceLock::new() })))
    }

    /// Validates a component, and compiles it unless the cache has it.
    ///
    /// # Errors
    /// If the bytes are not a component of one of Oda's worlds, or import what that world does not offer.
    pub async fn load(&self, wasm: &[u8]) -> Result<Component, LoadError> {
        self.load_with_digest(wasm, sha256(wasm)).await
    }

    /// The component behind a built-in plugin's name. It is loaded on first use.
    pub fn built_in(&self, name: &str) -> Option<Component> {
        built_in::find(name).map(|built_in| Component::built_in(self.clone(), built_in))
    }

    pub(super) async fn load_with_digest(&self, wasm: &[u8], digest: String) -> Result<Component, LoadError> {
        let compiled = self.compile(wasm, &digest).await?;
        Component::inspect(self.clone(), digest, &compiled)
    }

    async fn compile(&self, wasm: &[u8], digest: &str) -> Result<wasmtime::component::Component, LoadError> {
        LoadError::check_header(wasm)?;
        let Inner { wasmtime, options, .. } = &*self.0;
        let cache = options.cache.as_deref().map(|folder| Cache::new(wasmtime, folder, digest));
        if let Some(component) = cache.as_ref().and_then(Cache::load) {
            return Ok(component);
        }
        let code = options.compiler.compile(wasmtime, wasm).await?;
        // Code that is mapped from the cache can be shared with other processes, and paged out.
        if let Some(component) = cache.as_ref().and_then(|cache| cache.store(&code)) {
            return Ok(component);
        }
        // SAFETY: Oda's own compiler has just produced these bytes.
        unsafe { wasmtime::component::Component::deserialize(wasmtime, code) }.map_err(LoadError::invalid)
    }

    pub(super) async fn load_built_in(
        &self,
        built_in: &built_in::BuiltIn,
    ) -> Result<wasmtime::component::Component, LoadError> {
        if self.0.frugal {
            return self.compile(built_in.wasm, built_in.sha256).await;
        }
        built_in.load(self.wasmtime()).map_err(LoadError::invalid)
    }

    /// What a component of this kind may import. Only tools get HTTP, so only they pay for linking it.
    pub(super) fn linker(&self, kind: Kind) -> wasmtime::Result<&Linker<State>> {
        let Inner { linker, tool_linker, .. } = &*self.0;
        match (kind, tool_linker.get()) {
            (Kind::Tool, Some(tool_linker)) => Ok(tool_linker),
            (Kind::Tool, None) => tool::link(linker.clone()).map(|linker| tool_linker.get_or_init(|| linker)),
            _ => Ok(linker),
        }
    }

    pub(super) fn wasmtime(&self) -> &wasmtime::Engine {
        &self.0.wasmtime
    }

    pub(super) fn ticker(&self) -> &Ticker {
        &self.0.ticker
    }
}

/// The SHA-256 of a component, in hex, as `config.toml` pins it.
pub fn sha256(wasm: &[u8]) -> String {
    hex::encode(Sha256::digest(wasm))
}

/// Reads a component's file, of at most 256 MiB.
pub fn read_component(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_COMPONENT_BYTES {
        return Err(io::Error::other("a component must be a regular file of at most 256 MiB"));
    }
    let mut wasm = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?.take(MAX_COMPONENT_BYTES).read_to_end(&mut wasm)?;
    Ok(wasm)
}

pub(super) fn address_space_is_capped() -> bool {
    getrlimit(Resource::As).current.is_some()
}
