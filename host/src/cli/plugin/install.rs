//! `oda plugin add` and `remove`: changes to `config.toml` and to the copies in the home folder.
//!
//! A copy is named after its digest and never overwritten, so replacing `config.toml` is the one step
//! that makes a change, for this process and for any that is reloading.

use std::{
    fs::{self, File},
    io,
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use toml_edit::{InlineTable, Item, value};

use super::{
    document::{entry_of, keep_comments_above, plugins_of, set},
    lease, load, say,
    terms::{TermArguments, require_usable},
    with_progress,
};
use crate::{
    config::{Config, PluginName, edit_toml, read_text, write_atomically},
    plugin::{Declaration, Engine, Kind, Terms, read_component},
};

/// How much of its digest a copy's name has.
const DIGEST_DIGITS: usize = 16;

pub(super) async fn add(
    config: &Config,
    engine: &Engine,
    name: PluginName,
    file: &Path,
    replace: bool,
    arguments: &TermArguments,
) -> Result<()> {
    let taken = || format!("\"{name}\" is already registered; add --replace to take it over, or choose another name");
    let entry = config.plugins.get(&name);
    ensure!(replace || (entry.is_none() && engine.built_in(name.as_str()).is_none()), taken());

    let entry = entry.cloned().unwrap_or_default();
    let mut terms = Terms { grants: entry.grants.unwrap_or_default(), limits: entry.limits, options: entry.options };
    arguments.apply(&mut terms)?;
    let cannot_add = || format!("cannot add {} as plugin \"{name}\"", file.display());
    let wasm = read_component(file).with_context(cannot_add)?;
    let component = with_progress(&name, engine.load(&wasm)).await.with_context(cannot_add)?;
    let (kind, sha256, grants) = (component.kind(), component.sha256().to_owned(), terms.grants.clone());
    if let Some(held) = kind_held(config, engine, &name).await.filter(|held| *held != kind) {
        bail!(
            "{}: its kind is {kind}, and it cannot replace the {held} of that name; choose another name",
            cannot_add()
        );
    }
    require_usable(&arguments.grants()?.unwrap_or_default(), kind).with_context(cannot_add)?;
    lease(name.clone(), component, terms).await?;

    let copy = config.home.plugins().join(format!("{name}-{}.wasm", &sha256[..DIGEST_DIGITS]));
    let edited = edit_toml(&config.home.config(), |document| {
        // Another process may have taken the name since the configuration was read.
        ensure!(replace || !plugins_of(document)?.contains_key(name.as_str()), taken());
        let entry = entry_of(document, name.as_str())?;
        entry.remove("enabled");
        set(entry, "path", copy.strip_prefix(config.home.root())?.to_string_lossy().as_ref().into());
        set(entry, "sha256", sha256.as_str().into());
        if let Some(grants) = arguments.grants()? {
            set(entry, "grants", grants.to_string().parse()?);
        }
        for (key, option) in arguments.options()? {
            let options = entry.entry("options").or_insert(value(InlineTable::new()));
            set(options.as_table_like_mut().context("its options are not a table")?, &key, option.to_string().parse()?);
        }
        write_atomically(&copy, &wasm).with_context(|| format!("cannot write {}", copy.display()))
    });
    _ = discard_unused_copies(config, &name);
    edited?;
    say(&format!("Added the {kind} \"{name}\", sha256 {sha256}, with grants = {grants}"))
}

/// The kind of the plugin that has `name` now. One that no longer loads has none, so that it can be mended.
async fn kind_held(config: &Config, engine: &Engine, name: &PluginName) -> Option<Kind> {
    if let Some(built_in) = engine.built_in(name.as_str()) {
        return Some(built_in.kind());
    }
    let entry = config.plugins.get(name)?;
    let (path, sha256) = (entry.path.clone(), entry.sha256.clone());
    let declaration = Declaration { name: name.clone(), path, sha256, terms: Terms::default() };
    load(&declaration, engine).await.ok().map(|component| component.kind())
}

pub(super) fn remove(config: &Config, engine: &Engine, name: &PluginName) -> Result<()> {
    let (file, is_built_in) = (config.home.config(), engine.built_in(name.as_str()).is_some());
    match (config.plugins.contains_key(name), is_built_in) {
        (true, _) => {}
        (false, true) => bail!(
            "\"{name}\" is built in; to leave it out, set enabled = false under [plugins.{name}] in {}",
            file.display()
        ),
        (false, false) => bail!("no plugin is named \"{name}\"; see `oda plugin list`"),
    }
    edit_toml(&file, |document| {
        let elsewhere =
            || format!("\"{name}\" is not in {}; remove it from the patch that declares it", file.display());
        if let Item::Table(entry) = plugins_of(document)?.remove(name.as_str()).with_context(elsewhere)? {
            keep_comments_above(&entry, document);
        }
        Ok(())
    })?;
    _ = discard_unused_copies(config, name);
    say(&format!("Removed \"{name}\"{}", if is_built_in { "; the built-in of that name is back" } else { "" }))
}

/// Deletes the copies made for `name` that `config.toml` no longer mentions. One that stays only takes space.
fn discard_unused_copies(config: &Config, name: &PluginName) -> io::Result<()> {
    let is_copy = |file: &str| {
        let digest = file.strip_prefix(&format!("{name}-")).and_then(|rest| rest.strip_suffix(".wasm"));
        digest.is_some_and(|digest| digest.len() == DIGEST_DIGITS && hex::decode(digest).is_ok())
    };
    // This is the lock of `edit_toml`. It keeps out an `add` that has written its copy and not yet its entry.
    let lock = File::open(config.home.root())?;
    lock.lock()?;
    let text = read_text(&config.home.config())?;
    for file in fs::read_dir(config.home.plugins())? {
        let file = file?;
        if file.file_name().to_str().is_some_and(|file| is_copy(file) && !text.contains(file)) {
            fs::remove_file(file.path())?;
        }
    }
    Ok(())
}
