//! The options and the help of `oda run`.

use oda_guest::events::profile::{Argument, Manifest};

pub const JSON: &str = "json";
pub const SESSION_ID: &str = "session-id";
pub const MAX_STEPS: &str = "max-steps";
pub const MAX_TIME: &str = "max-time";
pub const MAX_TOTAL_TOKENS: &str = "max-total-tokens";
pub const OUTPUT_SCHEMA: &str = "output-schema";

const HELP: &str = r#"The answer goes to standard output, and everything else to standard error.
The exit code is 0 if there is an answer, and 1 if there is none.

Examples:
  oda run "explain the failing test"
  oda run --model script/tour "show me around"     # needs no key
  oda run --mode read-only < review.md
  oda run --session-id session-1f0c "now fix it"
  oda run --json --max-steps 20 --max-time 300 "update the changelog"
  oda run --output-schema verdict.json "is this branch safe to merge?""#;

pub fn manifest() -> Manifest {
    Manifest {
        about: "Answer one task, then exit".to_owned(),
        help: HELP.to_owned(),
        options: vec![
            argument(JSON, None, "Print events as JSON lines, in place of the answer"),
            argument(SESSION_ID, Some("ID"), "Continue a stored session"),
            argument(MAX_STEPS, Some("N"), "Fail rather than call the model more than N times"),
            argument(MAX_TIME, Some("SECONDS"), "Fail after this long, even during a call or a command"),
            argument(MAX_TOTAL_TOKENS, Some("N"), "Call the model no more once N tokens are spent"),
            Argument {
                file: true,
                ..argument(OUTPUT_SCHEMA, Some("FILE"), "Require an answer in JSON that fits this JSON Schema")
            },
        ],
        words: Some(argument("task", Some("TASK"), "What to do. Without words, or with -, it is read from stdin")),
        ..Manifest::default()
    }
}

fn argument(name: &str, value: Option<&str>, help: &str) -> Argument {
    Argument { name: name.to_owned(), value: value.map(str::to_owned), file: false, help: help.to_owned() }
}
