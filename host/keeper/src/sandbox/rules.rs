//! The Landlock rules of a sandbox.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetStatus, Scope, make_bitflags,
};
use rustix::fs::{FileType, Mode, OFlags};

use super::{LANDLOCK_WITH_SOCKETS, Plan};
use crate::paths;

/// The devices that every mode may write to.
const DEVICES: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx"];
const TERMINALS: &str = "/dev/pts";
const WRITE_CONTENT: BitFlags<AccessFs> = make_bitflags!(AccessFs::{WriteFile | Truncate});

/// Restricts this process to the plan, as far as Landlock's `version` can express it.
pub fn restrict(plan: &Plan, exposed: &[PathBuf], version: u32) -> anyhow::Result<()> {
    let changes = AccessFs::from_write(ABI::V3);
    let mut handled = changes;
    handled.set(AccessFs::ReadFile, !exposed.is_empty());
    handled.set(AccessFs::ResolveUnix, version >= LANDLOCK_WITH_SOCKETS);
    let ruleset = Ruleset::default().handle_access(handled)?.scope(Scope::from_all(ABI::V6))?.create()?;
    let mut rules = Rules { ruleset, handled };

    let uncovered: Vec<PathBuf> = if plan.namespaces {
        Vec::new()
    } else {
        plan.own_folders.iter().chain(&plan.own_files).flat_map(|path| paths::links_and_target(path)).collect()
    };
    for root in &plan.writable {
        rules.allow_except(root, &uncovered, changes & !(AccessFs::MakeChar | AccessFs::MakeBlock))?;
    }
    for device in DEVICES.into_iter().chain([TERMINALS]) {
        rules.allow(Path::new(device), WRITE_CONTENT)?;
    }
    for path in &plan.shared {
        rules.allow(path, AccessFs::ResolveUnix.into())?;
    }
    if !exposed.is_empty() {
        for root in plan.writable.iter().map(PathBuf::as_path).chain([Path::new("/")]) {
            rules.allow_except(root, exposed, AccessFs::ReadFile.into())?;
        }
    }
    rules.enforce()
}

/// Without namespaces, the sandbox shares `/dev/pts` with the user's terminals, and its rules were made
/// before its own existed. This adds a layer that leaves `own` as the only one that can be written.
pub fn hide_other_terminals(plan: &Plan, own: Option<&Path>) -> io::Result<()> {
    let narrow = || {
        // Each layer forbids moves between folders unless it allows them.
        let handled = AccessFs::WriteFile | AccessFs::Refer;
        let mut rules = Rules { ruleset: Ruleset::default().handle_access(handled)?.create()?, handled };
        for path in plan.writable.iter().map(PathBuf::as_path).chain(DEVICES.map(Path::new)).chain(own) {
            rules.allow(path, handled)?;
        }
        rules.enforce()
    };
    if plan.namespaces { Ok(()) } else { narrow().map_err(io::Error::other) }
}

struct Rules {
    ruleset: RulesetCreated,
    handled: BitFlags<AccessFs>,
}

impl Rules {
    /// Allows `rights` beneath `path`, but not at or beneath any of `holes`.
    ///
    /// Landlock can only allow, so the folders on the way to a hole get no rule, and each of their
    /// other entries gets its own. The rights therefore do not reach entries made there later.
    fn allow_except(&mut self, path: &Path, holes: &[PathBuf], rights: BitFlags<AccessFs>) -> anyhow::Result<()> {
        if holes.iter().any(|hole| path.starts_with(hole)) {
            return Ok(());
        }
        if !holes.iter().any(|hole| hole.starts_with(path)) || path.is_symlink() {
            return self.allow(path, rights);
        }
        let listed = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
        // A folder such as `/home` may be entered and yet not listed.
        let on_the_way = holes.iter().filter_map(|hole| Some(path.join(hole.strip_prefix(path).ok()?.iter().next()?)));
        let entries: BTreeSet<PathBuf> = listed.chain(on_the_way).collect();
        entries.iter().try_for_each(|entry| self.allow_except(entry, holes, rights))
    }

    /// Allows `rights` beneath `path`. What is missing needs no rule, and a symlink must not pass
    /// one on to its target.
    fn allow(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> anyhow::Result<()> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let Ok(place) = rustix::fs::open(path, flags, Mode::empty()) else { return Ok(()) };
        let applicable = match FileType::from_raw_mode(rustix::fs::fstat(&place)?.st_mode) {
            FileType::Directory => self.handled,
            FileType::Symlink => BitFlags::EMPTY,
            _ => self.handled & AccessFs::from_file(ABI::V9),
        };
        if rights.intersects(applicable) {
            (&mut self.ruleset).add_rule(PathBeneath::new(place, rights & applicable))?;
        }
        Ok(())
    }

    fn enforce(self) -> anyhow::Result<()> {
        let status = self.ruleset.restrict_self()?;
        anyhow::ensure!(status.ruleset != RulesetStatus::NotEnforced, "the kernel did not enforce them");
        Ok(())
    }
}
