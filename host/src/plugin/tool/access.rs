//! Turns a tool's grants into what its instance can reach, and remembers what it was denied.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use wasmtime::component::Linker;
use wasmtime_wasi::{
    FsPerms, WasiCtx, WasiCtxBuilder,
    cli::WasiCliView,
    filesystem::WasiFilesystemView,
    p2::bindings::{cli::environment::Host as _, filesystem::preopens::Host as _},
};

use super::{super::instance::State, http::Http};
use crate::{config::WorkspaceAccess, plugin::Plugin};

/// The version under which wasmtime-wasi links its interfaces. The tests of the guards fail if it is stale.
pub(super) const WASI_VERSION: &str = "0.2.12";
/// How many different denials of one call are reported.
pub(super) const MAX_DENIALS: usize = 8;

/// The session's side of a `workspace` grant.
#[derive(Clone)]
pub struct Workspace {
    /// The real path of the folder.
    pub root: PathBuf,
    /// What the session's access mode allows within it.
    pub guard: Guard,
}

/// Says why an absolute path, whose symlinks are not yet resolved, must not be touched.
pub type Guard = Arc<dyn Fn(&Path, Touch) -> Result<(), String> + Send + Sync>;

/// What a tool is about to do to a path.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Touch {
    /// Read it.
    Read,
    /// Create, change or remove it.
    Write,
    /// Move it, or move something onto it, along with all that lies beneath.
    Move,
}

/// What one instance can reach. The default is nothing.
#[derive(Default)]
pub(in crate::plugin) struct Access {
    pub(super) http: Http,
    workspace: Option<(WorkspaceAccess, Guard)>,
    refused_paths: BTreeSet<String>,
    wanted_to_write: bool,
    looked_for_files: bool,
    looked_for_variables: bool,
}

impl Access {
    pub(super) fn grant(plugin: &Plugin, Workspace { root, guard }: Workspace) -> Result<(WasiCtxBuilder, Self)> {
        let grants = &plugin.terms().grants;
        let mut wasi = WasiCtx::builder();
        for name in &grants.env {
            if let Ok(value) = env::var(name) {
                wasi.env(name, value);
            }
        }
        if let Some(access) = grants.workspace {
            let perms = if access == WorkspaceAccess::Write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            // Under both names, so that relative and absolute paths work alike.
            for name in [".", &root.to_string_lossy()] {
                wasi.preopened_dir(&root, name, perms)
                    .map_err(anyhow::Error::from)
                    .context("cannot open the workspace")?;
            }
        }
        let workspace = grants.workspace.map(|access| (access, guard));
        Ok((wasi, Self { http: Http::new(grants.hosts.clone()), workspace, ..Self::default() }))
    }

    /// Whether the guest may touch `path`. WASI itself keeps the path inside the workspace.
    pub(super) fn admits(&mut self, path: &Path, touch: Touch) -> bool {
        let Some((access, guard)) = &self.workspace else { return false };
        if touch != Touch::Read && *access == WorkspaceAccess::Read {
            self.wanted_to_write = true;
            return false;
        }
        let Err(reason) = guard(path, touch) else { return true };
        if self.refused_paths.len() < MAX_DENIALS {
            self.refused_paths.insert(format!("{}: {reason}", path.display()));
        }
        false
    }

    /// What the guest was denied. Language runtimes look for files and variables by themselves, so
    /// that only counts if the call `failed`.
    pub(super) fn denials(&self, plugin: &Plugin, failed: bool) -> Vec<String> {
        let (name, grants) = (plugin.name(), &plugin.terms().grants);
        let mut denials: Vec<String> =
            self.refused_paths.iter().map(|refusal| format!("plugin \"{name}\" was denied {refusal}")).collect();
        for host in self.http.denied() {
            denials.push(plugin.denial(format!("reach {host}"), |grants| grants.hosts.push(host.clone())));
        }
        if self.wanted_to_write {
            denials.push(
                plugin.denial("write to the workspace", |grants| grants.workspace = Some(WorkspaceAccess::Write)),
            );
        }
        if failed && self.looked_for_files && grants.workspace.is_none() {
            denials.push(plugin.denial("use the workspace", |grants| grants.workspace = Some(WorkspaceAccess::Read)));
        }
        if failed && self.looked_for_variables && grants.env.is_empty() {
            denials.push(plugin.denial("read variables, if it needs any", |grants| grants.env.push("NAME".to_owned())));
        }
        denials
    }
}

/// An ungranted workspace or variable is simply absent, so the asking is all there is to notice.
pub(super) fn notice_attempts(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    linker.instance(&format!("wasi:filesystem/preopens@{WASI_VERSION}"))?.func_wrap(
        "get-directories",
        |mut store, ()| {
            store.data_mut().access.looked_for_files = true;
            Ok((store.data_mut().filesystem().get_directories()?,))
        },
    )?;
    linker.instance(&format!("wasi:cli/environment@{WASI_VERSION}"))?.func_wrap("get-environment", |mut store, ()| {
        store.data_mut().access.looked_for_variables = true;
        Ok((store.data_mut().cli().get_environment()?,))
    })
}
