//! `glob`: finds files by name.

use std::fs;

use serde::Deserialize;
use serde_json::json;

use super::{
    Fault, schema,
    walk::{Findings, Pattern, Search},
};
use crate::{process::resolve, tools::Tool};

const MAX_PATHS: usize = 100;

pub fn tool() -> Tool {
    let properties =
        json!({"pattern": {"type": "string"}, "path": {"type": "string", "description": "Folder to search"}});
    Tool::new(
        "glob",
        "List files that match a glob, such as src/**/*.{ts,tsx}. Without a slash it matches names at any depth. \
         Skips ignored files.",
        schema(properties, &["pattern"]),
    )
    .overlapping()
}

#[derive(Deserialize)]
pub struct Arguments {
    pattern: String,
}

pub fn glob(search: &Search<'_>, Arguments { pattern }: &Arguments) -> Result<String, Fault> {
    if pattern.is_empty() {
        return Err(Fault::Invalid("pattern is empty; use * to list every file".into()));
    }
    if !fs::metadata(&search.target.real)?.is_dir() {
        return Err(Fault::Invalid("it is not a folder; give the folder to search as path".into()));
    }
    let (folder, rest) = split_literal_folder(pattern);
    let root = resolve(&search.target.real.join(folder));
    let pattern = Pattern::new(if rest.is_empty() { "**" } else { rest }, pattern.contains('/'))?;

    let findings = Findings::new(MAX_PATHS);
    if root.is_dir() {
        search.walk(&root, || {
            |entry| {
                if pattern.matches(&root, entry) {
                    findings.offer(entry.path().to_owned(), || ());
                    findings.count(1);
                }
            }
        });
    }
    let (paths, total) = findings.finish();
    let mut lines: Vec<String> = paths.keys().map(|path| search.show(path)).collect();
    if total == 0 {
        lines.push("No files match.".to_owned());
    } else if total > MAX_PATHS as u64 {
        lines.push(format!("[truncated: the first {MAX_PATHS} of {total} paths; narrow the pattern or the path]"));
    }
    Ok(search.report(lines))
}

/// Splits off the leading folders that hold no wildcard, so that the walk can start there.
fn split_literal_folder(pattern: &str) -> (&str, &str) {
    let literal = &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len())];
    pattern.split_at(literal.rfind('/').map_or(0, |slash| slash + 1))
}
