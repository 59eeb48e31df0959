//! The invariant checks of Oda's own parts. The name that the component is installed under chooses one.
//!
//! Checks run on every step, so each asks for few kinds, reads only the fields that it judges, and
//! keeps no message text.

mod agent;
mod agent_loop;
mod compaction;
mod fs;
mod jobs;
mod llm;
mod llm_retry;
mod sandbox_policy;
mod session;
mod shell;
mod subagent;
mod system_prompt;
mod terminal;
mod todo;
mod tools;
mod user_approval;

mod shared;

use oda_guest::check::{Check, Joined, Observation};

oda_guest::export_check!(Chosen);

static PARTS: [Entry; 16] = [
    Entry::of::<agent::Agent>("agent"),
    Entry::of::<agent_loop::AgentLoop>("agent-loop"),
    Entry::of::<compaction::Compaction>("compaction"),
    Entry::of::<fs::Fs>("fs"),
    Entry::of::<jobs::Jobs>("jobs"),
    Entry::of::<llm::Llm>("llm"),
    Entry::of::<llm_retry::LlmRetry>("llm-retry"),
    Entry::of::<sandbox_policy::SandboxPolicy>("sandbox-policy"),
    Entry::of::<session::Session>("session"),
    Entry::of::<shell::Shell>("shell"),
    Entry::of::<subagent::Subagent>("subagent"),
    Entry::of::<system_prompt::SystemPrompt>("system-prompt"),
    Entry::of::<terminal::Terminal>("terminal"),
    Entry::of::<todo::Todo>("todo"),
    Entry::of::<tools::Tools>("tools"),
    Entry::of::<user_approval::UserApproval>("user-approval"),
];

/// Nothing, or a finding.
type Verdict = Result<(), String>;

/// The check of one part, for one session.
trait Part: 'static {
    /// What it judges.
    const KINDS: &[&str];

    /// What it needs only in order to judge those, such as whether a turn is open. These start no
    /// instance, and of those that came before the first of `KINDS` it sees only the latest of each.
    const BACKGROUND: &[&str] = &[];

    fn open(joined: Joined<'_>) -> Self;

    fn observe(&mut self, observation: &Observation) -> Verdict;
}

/// The check that the installed name chose.
struct Chosen(Box<dyn FnMut(&Observation) -> Verdict>);

impl Check for Chosen {
    fn install(part: &str) -> Result<Vec<&'static str>, String> {
        let entry = Entry::named(part)?;
        let background = entry.background.iter().map(|kind| &*format!("?{kind}").leak());
        Ok(entry.kinds.iter().copied().chain(background).collect())
    }

    fn open(joined: Joined<'_>) -> Self {
        (Entry::named(joined.part).expect("the part was installed").open)(joined)
    }

    fn observe(&mut self, observation: &Observation) -> Verdict {
        self.0(observation)
    }
}

/// A [`Part`] with its type erased.
struct Entry {
    name: &'static str,
    kinds: &'static [&'static str],
    background: &'static [&'static str],
    open: fn(Joined<'_>) -> Chosen,
}

impl Entry {
    const fn of<P: Part>(name: &'static str) -> Self {
        let open = |joined: Joined<'_>| {
            let mut part = P::open(joined);
            Chosen(Box::new(move |observation| part.observe(observation)))
        };
        Self { name, kinds: P::KINDS, background: P::BACKGROUND, open }
    }

    fn named(part: &str) -> Result<&'static Self, String> {
        PARTS.iter().find(|entry| entry.name == part).ok_or_else(|| {
            let names: Vec<&str> = PARTS.iter().map(|entry| entry.name).collect();
            format!("there is no check for the part {part:?}; the parts are {}", names.join(", "))
        })
    }
}
