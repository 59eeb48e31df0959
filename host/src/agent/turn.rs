//! One turn: steps, until the model stops calling tools or something stops the turn.

use std::{pin::pin, rc::Rc, sync::Arc};

use oda_events::{
    Failure, Source, code,
    event::{AssistantAttempt, StepEnd, StepStart, TurnEndReason, TurnStart},
};

use super::{Agent, driver::Stop, inbox::Claim, system_prompt::SystemPrompt};
use crate::{
    model::{Conversation, Model},
    plugin::{Kind, Plugin, Snapshot},
    session::new_id,
    tools::Menu,
};

/// The turn is over, for this reason. Any failure converts into one, so `?` ends a turn.
#[derive(Debug)]
pub(super) struct Ended(pub TurnEndReason);

impl From<Failure> for Ended {
    fn from(error: Failure) -> Self {
        Self(TurnEndReason::Error { error })
    }
}

/// A running turn, and what it began with.
pub(super) struct Turn<'a> {
    pub agent: &'a Agent,
    pub stop: &'a Stop,
    pub number: u32,
    pub step: u32,
    pub model: Model,
    pub adapter: Arc<Plugin>,
    pub menu: Rc<Menu>,
    pub system: SystemPrompt,
    pub conversation: Option<Conversation>,
    /// How many answers have failed the output schema.
    pub invalid_answers: u32,
    /// If so, no other summary is asked for until the provider refuses a request.
    pub has_failed_to_summarise: bool,
}

/// Runs a turn on the next message of the inbox. If a check has already given its `refusal`, the turn
/// only opens and ends, so that the client hears of it.
pub(super) async fn run(agent: &Agent, stop: &Stop, refusal: Option<Failure>) -> TurnEndReason {
    // The lease keeps every plugin that the turn began with, whatever is released meanwhile.
    let lease = agent.agents.plugins().await;
    let followed = agent.session.follow(&lease, &agent.agents.config.invariants).await;
    let number = agent.session.state().turns + 1;
    let mut turn = Turn::new(agent, stop, number, &lease).await;

    let work = async {
        open(agent, stop, number, turn.as_ref().ok(), refusal.map_or(followed, Err)).await?;
        match &mut turn {
            Ok(turn) => turn.steps().await,
            Err(failure) => Err(fail_without_model(agent, number, failure.clone()).await?.into()),
        }
    };
    let reason = {
        let mut work = pin!(work);
        let ended = tokio::select! {
            biased;
            ended = &mut work => ended,
            error = agent.manner.budget.out_of_time() => {
                stop.fire(TurnEndReason::Error { error });
                work.await
            }
        };
        ended.unwrap_or_else(|Ended(reason)| reason)
    };
    if let Ok(Turn { conversation: Some(conversation), .. }) = turn {
        conversation.park(agent.session.id());
    }
    agent.session.writer().await.end_turn(reason).await
}

/// Opens the turn and claims its message. Both happen even if something refuses, since otherwise nothing
/// could carry the refusal to the client, and the message would be tried for ever.
async fn open(
    agent: &Agent,
    stop: &Stop,
    number: u32,
    turn: Option<&Turn<'_>>,
    mut verdict: Result<(), Failure>,
) -> Result<(), Ended> {
    let plugins = turn.into_iter().flat_map(|turn| turn.menu.plugins().chain([turn.adapter.clone()]));
    let plugins = plugins.map(|plugin| (plugin.name().to_string(), plugin.component().sha256().to_owned())).collect();
    let start = TurnStart { turn: number, plugins };

    let mut writer = agent.session.writer().await;
    if verdict.is_ok() {
        verdict = writer.commit(&start).await.map(drop);
    }
    if verdict.is_err() {
        writer.force().commit(&start).await?;
    }
    // What waits now came after the stop, or outlives it, and belongs to another turn.
    stop.check()?;
    if verdict.is_ok() {
        verdict = agent.claim(&mut writer, Claim::Any).await.map(drop);
        if verdict.is_ok() {
            return Ok(());
        }
    }
    agent.claim(writer.force(), Claim::Any).await?;
    Ok(verdict?)
}

/// Puts the message into the history, where a later turn with a working route finds it.
async fn fail_without_model(agent: &Agent, turn: u32, failure: Failure) -> Result<Failure, Failure> {
    agent.session.commit(&StepStart { turn, step: 1 }).await?;
    agent.enter_waiting().await?;
    let attempt = AssistantAttempt { turn, step: 1, message_id: new_id(), failure, usage: None };
    agent.session.commit(&attempt).await?;
    Ok(attempt.failure)
}

impl<'a> Turn<'a> {
    async fn new(agent: &'a Agent, stop: &'a Stop, number: u32, plugins: &Snapshot) -> Result<Self, Failure> {
        let model = agent.agents.models.resolve(agent.route.borrow().as_ref())?;
        let adapter = plugins.get(model.adapter.as_str()).filter(|plugin| plugin.kind() == Kind::Adapter).cloned();
        let adapter = adapter.ok_or_else(|| {
            let (provider, name) = (&model.route().provider, &model.adapter);
            let remedy = "`oda plugin list` shows those that are";
            Failure::new(
                code::UNKNOWN,
                format!("provider {provider:?} needs the adapter \"{name}\", which is not registered; {remedy}"),
            )
        })?;
        let menu = agent.toolbox.menu(plugins).await?;
        agent.agents.recent_menu.replace(Some(menu.clone()));
        agent.takes_images.set(model.info.images);
        let system = SystemPrompt::new(&agent.agents.config, &menu, agent.family.is_root());
        Ok(Self {
            agent,
            stop,
            number,
            step: 0,
            model,
            adapter,
            menu,
            system,
            conversation: None,
            invalid_answers: 0,
            has_failed_to_summarise: false,
        })
    }

    /// The last step is left open: the turn's end closes it, as it does after a failure.
    async fn steps(&mut self) -> Result<TurnEndReason, Ended> {
        let Self { agent, number: turn, .. } = *self;
        let mut correction: Option<(String, Source)> = None;
        loop {
            self.step += 1;
            agent.session.commit(&StepStart { turn, step: self.step }).await?;
            self.brief(correction.take()).await?;
            self.stop.unless(agent.agents.audience.caught_up()).await?;

            agent.manner.budget.take_step()?;
            let reply = self.request().await?;
            if reply.cut_off {
                return Ok(TurnEndReason::MaxTokens { accepted: agent.manner.accept_max_tokens });
            }
            let calls: Vec<_> = reply.message.tool_calls().collect();
            if calls.is_empty() {
                correction = self.judge_answer(&reply.message)?;
                if correction.is_none() {
                    return Ok(TurnEndReason::Completed);
                }
            }
            self.run_calls(&calls).await?;
            agent.manner.budget.check()?;
            agent.session.commit(&StepEnd { turn, step: self.step }).await?;
            self.stop.check()?;
        }
    }
}
