//! Times registering and releasing a plugin through the library. It is an example of the `oda` crate,
//! because the other benchmarks only have the binary.

use std::time::Instant;

use anyhow::{Context, Error, Result};
use oda::plugin::{Engine, EngineOptions, Registry, Terms};

const CYCLES: usize = 1_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (engine, registry) = (Engine::new(EngineOptions::default())?, Registry::default());
    println!("| Load, register and release | Median of {CYCLES} |\n|---|---|");
    for name in ["session", "chat-completions", "fetch"] {
        let mut times = Vec::new();
        for _ in 0..CYCLES {
            let started = Instant::now();
            let component = engine.built_in(name).context("it ships with Oda")?;
            drop(registry.register(name.parse().map_err(Error::msg)?, component, Terms::default()).await?);
            times.push(started.elapsed());
        }
        times.sort();
        println!("| `{name}` | {:.2?} |", times[CYCLES / 2]);
    }
    Ok(())
}
