//! Scripts, played through the real host.

use oda_tests::{Fixture, examples};

#[test]
fn the_tour_shows_real_output_for_each_prompt_and_changes_nothing() {
    let oda = Fixture::new();
    oda.write("first.txt", "");
    let first = oda.run(&["run", "--model", "script/tour", "Show me"]).success();
    assert!(
        first.stdout.contains("a script, not a model") && first.stdout.contains("entries: 1\n"),
        "{}",
        first.stdout
    );
    assert_eq!(std::fs::read_dir(&oda.workspace).unwrap().count(), 1);

    oda.write("second.txt", "");
    let session = first.session_id();
    let second = oda.run(&["run", "--model", "script/tour", "--session-id", &session, "Again"]).success();
    assert!(second.stdout.contains("entries: 2\n"), "{}", second.stdout);
    let log = oda.log(&session);
    assert_eq!(log.all("assistant/message")[0]["data"]["message"]["content"][0]["type"], "reasoning");
    assert_eq!((log.tool_results().len(), oda.mock.requests().len()), (2, 0));
}

#[test]
fn the_script_in_the_manual_plays() {
    let oda = Fixture::new();
    oda.config(&examples("docs/providers.md", "toml").into_iter().find(|block| block.contains("steps")).unwrap());
    oda.write("café.txt", "");
    let output = oda.run(&["run", "--model", "script/demo", "What is $(here)?"]).success();
    assert_eq!(output.stdout, "You asked: What is $(here)?\nThe folder holds:\ncafé.txt\n");
}

#[test]
fn a_misspelt_step_is_named() {
    let oda = Fixture::new();
    oda.config("[providers.script.models.demo.options]\nsteps = [{ txt = \"Hello.\" }]");
    oda.run(&["run", "--model", "script/demo", "Hi"]).failure().says("options.steps[0].txt: unknown field");
}
