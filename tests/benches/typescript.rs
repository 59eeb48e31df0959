//! The TypeScript client, timed from inside Node.js by `typescript.mjs`.

use std::time::Duration;

use oda_tests::{FastMock, MODEL, PROVIDER, programs, repository};
use serde_json::json;

use crate::report::{Table, ms};
use crate::rig::{Rig, Scale, median, run};

pub fn client(scale: Scale) {
    let rig = Rig::new();
    let options = json!({"odaBin": programs::oda(), "provider": PROVIDER, "model": MODEL});
    let mut node = rig.program(programs::node());
    node.arg(repository().join("tests/benches/typescript.mjs"));
    let (_, output) = run(node.args([&options.to_string(), &scale.many().to_string(), FastMock::DONE]));

    let table = Table::new(["call", "time"]);
    for (label, times) in output.json().as_object().expect("the script prints times by label") {
        let times = times.as_array().into_iter().flatten().filter_map(|ms| ms.as_f64());
        table.row([label, &ms(median(times.map(|ms| Duration::from_secs_f64(ms / 1000.0))))]);
    }
}
