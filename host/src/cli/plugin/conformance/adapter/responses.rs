//! What an adapter must make of responses, however they arrive.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use oda_events::{code, to_json};

use super::{
    fixtures::Fixture,
    probe::{Decoded, Probe},
};
use crate::plugin::Plugin;

/// Trying every place takes time in the square of a fixture's length, so a long one is tried at about this many.
const MAX_PLACES: usize = 4096;

const STATUS_CODES: [(u16, &str); 10] = [
    (400, code::INVALID_REQUEST),
    (401, code::AUTH),
    (402, code::QUOTA),
    (403, code::AUTH),
    (404, "HTTP_404"),
    (408, code::TIMEOUT),
    (413, code::CONTEXT_WINDOW_EXCEEDED),
    (429, code::RATE_LIMIT),
    (500, code::SERVER),
    (503, code::SERVER),
];

/// What proxies and broken servers send.
const OTHER_BODIES: [&[u8]; 4] = [b"", b"<html><body>No</body></html>", b"[null]", b"\xff\xfe\0data: \xc3\n\n"];

pub(super) async fn classifies_statuses(plugin: &Plugin) -> Result<()> {
    let mut probe = Probe::waiting(plugin).await?;
    for (status, code) in STATUS_CODES {
        for body in OTHER_BODIES {
            let decoded = probe.decode(status, [body]).await?;
            let is_right = matches!(&decoded, Decoded::Failed(failure) if failure.code == code);
            ensure!(is_right, "HTTP {status} should be the failure {code}, but it gives {decoded}");
        }
    }
    Ok(())
}

pub(super) async fn refuses_other_bodies(plugin: &Plugin) -> Result<()> {
    let mut probe = Probe::waiting(plugin).await?;
    for body in OTHER_BODIES {
        let decoded = probe.decode(200, [body]).await?;
        ensure!(matches!(decoded, Decoded::Failed(_)), "the body \"{}\" gives {decoded}", body.escape_ascii());
    }
    Ok(())
}

pub(super) async fn whole(plugin: &Plugin, fixture: &Fixture) -> Result<()> {
    let (_, decoded) = baseline(plugin, fixture).await?;
    let expected = &fixture.expected;
    match (&decoded, &expected.content) {
        (Decoded::Finished { content, cut_off, usage, .. }, Some(wanted)) => {
            ensure!(content == wanted, "it gives {decoded} in place of {}", to_json(wanted));
            ensure!(*cut_off == expected.cut_off, "it says that `cutOff` is {cut_off}");
            let usage = serde_json::to_value(usage)?;
            for (name, count) in &expected.usage {
                ensure!(usage[name] == *count, "it gives {name} as {} in place of {count}", usage[name]);
            }
        }
        (Decoded::Failed(failure), None) if expected.failure.as_ref() == Some(&failure.code) => {
            ensure!(failure.message.contains(&expected.message), "{decoded} does not say {:?}", expected.message);
        }
        (_, Some(wanted)) => bail!("it gives {decoded} in place of {}", to_json(wanted)),
        (_, None) => {
            bail!("it gives {decoded} in place of the failure {}", expected.failure.as_deref().unwrap_or_default())
        }
    }
    Ok(())
}

pub(super) async fn split(plugin: &Plugin, fixture: &Fixture) -> Result<()> {
    let (mut probe, whole) = baseline(plugin, fixture).await?;
    let (status, body) = (fixture.status(), &fixture.body);
    let same = |decoded: Result<Decoded>| {
        let decoded = decoded?;
        ensure!(decoded == whole, "it gives {decoded:?}, but in one read {whole:?}");
        Ok(())
    };
    probe.abandon(status, [&body[..body.len() / 2]]).await?;
    same(probe.decode(status, [&**body]).await).context("after an attempt that was dropped halfway")?;
    same(probe.decode(status, body.chunks(1)).await).context("a byte at a time")?;
    for place in places(body) {
        let reads = [&body[..place], &body[place..]];
        same(probe.decode(status, reads).await).with_context(|| format!("split after byte {place}"))?;
    }
    Ok(())
}

/// A part of a reply is a failure that is retried, unless only what follows the end marker is missing.
pub(super) async fn cut_short(plugin: &Plugin, fixture: &Fixture) -> Result<()> {
    let (mut probe, whole) = baseline(plugin, fixture).await?;
    for place in places(&fixture.body) {
        let context = || format!("cut after byte {place}");
        let decoded = probe.decode(fixture.status(), [&fixture.body[..place]]).await.with_context(context)?;
        let is_right = match (&decoded, &whole) {
            (Decoded::Failed(_), Decoded::Failed(_)) => true,
            (Decoded::Failed(failure), Decoded::Finished { .. }) => failure.is_passing(),
            (Decoded::Finished { .. }, Decoded::Failed(_)) => false,
            (
                Decoded::Finished { content, cut_off, .. },
                Decoded::Finished { content: all, cut_off: was_cut_off, .. },
            ) => content == all && cut_off == was_cut_off,
        };
        ensure!(is_right, "{}, it gives {decoded} in place of a failure that is retried", context());
    }
    Ok(())
}

pub(super) async fn as_error(plugin: &Plugin, fixture: &Fixture) -> Result<()> {
    let mut probe = Probe::waiting(plugin).await?;
    for status in [400, 429, 500] {
        let decoded = probe.decode(status, [&*fixture.body]).await?;
        ensure!(matches!(decoded, Decoded::Failed(_)), "under HTTP {status} it gives {decoded}");
    }
    Ok(())
}

async fn baseline(plugin: &Plugin, fixture: &Fixture) -> Result<(Probe, Decoded)> {
    let mut probe = Probe::waiting(plugin).await?;
    let decoded = probe.decode(fixture.status(), [&*fixture.body]).await?;
    Ok((probe, decoded))
}

fn places(body: &[u8]) -> impl Iterator<Item = usize> + use<> {
    (1..body.len()).step_by(body.len().div_ceil(MAX_PLACES).max(1))
}

impl fmt::Display for Decoded {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finished { content, .. } => write!(formatter, "the reply {}", to_json(content)),
            Self::Failed(failure) => write!(formatter, "the failure {failure}"),
        }
    }
}
