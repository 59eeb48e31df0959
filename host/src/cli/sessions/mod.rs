//! `oda sessions`: reading the store. Nothing here locks or changes a session.

mod transcript;

use std::io;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use oda_events::{Failure, code, event::Event, to_json};
use serde_json::{Value, json};

use self::transcript::Transcript;
use super::{
    deploy,
    output::{print, print_table, say},
};
use crate::{
    config::{Config, InvariantSettings},
    serve::console::{self, Screen},
    session::{Listed, Log, Session, Store},
};

/// What to do with the stored sessions.
#[derive(clap::Subcommand)]
pub enum Command {
    /// List the stored sessions, newest first
    List {
        /// Include the sessions of sub-agents
        #[arg(long)]
        all: bool,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Print a session as a transcript
    Show {
        /// As `oda sessions list` gives it
        id: String,
        /// Shorten nothing, and include the system prompt and the rest of the model's context
        #[arg(long)]
        full: bool,
    },
    /// Replay every check over a session's log, and fail on a finding
    Verify {
        /// As `oda sessions list` gives it
        id: String,
    },
}

/// Carries out `command`.
pub async fn run(command: Command, config: &Config) -> Result<()> {
    let store = Store::new(config.sessions.clone());
    match command {
        Command::List { all, json } => list(&store, all, json),
        Command::Show { id, full } => show(&read(&store, &id)?, full),
        Command::Verify { id } => verify(read(&store, &id)?, config).await,
    }
}

/// A session that cannot be read is named on standard error, and hides no other.
fn list(store: &Store, with_subagents: bool, as_json: bool) -> Result<()> {
    let listing = store.list().map_err(plain)?;
    let listing = if with_subagents { listing.with_subagents() } else { listing };
    let sessions: Vec<Listed> =
        listing.filter_map(|listed| listed.inspect_err(|failure| console::diagnostic(&failure.message)).ok()).collect();
    if as_json {
        let object = |Listed { header, title, updated }: Listed| {
            let (id, cwd, parent) = (header.id, header.cwd, header.parent);
            json!({"id": id, "cwd": cwd, "title": title, "updatedAt": updated.to_string(), "parent": parent})
        };
        return say(&to_json(&sessions.into_iter().map(object).collect::<Value>()));
    }
    if sessions.is_empty() {
        console::diagnostic("no sessions are stored");
        return Ok(());
    }
    let now = Timestamp::now();
    let row = |Listed { header, title, updated }: Listed| {
        [header.id, age(now.as_second() - updated.as_second()), title.unwrap_or_else(|| "-".to_owned()), header.cwd]
    };
    print_table(["ID", "UPDATED", "TITLE", "FOLDER"], sessions.into_iter().map(row))
}

fn age(seconds: i64) -> String {
    match seconds / 60 {
        ..1 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

/// Prints all that can be read, and then fails if a line could not.
fn show(log: &Log, is_full: bool) -> Result<()> {
    let mut transcript = Transcript::new(log.header(), Screen::of(&io::stdout()), is_full);
    let mut damage = None;
    for page in log.pages() {
        let page = page.map_err(plain)?;
        for line in page.lines() {
            match serde_json::from_str::<Event>(line) {
                Ok(event) => transcript.add(&event),
                Err(_) => damage = damage.or_else(|| page.events(log).err()),
            }
        }
        transcript.take_lines().map_or(Ok(()), |lines| print(&lines))?;
    }
    transcript.finish();
    transcript.take_lines().map_or(Ok(()), |lines| print(&lines))?;
    damage.map_or(Ok(()), |failure| Err(plain(failure)))
}

/// Every check takes part, also those that the configuration leaves out of live sessions.
async fn verify(log: Log, config: &Config) -> Result<()> {
    let deployment = deploy(config).await?;
    let mut events: u64 = 0;
    let plugins = deployment.registry().snapshot();
    let session = Session::replay(log, &plugins, &InvariantSettings::default(), |_| events += 1).await;
    let session =
        session.map_err(|failure| if failure.code == code::INVARIANT { failure.into() } else { plain(failure) })?;
    print(&format!("{}: no findings in {events} events", session.id()))
}

fn read(store: &Store, id: &str) -> Result<Log> {
    id.parse().and_then(|id| store.read(&id)).map_err(|failure| match failure.code.as_str() {
        code::SESSION_NOT_FOUND => anyhow!("{}; `oda sessions list` shows those that do", failure.message),
        _ => plain(failure),
    })
}

/// The message alone, where the code would tell a person nothing.
fn plain(failure: Failure) -> anyhow::Error {
    anyhow!(failure.message)
}
