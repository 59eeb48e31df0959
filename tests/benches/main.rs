//! Oda's benchmarks, which `tests/bench` runs.
//!
//! Each drives the real binary with its default settings, against a mock model that takes no time, and checks that
//! the work was done. Where growth matters there are two sizes, one ten times the other.

mod adapters;
mod agent;
mod commands;
mod density;
mod extensions;
mod files;
mod mcp_server;
mod report;
mod rig;
mod sessions;
mod typescript;

use std::process::ExitCode;
use std::{env, panic};

use rig::Scale;

/// A name, what the table shows, and the function that prints it.
type Benchmark = (&'static str, &'static str, fn(Scale));

const BENCHMARKS: &[Benchmark] = &[
    ("adapters/stream", "One reply of many small events, streamed to an SDK client.", adapters::stream),
    ("adapters/history", "Oda's share of a step, and a whole turn, by the size of the history.", adapters::history),
    ("files/tree", "One call of each file tool in a large tree.", files::tree),
    ("files/large", "One call of each file tool on a large file.", files::large),
    ("commands/confinement", "A step that runs `echo`, in each access mode.", commands::confinement),
    ("commands/shell", "The persistent shell.", commands::shell),
    ("commands/terminal", "How soon a terminal's waits settle.", commands::terminal),
    ("commands/output", "A step whose command prints lines as fast as it can.", commands::output),
    ("agent/prompt", "A turn with a large prompt.", agent::prompt),
    ("agent/compaction", "The turn that compacts a full window, beside the turn before it.", agent::compaction),
    ("agent/checks", "A turn with one tool call, with the checks on and off.", agent::checks),
    ("agent/subagents", "A run whose sub-agents each run one command.", agent::subagents),
    ("sessions/list", "Listing the stored sessions.", sessions::list),
    ("sessions/load", "Using a long stored session, each time in a new process.", sessions::load),
    ("extensions/mcp", "A session with one MCP server on stdio.", extensions::mcp),
    ("extensions/plugins", "`oda run` with tool plugins that are in the cache.", extensions::plugins),
    ("extensions/python", "The manual's tool plugin in Python.", extensions::python),
    ("typescript/client", "The TypeScript client.", typescript::client),
    ("density/processes", "Many `sdk-minimal` processes at once, each running its commands.", density::processes),
    ("density/idle", "How often Oda and its children wake while there is nothing to do.", density::idle),
];

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let arguments: Vec<String> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [flag, tools] = arguments.as_slice()
        && flag == mcp_server::FLAG
    {
        mcp_server::serve(tools.parse().expect("a number of tools"));
        return ExitCode::SUCCESS;
    }

    let (quick, filters): (Vec<&String>, Vec<&String>) = arguments.iter().partition(|argument| *argument == "--quick");
    let scale = if quick.is_empty() { Scale::Full } else { Scale::Quick };
    let is_chosen = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter.as_str()));
    let chosen: Vec<&Benchmark> = BENCHMARKS.iter().filter(|(name, ..)| is_chosen(name)).collect();
    if chosen.is_empty() {
        let names: Vec<&str> = BENCHMARKS.iter().map(|(name, ..)| *name).collect();
        eprintln!("usage: tests/bench [--quick] [FILTER]\nThe benchmarks are:\n  {}", names.join("\n  "));
        return ExitCode::FAILURE;
    }

    let mut exit = ExitCode::SUCCESS;
    for (name, caption, run) in chosen {
        println!("### {name}\n\n{caption}\n");
        if panic::catch_unwind(|| run(scale)).is_err() {
            println!("\n**{name} failed.**");
            exit = ExitCode::FAILURE;
        }
        println!();
    }
    exit
}
