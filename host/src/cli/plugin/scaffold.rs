//! `oda plugin new`: a working crate, with the guest SDK of this very binary beside it.

use std::{fs, io, path::Path};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, DirEntry, include_dir};
use toml_edit::{Array, DocumentMut, value};

use super::{name_after, say};
use crate::plugin::Kind;

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../sdk-guest/templates");

/// What every template shares: each file's name in `templates/`, and in the crate.
const SHARED_FILES: [(&str, &str); 3] =
    [("Cargo.toml.in", "Cargo.toml"), ("README.md.in", "README.md"), ("gitignore", ".gitignore")];

/// The SDK goes here as a workspace of its own, laid out as Oda's is, so its manifests need no change.
const SDK_FOLDER: &str = "oda-sdk";
const WORKSPACE_MANIFEST: &str = include_str!("../../../../Cargo.toml");
const SDK_MANIFESTS: [(&str, &str); 2] = [
    ("sdk-guest", include_str!("../../../../sdk-guest/Cargo.toml")),
    ("wit/events", include_str!("../../../../wit/events/Cargo.toml")),
];
static SDK_SOURCES: [(&str, Dir<'_>); 3] = [
    ("sdk-guest/src", include_dir!("$CARGO_MANIFEST_DIR/../sdk-guest/src")),
    ("sdk-guest/wit", include_dir!("$CARGO_MANIFEST_DIR/../sdk-guest/wit")),
    ("wit/events/src", include_dir!("$CARGO_MANIFEST_DIR/../wit/events/src")),
];

pub(super) fn write(kind: Kind, folder: &Path) -> Result<()> {
    // Creating it comes first, since a path such as `absent/..` shows only then where it leads.
    let cannot_write = || format!("cannot write the crate in {}", folder.display());
    if !folder.exists() {
        fs::create_dir_all(folder).with_context(cannot_write)?;
    }
    let is_empty = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
    ensure!(is_empty, "{} exists and is not an empty folder; name a new one", folder.display());
    let name = name_after(&folder.canonicalize().with_context(cannot_write)?);
    let template = TEMPLATES.get_dir(kind.to_string()).with_context(|| format!("there is no {kind} template"))?;
    let has_fixtures = template.contains(template.path().join("fixtures"));
    let file = format!("target/wasm32-wasip2/release/{}.wasm", name.replace('-', "_"));
    let commands = [
        "cargo build --release --target wasm32-wasip2".to_owned(),
        format!("oda plugin test {file}{}", if has_fixtures { " --fixtures fixtures" } else { "" }),
        format!("oda plugin add {name} {file}{}", if kind == Kind::Tool { " --grant workspace=read" } else { "" }),
    ];

    let write_all = || {
        copy(template, template.path(), folder)?;
        for (source, target) in SHARED_FILES {
            let text = TEMPLATES.get_file(source).and_then(|file| file.contents_utf8()).context(source)?;
            let text = text.replace("{{name}}", &name).replace("{{kind}}", &kind.to_string());
            put(&folder.join(target), text.replace("{{commands}}", &commands.join("\n")).as_bytes())?;
        }
        write_sdk(&folder.join(SDK_FOLDER))
    };
    write_all().with_context(cannot_write)?;
    say(&format!(
        "Wrote the {kind} \"{name}\"; your part is {}. In its folder, run:\n\n  {}",
        folder.join("src/lib.rs").display(),
        commands.join("\n  ")
    ))
}

fn write_sdk(root: &Path) -> Result<()> {
    let mut manifest: DocumentMut = WORKSPACE_MANIFEST.parse()?;
    manifest.remove("profile");
    let workspace = manifest["workspace"].as_table_mut().context("the manifest has no workspace")?;
    workspace.retain(|key, _| !matches!(key, "default-members" | "exclude"));
    workspace["members"] = value(Array::from_iter(SDK_MANIFESTS.map(|(member, _)| member)));
    put(&root.join("Cargo.toml"), manifest.to_string().as_bytes())?;

    for (member, manifest) in SDK_MANIFESTS {
        put(&root.join(member).join("Cargo.toml"), manifest.as_bytes())?;
    }
    Ok(SDK_SOURCES.iter().try_for_each(|(target, sources)| copy(sources, Path::new(""), &root.join(target)))?)
}

/// Writes what lies beneath `source` into `target`, with `base` taken off each path.
fn copy(source: &Dir<'_>, base: &Path, target: &Path) -> io::Result<()> {
    source.entries().iter().try_for_each(|entry| match entry {
        DirEntry::Dir(folder) => copy(folder, base, target),
        DirEntry::File(file) => {
            put(&target.join(file.path().strip_prefix(base).map_err(io::Error::other)?), file.contents())
        }
    })
}

fn put(path: &Path, content: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, content)
}
