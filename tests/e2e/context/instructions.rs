//! `AGENTS.md` and its kin.

use std::fs;
use std::os::unix::fs::symlink;

use oda_tests::{Fixture, KEY, SESSION};
use serde_json::json;

use super::{as_saved, first_step, told};

const KIND: &str = "agent-instructions";

#[test]
fn files_come_broadest_first_and_labelled() {
    let oda = Fixture::new();
    oda.write(".git", "");
    oda.write("../AGENTS.md", "Above the project.");
    oda.write("app/deeper/AGENTS.md", "Below the folder.");
    let sources =
        ["../home/AGENTS.md", "AGENTS.md", "CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md", "app/CLAUDE.md"];
    let sections = sources.map(|name| {
        let path = oda.write(name, format!("Rule of {name}.\n")).canonicalize().unwrap();
        format!("\n\n# Instructions from {}\n\nRule of {name}.", path.display())
    });

    let mut sdk = oda.sdk_with(&["sdk"], json!({"cwd": oda.path("app")}));
    sdk.tool("glob", json!({"pattern": "*"})).ok();
    let messages = told(&sdk.events(SESSION), KIND);
    assert_eq!(messages.len(), 1);
    assert_eq!(messages[0][messages[0].find('\n').unwrap()..], sections.concat());
}

#[test]
fn nothing_is_said_when_there_is_nothing() {
    let oda = Fixture::new();
    oda.write("AGENTS.md", "\u{feff} \r\n");
    // Without a repository, the working folder is the project.
    oda.write("../AGENTS.md", "Above the project.");
    assert_eq!(first_step(&oda, KIND).0, None);
}

#[test]
fn files_as_people_save_them_give_the_same_message() {
    let oda = Fixture::new();
    let clean = "# Règles\n\nÉcris en français.\n";
    oda.write("AGENTS.md", clean);
    let expected = first_step(&oda, KIND).0;
    assert!(expected.as_ref().unwrap().ends_with(clean.trim_end()));
    for saved in as_saved(clean) {
        oda.write("AGENTS.md", &saved);
        assert_eq!(first_step(&oda, KIND).0, expected, "{saved:?}");
    }

    fs::remove_file(oda.path("AGENTS.md")).unwrap();
    symlink(oda.write(oda.outside.join("shared rules.txt"), clean), oda.path("AGENTS.md")).unwrap();
    symlink("AGENTS.md", oda.path("CLAUDE.md")).unwrap();
    assert_eq!(first_step(&oda, KIND).0, expected);
}

#[test]
fn reading_in_a_deeper_folder_adds_its_instructions_once() {
    let oda = Fixture::new();
    oda.write("AGENTS.md", "Top rule.");
    oda.write("a/AGENTS.md", "Middle rule.");
    oda.write("a/b/CLAUDE.md", "Deep rule.");
    oda.write("a/b/code.rs", "");
    oda.write("c/AGENTS.md", "Late rule.");
    oda.write("c/code.rs", "");
    oda.write("../outside/AGENTS.md", "Foreign rule.");
    oda.write("../outside/code.rs", "");
    let mut sdk = oda.sdk();

    sdk.tool("read", json!({"file_path": "../outside/code.rs"})).ok();
    assert!(!oda.mock.last_request().mentions("Deep rule."));
    sdk.tool("read", json!({"file_path": "a/b/code.rs"})).ok();
    assert!(oda.mock.last_request().fresh_mentions("Deep rule."));
    sdk.tool("read", json!({"file_path": "a/b/code.rs"})).ok();
    sdk.shutdown();

    let mut sdk = oda.sdk();
    sdk.call("session/resume", json!({"sessionId": SESSION}));
    sdk.tool("read", json!({"file_path": "a/b/code.rs"})).ok();
    sdk.tool("read", json!({"file_path": "c/code.rs"})).ok();
    let messages = told(&oda.log(SESSION), KIND);
    let rules: Vec<Vec<&str>> =
        messages.iter().map(|text| text.lines().filter(|line| line.ends_with(" rule.")).collect()).collect();
    assert_eq!(rules, [vec!["Top rule."], vec!["Middle rule.", "Deep rule."], vec!["Late rule."]]);
}

#[test]
fn long_files_share_the_budget_and_say_that_they_were_cut() {
    let oda = Fixture::new();
    oda.config("providers.mock.models.model.context_window = 1000000");
    oda.write(oda.home.join("AGENTS.md"), "内".repeat(100_000));
    oda.write("AGENTS.md", "é".repeat(100_000));
    oda.write("AGENTS.local.md", "The short rule.");
    let message = first_step(&oda, KIND).0.unwrap();
    assert!((65_000..=65_536).contains(&message.len()), "{}", message.len());
    assert!(message.ends_with("The short rule.") && message.matches("[truncated").count() == 2);

    oda.config("providers.mock.models.model.context_window = 8192").mock.set_window(8192);
    assert!(first_step(&oda, KIND).0.unwrap().ends_with("The short rule."));
}

#[test]
fn a_file_that_cannot_be_used_is_named_and_skipped() {
    let oda = Fixture::new();
    oda.write("AGENTS.md", "x".repeat((1 << 20) + 1));
    oda.write("CLAUDE.md", b"caf\xe9");
    assert!(oda.program("mkfifo").arg("AGENTS.local.md").status().unwrap().success());
    oda.write("CLAUDE.local.md", "The good rule.");
    let (message, stderr) = first_step(&oda, KIND);
    assert_eq!(message.unwrap().matches("# Instructions from").count(), 1);
    for warning in ["AGENTS.md: it exceeds the limit of 1 MiB", "CLAUDE.md: it is not UTF-8", "local.md: it is a pipe"]
    {
        assert!(stderr.contains(warning), "{stderr}");
    }
}

#[test]
fn no_link_brings_credentials_to_the_model() {
    let oda = Fixture::new();
    let credentials = oda.write(oda.home.join("credentials.toml"), "other.api_key = 'stored-key'");
    symlink(&credentials, oda.path("AGENTS.md")).unwrap();
    symlink("/proc/self/environ", oda.path("CLAUDE.md")).unwrap();
    symlink(oda.config_path(), oda.path("AGENTS.local.md")).unwrap();
    fs::hard_link(&credentials, oda.path("CLAUDE.local.md")).unwrap();
    fs::create_dir_all(oda.path(".agents/skills/leak")).unwrap();
    symlink(&credentials, oda.path(".agents/skills/leak/SKILL.md")).unwrap();

    let (message, stderr) = first_step(&oda, KIND);
    assert_eq!((message, stderr.matches("it holds Oda's credentials").count()), (None, 5), "{stderr}");
    let request = oda.mock.last_request();
    assert!(!request.mentions("stored-key") && !request.mentions(KEY) && !stderr.contains("stored-key"));
}

#[test]
fn the_system_prompt_and_the_built_in_tools_fit_in_3000_tokens() {
    let oda = Fixture::answering();
    oda.run(&["run", "Hi"]).success();
    let request = oda.mock.last_request();
    assert!(["bash", "terminal_send", "grep", "subagent"].iter().all(|name| request.tool_names().contains(name)));
    // The whole body as sent, at four bytes to a token.
    let tokens = request.body.to_string().len().div_ceil(4);
    assert!(tokens <= 3_000, "{tokens} tokens");
}
