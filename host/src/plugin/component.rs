//! A compiled component, and the reasons why bytes may not be one.

use std::{fmt, sync::Arc};

use serde::Serialize;
use tokio::sync::OnceCell;
use wasmtime::component::InstancePre;

use super::{Engine, built_in::BuiltIn, instance::State};

/// The WIT package, and the versions of it that this host serves.
const PACKAGE: &str = "oda:plugin/";
const VERSIONS: &str = "0.1.";

/// A component of one of Oda's worlds, ready to be registered. Clones share the compiled code.
#[derive(Clone)]
pub struct Component(Arc<Inner>);

struct Inner {
    engine: Engine,
    kind: Kind,
    has_check: bool,
    sha256: String,
    code: Code,
}

enum Code {
    Loaded(InstancePre<State>),
    BuiltIn(&'static BuiltIn, OnceCell<InstancePre<State>>),
}

/// The world of a component.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Speaks a provider's wire format.
    Adapter,
    /// Speaks a protocol to Oda's user.
    Profile,
    /// Gives the model tools.
    Tool,
    /// Verifies Oda's state.
    Check,
}

/// Why bytes cannot be used as a plugin.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// They are something else altogether.
    #[error("it is not WebAssembly")]
    NotWasm,
    /// They were built for a target without the component model.
    #[error("it is a core WebAssembly module, not a component; build it for wasm32-wasip2")]
    CoreModule,
    /// They do not validate.
    #[error("it is damaged or not a valid component: {0}")]
    Invalid(String),
    /// The component is for some other host.
    #[error(
        "it was built for another world: it must export exactly one of the worlds adapter, profile, check and tool"
    )]
    OtherWorld,
    /// The component is for another version of the WIT package.
    #[error("it exports {0}, but this host serves version {VERSIONS}x; rebuild the plugin or upgrade Oda")]
    OtherVersion(String),
    /// The component imports what its world does not offer.
    #[error("it does not fit the {0} world: {1}")]
    Mismatch(Kind, String),
}

impl Component {
    pub(super) fn built_in(engine: Engine, built_in: &'static BuiltIn) -> Self {
        let BuiltIn { kind, sha256, .. } = *built_in;
        let code = Code::BuiltIn(built_in, OnceCell::new());
        Self(Arc::new(Inner { engine, kind, has_check: kind == Kind::Check, sha256: sha256.to_owned(), code }))
    }

    /// Finds the world of compiled code, and links it.
    pub(super) fn inspect(
        engine: Engine,
        sha256: String,
        compiled: &wasmtime::component::Component,
    ) -> Result<Self, LoadError> {
        let mut kinds = Vec::new();
        for (export, _) in compiled.component_type().exports(engine.wasmtime()) {
            let Some(name) = export.strip_prefix(PACKAGE) else { continue };
            let (interface, version) = name.split_once('@').unwrap_or((name, ""));
            if !version.starts_with(VERSIONS) {
                return Err(LoadError::OtherVersion(export.to_owned()));
            }
            kinds.extend(Kind::exporting(interface));
        }
        kinds.sort();
        let ([kind] | [kind, Kind::Check]) = kinds[..] else { return Err(LoadError::OtherWorld) };
        let code = Code::Loaded(link(&engine, kind, compiled)?);
        Ok(Self(Arc::new(Inner { engine, kind, has_check: kinds.contains(&Kind::Check), sha256, code })))
    }

    /// Its world.
    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// Whether it is a check, or carries one.
    pub fn has_check(&self) -> bool {
        self.0.has_check
    }

    /// The SHA-256 of its bytes, in hex.
    pub fn sha256(&self) -> &str {
        &self.0.sha256
    }

    /// The interfaces that it imports.
    pub async fn imports(&self) -> Result<Vec<String>, LoadError> {
        let component = self.code().await?.component().component_type();
        Ok(component.imports(self.engine().wasmtime()).map(|(name, _)| name.to_owned()).collect())
    }

    pub(super) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    pub(super) async fn code(&self) -> Result<&InstancePre<State>, LoadError> {
        let Inner { engine, kind, code, .. } = &*self.0;
        match code {
            Code::Loaded(code) => Ok(code),
            Code::BuiltIn(built_in, code) => {
                code.get_or_try_init(async || link(engine, *kind, &engine.load_built_in(built_in).await?)).await
            }
        }
    }
}

fn link(
    engine: &Engine,
    kind: Kind,
    compiled: &wasmtime::component::Component,
) -> Result<InstancePre<State>, LoadError> {
    let linked = engine.linker(kind).and_then(|linker| linker.instantiate_pre(compiled));
    linked.map_err(|error| LoadError::Mismatch(kind, format!("{error:#}")))
}

impl fmt::Debug for Component {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind(), self.sha256())
    }
}

impl Kind {
    fn exporting(interface: &str) -> Option<Self> {
        match interface {
            "model-api" => Some(Self::Adapter),
            "protocol" => Some(Self::Profile),
            "toolset" => Some(Self::Tool),
            "invariant" => Some(Self::Check),
            _ => None,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Adapter => "adapter",
            Self::Profile => "profile",
            Self::Tool => "tool",
            Self::Check => "check",
        })
    }
}

impl LoadError {
    pub(super) fn invalid(cause: impl fmt::Display) -> Self {
        Self::Invalid(format!("{cause:#}"))
    }

    /// Tells the usual mistakes apart before the compiler is started.
    pub(super) fn check_header(wasm: &[u8]) -> Result<(), Self> {
        match wasm.strip_prefix(b"\0asm") {
            None => Err(Self::NotWasm),
            Some([1, 0, 0, 0, ..]) => Err(Self::CoreModule),
            Some(_) => Ok(()),
        }
    }
}
