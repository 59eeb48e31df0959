//! Editing `[plugins]` in `config.toml` so that the operator's comments stay where they are.

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, RawString, Table, TableLike, Value, visit_mut::VisitMut};

pub(super) fn plugins_of(document: &mut DocumentMut) -> Result<&mut dyn TableLike> {
    let mut headless = Table::new();
    headless.set_implicit(true);
    document.entry("plugins").or_insert(headless.into()).as_table_like_mut().context("plugins is not a table")
}

/// The table of `name`. A new one goes at the very end, below any closing comments.
pub(super) fn entry_of<'a>(document: &'a mut DocumentMut, name: &str) -> Result<&'a mut dyn TableLike> {
    let mut fresh = Table::new();
    fresh.set_position(Some(isize::MAX));
    let is_inline = document.get("plugins").is_some_and(Item::is_inline_table);
    if !is_inline && !plugins_of(document)?.contains_key(name) {
        let gap = if document.to_string().is_empty() { "" } else { "\n" };
        fresh.decor_mut().set_prefix(format!("{}{gap}", text_of(Some(document.trailing()))));
        document.set_trailing("");
    }
    let plugins = plugins_of(document)?;
    if !plugins.contains_key(name) {
        plugins.insert(name, fresh.into());
    }
    plugins.get_mut(name).and_then(Item::as_table_like_mut).with_context(|| format!("plugins.{name} is not a table"))
}

/// Sets a key, and keeps the comments around its old value.
pub(super) fn set(table: &mut dyn TableLike, key: &str, mut new: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => _ = table.insert(key, new.into()),
    }
}

/// The comments above a table belong to it in the document, but may be about what precedes it. They
/// pass to whatever follows it.
pub(super) fn keep_comments_above(removed: &Table, document: &mut DocumentMut) {
    struct Tables<F>(F);
    impl<F: FnMut(&mut Table)> VisitMut for Tables<F> {
        fn visit_table_mut(&mut self, table: &mut Table) {
            self.0(table);
            toml_edit::visit_mut::visit_table_mut(self, table);
        }
    }

    let comments = text_of(removed.decor().prefix()).trim_end();
    if comments.is_empty() {
        return;
    }
    let mut later = Vec::new();
    Tables(|table: &mut Table| later.extend(table.position().filter(|at| Some(*at) > removed.position())))
        .visit_document_mut(document);
    let Some(next) = later.into_iter().min() else {
        return document.set_trailing(format!("{comments}\n{}", text_of(Some(document.trailing()))));
    };
    let prepend = |table: &mut Table| {
        if table.position() == Some(next) {
            let prefix = format!("{comments}\n{}", text_of(table.decor().prefix()));
            table.decor_mut().set_prefix(prefix);
        }
    };
    Tables(prepend).visit_document_mut(document);
}

fn text_of(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}
