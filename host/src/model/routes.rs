//! Which routes can be served, and with what.

use std::{collections::BTreeSet, num::NonZeroU64};

use oda_events::{
    Failure,
    adapter::AdapterSettings,
    code,
    command::{RouteInfo, RouteName},
    event::Route,
    tool::ToolSpec,
};
use serde_json::{Map, Value};

use super::{Models, catalogue};
use crate::config::{ModelSettings, PluginName, ProviderSettings};

/// With no route configured, the operator's own providers are tried first, and then these in order.
const PREFERENCE: [&str; 5] = ["openrouter", "anthropic", "deepseek-official", "openai", "gemini"];

/// A route that can be served.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// The route with its defaults filled in, and what the model can do.
    pub info: RouteInfo,
    /// The plugin that speaks its wire format.
    pub adapter: PluginName,
    options: Map<String, Value>,
}

impl Models {
    /// Resolves `route` or, without one, the configured route. No default is substituted for a part
    /// that cannot be served.
    ///
    /// # Errors
    /// `INVALID_ARGUMENT` for such a route; `MISSING_CREDENTIAL` if there is no route at all.
    pub fn resolve(&self, route: Option<&Route>) -> Result<Model, Failure> {
        let route = route.cloned().map_or_else(|| self.default_route(), Ok)?;
        let Route { provider: name, model, .. } = &route;
        let provider = self.provider(name)?;
        let entry = self.entry(name, provider, model)?;

        let efforts = entry.efforts.unwrap_or_default();
        let effort = route.reasoning_effort.clone().or_else(|| entry.default_effort.clone());
        if let Some(effort) = effort.as_ref().filter(|effort| !efforts.contains(effort)) {
            return Err(invalid(match efforts.join(", ").as_str() {
                "" => format!(
                    "{name}/{model} takes no effort, so not {effort:?}; if it does, declare efforts = [{effort:?}] under [providers.{name}.models.{model:?}]"
                ),
                efforts => format!("{name}/{model} does not take the effort {effort:?}; use one of {efforts}"),
            }));
        }
        if route.max_tokens == Some(0) {
            return Err(invalid("the token cap must be a positive integer".to_owned()));
        }
        let context_window = entry.context_window.unwrap_or(self.config.context_window).get();
        // Compaction can let a request grow to 60% of the window, and providers refuse a cap beyond the rest.
        let caps = route.max_tokens.into_iter().chain(entry.max_output_tokens.map(NonZeroU64::get));
        let max_tokens = caps.min().map(|cap| cap.min((context_window / 5 * 2).max(1)));

        Ok(Model {
            adapter: provider.adapter.clone().ok_or_else(|| invalid(format!("provider {name:?} has no adapter")))?,
            options: provider.options.clone().into_iter().chain(entry.options).collect(),
            info: RouteInfo {
                context_window,
                images: entry.images.unwrap_or(false),
                efforts,
                default_effort: entry.default_effort,
                route: Route { max_tokens, reasoning_effort: effort, ..route },
            },
        })
    }

