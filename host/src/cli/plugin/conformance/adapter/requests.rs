//! What an adapter's requests must hold, whatever their format. The texts are plain words, which no encoding changes.

use anyhow::{Result, bail, ensure};
use oda_events::{Block, Message, Role, ToolCall};

use super::{
    fixtures::Fixture,
    probe::{Decoded, Probe, SYSTEM_PROMPT, TOOL_DESCRIPTION, exchange, prompt},
};
use crate::plugin::Plugin;

pub(super) async fn always_plans(plugin: &Plugin) -> Result<()> {
    let (mut probe, history) = (Probe::new(plugin).await?, conversation());
    for step in steps(&history).chain([compacted().as_slice()]) {
        probe.prepare(step).await?;
    }
    Ok(())
}

pub(super) async fn holds_everything(plugin: &Plugin) -> Result<()> {
    let body = Probe::new(plugin).await?.request(&conversation()).await?.body;
    let texts = [
        "first-prompt",
        "first-command",
        "second-command",
        "result-of-a",
        "result-of-b",
        "first-answer",
        "second-prompt",
    ];
    for text in [SYSTEM_PROMPT, TOOL_DESCRIPTION].into_iter().chain(texts) {
        ensure!(body.contains(text), "its request lacks {text:?}");
    }
    Ok(())
}

/// Otherwise a provider's cache misses after every restart.
pub(super) async fn grows(plugin: &Plugin) -> Result<()> {
    let (mut probe, history) = (Probe::new(plugin).await?, conversation());
    for step in steps(&history) {
        matches_a_new_instance(plugin, &mut probe, step).await?;
    }
    Ok(())
}

pub(super) async fn forgets(plugin: &Plugin) -> Result<()> {
    let mut trimmed = conversation();
    trimmed[3].content = vec![Block::text("trimmed-result")];
    let mut probe = Probe::new(plugin).await?;
    probe.request(&conversation()).await?;
    matches_a_new_instance(plugin, &mut probe, &trimmed).await?;
    matches_a_new_instance(plugin, &mut probe, &compacted()).await
}

pub(super) async fn mends_arguments(plugin: &Plugin) -> Result<()> {
    let broken = ToolCall { id: "a".into(), name: "bash".into(), arguments: r#"{"command":"half-a-comm"#.into() };
    let history = [vec![prompt("first-prompt")], exchange("broken", vec![Block::ToolCall(broken)], None)].concat();
    let body = Probe::new(plugin).await?.request(&history).await?.body;
    ensure!(!body.contains("half-a-comm"), "its request repeats arguments that are not JSON; send {{}} for them");
    Ok(())
}

/// A new instance gets the reply, as after a restart.
pub(super) async fn replays(plugin: &Plugin, fixture: &Fixture) -> Result<()> {
    let decoded = Probe::waiting(plugin).await?.decode(fixture.status(), [&*fixture.body]).await?;
    let Decoded::Finished { content, replay, .. } = decoded else { bail!("it fails the second time") };
    let history =
        [vec![prompt("first-prompt")], exchange("reply", content, replay), vec![prompt("second-prompt")]].concat();
    let own = Probe::new(plugin).await?.request(&history).await?.body;
    let other = Probe::for_model(plugin, "other-model").await?.request(&history).await?.body;
    for text in &fixture.expected.replayed {
        ensure!(own.contains(text), "the model that made {text:?} does not get it back");
        ensure!(!other.contains(text), "another model is sent {text:?}");
    }
    Ok(())
}

async fn matches_a_new_instance(plugin: &Plugin, probe: &mut Probe, history: &[Message]) -> Result<()> {
    let (sent, expected) = (probe.request(history).await?, Probe::new(plugin).await?.request(history).await?);
    ensure!(sent == expected, "it sends {} where a new instance sends {}", sent.body, expected.body);
    Ok(())
}

fn conversation() -> Vec<Message> {
    let call = |id: &str, command: &str| {
        let arguments = format!(r#"{{"command":"{command}"}}"#);
        Block::ToolCall(ToolCall { id: id.to_owned(), name: "bash".to_owned(), arguments })
    };
    [
        vec![prompt("first-prompt")],
        exchange("calls", vec![call("a", "first-command"), call("b", "second-command")], None),
        exchange("answer", vec![Block::text("first-answer")], None),
        vec![prompt("second-prompt")],
    ]
    .concat()
}

fn compacted() -> Vec<Message> {
    vec![prompt("summary"), prompt("second-prompt")]
}

/// `history` as it stood before each reply.
fn steps(history: &[Message]) -> impl Iterator<Item = &[Message]> {
    let is_step = |end: &usize| history.get(*end).is_none_or(|next| next.role == Role::Assistant);
    (1..=history.len()).filter(is_step).map(|end| &history[..end])
}
