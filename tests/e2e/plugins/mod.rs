//! The plugin platform: managing, confining, swapping and writing components.

mod adapter_confinement;
mod authoring;
mod cache;
mod commands;
mod escalation;
mod fetch;
mod misbehaving;
mod other_languages;
mod profile_grants;
mod reloading;
mod site;
mod tool_grants;

use std::{fs, path::PathBuf};

use oda_tests::{Events, Fixture, Output, guest};
use serde_json::Value;

/// Declares the test component of the world `kind` under `name`, with more `settings` for its entry.
fn declare(oda: &Fixture, name: &str, kind: &str, settings: &str) {
    oda.config(&format!("[plugins.{name}]\npath = {:?}\n{settings}", guest(kind)));
}

/// `oda plugin add` for the test component of the world `kind`.
fn add(oda: &Fixture, name: &str, kind: &str, more: &[&str]) -> Output {
    oda.run(&[&["plugin", "add", name, guest(kind).to_str().unwrap()], more].concat())
}

/// Writes a test component in which each `old` has become `new`, of the same length.
fn altered(oda: &Fixture, kind: &str, old: &str, new: &str) -> PathBuf {
    let mut wasm = fs::read(guest(kind)).unwrap();
    let places: Vec<usize> = (0..wasm.len()).filter(|&at| wasm[at..].starts_with(old.as_bytes())).collect();
    assert!(!places.is_empty(), "the {kind} has no {old:?}");
    for at in places {
        wasm[at..at + old.len()].copy_from_slice(new.as_bytes());
    }
    oda.write(oda.outside.join(format!("{}.wasm", new.replace(['/', ' ', ':'], "-"))), wasm)
}

/// The row of `oda plugin list --json` for `name`.
fn listed(oda: &Fixture, name: &str) -> Option<Value> {
    let rows = oda.run(&["plugin", "list", "--json"]).success().json();
    rows.as_array().unwrap().iter().find(|row| row["name"] == name).cloned()
}

/// The message of the error that ended the last turn.
#[track_caller]
fn error_of(events: &Events) -> String {
    let reason = events.reason();
    reason["error"]["message"].as_str().unwrap_or_else(|| panic!("the turn ended with {reason}")).to_owned()
}
