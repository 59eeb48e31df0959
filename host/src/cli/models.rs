//! `oda models`: every route, and where its key would come from.

use std::rc::Rc;

use anyhow::Result;
use oda_events::event::Route;

use super::output::{print, print_table};
use crate::{
    config::{Auth, Config, ProviderSettings},
    model::{KeySource, Models},
    serve::console::{self, one_line},
};

/// Prints a row for each route, and then the one that serves by default. No provider is contacted.
pub fn run(config: Rc<Config>) -> Result<()> {
    let models = Models::new(Rc::clone(&config));
    let mut rows = Vec::new();
    for (provider, settings) in &config.providers {
        let key = credential(settings, models.key_source(provider));
        for model in models.models_of(provider) {
            let route = Route { provider: provider.clone(), model: model.to_owned(), ..Route::default() };
            match models.resolve(Some(&route)) {
                Ok(resolved) => {
                    let (window, efforts) = (resolved.info.context_window, resolved.info.efforts.join(","));
                    rows.push([format!("{provider}/{model}"), key.clone(), window.to_string(), efforts]);
                }
                Err(failure) => console::diagnostic(&failure.message),
            }
        }
        if settings.any_model {
            rows.push([format!("{provider}/<any model>"), key, String::new(), String::new()]);
        }
    }
    print_table(["ROUTE", "KEY", "WINDOW", "EFFORTS"], rows)?;
    let default = match models.resolve(None) {
        Ok(model) => format!("{}/{}", model.route().provider, model.route().model),
        Err(failure) => format!("none: {}", failure.message),
    };
    print(&format!("\nDefault route: {}", one_line(&default)))
}

fn credential(provider: &ProviderSettings, source: Option<KeySource>) -> String {
    match source {
        Some(KeySource::Variable(name)) => format!("${name}"),
        Some(KeySource::Command) => "api_key_command".to_owned(),
        Some(KeySource::Login) => "oda login".to_owned(),
        None if provider.auth == Auth::None => "not needed".to_owned(),
        None if provider.api_key_optional => "optional".to_owned(),
        None => "missing".to_owned(),
    }
}
