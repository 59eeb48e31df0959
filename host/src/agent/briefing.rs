//! What enters the log at the start of a step: the system prompt, the waiting messages, what Oda tells
//! the model about its surroundings, and the request's header.

use std::path::PathBuf;

use oda_events::{
    Block, Digest, Failure, Message, Mode, Role, Source,
    event::{Header, RequestContext, RequestHeader, SessionTitle, SystemMessage, UserMessage},
    observation::PromptAssembled,
    source,
};
use serde_json::Value;

use super::{Agent, instructions::Instructions, turn::Turn};
use crate::session::{BYTES_PER_TOKEN, Draft, new_id};

const NO_SCHEMA: &str = "The JSON Schema no longer applies. Answer in the usual way.";
const TITLE_WORDS: usize = 5;
const TITLE_BYTES: usize = 40;

impl Turn<'_> {
    /// Logs all that the next request needs and the log lacks, after a `correction` of the last answer.
    pub(super) async fn brief(&mut self, correction: Option<(String, Source)>) -> Result<(), Failure> {
        if self.step == 1 {
            self.log_system_prompt().await?;
        }
        if let Some((text, source)) = correction {
            self.tell(text, source).await?;
        }
        let prompt = self.agent.enter_waiting().await?;
        self.describe_surroundings().await?;
        if self.step == 1 {
            self.log_header().await?;
            self.log_title(prompt).await?;
        }
        Ok(())
    }

    /// Tells the model whatever the history does not hold yet, or holds no longer.
    pub(super) async fn describe_surroundings(&self) -> Result<(), Failure> {
        let agent = self.agent;
        let services = &agent.agents.config.agent;
        let told = |kind, key| agent.session.state().briefing(kind, key).map(str::to_owned);
        let share = (self.room().share * BYTES_PER_TOKEN) as usize;

        let mode = agent.access_mode();
        if services.runtime_context && told(source::RUNTIME_CONTEXT, "mode").as_deref() != Some(mode.name()) {
            self.tell(runtime_context(agent, mode), Source::new(source::RUNTIME_CONTEXT).with("mode", mode.name()))
                .await?;
        }
        let instructions = services.instructions.then(|| agent.instructions.borrow_mut().take(share)).flatten();
        if let Some((text, paths)) = instructions {
            let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
            self.tell(text, Source::new(source::AGENT_INSTRUCTIONS).with("paths", paths)).await?;
        }
        let schema = agent.manner.output_schema.as_ref().map(|schema| schema.request());
        let texts = [
            (source::SKILL_CATALOG, agent.toolbox.skill_catalog(share / 2)),
            (
                source::OUTPUT_SCHEMA,
                schema.or_else(|| told(source::OUTPUT_SCHEMA, "digest").map(|_| NO_SCHEMA.to_owned())),
            ),
        ];
        for (kind, text) in texts.into_iter().filter_map(|(kind, text)| Some((kind, text?))) {
            let digest = format!("{:016x}", Digest::of(&text).0);
            if told(kind, "digest").as_ref() != Some(&digest) {
                self.tell(text, Source::new(kind).with("digest", digest)).await?;
            }
        }
        Ok(())
    }

    async fn tell(&self, text: String, source: Source) -> Result<(), Failure> {
        let message = Message::new(new_id(), Role::User, vec![Block::Text { text }], source);
        self.agent.session.commit(Draft::from(&UserMessage(message)).appended()).await.map(drop)
    }

    async fn log_system_prompt(&self) -> Result<(), Failure> {
        let (session, system) = (&self.agent.session, &self.system);
        let logged = session.state().system;
        if logged.is_none_or(|(_, digest)| digest != system.digest) {
            let message = Message::new(
                new_id(),
                Role::System,
                vec![Block::text(&system.text)],
                Source::new(source::SYSTEM_PROMPT),
            );
            let event = SystemMessage { turn: self.number, step: self.step, message };
            session.commit(Draft::from(&event).replacing(logged.map(|(seq, _)| seq).into_iter().collect())).await?;
        }
        let sections = system.sections.iter().map(|&name| name.to_owned()).collect();
        let tools = self.menu.specs().map(|spec| spec.name.clone()).collect();
        session.observe(&PromptAssembled { sections, tools, system: system.digest }).await
    }

    async fn log_header(&self) -> Result<(), Failure> {
        let (session, route) = (&self.agent.session, self.model.route());
        let reason = match &session.state().header {
            None => Some("initial"),
            Some(_) if !self.agent.has_requested.get() => Some("resume"),
            Some((logged, tools)) => (logged != route || *tools != self.menu.digest()).then_some("change"),
        };
        if let Some(reason) = reason {
            let header = Header { config: route.clone(), tools: self.menu.specs().cloned().collect() };
            session.commit(&RequestHeader { header, reason: reason.to_owned() }).await?;
            self.agent.has_requested.set(true);
        }
        let (provider, model) = (route.provider.clone(), route.model.clone());
        let context = RequestContext { provider, model, context_window: self.model.info.context_window };
        if session.state().context.as_ref() != Some(&context) {
            session.commit(&context).await?;
        }
        Ok(())
    }

    async fn log_title(&self, prompt: Option<u64>) -> Result<(), Failure> {
        let session = &self.agent.session;
        let Some(seq) = prompt.filter(|_| !session.state().has_title) else { return Ok(()) };
        let message =
            session.state().history.entries().iter().rfind(|entry| entry.seq == seq).and_then(|entry| entry.message());
        let Some(message) = message else { return Ok(()) };
        let (title, source) = match &self.agent.manner.title {
            Some(title) => (title.clone(), Source::new(&message.source.kind)),
            None => (first_words(&message.content), Source::new("fallback")),
        };
        if !title.is_empty() {
            session.commit(&SessionTitle { title, message_seqs: vec![seq], source }).await?;
        }
        Ok(())
    }
}

impl Agent {
    /// Starts the instructions afresh from those that the history holds.
    pub(super) fn recall_instructions(&self) {
        let state = self.session.state();
        let told = state.briefings.iter().filter(|(_, source)| source.kind == source::AGENT_INSTRUCTIONS);
        let paths = told.filter_map(|(_, source)| source.details.get("paths")?.as_array()).flatten();
        let mut instructions = Instructions::new(&self.agents.config.home, &self.cwd);
        instructions.restore(paths.filter_map(Value::as_str).map(PathBuf::from));
        self.instructions.replace(instructions);
    }
}

/// It follows the prompt, and small models answer whatever came last unless they are pointed back.
fn runtime_context(agent: &Agent, mode: Mode) -> String {
    let access = match mode {
        Mode::ReadOnly => "you may read files but write none",
        Mode::WorkspaceWrite => "you may write only in the workspace and temporary folders",
        Mode::DangerFullAccess => "nothing is confined",
    };
    let is_offline = mode != Mode::DangerFullAccess && !agent.agents.config.sandbox.network;
    let network = if is_offline { " Commands have no network." } else { "" };
    format!(
        "Background: you work in {:?} under the access mode {mode}; {access}.{network} Now answer my request above.",
        agent.cwd
    )
}

fn first_words(content: &[Block]) -> String {
    let texts = content.iter().filter_map(|block| if let Block::Text { text } = block { Some(text) } else { None });
    let mut title = texts.flat_map(|text| text.split_whitespace()).take(TITLE_WORDS).collect::<Vec<_>>().join(" ");
    title.truncate(title.floor_char_boundary(TITLE_BYTES));
    title.trim_end().to_owned()
}
