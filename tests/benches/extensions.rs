//! What MCP servers and plugins add to a start and to a step.

use std::path::PathBuf;
use std::{env, fs};

use oda_tests::{Reply, guest, programs, repository};
use serde_json::json;

use crate::mcp_server;
use crate::report::{Table, ms, size};
use crate::rig::{Rig, Scale, cheap_call, median, peak, run, timed, turn};

pub fn mcp(scale: Scale) {
    let table = Table::new(["tools", "request", "start and turn 1", "later turn", "step with a call", "peak memory"]);
    let server = env::current_exe().expect("this executable has a path");
    for tools in [0, 20, 200] {
        let rig = Rig::new();
        let (mut call, mut expected) = (cheap_call(), "1");
        if tools > 0 {
            let (command, arguments) = (json!(server), json!([mcp_server::FLAG, tools.to_string()]));
            rig.config(&format!("mcp_servers.bench = {{ command = {command}, args = {arguments} }}"));
            (call, expected) = (("mcp__bench__tool_19", json!({"query": "all"})), "tool_19 ran");
        }
        let start = |round: usize| {
            let (start, mut sdk) = timed(|| rig.sdk());
            let (first, events) = timed(|| sdk.prompt(&format!("session-{round}"), "Hello."));
            let offered = events.find_last("request/header")["data"]["header"]["tools"].to_string();
            assert_eq!(offered.matches("mcp__bench__tool_").count(), tools);
            start + first
        };
        let first = median((0..scale.many()).map(start));
        let request = rig.model.take_exchanges()[0].bytes;
        let mut sdk = rig.sdk();
        let later = median((0..scale.many()).map(|_| turn(&mut sdk, "Go on.").0));
        let step = rig.repeat(&mut sdk, scale.many(), call, expected);
        table.row([&tools, &size(request), &ms(first), &ms(later), &ms(step), &peak(&sdk)]);
    }
}

pub fn plugins(scale: Scale) {
    let table = Table::new(["plugins", "first run, which compiles them", "later run", "with a call", "peak memory"]);
    let component = fs::read(guest("tool")).expect("the test tool was built");
    for count in [0, 1, scale.pick(50, 2)] {
        let rig = Rig::new();
        for number in 0..count {
            let path = json!(rig.write(rig.outside.join(format!("{number}.wasm")), distinct(&component, number)));
            rig.config(&format!("plugins.probe-{number} = {{ path = {path}, options.name = 'probe_{number}' }}"));
        }
        let once = || run(&mut rig.command(&["run", "Hello."])).0;
        let first = once();
        let later = median((0..scale.many()).map(|_| once()));

        let act = json!({"act": "behave"});
        let calling = (count > 0).then(|| {
            ms(median((0..scale.many()).map(|_| {
                rig.model.script([Reply::call("probe_0", act.clone())]);
                let (time, output) = run(&mut rig.command(&["run", "Hello."]));
                assert_eq!(rig.log(&output.session_id()).tool_results()[0].text, "behaved");
                time
            })))
        });

        let mut sdk = rig.sdk();
        let (_, events) = turn(&mut sdk, "Hello.");
        let served = events.find_last("turn/start")["data"]["plugins"].to_string();
        assert_eq!(served.matches("probe-").count(), count);
        table.row([&count, &ms(first), &ms(later), &calling.unwrap_or_default(), &peak(&sdk)]);
    }
}

pub fn python(scale: Scale) {
    let rig = Rig::new();
    let component = build_the_python_tool(&rig);
    let (adding, _) = run(rig.command(&["plugin", "add", "stats", "--grant", "workspace=read"]).arg(&component));
    let one_off = median((0..scale.few()).map(|_| run(&mut rig.command(&["run", "Hello."])).0));
    rig.write("prices.csv", "price\n1\n2\n6\n");
    let call = ("column_stats", json!({"path": "prices.csv", "column": "price"}));
    let mut sdk = rig.sdk();
    let [first, later] = [1, scale.many()].map(|count| rig.repeat(&mut sdk, count, call.clone(), "mean 3"));

    let bytes = fs::read(component).expect("it was just built").len();
    let table = Table::new(["component", "`oda plugin add`", "`oda run`", "first call", "later calls", "peak memory"]);
    table.row([&size(bytes), &ms(adding), &ms(one_off), &ms(first), &ms(later), &peak(&sdk)]);
}

/// Builds the manual's example.
fn build_the_python_tool(rig: &Rig) -> PathBuf {
    rig.write("app.py", rig.read(repository().join("docs/examples/python/app.py")));
    let mut build = rig.program(programs::componentize_py());
    build.arg("--wit-path").arg(repository().join("wit"));
    run(build.args(["--world", "tool", "componentize", "app", "--output"]).arg(rig.outside.join("stats.wasm")));
    rig.outside.join("stats.wasm")
}

/// The component with an empty custom section added, so that it has its own digest and its own entry in the cache.
fn distinct(component: &[u8], number: usize) -> Vec<u8> {
    const CUSTOM_SECTION_WITH_A_NAME_OF_FOUR_BYTES: [u8; 3] = [0, 5, 4];
    [component, &CUSTOM_SECTION_WITH_A_NAME_OF_FOUR_BYTES, format!("{number:04}").as_bytes()].concat()
}
