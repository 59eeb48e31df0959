//! `oda plugin new` and `oda plugin test`.

use std::fs;

use oda_tests::{Fixture, Reply, assert_has, build_components, guest, repository};
use serde_json::json;

#[test]
fn each_new_crate_builds_outside_the_checkout_passes_its_suite_and_serves() {
    let oda = Fixture::answering();
    let (folder, sdk, kept_sdk) = (oda.path("My plugin"), oda.path("My plugin/oda-sdk"), oda.outside.join("oda-sdk"));
    let target = repository().join("target/test-crates");
    let built = target.join("wasm32-wasip2/release/my_plugin.wasm");

    for kind in ["adapter", "check", "profile", "tool"] {
        let instructions = oda.run(&["plugin", "new", kind, "My plugin"]).success().stdout;
        assert_has(&instructions, &["oda plugin test target/wasm32-wasip2/release/my_plugin.wasm"]);
        // Every kind gets the same SDK, so keeping the first copy spares compiling it four times.
        if kept_sdk.exists() {
            assert!(oda.program("diff").arg("-r").args([&sdk, &kept_sdk]).output().unwrap().status.success());
            fs::remove_dir_all(&sdk).unwrap();
            fs::rename(&kept_sdk, &sdk).unwrap();
        }
        build_components(&folder, &target, &["--release"]);
        fs::copy(&built, oda.path("built.wasm")).unwrap();

        oda.run(&["plugin", "test", "built.wasm"]).success();
        if kind != "profile" {
            let output = oda.run(&["plugin", "test", "built.wasm", "--fixtures", "My plugin/fixtures"]).success();
            assert_has(&output.stdout, &["passed all"]);
        }
        let grants: &[&str] = if kind == "tool" { &["--grant", "workspace=read"] } else { &[] };
        oda.run(&[&["plugin", "add", &format!("my-{kind}"), "built.wasm"], grants].concat()).success();
        fs::rename(&sdk, &kept_sdk).unwrap();
        fs::remove_dir_all(&folder).unwrap();
    }

    oda.write("notes.txt", "one two three");
    oda.mock.script([Reply::call("word_count", json!({"path": "notes.txt"})), Reply::text("Three.")]);
    let output = oda.config("providers.mock.adapter = 'my-adapter'").run(&["my-profile", "How", "long?"]).success();
    assert_eq!(output.stdout, "Three.\n");
    assert_eq!(oda.mock.last_request().tool_results(), ["notes.txt has 3 words"]);
}

#[test]
fn a_new_crate_overwrites_nothing() {
    let oda = Fixture::answering();
    oda.write("taken/src/lib.rs", "mine");
    for folder in ["taken", "taken/src/lib.rs", "taken/absent/.."] {
        oda.run(&["plugin", "new", "tool", folder]).failure().says("not an empty folder");
    }
    assert_eq!(oda.read("taken/src/lib.rs"), "mine");
}

/// The adapters and the checks pass theirs among their own tests.
#[test]
fn the_built_in_profiles_and_tools_pass_their_suites() {
    let oda = Fixture::answering();
    for name in ["acp", "headless", "sdk", "sdk-minimal", "webhook"] {
        oda.run(&["plugin", "test", name]).success();
    }
    let fetch = oda.run(&["plugin", "test", "fetch", "--grant", "hosts=docs.example"]).success();
    assert_has(&fetch.stdout, &["ok      fetch answers"]);
}

fn test(oda: &Fixture, kind: &str, more: &[&str]) -> oda_tests::Output {
    oda.run(&[&["plugin", "test", guest(kind).to_str().unwrap()], more].concat())
}

#[test]
fn a_wrong_guest_of_each_kind_fails_the_case_that_it_breaks() {
    let oda = Fixture::answering();
    for kind in ["check", "profile", "tool"] {
        test(&oda, kind, &[]).success();
    }
    let faults = [
        ("adapter", ["--option", "pieces=open open"], "FAILED"),
        ("check", ["--name", "muddled"], "FAILED  keeps sessions apart"),
        ("profile", ["--name", "deaf"], "FAILED  exits on a signal"),
        ("profile", ["--name", "greedy"], "FAILED  has defaults that a profile may set"),
        ("tool", ["--option", "act=trap"], "FAILED  probe answers"),
        ("tool", ["--option", "description="], "FAILED  probe has a description"),
        ("tool", ["--name", "muddled"], "FAILED  keeps sessions apart"),
    ];
    for (kind, arguments, line) in faults {
        assert_has(&test(&oda, kind, &arguments).failure().says("failed").stdout, &[line]);
    }
}

#[test]
fn an_unmet_fixture_fails_and_an_unusable_one_is_named() {
    let oda = Fixture::answering();
    let prompt = |text: &str| {
        let message =
            json!({"id": "m", "role": "user", "content": [{"type": "text", "text": text}], "source": {"kind": "user"}});
        json!({"type": "user/message", "seq": 0, "data": message})
    };
    let read = json!({"act": "read", "target": "a.txt"});
    let fixtures = [
        ("check", json!({"observations": [prompt("check object")], "finding": "objection"}), "ok      fixture case"),
        ("check", json!({"observations": [prompt("check object")]}), "FAILED  fixture case: it found: objection"),
        ("check", json!({"observations": [prompt("Hello.")], "finding": "objection"}), "it found nothing"),
        ("check", json!({"observations": [prompt("check object")], "finding": "other"}), "not \"other\""),
        (
            "tool",
            json!({"tool": "probe", "arguments": read, "files": {"a.txt": "é"}, "result": "é"}),
            "ok      fixture case",
        ),
        ("tool", json!({"tool": "probe", "arguments": read, "result": "é"}), "FAILED  fixture case: it failed with"),
        (
            "tool",
            json!({"tool": "probe", "arguments": read, "files": {"../a.txt": ""}, "error": ""}),
            "inside the workspace",
        ),
    ];
    for (kind, fixture, line) in fixtures {
        oda.write("cases/case.json", format!("\u{feff}{fixture:#}").replace('\n', "\r\n"));
        let output = test(&oda, kind, &["--fixtures", "cases"]);
        assert_has(&output.stdout, &[line]);
        assert_eq!(output.status.success(), line.starts_with("ok"));
    }
    test(&oda, "check", &["--fixtures", "cases"]).failure().says("cases/case.json").says("unknown field");
    test(&oda, "check", &["--fixtures", "absent"]).failure().says("absent");
    test(&oda, "check", &["--fixtures", "."]).failure().says("holds no fixture");
}
