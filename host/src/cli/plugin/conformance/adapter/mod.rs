//! The `adapter` world: its requests, its reading of failures, and recorded responses in every way they can arrive.

mod fixtures;
mod probe;
mod requests;
mod responses;

use anyhow::Result;

use self::probe::{Planned, Probe};
use super::{Report, Subject, say};

pub(super) async fn run(subject: &Subject, report: &mut Report) -> Result<()> {
    let own = fixtures::own(subject)?;
    let plugin = &subject.plugin;
    let first = async { Probe::new(plugin).await?.prepare(&[probe::prompt("first-prompt")]).await };
    let (sent, outcome) = match first.await {
        Ok(Planned::Request(sent)) => (Some(sent), Ok(())),
        Ok(Planned::Answer) => (None, Ok(())),
        Err(error) => (None, Err(error)),
    };
    let can_plan = outcome.is_ok();
    report.case("takes its settings and plans a reply", outcome);
    if !can_plan {
        return Ok(());
    }
    let Some(sent) = sent else {
        report.case("answers at every step of a conversation", requests::always_plans(plugin).await);
        return Ok(());
    };

    report.case("sends the whole conversation", requests::holds_everything(plugin).await);
    report.case("sends the same body step by step as at once", requests::grows(plugin).await);
    report.case("forgets the messages that a compaction replaces", requests::forgets(plugin).await);
    report.case("sends no broken arguments", requests::mends_arguments(plugin).await);
    report.case("classifies error statuses", responses::classifies_statuses(plugin).await);
    report.case("takes no empty or foreign body for a reply", responses::refuses_other_bodies(plugin).await);

    let fixtures = if own.is_empty() { fixtures::built_in(&sent)? } else { own };
    if fixtures.is_empty() {
        say("note    no stream was tested, because the format is new; record some and pass --fixtures DIR")?;
    }
    for fixture in &fixtures {
        let name = &fixture.name;
        let whole = responses::whole(plugin, fixture).await;
        let is_read = whole.is_ok();
        report.case(format_args!("{name}, whole"), whole);
        if !is_read {
            continue;
        }
        report.case(format_args!("{name}, split anywhere"), responses::split(plugin, fixture).await);
        report.case(format_args!("{name}, cut short"), responses::cut_short(plugin, fixture).await);
        if fixture.expected.failure.is_none() {
            report.case(format_args!("{name}, under an error status"), responses::as_error(plugin, fixture).await);
            report.case(format_args!("{name}, sent back"), requests::replays(plugin, fixture).await);
        }
    }
    Ok(())
}
