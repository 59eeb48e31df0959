//! Oda against model providers: every adapter's streams, failures, retries and replay, and the settings around them.

/// Makes four tests of each named `fn(Api)`, one for each API.
macro_rules! for_each_api {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use oda_tests::Api;

            #[test]
            fn chat_completions() {
                super::$name(Api::ChatCompletions);
            }

            #[test]
            fn responses() {
                super::$name(Api::Responses);
            }

            #[test]
            fn messages() {
                super::$name(Api::Messages);
            }

            #[test]
            fn gemini() {
                super::$name(Api::Gemini);
            }
        }
    )*};
}

mod calls;
mod compaction;
mod credentials;
mod entries;
mod failures;
mod history;
mod https;
mod outside_mocks;
mod retries;
mod settings;
mod streams;

use oda_tests::{Events, Fixture};
use serde_json::Value;

/// The log of the fixture's one session.
fn only_log(oda: &Fixture) -> Events {
    let [id] = oda.session_ids().try_into().unwrap();
    oda.log(&id)
}

/// The failure code of each discarded attempt.
fn failed_attempts(events: &Events) -> Vec<&str> {
    events.all("assistant/attempt").iter().map(|event| event["data"]["failure"]["code"].as_str().unwrap()).collect()
}

/// Unnamed server-sent events.
fn sse(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}
