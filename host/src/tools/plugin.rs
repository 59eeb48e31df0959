//! Running a plugin's tool: on a thread of its own, and no wider than the session's access mode.

use std::{path::Path, sync::Arc};

use oda_events::Mode;
use tokio::runtime::Handle;

use super::{Call, Output, ToolError};
use crate::{
    config::Config,
    plugin::{
        Plugin,
        tool::{Answer, Touch, Workspace},
    },
    process::{AccessPolicy, Denial, resolve},
};

pub(super) async fn call(plugin: Arc<Plugin>, config: &Config, call: Call) -> Result<Output, ToolError> {
    let Call { name, arguments, mode, cancel, context } = call;
    // Full access lifts the sandbox from the model's own commands. A stranger's code still keeps off Oda's files.
    let policy = AccessPolicy::new(config, context.workspace(), mode.min(Mode::WorkspaceWrite));
    let guard = move |path: &Path, touch| check(&policy, path, touch).map_err(|denial| format!("{denial} ({mode})"));
    // A model chooses its sub-agents' folders, which must not widen a grant.
    let root = if context.cwd().starts_with(context.workspace()) { context.cwd() } else { context.workspace() };
    let workspace = Workspace { root: root.to_owned(), guard: Arc::new(guard) };

    let runtime = Handle::current();
    let run = move || {
        runtime.block_on(cancel.run_until_cancelled(plugin.call_tool(&name, &arguments.to_string(), workspace)))
    };
    let answer = tokio::task::spawn_blocking(run).await.map_err(ToolError::failed)?;
    let Answer { result, denials } =
        answer.ok_or_else(|| ToolError::failed("the call was interrupted"))?.map_err(ToolError::failed)?;

    let with_denials = |mut text: String| {
        for denial in &denials {
            tracing::warn!("{denial}");
            text.extend(["\n[", denial, "]"]);
        }
        text
    };
    match result {
        Ok(text) => Ok(with_denials(text).into()),
        Err(text) => Err(ToolError::failed(with_denials(text))),
    }
}

fn check(policy: &AccessPolicy, path: &Path, touch: Touch) -> Result<(), Denial> {
    let path = resolve(path);
    policy.check_read(&path)?;
    if touch == Touch::Read {
        return Ok(());
    }
    policy.check_write(&path)?;
    // Moving `.git`, or a folder above Oda's home, would move what is protected along with it.
    let carries_protected = policy.protected().iter().any(|protected| protected.starts_with(&path))
        || policy.check_write(&path.join("hooks")).is_err();
    if touch == Touch::Move && carries_protected { Err(Denial::Protected) } else { Ok(()) }
}
