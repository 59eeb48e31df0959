//! The only way to make a store and to call a guest: with a memory limit, a deadline, and nothing granted.

use std::{fmt, time::Duration};

use wasmtime::{
    Store, UpdateDeadline,
    component::{InstancePre, ResourceTable},
};
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use super::{Engine, Plugin, limiter::Limiter, output::Output, tool::Access};
use crate::config::PluginName;

/// Handles to files, streams and the like live in the host, outside the guest's memory limit.
const MAX_HANDLES: usize = 1024;
/// How much of an instance's own printing reaches the log.
const MAX_LOGGED_BYTES: usize = 16 << 10;
/// How much of it a fault quotes. That is where a panic's message is.
const MAX_QUOTED_BYTES: usize = 400;

/// A plugin crashed, overran a limit, or broke its contract. The instance is of no further use.
#[derive(Clone, Debug, thiserror::Error)]
#[error("plugin \"{plugin}\" failed: {cause}")]
pub struct Fault {
    /// The name that it is registered under.
    pub plugin: PluginName,
    /// What it did.
    pub cause: String,
}

impl Fault {
    /// Blames `plugin`.
    pub fn new(plugin: &PluginName, cause: impl fmt::Display) -> Self {
        Self { plugin: plugin.clone(), cause: format!("{cause:#}") }
    }
}

/// The data of a store.
pub(super) struct State {
    wasi: WasiCtx,
    pub table: ResourceTable,
    limiter: Limiter,
    pub access: Access,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

/// A running component, and the typed exports of its world.
pub(super) struct Instance<Exports> {
    exports: Exports,
    store: Store<State>,
    guard: Guard,
}

/// What surrounds every entry into a guest.
struct Guard {
    plugin: PluginName,
    engine: Engine,
    deadline: Duration,
    output: Output,
    logged_bytes: usize,
}

impl<Exports> Instance<Exports> {
    /// An instance with nothing granted.
    pub(super) async fn new(
        plugin: &Plugin,
        instantiate: impl AsyncFnOnce(InstancePre<State>, &mut Store<State>) -> wasmtime::Result<Exports>,
    ) -> Result<Self, Fault> {
        Self::with_access(plugin, WasiCtx::builder(), Access::default(), instantiate).await
    }

    pub(super) async fn with_access(
        plugin: &Plugin,
        mut wasi: WasiCtxBuilder,
        access: Access,
        instantiate: impl AsyncFnOnce(InstancePre<State>, &mut Store<State>) -> wasmtime::Result<Exports>,
    ) -> Result<Self, Fault> {
        let code = plugin.component().code().await.map_err(|error| Fault::new(plugin.name(), error))?.clone();
        let (engine, limits, output) = (plugin.component().engine().clone(), plugin.terms().limits, Output::default());

        wasi.stdout(output.clone()).stderr(output.clone()).allow_tcp(false).allow_udp(false);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let state = State { wasi: wasi.build(), table, limiter: Limiter::new(limits.memory_mib.get()), access };
        let mut store = Store::new(engine.wasmtime(), state);
        store.limiter(|state| &mut state.limiter);
        // Tokio's own yield lets its timers run, which is what enforces the deadline.
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))));

        let deadline = Duration::from_millis(limits.call_ms.get().into());
        let mut guard = Guard { plugin: plugin.name().clone(), engine, deadline, output, logged_bytes: 0 };
        store.set_epoch_deadline(1);
        let exports = guard.run(instantiate(code, &mut store)).await?;
        Ok(Self { exports, store, guard })
    }

    /// Calls the guest. After a fault, or if the future is dropped, drop the instance.
    pub(super) async fn call<T>(
        &mut self,
        call: impl AsyncFnOnce(&Exports, &mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        self.store.set_epoch_deadline(1);
        self.guard.run(call(&self.exports, &mut self.store)).await
    }

    pub(super) fn state(&mut self) -> &mut State {
        self.store.data_mut()
    }

    /// Blames later faults on `plugin`, which the instance now serves.
    pub(super) fn rename(&mut self, plugin: &PluginName) {
        self.guard.plugin = plugin.clone();
    }
}

impl Guard {
    async fn run<T>(&mut self, call: impl Future<Output = wasmtime::Result<T>>) -> Result<T, Fault> {
        let result = {
            let _ticking = self.engine.ticker().enter();
            // Epochs only interrupt wasm code. The timeout also ends a guest that sleeps in the host.
            tokio::time::timeout(self.deadline, call).await
        };
        let printed = self.output.take();
        let cause = match result {
            Ok(Ok(value)) => {
                self.log(&printed);
                return Ok(value);
            }
            Ok(Err(error)) => format!("{:#}", anyhow::Error::from(error)),
            Err(_) => format!("it ran for more than its {} ms; limits.call_ms sets that", self.deadline.as_millis()),
        };
        let last_words = String::from_utf8_lossy(&printed[printed.len().saturating_sub(MAX_QUOTED_BYTES)..]);
        Err(match last_words.trim() {
            "" => Fault::new(&self.plugin, cause),
            last_words => Fault::new(&self.plugin, format!("{cause}; it last printed: {last_words}")),
        })
    }

    fn log(&mut self, printed: &[u8]) {
        let shown = &printed[..printed.len().min(MAX_LOGGED_BYTES - self.logged_bytes)];
        self.logged_bytes += shown.len();
        for line in String::from_utf8_lossy(shown).lines() {
            tracing::warn!("plugin \"{}\": {line}", self.plugin);
        }
        if !shown.is_empty() && self.logged_bytes == MAX_LOGGED_BYTES {
            tracing::warn!("plugin \"{}\" has printed 16 KiB; the rest is dropped", self.plugin);
        }
    }
}
