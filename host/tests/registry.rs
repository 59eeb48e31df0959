//! The registry through its library API, with real components. Memory is measured, so this is a process
//! of its own whose tests take turns.

use std::{fs, sync::Arc};

use oda::plugin::{
    Engine, EngineOptions, Plugin, RegisterError, Registration, Registry, Terms,
    check::{Observation, Verdict},
};
use tokio::sync::{Mutex, MutexGuard};

struct Bench {
    engine: Engine,
    registry: Registry,
    _turn: MutexGuard<'static, ()>,
}

impl Bench {
    async fn new() -> Self {
        static TURN: Mutex<()> = Mutex::const_new(());
        let _turn = TURN.lock().await;
        Self { engine: Engine::new(EngineOptions::default()).expect("an engine"), registry: Registry::default(), _turn }
    }

    async fn register(&self, name: &str, built_in: &str) -> Result<Registration, RegisterError> {
        let component = self.engine.built_in(built_in).expect("a built-in");
        self.registry.register(name.parse().expect("a name"), component, Terms::default()).await
    }

    async fn checks(&self) -> Vec<String> {
        let plugins = self.registry.snapshot();
        plugins.checks(|_| true).await.expect("they install").iter().map(|check| check.name().to_string()).collect()
    }
}

async fn show(check: &Plugin, seq: u64) -> Verdict {
    let data = r#"{"mode":"read-only"}"#;
    let event = Observation { kind: "sandbox/mode", seq: Some(seq), data, surface_op: None, live: None };
    check.observe("chat", &[event]).await.expect("it does not trap")
}

#[tokio::test]
async fn a_released_name_is_free_and_the_next_instance_remembers_nothing() {
    let bench = Bench::new().await;
    let registration = bench.register("session", "session").await.unwrap();
    let check = bench.registry.get("session").unwrap();
    check.open_check("chat", 0).await.unwrap();
    assert_eq!(show(&check, 0).await, Verdict::Confirmed);
    assert!(matches!(show(&check, 0).await, Verdict::Finding(_)), "a repeated seq is a finding");
    assert!(matches!(bench.register("session", "script").await, Err(RegisterError::Taken(_))));

    let unloaded = Arc::downgrade(&check);
    drop((check, registration));
    assert!(unloaded.upgrade().is_none());
    assert_eq!(bench.checks().await, [""; 0]);

    let _again = bench.register("session", "session").await.unwrap();
    let check = bench.registry.get("session").unwrap();
    assert_eq!(bench.checks().await, ["session"]);
    assert_eq!(show(&check, 0).await, Verdict::NotOpen);
    check.open_check("chat", 0).await.unwrap();
    assert_eq!(show(&check, 0).await, Verdict::Confirmed);
}

#[tokio::test]
async fn a_failed_install_leaves_nothing_behind() {
    let bench = Bench::new().await;
    let refusal = bench.register("no-such-part", "session").await.err().unwrap();
    assert!(
        refusal.to_string().starts_with("plugin \"no-such-part\" failed: its check refused to install"),
        "{refusal}"
    );
    assert_eq!(bench.registry.snapshot().iter().count(), 0);
    assert!(bench.register("no-such-part", "script").await.is_ok());
}

#[tokio::test]
async fn a_built_in_can_be_loaded_twice_at_once() {
    let bench = Bench::new().await;
    let _both = [bench.register("one", "responses").await.unwrap(), bench.register("two", "responses").await.unwrap()];
    assert_eq!(bench.registry.snapshot().iter().count(), 2);
}

#[tokio::test]
async fn the_names_of_commands_are_reserved() {
    let bench = Bench::new().await;
    assert!(matches!(bench.register("login", "script").await, Err(RegisterError::Reserved(_))));
}

#[tokio::test]
async fn a_replacement_is_atomic_and_a_lease_outlives_it() {
    let bench = Bench::new().await;
    let registration = bench.register("model", "script").await.unwrap();
    let lease = bench.registry.get("model").unwrap();
    let serving = || bench.registry.get("model").unwrap().component().sha256().to_owned();

    let refuses_the_name = bench.engine.built_in("session").unwrap();
    assert!(registration.replace(refuses_the_name, Terms::default()).await.is_err());
    assert_eq!(serving(), lease.component().sha256());

    let other = bench.engine.built_in("gemini").unwrap();
    registration.replace(other.clone(), Terms::default()).await.unwrap();
    assert_eq!(serving(), other.sha256());
    drop(registration);
    assert!(oda::plugin::adapter::Adapter::new(&lease).await.is_ok());
}

#[tokio::test]
async fn a_thousand_cycles_leave_memory_mappings_and_descriptors_flat() {
    let bench = Bench::new().await;
    let cycles = async |count| {
        for _ in 0..count {
            let _registration = bench.register("session", "session").await.unwrap();
            let check = bench.registry.get("session").unwrap();
            check.open_check("chat", 0).await.unwrap();
            assert_eq!(show(&check, 0).await, Verdict::Confirmed);
        }
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let anonymous = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        let kib: u64 = anonymous.trim().trim_end_matches(" kB").parse().unwrap();
        // Other test threads come and go, each with a few mappings and descriptors.
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        (kib, maps.lines().count(), fs::read_dir("/proc/self/fd").unwrap().count())
    };
    let (warm, after) = (cycles(50).await, cycles(1000).await);
    assert!(after.0 < warm.0 + 512 && after.1 < warm.1 + 20 && after.2 < warm.2 + 20, "{warm:?} grew to {after:?}");
}
