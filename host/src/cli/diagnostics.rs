//! Shows Oda's own warnings on standard error.

use std::fmt;

use tracing::{
    Event, Level, Metadata, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
    span,
};

use crate::serve::console;

pub(super) fn install() {
    // It fails only if a program that embeds Oda has a subscriber of its own, which then gets the warnings.
    let _ = tracing::subscriber::set_global_default(Diagnostics);
}

/// Takes no spans, and nothing from libraries, whose logs may quote URLs and frames that hold secrets.
struct Diagnostics;

impl Subscriber for Diagnostics {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= Level::WARN && metadata.target().starts_with("oda::")
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::WARN)
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut Self);
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

impl Visit for Diagnostics {
    fn record_debug(&mut self, _: &Field, message: &dyn fmt::Debug) {
        console::diagnostic(&format!("{message:?}"));
    }
}
