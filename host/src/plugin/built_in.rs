//! The components that ship inside the binary, and the entries that they have by default.

use std::{
    collections::BTreeSet,
    ptr::NonNull,
    sync::{Mutex, PoisonError},
};

use oda_events::Mode;
use rustix::mm::{MprotectFlags, mprotect};
use wasmtime::{CustomCodeMemory, Engine, component::Component};

use super::Kind;
use crate::config::Grants;

pub(super) struct BuiltIn {
    /// The plugins that this component serves.
    pub names: &'static [&'static str],
    pub kind: Kind,
    pub sha256: &'static str,
    pub wasm: &'static [u8],
    precompiled: &'static PageAligned<[u8]>,
}

/// Aligned for the largest page size of the platforms that Oda runs on.
#[repr(C, align(65536))]
struct PageAligned<Bytes: ?Sized>(Bytes);

macro_rules! built_ins {
    ($($kind:ident $file:literal => $names:expr,)*) => {
        pub(super) static ALL: &[BuiltIn] = &[$(BuiltIn {
            names: &$names,
            kind: Kind::$kind,
            sha256: include_str!(concat!(env!("OUT_DIR"), "/", $file, ".sha256")),
            wasm: include_bytes!(concat!(env!("OUT_DIR"), "/", $file, ".wasm")),
            precompiled: &PageAligned(*include_bytes!(concat!(env!("OUT_DIR"), "/", $file, ".cwasm"))),
        },)*];
    };
}

built_ins! {
    Adapter "oda_adapter_chat_completions" => ["chat-completions"],
    Adapter "oda_adapter_gemini" => ["gemini"],
    Adapter "oda_adapter_messages" => ["messages"],
    Adapter "oda_adapter_responses" => ["responses"],
    Adapter "oda_adapter_script" => ["script"],
    Profile "oda_profile_acp" => ["acp"],
    Profile "oda_profile_headless" => ["headless"],
    Profile "oda_profile_sdk" => ["sdk", "sdk-minimal"],
    Profile "oda_profile_webhook" => ["webhook"],
    Tool "oda_tool_fetch" => ["fetch"],
    Check "oda_checks" => [
        "agent", "agent-loop", "compaction", "fs", "jobs", "llm", "llm-retry", "sandbox-policy", "session", "shell",
        "subagent", "system-prompt", "terminal", "todo", "tools", "user-approval",
    ],
}

pub(super) fn find(name: &str) -> Option<&'static BuiltIn> {
    ALL.iter().find(|built_in| built_in.names.contains(&name))
}

/// What a built-in is granted until the operator says otherwise. A replacement inherits none of it.
pub(super) fn grants(name: &str) -> Grants {
    let none = Grants::default();
    let unconfined = Some(Mode::DangerFullAccess);
    match name {
        "headless" => Grants { sessions: true, ..none },
        "acp" => Grants { sessions: true, folders: true, approve: true, spawn: true, ..none },
        "sdk" => Grants { sessions: true, folders: true, approve: true, ..none },
        "sdk-minimal" => Grants { sessions: true, folders: true, max_mode: unconfined, ..none },
        "webhook" => Grants { listen: true, folders: true, max_mode: unconfined, ..none },
        _ => none,
    }
}

impl BuiltIn {
    /// The first load runs the code where it lies in the binary, so that its pages are shared and only
    /// read when needed. Wasmtime knows code by its address, so any later one takes a copy.
    pub(super) fn load(&self, engine: &Engine) -> wasmtime::Result<Component> {
        static LOADED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
        let is_first = LOADED.lock().unwrap_or_else(PoisonError::into_inner).insert(self.sha256);
        let code = &self.precompiled.0;
        // SAFETY: The build script produced these bytes with this version of wasmtime. They are
        // page-aligned, never written, and live as long as the process.
        unsafe {
            if is_first {
                Component::deserialize_raw(engine, NonNull::from(code))
            } else {
                Component::deserialize(engine, code)
            }
        }
    }
}

/// Makes code executable without copying it.
pub(super) struct InPlace;

impl CustomCodeMemory for InPlace {
    fn required_alignment(&self) -> usize {
        // SAFETY: `sysconf` has no preconditions.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    fn publish_executable(&self, code: *const u8, length: usize) -> wasmtime::Result<()> {
        // SAFETY: Wasmtime passes whole pages that hold only compiled code, which nothing writes to again.
        Ok(unsafe { mprotect(code.cast_mut().cast(), length, MprotectFlags::READ | MprotectFlags::EXEC) }?)
    }

    fn unpublish_executable(&self, code: *const u8, length: usize) -> wasmtime::Result<()> {
        // SAFETY: Wasmtime passes the pages that it published, and no longer runs code in them.
        Ok(unsafe { mprotect(code.cast_mut().cast(), length, MprotectFlags::READ | MprotectFlags::WRITE) }?)
    }
}
