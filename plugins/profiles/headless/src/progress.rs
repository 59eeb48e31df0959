//! The events and updates that a run cares about. No other is parsed.

use oda_guest::{
    events::{
        event::{
            AssistantAttempt, AssistantMessage, CompactionStart, CompactionSummary, InboxSpliced, Retry, StepEnd,
            StepStart, ToolCalled, ToolResult, TurnEnd, TurnStart,
        },
        update::{Delta, StatusChanged},
    },
    profile::Report,
};

/// Something that happened in the run's session, or in a sub-agent's.
pub enum Progress {
    Spliced(InboxSpliced),
    TurnStart(TurnStart),
    StepStart(StepStart),
    Delta(Delta),
    Message(AssistantMessage),
    Attempt(AssistantAttempt),
    Retry(Retry),
    Call(ToolCalled),
    Result(ToolResult),
    Compacting,
    Compacted(CompactionSummary),
    StepEnd(StepEnd),
    TurnEnd(TurnEnd),
    Status(StatusChanged),
}

impl Progress {
    pub fn of_event(report: &Report) -> Option<Self> {
        None.or_else(|| report.event().map(Self::Spliced))
            .or_else(|| report.event().map(Self::TurnStart))
            .or_else(|| report.event().map(Self::StepStart))
            .or_else(|| report.event().map(Self::Message))
            .or_else(|| report.event().map(Self::Attempt))
            .or_else(|| report.event().map(Self::Retry))
            .or_else(|| report.event().map(Self::Call))
            .or_else(|| report.event().map(Self::Result))
            .or_else(|| report.event().map(|CompactionStart { .. }| Self::Compacting))
            .or_else(|| report.event().map(Self::Compacted))
            .or_else(|| report.event().map(Self::StepEnd))
            .or_else(|| report.event().map(Self::TurnEnd))
    }

    pub fn of_update(report: &Report) -> Option<Self> {
        report.update().map(Self::Delta).or_else(|| report.update().map(Self::Status))
    }
}
