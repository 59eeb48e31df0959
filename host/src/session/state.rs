//! What a log says, folded event by event. A live session and a stored one take the same fold.

use std::collections::HashSet;

use oda_events::{
    Digest, Kind, Mode, Role, Source, Usage,
    event::{
        ApprovalAsked, ApprovalDecided, AssistantMessage, CompactionEnd, CompactionStart, Event, InboxSpliced,
        JobRegistered, JobSettled, RequestContext, RequestHeader, Route, SandboxMode, SessionTitle, StepEnd, StepStart,
        SurfaceOp, SystemMessage, ToolCalled, TurnEnd, TurnStart, UserMessage,
    },
    observation::{LiveCalls, LiveInbox, LiveMode, LivePosition, LiveQuestions},
    source, to_json,
};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Entry, History, children::Children};

/// The state of a session.
#[derive(Debug, Default)]
pub struct State {
    /// The seq of the next event.
    pub next_seq: u64,
    /// The number of the latest turn.
    pub turns: u32,
    /// The open turn.
    pub turn: Option<u32>,
    /// The seq of the latest `turn/start`.
    pub turn_start: u64,
    /// The open step.
    pub step: Option<u32>,
    /// The access mode; none before the first event.
    pub mode: Option<Mode>,
    /// The messages that wait for a turn or a step.
    pub inbox: Vec<Waiting>,
    /// Those that the open turn has taken, and that are not yet in the history.
    pub claimed: Vec<Waiting>,
    /// The seq of the system prompt, and the digest of its text.
    pub system: Option<(u64, Digest)>,
    /// The other messages.
    pub history: History,
    /// What Oda has told the model about its surroundings, as far as the history still holds it.
    pub briefings: Vec<(u64, Source)>,
    /// The route of the latest request, and the digest of its tools.
    pub header: Option<(Route, Digest)>,
    /// The window of the latest request.
    pub context: Option<RequestContext>,
    /// The provider's latest count of the tokens in the window, and the history's estimate at that
    /// moment. Anything but an append makes it void.
    pub measured: Option<(u64, u64)>,
    /// Whether the session has a title.
    pub has_title: bool,
    /// The calls of the latest reply that have no result.
    pub calls: Vec<OpenCall>,
    /// The digest of each call id so far.
    pub call_ids: HashSet<Digest>,
    /// The approvals that wait for a decision.
    pub questions: Vec<String>,
    /// The open compaction.
    pub compaction: Option<String>,
    /// The jobs that have not settled.
    pub jobs: Vec<JobRegistered>,
    /// The sub-agents that owe a report.
    pub children: Children,
}

/// A message in the inbox.
#[derive(Clone, Debug)]
pub struct Waiting {
    /// The message's id.
    pub id: String,
    /// Whether it is news of a job or a sub-agent, which joins a running turn, and not a prompt.
    pub is_news: bool,
    /// The message.
    pub json: Box<RawValue>,
}

/// A tool call without a result.
#[derive(Clone, Debug)]
pub struct OpenCall {
    /// The call's id.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// Its `tool/call` event, once it has been taken up.
    pub seq: Option<u64>,
}

/// The few fields of any payload that the fold needs. The rest stays unparsed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields<'a> {
    turn: Option<u32>,
    step: Option<u32>,
    id: Option<String>,
    call_id: Option<String>,
    job_id: Option<String>,
    compaction_id: Option<String>,
    usage: Option<Usage>,
    meta: Option<Meta>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Meta {
    agent: Option<String>,
}

/// Likewise for a message.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outline<'a> {
    id: String,
    role: Role,
    tool_call_id: Option<String>,
    #[serde(borrow)]
    content: &'a RawValue,
    #[serde(borrow)]
    source: &'a RawValue,
}

impl State {
    pub(super) fn apply(&mut self, event: &Event<'_>) -> Result<(), String> {
        self.next_seq = event.seq.saturating_add(1);
        let fields = || parse::<Fields>(event.data);
        match &*event.kind {
            SandboxMode::KIND => self.mode = Some(parse::<SandboxMode>(event.data)?.mode),
            InboxSpliced::KIND => self.splice(event.data)?,
            TurnStart::KIND => {
                (self.turn, self.turn_start) = (fields()?.turn, event.seq);
                self.turns = self.turn.unwrap_or(self.turns);
            }
            TurnEnd::KIND => (self.turn, self.claimed) = (None, Vec::new()),
            StepStart::KIND => self.step = fields()?.step,
            StepEnd::KIND => (self.step, self.calls) = (None, Vec::new()),
            SystemMessage::KIND => {
                let text = parse::<SystemMessage>(event.data)?.message.text();
                (self.system, self.measured) = (Some((event.seq, Digest::of(&text))), None);
            }
            RequestHeader::KIND => self.set_header(event.data)?,
            RequestContext::KIND => self.context = Some(parse(event.data)?),
            SessionTitle::KIND => self.has_title = true,
            ToolCalled::KIND => {
                let id = fields()?.call_id;
                let called = self.calls.iter_mut().find(|call| Some(&call.id) == id.as_ref());
                called.into_iter().for_each(|call| call.seq = Some(event.seq));
            }
            ApprovalAsked::KIND => self.questions.extend(fields()?.id),
            ApprovalDecided::KIND => {
                let id = fields()?.id;
                self.questions.retain(|question| Some(question) != id.as_ref());
            }
            CompactionStart::KIND => self.compaction = fields()?.compaction_id,
            CompactionEnd::KIND => self.compaction = None,
            JobRegistered::KIND => self.jobs.push(parse(event.data)?),
            JobSettled::KIND => {
                let id = fields()?.job_id;
                self.jobs.retain(|job| Some(&job.job_id) != id.as_ref());
            }
            _ => event.surface_op.map_or(Ok(()), |operation| self.enter(event, operation))?,
        }
        Ok(())
    }

