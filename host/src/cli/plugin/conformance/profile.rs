//! The suite of the `profile` world: a usable manifest, well-formed commands, and an exit when one is due.

use std::collections::{HashSet, VecDeque};

use anyhow::{Context, Result, ensure};
use oda_events::{
    Failure, code,
    command::Envelope,
    event::Event,
    profile::{Manifest, Notice, Start},
    to_json,
};

use super::{Report, SOUND_LOG, Subject};
use crate::{
    config::Layers,
    plugin::{
        Plugin,
        profile::{self, Action, Input, Profile},
    },
};

/// A profile that sends this many commands although each is refused will never stop.
const MAX_COMMANDS: usize = 1000;

const BAD_FRAMES: [&[u8]; 7] = [b"", b"{", b"null", b"[]", b"{\"id\":{},\"method\":7}", b"\xff\xfe\x00", b"\x1b[2J"];

pub(super) async fn run(subject: &Subject, layers: &Layers, report: &mut Report) -> Result<()> {
    let plugin = &*subject.plugin;
    ensure!(subject.fixtures.is_none() || plugin.component().has_check(), "a profile takes no fixtures");
    let profile = Profile::new(plugin).await?;
    let manifest = profile.manifest();
    let defaults = layers.resolve_for_profile(&manifest.defaults, plugin.terms().grants.max_mode);

    report.case("describes itself and its options", describes_itself(manifest));
    report.case("has defaults that a profile may set", defaults.map(drop));
    report.case("acts once it has started", acts(plugin).await);
    report.case("exits when its client has gone", exits_after(plugin, vec![notice(&Notice::Disconnected)]).await);
    report.case("exits on a signal", exits_after(plugin, vec![signal()]).await);

    let mut frames: Vec<Input> = BAD_FRAMES.iter().map(|frame| Input::Frame(frame.to_vec())).collect();
    frames.extend([notice(&Notice::FrameTooLong { limit: 1 << 20 }), signal()]);
    report.case("survives malformed frames", exits_after(plugin, frames).await);
    report.case("ignores unknown notices, events and updates", exits_after(plugin, unknown_inputs()?).await);
    report.case("takes a refused command line", takes_a_refusal(plugin).await);
    Ok(())
}

fn describes_itself(manifest: &Manifest) -> Result<()> {
    ensure!(manifest.about.lines().count() == 1, "its `about` must be one line");
    let mut names = HashSet::new();
    for option in &manifest.options {
        let name = &option.name;
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        ensure!(is_plain && !name.is_empty() && !name.starts_with('-'), "{name:?} is no name for an option");
        ensure!(names.insert(name), "it has the option --{name} twice");
        ensure!(!option.file || option.value.is_some(), "--{name} names a file, so it needs a value");
    }
    Ok(())
}

async fn acts(plugin: &Plugin) -> Result<()> {
    let mut host = Host::start(plugin).await?;
    host.refuse_commands().await?;
    ensure!(host.is_reading || host.has_exited, "with every command refused, it neither reads its input nor exits");
    Ok(())
}

/// The inputs come while the profile's first commands are still unanswered.
async fn exits_after(plugin: &Plugin, inputs: Vec<Input>) -> Result<()> {
    let mut host = Host::start(plugin).await?;
    for input in inputs {
        if host.is_reading || !matches!(input, Input::Frame(_)) {
            host.give(input).await?;
        }
    }
    host.refuse_commands().await?;
    ensure!(host.has_exited, "it did not exit");
    Ok(())
}

async fn takes_a_refusal(plugin: &Plugin) -> Result<()> {
    let failure = Failure::new(code::INVALID_ARGUMENT, "unexpected argument '--nonsense'");
    let mut host = Host::new(plugin).await?;
    host.give(notice(&Notice::Refused { arguments: vec!["--nonsense".to_owned()], failure })).await?;
    ensure!(host.unanswered.is_empty(), "it sent a command, which nothing is left to answer");
    Ok(())
}

/// What a later Oda might send, then the log of a session that the profile never opened, then a signal.
fn unknown_inputs() -> Result<Vec<Input>> {
    let about = |kind: &str, body: &str| profile::Report {
        session: "stranger".to_owned(),
        kind: kind.to_owned(),
        body: body.to_owned(),
    };
    let mut inputs = vec![
        Input::Notice(r#"{"kind":"later-notice","laterField":true}"#.to_owned()),
        Input::Event(about("later/event", r#"{"type":"later/event","seq":0,"time":0,"data":{}}"#)),
        Input::Update(about("later/update", "{}")),
    ];
    for line in SOUND_LOG.lines() {
        inputs.push(Input::Event(about(&serde_json::from_str::<Event<'_>>(line)?.kind, line)));
    }
    inputs.push(signal());
    Ok(inputs)
}

fn notice(notice: &Notice) -> Input {
    Input::Notice(to_json(notice))
}

fn signal() -> Input {
    notice(&Notice::Signal { name: "SIGTERM".to_owned() })
}

/// A host that carries nothing out.
struct Host {
    profile: Profile,
    unanswered: VecDeque<u64>,
    is_reading: bool,
    has_exited: bool,
}

impl Host {
    async fn new(plugin: &Plugin) -> Result<Self> {
        Ok(Self {
            profile: Profile::new(plugin).await?,
            unanswered: VecDeque::new(),
            is_reading: false,
            has_exited: false,
        })
    }

    async fn start(plugin: &Plugin) -> Result<Self> {
        let mut host = Self::new(plugin).await?;
        let start = Start {
            profile: plugin.name().to_string(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            cwd: "/project".to_owned(),
            words: host.profile.manifest().words.iter().map(|_| "hello".to_owned()).collect(),
            settings: plugin.terms().options.clone(),
            ..Start::default()
        };
        host.give(notice(&Notice::Started(Box::new(start)))).await?;
        Ok(host)
    }

    async fn give(&mut self, input: Input) -> Result<()> {
        if self.has_exited {
            return Ok(());
        }
        for action in self.profile.handle(&[input]).await? {
            match action {
                Action::Read(_) => self.is_reading = true,
                Action::Exit(_) => self.has_exited = true,
                Action::Command((ticket, json)) => {
                    serde_json::from_str::<Envelope>(&json)
                        .with_context(|| format!("its command {json} is malformed"))?;
                    ensure!(!self.unanswered.contains(&ticket), "it uses the ticket {ticket} for two commands at once");
                    self.unanswered.push_back(ticket);
                }
                Action::Write(_) | Action::Show(_) => {}
            }
        }
        Ok(())
    }

    async fn refuse_commands(&mut self) -> Result<()> {
        let failure = to_json(&Failure::new(code::UNSUPPORTED, "this host carries out no command"));
        for _ in 0..MAX_COMMANDS {
            let Some(ticket) = self.unanswered.pop_front() else { return Ok(()) };
            self.give(Input::Reply((ticket, Err(failure.clone())))).await?;
        }
        anyhow::bail!("it goes on sending commands, although {MAX_COMMANDS} were refused")
    }
}
