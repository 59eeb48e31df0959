//! An adapter that answers by itself with its edition, unless a prompt or an option says otherwise.
//!
//! - The prompt `adapter ACT`, or the option `act`, makes it misbehave.
//! - The prompt `pieces WORD...`, or the option `pieces`, makes it answer with those pieces.
//! - With the option `path`, and perhaps `header`, it sends a request and answers with all that it was ever given.

#![cfg_attr(not(target_family = "wasm"), allow(dead_code, reason = "native builds export nothing"))]

use std::{cell::RefCell, env, hint::black_box};

use oda_guest::bindings::adapter::exports::oda::plugin::model_api::{Block, BlockKind, Guest, Piece, Plan, Request};
use oda_test_guests::misbehave;
use serde_json::Value;

#[cfg(target_family = "wasm")]
oda_guest::bindings::adapter::export_adapter_bindings!(Wayward);

/// Tests change the last letter in the built component, which makes another adapter.
const EDITION: &str = "served by edition A";

const SOUND: &str = "open delta close finish";

struct Wayward;

thread_local! {
    static OPTIONS: RefCell<Value> = const { RefCell::new(Value::Null) };
    static GIVEN: RefCell<String> = const { RefCell::new(String::new()) };
}

impl Guest for Wayward {
    fn configure(settings: String) -> Result<(), String> {
        OPTIONS.set(parse(&settings)["options"].take());
        GIVEN.set(format!("{settings} {:?} {:?}", env::vars().collect::<Vec<_>>(), std::fs::read_dir(".").is_ok()));
        Ok(())
    }

    fn prepare(_: u32, append: Vec<String>) -> Plan {
        let mut messages = append.iter().map(|message| parse(message));
        let prompt = messages.rfind(|message| message["source"]["kind"] == "user").unwrap_or_default();
        let prompt = prompt["content"][0]["text"].as_str().unwrap_or_default();
        let asked = |prefix: &str, key: &str| prompt.strip_prefix(prefix).map(str::to_owned).or_else(|| option(key));

        if let Some(path) = option("path") {
            let headers = option("header").map(|name| (name, "chosen by the adapter".to_owned())).into_iter().collect();
            return Plan::Send(Request { path, headers, keep: 0, body: b"{}".to_vec() });
        }
        let text = asked("adapter ", "act").and_then(|act| misbehave(&act));
        let words = asked("pieces ", "pieces").unwrap_or_else(|| SOUND.to_owned());
        Plan::Answer(pieces(&words, text.unwrap_or_else(|| black_box(EDITION).to_owned())))
    }

    fn respond(status: u16, headers: Vec<(String, String)>) {
        GIVEN.with_borrow_mut(|given| *given += &format!(" {status} {headers:?} "));
    }

    fn decode(bytes: Vec<u8>) -> Vec<Piece> {
        GIVEN.with_borrow_mut(|given| *given += &String::from_utf8_lossy(&bytes));
        Vec::new()
    }

    fn finish() -> Vec<Piece> {
        // Reversed, so that nothing that the host may do to the answer can hide a leak.
        pieces(SOUND, GIVEN.take().chars().rev().collect())
    }
}

fn pieces(words: &str, mut text: String) -> Vec<Piece> {
    let block = Block { index: 0, kind: BlockKind::Text };
    let piece = |word: &str| match word {
        "open" => Piece::Open(block),
        "delta" => Piece::Delta((block, std::mem::take(&mut text))),
        "thought" => Piece::Delta((Block { kind: BlockKind::Reasoning, ..block }, "hm".to_owned())),
        "close" => Piece::Close((block, None)),
        _ => Piece::Outcome(r#"{"kind":"finished"}"#.to_owned()),
    };
    words.split_whitespace().map(piece).collect()
}

fn option(key: &str) -> Option<String> {
    OPTIONS.with_borrow(|options| options[key].as_str().map(str::to_owned))
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).expect("the host sends JSON")
}
