//! What `/proc` says about a process.

use std::fs;

/// Whether the process exists and is not a zombie.
pub fn is_alive(pid: u32) -> bool {
    status(pid, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
}

/// The live processes below this one, at any depth.
pub fn descendants(pid: u32) -> Vec<u32> {
    let parents: Vec<(u32, u64)> = live().filter_map(|child| Some((child, number(child, "PPid")?))).collect();
    let mut found = vec![pid];
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(parents.iter().filter(|(_, of)| *of == u64::from(parent)).map(|(child, _)| child));
        next += 1;
    }
    found.split_off(1)
}

/// The process's arguments joined by spaces; empty once it has ended.
pub fn command_line(pid: u32) -> String {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim_end_matches('\0').replace('\0', " ")
}

/// Resident memory now.
pub fn memory_kib(pid: u32) -> u64 {
    number(pid, "VmRSS").expect("the process is running")
}

/// The most memory that has been resident.
pub fn peak_memory_kib(pid: u32) -> u64 {
    number(pid, "VmHWM").expect("the process is running")
}

/// How many files, sockets and pipes the process has open.
pub fn descriptors(pid: u32) -> usize {
    numbered(&format!("/proc/{pid}/fd")).count()
}

/// How many threads the process has.
pub fn threads(pid: u32) -> usize {
    numbered(&format!("/proc/{pid}/task")).count()
}

/// How often the process's live threads have gone to sleep. It stands still while the process is idle.
pub fn context_switches(pid: u32) -> u64 {
    numbered(&format!("/proc/{pid}/task")).filter_map(|thread| number(thread, "voluntary_ctxt_switches")).sum()
}

/// The live processes that were started with this `NAME=value` in their environment.
pub(crate) fn started_with(variable: &str) -> Vec<u32> {
    let has_variable = |pid: &u32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|byte| *byte == 0).any(|entry| entry == variable.as_bytes())
    };
    live().filter(has_variable).collect()
}

fn live() -> impl Iterator<Item = u32> {
    numbered("/proc").filter(|pid| is_alive(*pid))
}

fn numbered(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("cannot list {folder}: {error}"));
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn number(pid: u32, field: &str) -> Option<u64> {
    status(pid, field)?.split_whitespace().next()?.parse().ok()
}

fn status(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.trim().to_owned()))
}