    /// The models of `provider` that have an entry, the operator's or the catalogue's.
    pub fn models_of<'a>(&'a self, provider: &str) -> BTreeSet<&'a str> {
        let own = self.config.providers.get(provider).into_iter().flat_map(|provider| provider.models.keys());
        let mut names: BTreeSet<&str> = own.map(String::as_str).collect();
        names.extend(catalogue::names(provider).into_iter().map(|name| -> &str { name }));
        names
    }

    /// The routes that clients may choose from: the models of each provider that is configured or has
    /// a credential, unless they are hidden.
    pub fn visible_routes(&self) -> Vec<RouteName> {
        let mut routes = Vec::new();
        for (name, provider) in self.config.providers.iter().filter(|(_, provider)| !provider.hidden) {
            let chosen = self.config.model.as_ref().filter(|route| route.provider == *name);
            if chosen.is_none() && !self.config.declared_providers.contains(name) && self.key_source(name).is_none() {
                continue;
            }
            let mut models = self.models_of(name);
            models.extend(chosen.map(|route| route.model.as_str()).filter(|_| provider.any_model));
            models.retain(|model| !provider.models.get(*model).is_some_and(|entry| entry.hidden));
            routes
                .extend(models.into_iter().map(|model| RouteName { provider: name.clone(), model: model.to_owned() }));
        }
        routes
    }

    pub(super) fn provider(&self, name: &str) -> Result<&ProviderSettings, Failure> {
        self.config.providers.get(name).ok_or_else(|| {
            let known = self.config.providers.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            invalid(format!("unknown provider {name:?}; use one of {known}, or add [providers.{name}] to config.toml"))
        })
    }

    /// The operator's entry laid over the catalogue's.
    fn entry(&self, name: &str, provider: &ProviderSettings, model: &str) -> Result<ModelSettings, Failure> {
        let known = catalogue::model(name, model);
        let own = provider.models.get(model);
        if model.trim().is_empty() || (own.is_none() && known.is_none() && !provider.any_model) {
            return Err(invalid(format!(
                "provider {name:?} has no model {model:?}; choose one from `oda models`, or add to config.toml the lines [providers.{name}.models.{model:?}] and context_window = TOKENS"
            )));
        }
        let (own, known) = (own.cloned().unwrap_or_default(), known.unwrap_or_default());
        let efforts = own.efforts.or(known.efforts);
        let known_default = known.default_effort.filter(|effort| efforts.iter().flatten().any(|level| level == effort));
        Ok(ModelSettings {
            context_window: own.context_window.or(known.context_window),
            max_output_tokens: own.max_output_tokens.or(known.max_output_tokens),
            default_effort: own.default_effort.or(known_default),
            efforts,
            images: own.images.or(known.images),
            hidden: own.hidden,
            options: known.options.into_iter().chain(own.options).collect(),
        })
    }

    fn default_route(&self) -> Result<Route, Failure> {
        let mut candidates: Vec<_> = self.config.providers.iter().collect();
        candidates.sort_by_key(|(name, _)| PREFERENCE.iter().position(|preferred| preferred == name));
        let first_with_key = || {
            candidates.into_iter().find_map(|(name, provider)| {
                let model = provider.default_model.as_ref().or(provider.models.keys().next())?;
                self.key_source(name).map(|_| (name, model))
            })
        };
        let configured = self.config.model.as_ref().map(|route| (&route.provider, &route.model));
        let (provider, model) = configured.or_else(first_with_key).ok_or_else(|| {
            Failure::new(
                code::MISSING_CREDENTIAL,
                "no model is configured and no provider has a key. Run `oda login`; or set ANTHROPIC_API_KEY, \
                 OPENAI_API_KEY, GEMINI_API_KEY or DEEPSEEK_API_KEY; or name a route, such as --model ollama/MODEL; \
                 or watch a scripted tour with --model script/tour",
            )
        })?;
        let reasoning_effort = self.config.effort.clone();
        Ok(Route { provider: provider.clone(), model: model.clone(), max_tokens: None, reasoning_effort })
    }
}

impl Model {
    /// The route, with its defaults filled in.
    pub fn route(&self) -> &Route {
        &self.info.route
    }

    /// The tokens that a request may fill: the window less the output cap, of which at most a quarter
    /// of the window counts.
    pub fn usable_window(&self) -> u64 {
        let window = self.info.context_window;
        window - self.route().max_tokens.unwrap_or(0).min(window / 4)
    }

    /// What its adapter is told.
    pub fn settings(&self, session_id: &str, system: &str, tools: Vec<ToolSpec>) -> AdapterSettings {
        let Route { provider, model, max_tokens, reasoning_effort } = self.route().clone();
        AdapterSettings {
            provider,
            model,
            session_id: session_id.to_owned(),
            context_window: self.info.context_window,
            max_tokens,
            reasoning_effort,
            images: self.info.images,
            system: system.to_owned(),
            tools,
            options: self.options.clone(),
        }
    }
}

fn invalid(message: String) -> Failure {
    Failure::new(code::INVALID_ARGUMENT, message)
}