    /// The live state of the parts that this state is the owner of.
    pub(super) fn live(&self, part: &str) -> Option<String> {
        let logged_calls = self.calls.iter().filter(|call| call.seq.is_some());
        match part {
            LivePosition::KIND => {
                Some(to_json(&LivePosition { next_seq: self.next_seq, turn: self.turn, step: self.step }))
            }
            LiveInbox::KIND => Some(to_json(&LiveInbox(self.inbox.iter().map(|waiting| waiting.id.clone()).collect()))),
            LiveCalls::KIND => Some(to_json(&LiveCalls(logged_calls.map(|call| call.id.clone()).collect()))),
            LiveQuestions::KIND => Some(to_json(&LiveQuestions(self.questions.clone()))),
            LiveMode::KIND => self.mode.map(|mode| to_json(&LiveMode(mode))),
            _ => None,
        }
    }

    /// A detail of the latest briefing of `kind` that has it.
    pub fn briefing(&self, kind: &str, key: &str) -> Option<&str> {
        self.briefings.iter().rev().find_map(|(_, source)| source.get(key).filter(|_| source.kind == kind))
    }

    fn splice(&mut self, data: &RawValue) -> Result<(), String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Splice {
            start: usize,
            #[serde(default)]
            removed_count: usize,
            inserted: Vec<Box<RawValue>>,
            #[serde(default)]
            dropped: bool,
        }
        let Splice { start, removed_count, inserted, dropped } = parse(data)?;
        let end = start.checked_add(removed_count).filter(|&end| end <= self.inbox.len());
        let end = end.ok_or("it splices beyond the end of the inbox")?;
        let inserted = inserted.into_iter().map(|json| self.admit(json)).collect::<Result<Vec<_>, _>>()?;
        self.claimed.retain(|claimed| inserted.iter().all(|waiting| waiting.id != claimed.id));
        self.claimed.extend(self.inbox.splice(start..end, inserted).filter(|_| !dropped));
        Ok(())
    }

    fn set_header(&mut self, data: &RawValue) -> Result<(), String> {
        #[derive(Deserialize)]
        struct Data<'a> {
            #[serde(borrow)]
            header: Header<'a>,
        }
        #[derive(Deserialize)]
        struct Header<'a> {
            config: Route,
            #[serde(borrow)]
            tools: &'a RawValue,
        }
        let Header { config, tools } = parse::<Data>(data)?.header;
        let header = Some((config, Digest::of(tools.get())));
        if header != self.header {
            (self.header, self.measured) = (header, None);
        }
        Ok(())
    }

    fn enter(&mut self, event: &Event<'_>, operation: SurfaceOp) -> Result<(), String> {
        let (message, usage) = match &*event.kind {
            UserMessage::KIND => (event.data, None),
            _ => {
                let Fields { message, usage, meta, .. } = parse(event.data)?;
                meta.and_then(|meta| meta.agent).into_iter().for_each(|child| self.children.note_work(child));
                (message.ok_or("it has no message")?, usage)
            }
        };
        let Outline { id, role, tool_call_id, content, source } = parse(message)?;
        let replaced = self.history.apply(operation, Entry::new(event.seq, role, message, content))?;
        if !replaced.is_empty() {
            self.measured = None;
            self.briefings.retain(|(seq, _)| replaced.iter().all(|entry| entry.seq != *seq));
        }
        match &*event.kind {
            UserMessage::KIND => {
                self.claimed.retain(|claimed| claimed.id != id);
                let source: Source = parse(source)?;
                let kinds =
                    [source::RUNTIME_CONTEXT, source::AGENT_INSTRUCTIONS, source::SKILL_CATALOG, source::OUTPUT_SCHEMA];
                self.briefings.extend(kinds.contains(&&*source.kind).then_some((event.seq, source)));
            }
            AssistantMessage::KIND => {
                self.measured = usage.map(|usage| (usage.total(), self.history.tokens())).or(self.measured);
                self.children.note_reply();
                self.open_calls(content)?;
            }
            _ => self.calls.retain(|call| Some(&call.id) != tool_call_id.as_ref()),
        }
        Ok(())
    }

    fn open_calls(&mut self, content: &RawValue) -> Result<(), String> {
        #[derive(Deserialize)]
        struct MaybeCall {
            id: Option<String>,
            name: Option<String>,
        }
        let blocks: Vec<MaybeCall> = parse(content)?;
        let calls =
            blocks.into_iter().filter_map(|block| Some(OpenCall { id: block.id?, name: block.name?, seq: None }));
        self.calls = calls.collect();
        self.call_ids.extend(self.calls.iter().map(|call| Digest::of(&call.id)));
        Ok(())
    }

    fn admit(&mut self, json: Box<RawValue>) -> Result<Waiting, String> {
        let Outline { id, source, .. } = parse(&json)?;
        let source: Source = parse(source)?;
        source.get("agentId").inspect(|child| self.children.note_report(child));
        Ok(Waiting { id, is_news: [source::TOOL_JOBS, source::SUBAGENT_SETTLED].contains(&&*source.kind), json })
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Result<T, String> {
    serde_json::from_str(json.get()).map_err(|error| error.to_string())
}
