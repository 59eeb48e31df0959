//! Each way of installing Oda, as `tests/check-install` describes them.
//!
//! What was installed runs in a mount namespace that hides the checkout, so it cannot lean on anything in there.

#![allow(clippy::unwrap_used, reason = "a panic is how a test and its helpers fail")]

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use oda_tests::{Fixture, MODEL, Output, PROVIDER, Process, Reply, repository};
use serde_json::json;

const ANSWER: &str = "The installation works.";

/// A line of the output of the command that the tour runs.
const TOUR_SHOWS: &str = "entries: ";

#[test]
fn git() {
    let oda = Fixture::new();
    let source = format!("file://{}", repository().display());
    build(Command::new("cargo").args(["install", "--locked", "--git", &source, "oda", "--root"]).arg(&oda.outside));
    assert_works(&oda, &oda.outside.join("bin/oda"));
}

#[test]
fn archive() {
    let oda = Fixture::new();
    let binary = unpack_a_release(&oda);
    for file in ["README.md", "LICENSE", "CHANGELOG.md", "docs/typescript.md"] {
        assert_eq!(oda.read(binary.with_file_name(file)), oda.read(repository().join(file)));
    }
    assert_works(&oda, &binary);
}

#[test]
fn sdk() {
    let oda = Fixture::new();
    let binary = unpack_a_release(&oda);
    let client = repository().join("host/clients/typescript");
    let npm = |folder: &Path, arguments: &[&str]| {
        build(Command::new("npm").current_dir(folder).args(["--silent", "--no-audit", "--no-fund"]).args(arguments))
    };
    if !client.join("node_modules").exists() {
        npm(&client, &["ci"]);
    }
    let packed = npm(&client, &["pack", "--pack-destination", oda.outside.to_str().unwrap()]);
    npm(&oda.workspace, &["init", "--yes"]);
    npm(&oda.workspace, &["install", "--offline", oda.outside.join(packed).to_str().unwrap()]);
    assert!(oda.path("node_modules/oda-sdk/dist/index.d.ts").is_file());

    oda.write("main.mjs", include_str!("main.mjs"));
    oda.env("PATH", format!("{}:{}", binary.parent().unwrap().display(), env::var("PATH").unwrap()));
    assert_tour(&installed(&oda, "node", &["main.mjs", "script", "tour"]));
    assert_task(&oda, || installed(&oda, "node", &["main.mjs", PROVIDER, MODEL]));
}

#[test]
fn plugin() {
    const COMPONENT: &str = "words/target/wasm32-wasip2/release/words.wasm";
    let oda = Fixture::new();
    let binary = unpack_a_release(&oda);
    installed(&oda, &binary, &["plugin", "new", "tool", "words"]);
    let mut cargo = Command::new("unshare");
    hide(&mut cargo, [repository().to_owned()]).args(["cargo", "build", "--release", "--target", "wasm32-wasip2"]);
    build(cargo.current_dir(oda.path("words")).env_remove("CARGO_TARGET_DIR"));
    installed(&oda, &binary, &["plugin", "test", COMPONENT, "--fixtures", "words/fixtures"]);
    installed(&oda, &binary, &["plugin", "add", "words", COMPONENT, "--grant", "workspace=read"]);
    assert_works(&oda, &binary);

    oda.write("poem.txt", "one two three");
    oda.mock.script([Reply::call("word_count", json!({"path": "poem.txt"})), Reply::text(ANSWER)]);
    installed(&oda, &binary, &["run", "Count the words."]);
    assert_eq!(oda.mock.last_request().tool_results(), ["poem.txt has 3 words"]);
}

#[test]
fn crates() {
    let cargo = |arguments: &[&str]| {
        let mut cargo = Command::new("cargo");
        cargo.current_dir(repository()).env("RUSTDOCFLAGS", "--deny warnings").args(arguments);
        build(cargo.args(["--locked", "--package", "oda-events", "--package", "oda-guest"]));
    };
    cargo(&["package", "--allow-dirty"]);
    cargo(&["doc", "--no-deps"]);
}

/// Makes a release, checks its digest and unpacks it as a user would. Returns the binary's path.
fn unpack_a_release(oda: &Fixture) -> PathBuf {
    let archive = build(Command::new(repository().join("tests/release")).arg(&oda.outside));
    build(Command::new("sha256sum").current_dir(&oda.outside).args(["--check", &format!("{archive}.sha256")]));
    build(Command::new("tar").current_dir(&oda.outside).args(["--extract", "--file", &archive]));
    Path::new(archive.strip_suffix(".tar.gz").unwrap()).join("oda")
}

fn assert_works(oda: &Fixture, binary: &Path) {
    assert_tour(&installed(oda, binary, &["run", "--model", "script/tour", "Show me around."]));
    assert_task(oda, || installed(oda, binary, &["run", "Leave a note."]));
}

fn assert_tour(output: &Output) {
    assert!(output.stdout.contains(TOUR_SHOWS), "{output}");
}

fn assert_task(oda: &Fixture, run: impl FnOnce() -> Output) {
    oda.mock.script([Reply::call("bash", json!({"command": "echo installed > note.txt"})), Reply::text(ANSWER)]);
    assert_eq!(run().stdout, format!("{ANSWER}\n"));
    assert_eq!(oda.read("note.txt"), "installed\n");
}

/// Runs a program to its success in the fixture, with the checkout and Rust hidden.
#[track_caller]
fn installed(oda: &Fixture, program: impl AsRef<OsStr>, arguments: &[&str]) -> Output {
    let toolchain = build(Command::new("rustc").args(["--print", "sysroot"]));
    let cargo_home = env::var_os("CARGO_HOME").map_or_else(|| env::home_dir().unwrap().join(".cargo"), PathBuf::from);
    let mut command = oda.program("unshare");
    hide(&mut command, [repository().to_owned(), toolchain.into(), cargo_home]);
    Process::spawn(command.arg(program).args(arguments)).finish().success()
}

/// Makes an `unshare` command run its further arguments with an empty folder in place of each of `folders`.
fn hide(unshare: &mut Command, folders: impl IntoIterator<Item = PathBuf>) -> &mut Command {
    let script = r#"until [ "$1" = -- ]; do mount -t tmpfs hidden "$1" || exit; shift; done; shift; exec "$@""#;
    unshare.args(["--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"]).args(folders).arg("--")
}

/// Runs a tool to its success, in the caller's environment and with no time limit. Returns its trimmed output.
#[track_caller]
fn build(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
