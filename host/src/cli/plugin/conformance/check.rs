//! The suite of the `check` world: silence about a sound session, however the check comes to see it.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{
    Map, Value,
    value::{RawValue, to_raw_value},
};

use super::{Report, SOUND_LOG, Subject};
use crate::plugin::{
    Plugin,
    check::{Observation, Verdict},
};

/// The id of the session that fixtures describe.
const SESSION: &str = "fixture";

/// Observations, of which the last must give `finding`, or all must pass.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Fixture {
    #[serde(default)]
    joined_at: u64,
    observations: Vec<Shown>,
    /// A part of the expected finding.
    finding: Option<String>,
}

/// An observation, spelt as a line of a log is, with the live state beside it.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    #[serde(rename = "type")]
    kind: String,
    seq: Option<u64>,
    data: Box<RawValue>,
    surface_op: Option<Box<RawValue>>,
    live: Option<Box<RawValue>>,
}

pub(super) async fn run(subject: &Subject, report: &mut Report) -> Result<()> {
    let fixtures = subject.json_fixtures::<Fixture>()?;
    let plugin = &*subject.plugin;
    let log: Vec<Shown> = SOUND_LOG.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;

    report.case("finds nothing in a sound session", accepts(plugin, 0, &log).await);
    report.case("ignores unknown events and fields", accepts(plugin, 0, &from_a_later_version(&log)?).await);
    report.case("keeps sessions apart", keeps_sessions_apart(plugin, &log).await);
    report.case("starts afresh when a session is opened again", starts_afresh(plugin, &log).await);
    report.case("does not judge what came before it joined", joins_anywhere(plugin, &log).await);
    report.case("survives malformed events", survives_malformed_events(plugin, &log).await);
    for (name, fixture) in fixtures {
        report.case(name, meets(plugin, &fixture).await);
    }
    Ok(())
}

async fn accepts(plugin: &Plugin, joined_at: u64, observations: &[Shown]) -> Result<()> {
    plugin.open_check(SESSION, joined_at).await?;
    expect_silence(plugin, SESSION, observations).await
}

async fn keeps_sessions_apart(plugin: &Plugin, log: &[Shown]) -> Result<()> {
    let sessions = ["one", "another"];
    for session in sessions {
        plugin.open_check(session, 0).await?;
    }
    for event in log.chunks(1) {
        for session in sessions {
            expect_silence(plugin, session, event).await?;
        }
    }
    Ok(())
}

async fn starts_afresh(plugin: &Plugin, log: &[Shown]) -> Result<()> {
    accepts(plugin, 0, &log[..log.len() / 2]).await?;
    plugin.close_check(SESSION).await;
    accepts(plugin, 0, log).await
}

async fn joins_anywhere(plugin: &Plugin, log: &[Shown]) -> Result<()> {
    for at in 1..log.len() {
        accepts(plugin, at as u64, &log[at..]).await.with_context(|| format!("having joined at seq {at}"))?;
    }
    Ok(())
}

/// A finding is a fine answer to nonsense, and so is none. A trap says less, and takes every session's state.
async fn survives_malformed_events(plugin: &Plugin, log: &[Shown]) -> Result<()> {
    for (at, event) in log.iter().enumerate() {
        accepts(plugin, 0, &log[..at]).await?;
        let malformed = Shown { data: RawValue::from_string("{}".to_owned())?, ..event.clone() };
        show(plugin, SESSION, &[malformed]).await.with_context(|| format!("on an empty {}", event.kind))?;
    }
    Ok(())
}

async fn meets(plugin: &Plugin, fixture: &Fixture) -> Result<()> {
    let Fixture { joined_at, observations, finding } = fixture;
    let Some(expected) = finding else { return accepts(plugin, *joined_at, observations).await };
    let (sound, last) = observations.split_at(observations.len().saturating_sub(1));
    accepts(plugin, *joined_at, sound).await.context("before the last observation")?;
    let found = show(plugin, SESSION, last).await?.with_context(|| format!("it found nothing, not {expected:?}"))?;
    ensure!(found.contains(expected), "it found {found:?}, not {expected:?}");
    Ok(())
}

async fn expect_silence(plugin: &Plugin, session: &str, observations: &[Shown]) -> Result<()> {
    show(plugin, session, observations).await?.map_or(Ok(()), |finding| bail!("it found: {finding}"))
}

/// Shows the check those of `observations` that it asked for, and returns its finding.
async fn show(plugin: &Plugin, session: &str, observations: &[Shown]) -> Result<Option<String>> {
    let wanted = observations.iter().filter(|shown| plugin.interest(&shown.kind, shown.seq.is_some()).is_some());
    let wanted: Vec<Observation<'_>> = wanted.map(Shown::as_observation).collect();
    match plugin.observe(session, &wanted).await? {
        Verdict::Confirmed => Ok(None),
        Verdict::Finding(finding) => Ok(Some(finding)),
        Verdict::NotOpen => bail!("it lost the session"),
    }
}

/// `log`, with a new field in every event, and a new kind of event at its end.
fn from_a_later_version(log: &[Shown]) -> Result<Vec<Shown>> {
    let mut later = log.to_vec();
    let data = RawValue::from_string("{}".to_owned())?;
    later.push(Shown {
        kind: "later/event".to_owned(),
        seq: Some(log.len() as u64),
        data,
        surface_op: None,
        live: None,
    });
    for event in &mut later {
        let mut data: Map<String, Value> = serde_json::from_str(event.data.get())?;
        data.insert("laterField".to_owned(), true.into());
        event.data = to_raw_value(&data)?;
    }
    Ok(later)
}

impl Shown {
    fn as_observation(&self) -> Observation<'_> {
        Observation {
            kind: &self.kind,
            seq: self.seq,
            data: self.data.get(),
            surface_op: self.surface_op.as_deref().map(RawValue::get),
            live: self.live.as_deref().map(RawValue::get),
        }
    }
}
