//! The file tools: `read`, `write`, `edit`, `glob` and `grep`.
//!
//! They run inside Oda's own process, where no kernel sandbox holds them, so every file is reached
//! through [`access`]. The work itself happens on blocking threads; this module keeps what the session
//! knows of each file.

mod access;
mod change;
mod diff;
mod document;
mod fault;
mod glob;
mod grep;
mod image;
mod read;
mod text;
mod version;
mod walk;

use std::{cell::RefCell, collections::HashMap, path::PathBuf, rc::Rc, sync::Arc};

use futures_util::future::LocalBoxFuture;
use oda_events::{
    Block, Kind, Mode,
    event::{Event, ToolResult},
    observation::FileChanging,
    tool::{Diff, ObservedFile, ToolMeta},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use self::{
    change::{Change, Request},
    fault::Fault,
    version::Version,
    walk::Search,
};
pub use self::{
    document::{project_root, read_document},
    image::{check_image, image_block},
};
use super::{Call, Output, Tool, ToolError, Toolset};
use crate::{
    config::Config,
    process::{AccessPolicy, resolve},
};

/// The file tools of one agent.
pub struct Files {
    config: Rc<Config>,
    policies: RefCell<HashMap<Mode, Arc<AccessPolicy>>>,
    /// The version of each file that the session last read or wrote, by real path.
    known: RefCell<HashMap<String, Version>>,
}

impl Files {
    /// Tools that know no file yet.
    pub fn new(config: Rc<Config>) -> Self {
        Self { config, policies: RefCell::default(), known: RefCell::default() }
    }

    async fn read(&self, call: &Call) -> Result<Output, ToolError> {
        let arguments: read::Arguments = call.parse()?;
        let target = self.target(call, &arguments.file_path, call.mode)?;
        let (takes_images, cancel) = (call.context.takes_images(), call.cancel.clone());
        let reading = target.run(move |target| read::read(target, &arguments, takes_images, &cancel));
        let (content, version) = unless_cancelled(&call.cancel, reading).await?;
        call.context.note_read(&target.real);
        Ok(self.observed(&target, version, content, None))
    }

    async fn change(&self, call: &Call) -> Result<Output, ToolError> {
        let (path, request) = Request::parse(call)?;
        let target = self.target(call, &path, call.mode)?;
        target.policy.check_write(&target.real).map_err(|denial| target.error(denial.into()))?;

        let known = self.known.borrow().get(&target.key()).cloned();
        let planning = target.run(move |target| Change::plan(target, &request, known.as_ref(), change::MAX_FILE_BYTES));
        let change = unless_cancelled(&call.cancel, planning).await?;
        let version = change.replaces().map(|version| version.0.clone());
        call.context.observe(&FileChanging { path: target.key(), version }).await?;

        // From here on a cancel waits, so that the result says what became of the file.
        let change = target.run(move |target| change.apply(target).map(|()| change)).await?;
        Ok(self.observed(&target, change.version, vec![Block::text(change.summary)], Some(change.diff)))
    }

    async fn search<A: Send + 'static>(
        &self,
        call: &Call,
        path: Option<String>,
        arguments: A,
        search: fn(&Search<'_>, &A) -> Result<String, Fault>,
    ) -> Result<Output, ToolError> {
        let path = path.as_deref().filter(|path| !path.is_empty());
        let target = self.target(call, path.unwrap_or("."), call.mode)?;
        let (cwd, cancel) = (call.context.cwd().to_owned(), call.cancel.clone());
        let searching = target.run(move |target| search(&Search::new(target, &cwd, &cancel), &arguments));
        Ok(unless_cancelled(&call.cancel, searching).await?.into())
    }

    fn target(&self, call: &Call, path: &str, mode: Mode) -> Result<Target, ToolError> {
        if path.is_empty() || path.contains('\0') {
            return Err(ToolError::invalid(format!("{path:?} is not a path")));
        }
        let make_policy = || Arc::new(AccessPolicy::new(&self.config, call.context.workspace(), mode));
        let policy = Arc::clone(self.policies.borrow_mut().entry(mode).or_insert_with(make_policy));
        Ok(Target { named: path.to_owned(), real: resolve(&call.context.cwd().join(path)), policy })
    }

    /// Remembers `version`, and makes the output that lets a later process remember it too.
    fn observed(&self, target: &Target, version: Version, content: Vec<Block>, diff: Option<Diff>) -> Output {
        self.known.borrow_mut().insert(target.key(), version.clone());
        let observed = ObservedFile { path: target.key(), present: true, version: Some(version.0) };
        Output { content, meta: ToolMeta { diff, observed: Some(observed), agent: None } }
    }
}

impl Toolset for Files {
    fn tools(&self) -> Vec<Tool> {
        vec![read::tool(), change::write_tool(), change::edit_tool(), glob::tool(), grep::tool()]
    }

    fn call(&self, call: Call) -> LocalBoxFuture<'_, Result<Output, ToolError>> {
        #[derive(Deserialize)]
        struct Within {
            path: Option<String>,
        }

        Box::pin(async move {
            match call.name.as_str() {
                "read" => self.read(&call).await,
                "glob" => self.search(&call, call.parse::<Within>()?.path, call.parse()?, glob::glob).await,
                "grep" => self.search(&call, call.parse::<Within>()?.path, call.parse()?, grep::grep).await,
                _ => self.change(&call).await,
            }
        })
    }

    fn preview(&self, call: &Call) -> Option<Diff> {
        // This runs on the thread that serves every session.
        const MAX_PREVIEWED_BYTES: usize = 1 << 20;

        let (path, request) = Request::parse(call).ok()?;
        let target = self.target(call, &path, call.context.mode()).ok()?;
        let change = Change::plan(&target, &request, self.known.borrow().get(&target.key()), MAX_PREVIEWED_BYTES);
        change.ok().map(|change| change.diff)
    }

    fn restore(&self, event: &Event<'_>) {
        if event.kind == ToolResult::KIND
            && let Ok(ToolResult { meta: Some(meta), .. }) = serde_json::from_str(event.data.get())
            && let Some(ObservedFile { path, version: Some(version), .. }) = meta.observed
        {
            self.known.borrow_mut().insert(path, Version(version));
        }
    }
}

/// The file or folder that a call names, and the rules that the call runs under.
#[derive(Clone)]
struct Target {
    /// As the model wrote it.
    named: String,
    /// Absolute, with no symlink in it.
    real: PathBuf,
    policy: Arc<AccessPolicy>,
}

impl Target {
    /// The name of the file in the log.
    fn key(&self) -> String {
        self.real.to_string_lossy().into_owned()
    }

    /// Does `work` on a blocking thread.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, ToolError> {
        let target = self.clone();
        spawn_blocking(move || work(&target)).await.map_err(ToolError::failed)?.map_err(|fault| self.error(fault))
    }

    fn error(&self, fault: Fault) -> ToolError {
        fault.into_error(&self.named, self.policy.mode())
    }
}

/// Gives up on work that changes nothing, even if its thread is stuck on a dead network drive.
async fn unless_cancelled<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T, ToolError>>,
) -> Result<T, ToolError> {
    cancel.run_until_cancelled(work).await.unwrap_or_else(|| Err(ToolError::failed(Fault::Interrupted)))
}

/// The schema of a tool's arguments.
fn schema(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

/// `1 line`, `2 lines`.
fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
