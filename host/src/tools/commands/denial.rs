//! Guessing whether the sandbox stopped a command. The kernel tells nobody but the program, so its words are all
//! there is to go by.

use std::{cell::LazyCell, path::Path};

use oda_events::Mode;
use rustix::fs::{Access, access};

use crate::{
    config::Config,
    process::{AccessPolicy, resolve},
};

/// What programs print when the sandbox refuses them, and seldom otherwise.
const REFUSALS: [&str; 4] =
    ["Read-only file system", "read-only file system", "Operation not permitted", "Device or resource busy"];
/// What they print for the sandbox and for a file's own permissions alike.
const DENIALS: [&str; 2] = ["Permission denied", "permission denied"];
/// The programs whose complaint about a file may be that they could not run it.
const STARTERS: [&str; 4] = ["bash", "sh", "env", "make"];
/// A shell's exit code for a file that cannot be run. The sandbox forbids running nothing that can be read.
const NOT_RUNNABLE: i32 = 126;

/// Where and how a command ran.
pub struct Circumstances<'a> {
    pub config: &'a Config,
    pub workspace: &'a Path,
    pub mode: Mode,
    /// Its exit code, if that is known.
    pub code: Option<i32>,
}

impl Circumstances<'_> {
    /// Whether any of a command's complaints looks like the sandbox's doing.
    pub fn looks_denied<'a>(&self, complaints: impl IntoIterator<Item = &'a str>) -> bool {
        let policy = LazyCell::new(|| AccessPolicy::new(self.config, self.workspace, self.mode));
        let is_refusal = |line: &str| {
            let has = |words: &[&str]| words.iter().any(|word| line.contains(word));
            has(&REFUSALS) || (has(&DENIALS) && !line.contains("(publickey") && !self.is_ordinary(line, &policy))
        };
        self.mode != Mode::DangerFullAccess && complaints.into_iter().any(is_refusal)
    }

    /// Whether the permissions of the file that `line` names explain it, so that wider access would not help.
    fn is_ordinary(&self, line: &str, policy: &AccessPolicy) -> bool {
        let speaker = line.split([':', '[']).next().and_then(|path| path.rsplit('/').next());
        let is_start = speaker.is_some_and(|speaker| STARTERS.contains(&speaker));
        if is_start && self.code == Some(NOT_RUNNABLE) {
            return true;
        }
        let Some(named) = file_named(line) else { return false };
        let file = resolve(&self.workspace.join(named));
        let lacks = |right: Access| access(&file, right) == Err(rustix::io::Errno::ACCESS);
        let is_open = policy.check_write(&file).is_ok() && policy.check_read(&file).is_ok();
        let cannot_run = is_start && named.contains('/') && lacks(Access::EXEC_OK);
        lacks(Access::READ_OK) || (is_open && (cannot_run || lacks(Access::WRITE_OK)))
    }
}

/// The last quoted part of a complaint, or else the part before its reason.
fn file_named(line: &str) -> Option<&str> {
    line.rsplit(['\'', '"', '‘', '’']).nth(1).or_else(|| line.rsplit(": ").nth(1))
}
