//! The operator's rules: which deliveries each matches, and the chat that it opens.

use oda_guest::events::{
    Block, Mode, Source,
    command::{Expect, OpenSession, Prompt},
    event::Route,
};
use serde::Deserialize;
use serde_json::{Map, Value};
use uuid::{Uuid, uuid};

use crate::{delivery::Delivery, template::Template};

/// Chats' ids derive from this. Changing it would let every past delivery open its chats again.
const NAMESPACE: Uuid = uuid!("6f0c1d52-8a4e-4b7d-9c35-0da0e7b1f2a9");

/// The part of `[webhook]` that is not the host's business alone.
#[derive(Deserialize)]
pub struct Settings<R = Rule> {
    pub path: String,
    pub max_running: usize,
    pub rules: Vec<R>,
}

impl Settings {
    /// An error names the rule, and the key if there is one.
    pub fn read(table: Map<String, Value>) -> Result<Self, String> {
        let Settings::<Value> { path, max_running, rules: entries } = serde_json::from_value(table.into())
            .map_err(|error| format!("cannot read [webhook]: {error}; this profile needs the grant `listen`"))?;
        let mut rules: Vec<Rule> = Vec::new();
        for (entry, number) in entries.iter().zip(1..) {
            let name = entry.get("id").map_or_else(|| format!("number {number}"), Value::to_string);
            let rule = Rule::read(entry).map_err(|fault| format!("webhook rule {name}: {fault}"))?;
            if rules.iter().any(|other| other.id == rule.id) {
                return Err(format!("webhook rule {name}: another rule has the same id"));
            }
            rules.push(rule);
        }
        Ok(Self { path, max_running, rules })
    }
}

/// One `[[webhook.rules]]`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    event: String,
    action: Option<String>,
    repository: Option<String>,
    pub workspace: String,
    prompt: Template,
    title: Option<Template>,
    mode: Option<Mode>,
    model: Option<String>,
}

impl Rule {
    fn read(entry: &Value) -> Result<Self, String> {
        let mut values = entry.as_object().into_iter().flatten();
        if let Some((key, _)) = values.find(|(_, value)| value.as_str().is_none_or(|text| text.trim().is_empty())) {
            return Err(format!("{key} must be text that is not blank"));
        }
        let rule = Self::deserialize(entry).map_err(|error| error.to_string())?;
        match &rule.model {
            Some(model) if rule.route().is_none() => Err(format!("model: write PROVIDER/MODEL, not {model:?}")),
            _ => Ok(rule),
        }
    }

    /// The rule's own route, if it has one.
    pub fn route(&self) -> Option<Route> {
        let (provider, model) = self.model.as_ref()?.split_once('/')?;
        Some(Route { provider: provider.to_owned(), model: model.to_owned(), ..Route::default() })
    }

    pub fn matches(&self, delivery: &Delivery<'_>) -> bool {
        let fits = |wanted: &Option<String>, path: &str| wanted.is_none() || *wanted == delivery.text(path);
        self.event == delivery.event && fits(&self.action, "action") && fits(&self.repository, "repository.full_name")
    }

    /// The same for every repeat of a delivery, so the session store itself remembers what was handled.
    pub fn session_id(&self, delivery: &Delivery<'_>) -> String {
        let of_rule = Uuid::new_v5(&NAMESPACE, self.id.as_bytes());
        format!("webhook-{}", Uuid::new_v5(&of_rule, delivery.id.as_bytes()))
    }

    /// The chat for `delivery`, so far without its id.
    pub fn chat(&self, delivery: &Delivery<'_>) -> Result<OpenSession, String> {
        let source =
            Source::new("webhook").with("provider", "github").with("deliveryId", delivery.id).with("ruleId", &*self.id);
        Ok(OpenSession {
            expect: Expect::New,
            cwd: self.workspace.clone(),
            route: self.route(),
            mode: Some(self.mode.unwrap_or(Mode::ReadOnly)),
            title: self.title.as_ref().map(|title| title.title(delivery)).transpose()?,
            prompt: Some(Prompt { content: vec![Block::text(self.prompt.prompt(delivery)?)], source: Some(source) }),
            ..OpenSession::default()
        })
    }
}
