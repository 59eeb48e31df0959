//! Keeps a registry in step with the `[plugins]` table.

use std::{collections::BTreeMap, os::unix::fs::MetadataExt, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{Component, Engine, Kind, Registration, Registry, Terms, built_in, read_component, sha256};
use crate::config::{Grants, PluginName, PluginSettings};

type Table = BTreeMap<PluginName, PluginSettings>;

/// The plugins that the configuration asks for, registered.
pub struct Deployment {
    engine: Engine,
    registry: Registry,
    registrations: BTreeMap<PluginName, Registration>,
    /// What was last tried for each name, whether or not it worked.
    tried: BTreeMap<PluginName, (Declaration, FileStamp)>,
    /// The grants at the start, which no reload widens.
    ceilings: BTreeMap<PluginName, Grants>,
    /// The files that were declared at the start.
    first_paths: Vec<PathBuf>,
}

/// One plugin as the configuration declares it.
#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    /// Its name.
    pub name: PluginName,
    /// Its file; none for a built-in.
    pub path: Option<PathBuf>,
    /// The digest that the file must have.
    pub sha256: Option<String>,
    /// Its grants, limits and options.
    pub terms: Terms,
}

/// Changes whenever a file does: its inode, size and change time.
type FileStamp = Option<(u64, u64, i64, i64)>;

impl Deployment {
    /// Registers what `table` declares, beside the built-ins. Those are loaded on first use.
    pub async fn start(engine: Engine, table: &Table) -> Result<Self> {
        let (registrations, tried, ceilings) = Default::default();
        let first_paths = table.values().filter_map(|entry| entry.path.clone()).collect();
        let mut deployment =
            Self { engine, registry: Registry::default(), registrations, tried, ceilings, first_paths };
        let mut shared: Option<Component> = None;
        for declaration in Declaration::all(table)? {
            let (name, terms, stamp) = (declaration.name.clone(), declaration.terms.clone(), declaration.stamp());
            let mut component = declaration.load(&deployment.engine).await?;
            // Names that one component serves share its code.
            match &shared {
                Some(previous) if previous.sha256() == component.sha256() => component = previous.clone(),
                _ => shared = Some(component.clone()),
            }
            let registration = match declaration.path {
                Some(_) => deployment.registry.register(name.clone(), component, terms).await?,
                None => deployment.registry.register_lazily(name.clone(), component, terms)?,
            };
            deployment.registrations.insert(name.clone(), registration);
            deployment.ceilings.insert(name.clone(), declaration.terms.grants.clone());
            deployment.tried.insert(name, (declaration, stamp));
        }
        Ok(deployment)
    }

    /// The plugins.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Releases, registers and swaps adapters, checks and tools to match `table`. A bad candidate is
    /// reported once, and leaves the old plugin serving.
    pub async fn reload(&mut self, table: &Table) -> Result<()> {
        let declarations = Declaration::all(table)?;
        let registry = self.registry.clone();
        let is_profile = |name: &PluginName| registry.get(name.as_str()).is_some_and(|old| old.kind() == Kind::Profile);
        let stays = |name: &PluginName| is_profile(name) || declarations.iter().any(|declared| declared.name == *name);
        self.tried.retain(|name, _| stays(name));
        self.registrations.retain(|name, _| stays(name));

        for declaration in declarations.iter().filter(|declared| !is_profile(&declared.name)) {
            // Commands are only kept from writing the files that were declared at the start, so any other
            // is read again only when its entry changes.
            let is_watched = declaration.sha256.is_some()
                || declaration.path.as_ref().is_some_and(|path| self.first_paths.contains(path));
            let attempt = (declaration.clone(), declaration.stamp().filter(|_| is_watched));
            if self.tried.get(&declaration.name) != Some(&attempt) {
                self.tried.insert(declaration.name.clone(), attempt);
                if let Err(error) = self.swap(declaration).await {
                    tracing::warn!("not reloaded: {error:#}");
                }
            }
        }
        Ok(())
    }

    async fn swap(&mut self, declaration: &Declaration) -> Result<()> {
        let Declaration { name, terms, .. } = declaration;
        let component = declaration.load(&self.engine).await?;
        ensure!(component.kind() != Kind::Profile, "plugin \"{name}\" is a profile, which needs a restart");
        if let Some(old) = self.registry.get(name.as_str()).filter(|old| old.kind() != component.kind()) {
            bail!(
                "plugin \"{name}\" is of the kind {}, and its candidate of the kind {}",
                old.kind(),
                component.kind()
            );
        }
        let grants = terms.grants.intersect(self.ceilings.get(name).unwrap_or(&Grants::default()));
        if grants != terms.grants {
            tracing::warn!("plugin \"{name}\" gets its wider grants only after a restart");
        }
        let terms = Terms { grants, ..terms.clone() };
        if let Some(registration) = self.registrations.get(name) {
            registration.replace(component, terms).await?;
        } else {
            self.registrations.insert(name.clone(), self.registry.register(name.clone(), component, terms).await?);
        }
        Ok(())
    }
}

impl Declaration {
    /// Every enabled plugin: the built-ins, each unless `table` replaces it, and then the others. A
    /// built-in tool is declared only once the table has an entry for it.
    pub fn all(table: &Table) -> Result<Vec<Self>> {
        let mut declarations = Vec::new();
        let no_entry = PluginSettings::default();
        for built_in in built_in::ALL {
            for &name in built_in.names {
                let entry = table.get(name).or((built_in.kind != Kind::Tool).then_some(&no_entry));
                let name = name.parse().map_err(anyhow::Error::msg)?;
                declarations.extend(entry.and_then(|entry| Self::new(name, entry)));
            }
        }
        let others = table.iter().filter(|(name, _)| built_in::find(name.as_str()).is_none());
        declarations.extend(others.filter_map(|(name, entry)| Self::new(name.clone(), entry)));
        Ok(declarations)
    }

    fn new(name: PluginName, entry: &PluginSettings) -> Option<Self> {
        let PluginSettings { enabled, path, sha256, grants, limits, options } = entry.clone();
        let grants = grants.or_else(|| path.is_none().then(|| built_in::grants(name.as_str()))).unwrap_or_default();
        enabled.then_some(Self { name, path, sha256, terms: Terms { grants, limits, options } })
    }

    /// Reads the component, checks it against the pinned digest, and compiles it if need be.
    pub async fn load(&self, engine: &Engine) -> Result<Component> {
        let name = &self.name;
        let Some(path) = &self.path else {
            let missing = || format!("plugins.{name} has no path, and there is no built-in plugin of that name");
            return engine.built_in(name.as_str()).with_context(missing);
        };
        let load = async {
            let wasm = read_component(path)?;
            let actual = sha256(&wasm);
            if let Some(pinned) = self.sha256.as_ref().filter(|pinned| !pinned.eq_ignore_ascii_case(&actual)) {
                bail!(
                    "its sha256 is {actual}, not the pinned {pinned}; if you meant to change it, run `oda plugin add {name} FILE --replace`"
                );
            }
            Ok(engine.load_with_digest(&wasm, actual).await?)
        };
        load.await.with_context(|| format!("plugin \"{name}\" ({})", path.display()))
    }

    fn stamp(&self) -> FileStamp {
        let metadata = self.path.as_ref()?.metadata().ok()?;
        Some((metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
    }
}
