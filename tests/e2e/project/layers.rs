//! Imports run one way through the host's layers.

use std::{
    fs,
    path::{Path, PathBuf},
};

use oda_tests::repository;

/// A module may name only those in later rows.
const ROWS: [&[&str]; 8] = [
    &["cli"],
    &["serve"],
    &["agent"],
    &["tools", "model"],
    &["session"],
    &["plugin", "process"],
    &["net"],
    &["config"],
];

#[test]
fn each_module_imports_only_from_the_rows_below_it() {
    let source = repository().join("host/src");
    let mut faults = Vec::new();
    for (row, module) in
        ROWS.iter().enumerate().flat_map(|(row, modules)| modules.iter().map(move |module| (row, module)))
    {
        for file in rust_files(&source.join(module)) {
            let text = fs::read_to_string(&file).unwrap();
            let is_allowed = |name: &str| name == *module || ROWS[row + 1..].iter().any(|below| below.contains(&name));
            let upward = imported_modules(&text).into_iter().filter(|name| !is_allowed(name));
            faults.extend(upward.map(|name| format!("{} imports {name}", file.display())));

            let depth =
                file.strip_prefix(&source).unwrap().components().count() - usize::from(file.ends_with("mod.rs"));
            if text.contains(&"super::".repeat(depth)) && depth > 1 {
                faults.push(format!("{} leaves its module through `super`; write `crate::`", file.display()));
            }
            if *module != "plugin" && text.contains("wasmtime") {
                faults.push(format!("{} names wasmtime, which belongs inside `plugin`", file.display()));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn every_module_has_a_row() {
    let folders = fs::read_dir(repository().join("host/src"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir());
    let mut found: Vec<_> = folders.map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()).collect();
    let mut listed = ROWS.concat();
    found.sort();
    listed.sort();
    assert_eq!(found, listed);
}

#[test]
fn imports_are_found_in_groups_and_in_paths() {
    let text = "use crate::{agent::{A, B}, net,\n tools::c::D};\nfn f() { crate::cli::main() }";
    assert_eq!(imported_modules(text), ["agent", "net", "tools", "cli"]);
}

/// The first segment of each path that starts with `crate::`.
fn imported_modules(text: &str) -> Vec<&str> {
    fn first_segment(path: &str) -> &str {
        path.trim_start().split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
    }
    let mut names = Vec::new();
    for path in text.split("crate::").skip(1) {
        names.push(first_segment(path));
        let mut depth = 0;
        for (position, letter) in path.char_indices() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match (depth, letter) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_segment(&path[position + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}
