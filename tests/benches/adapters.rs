//! Each model adapter: decoding a stream, and building requests from a history.

use oda_tests::{Api, Reply};
use serde_json::json;

use crate::report::{Table, ms, rate, size};
use crate::rig::{Rig, Scale, cheap_call, median, peak, prose, turn};

const WORD: &str = "word ";

pub fn stream(scale: Scale) {
    let table = Table::new(["adapter", "events", "turn", "events a second", "peak memory"]);
    for api in Api::ALL {
        for events in scale.pair(200_000, 200) {
            let reply = (0..events).fold(Reply::empty(), |reply, _| reply.and_text(WORD));
            let mut memory = String::new();
            // Each round has its own process, so that the last round's reply is not in the history.
            let time = median((0..scale.few()).map(|_| {
                let rig = Rig::with_api(api);
                let mut sdk = rig.sdk_with(&["sdk"], json!({"stream": true}));
                turn(&mut sdk, "Warm up.");
                rig.model.script([reply.clone()]);
                let (time, log) = turn(&mut sdk, "Talk.");
                let deltas = sdk.notifications("session.delta");
                let streamed: String = deltas.iter().filter_map(|delta| delta["text"].as_str()).collect();
                assert!(log.answer() == WORD.repeat(events) && streamed.ends_with(&log.answer()));
                memory = peak(&sdk);
                time
            }));
            table.row([&api.adapter(), &events, &ms(time), &rate(events, time), &memory]);
        }
    }
}

pub fn history(scale: Scale) {
    let table = Table::new(["adapter", "request", "step", "turn", "peak memory"]);
    let turns = scale.pick(100, 2);
    for api in Api::ALL {
        for bytes in [0].into_iter().chain(scale.pair(10_000_000, 100_000)) {
            let rig = Rig::with_api(api);
            let mut sdk = rig.sdk();
            let message = prose(bytes / turns / 2);
            for _ in (0..turns).filter(|_| bytes > 0) {
                rig.model.script([Reply::text(&message)]);
                turn(&mut sdk, &message);
            }
            let whole_turn = median((0..scale.many()).map(|_| turn(&mut sdk, "Go on.").0));
            let sent = rig.model.take_exchanges().last().expect("the model was asked").bytes;
            assert!(sent > bytes);
            let step = rig.repeat(&mut sdk, scale.many(), cheap_call(), "1");
            table.row([&api.adapter(), &size(sent), &ms(step), &ms(whole_turn), &peak(&sdk)]);
        }
    }
}
