//! One real request to a route, for `oda doctor --probe`.

use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use oda_events::{Block, Digest, Message, Role, Source, event::Route, source, text_of, to_json};

use super::deploy;
use crate::{
    config::{Config, RouteName},
    model::{Batch, Conversation, Models, Reply},
    session::new_id,
};

/// Enough for a reasoning model to get to its answer.
const MAX_TOKENS: u64 = 1024;

/// Asks the model for a word, with no retry, and returns what it said.
pub(super) async fn probe(RouteName { provider, model }: RouteName, config: Rc<Config>) -> Result<String> {
    let (deployment, models) = (deploy(&config).await?, Models::new(config.clone()));
    let route = Route { provider, model, max_tokens: Some(MAX_TOKENS), reasoning_effort: config.effort.clone() };
    let model = models.resolve(Some(&route))?;
    let adapter = deployment.registry().get(model.adapter.as_str());
    let adapter = adapter.with_context(|| format!("the adapter \"{}\" is not registered", model.adapter))?;

    let settings = model.settings(&new_id(), "", Vec::new());
    let mut conversation = Conversation::start(adapter, &model, Digest::default(), &settings).await?;
    let prompt =
        Message::new(new_id(), Role::User, vec![Block::text("Answer with one word: ready")], Source::new(source::USER));
    conversation.prepare(0, &[&to_json(&prompt)]).await?;

    let (mut stream, mut reply) =
        (models.attempt(&mut conversation).await.map_err(|setback| setback.failure)?, Reply::default());
    loop {
        let Batch { pieces, ended } = stream.next().await?;
        for piece in pieces {
            reply.take(piece).map_err(|fault| stream.blame(fault))?;
        }
        if ended {
            let outcome = reply.finish().ok_or_else(|| anyhow!("the adapter's reply has no outcome"))?;
            return Ok(text_of(&outcome.map_err(|setback| stream.explain(setback).failure)?.content));
        }
    }
}
