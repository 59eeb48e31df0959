//! The clock that interrupts running guests. It sleeps while none runs, so an idle process never wakes.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, Thread},
    time::Duration,
};

/// How long a busy guest may keep its thread before other tasks get a turn.
const TICK: Duration = Duration::from_millis(10);

pub(super) struct Ticker {
    shared: Arc<Shared>,
    thread: Thread,
}

#[derive(Default)]
struct Shared {
    calls: AtomicUsize,
    stopped: AtomicBool,
}

impl Ticker {
    pub(super) fn start(engine: wasmtime::Engine) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let state = shared.clone();
        let tick = move || {
            while !state.stopped.load(SeqCst) {
                thread::sleep(TICK);
                engine.increment_epoch();
                if state.calls.load(SeqCst) == 0 {
                    thread::park();
                }
            }
        };
        let thread = thread::Builder::new().name("ticker".into()).stack_size(64 << 10).spawn(tick)?.thread().clone();
        Ok(Self { shared, thread })
    }

    /// Keeps the clock running until the guard is dropped.
    pub(super) fn enter(&self) -> Ticking<'_> {
        self.shared.calls.fetch_add(1, SeqCst);
        self.thread.unpark();
        Ticking(&self.shared)
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}

pub(super) struct Ticking<'a>(&'a Shared);

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, SeqCst);
    }
}
