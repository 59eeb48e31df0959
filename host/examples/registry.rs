//! Registers a component, uses it, and releases it.
//!
//! ```sh
//! cargo run --release --example registry              # with a built-in check
//! cargo run --release --example registry plugin.wasm  # with a component of your own
//! ```

use std::{env, path::Path};

use anyhow::{Context, Error, Result};
use oda::plugin::{Engine, EngineOptions, Kind, Registry, Terms, check::Observation, read_component};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let engine = Engine::new(EngineOptions::default())?;
    let (name, component) = match env::args().nth(1) {
        Some(file) => ("example", engine.load(&read_component(Path::new(&file))?).await?),
        None => ("sandbox-policy", engine.built_in("sandbox-policy").context("it ships with Oda")?),
    };

    let registry = Registry::default();
    let register = || async {
        Ok::<_, Error>(registry.register(name.parse().map_err(Error::msg)?, component.clone(), Terms::default()).await?)
    };
    let registration = register().await?;
    let plugin = registry.get(name).context("it was just registered")?;
    println!("registered {plugin:?}");

    if let Err(refusal) = register().await {
        println!("a second time: {refusal}");
    }
    if plugin.kind() == Kind::Tool {
        for tool in plugin.tools().await? {
            println!("it offers {}: {}", tool.name, tool.description);
        }
    }
    if plugin.component().has_check() {
        let data = r#"{"mode":"anything-goes"}"#;
        let event = Observation { kind: "sandbox/mode", seq: Some(0), data, surface_op: None, live: None };
        plugin.open_check("demo", 0).await?;
        println!("shown {data}, its check says: {:?}", plugin.observe("demo", &[event]).await?);
    }

    drop((plugin, registration));
    println!("released; the name is free: {}", registry.get(name).is_none());
    Ok(())
}
