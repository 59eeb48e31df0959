//! The bundled Office skill and its Python runtime.

use oda_tests::{Fixture, Sdk, programs};
use serde_json::json;

use super::first_step;

fn load(sdk: &mut Sdk) -> String {
    sdk.tool("skill", json!({"name": "office"})).ok()
}

fn code_blocks<'a>(guide: &'a str, language: &str) -> Vec<&'a str> {
    guide.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn following_the_skill_writes_and_reads_all_three_formats() {
    let oda = Fixture::new();
    let home = oda.outside.join("it's my home");
    oda.write(home.join("config.toml"), oda.read(oda.config_path()));
    oda.write("venv.py", "raise SystemExit('a module of the workspace ran')");
    oda.env("ODA_HOME", &home).env("PIP_NO_INDEX", "1").env("PIP_NO_COMPILE", "0");
    oda.env("PIP_FIND_LINKS", programs::wheels());
    let mut sdk = oda.sdk();
    assert!(load(&mut sdk).contains("oda doctor --install-python"));

    oda.run(&["doctor", "--install-python"]).success();
    let guide = load(&mut sdk);
    let template = code_blocks(&guide, "sh")[0];
    let printed: Vec<String> = code_blocks(&guide, "python")
        .into_iter()
        .map(|script| sdk.tool("bash", json!({"command": template.replace("# your script\n", script)})).ok())
        .collect();

    let [_, word, _, excel, _, slides] = &printed[..] else { panic!("{printed:?}") };
    assert!(word.contains("[Heading 1] Quarterly report") && word.contains("North | 120"), "{printed:?}");
    assert!(excel.contains("('North', 120)") && excel.contains("('Total', '=SUM(B2:B3)')"), "{printed:?}");
    assert!(slides.contains("North leads\nSouth is growing\nNotes: Thank both teams."), "{printed:?}");
}

#[test]
fn a_failed_install_says_so_and_does_not_count() {
    let oda = Fixture::new();
    let report = oda.env("PATH", &oda.outside).run(&["doctor", "--install-python"]).failure().stdout;
    assert!(report.contains("install Python 3"), "{report}");
    assert!(load(&mut oda.sdk()).contains("not installed"));
}

#[test]
fn the_operator_may_name_another_interpreter() {
    let oda = Fixture::new();
    let guide = load(&mut oda.env("ODA_PRIMARY_RUNTIME", programs::python()).sdk());
    assert!(code_blocks(&guide, "sh")[0].starts_with(&format!("'{}' -", programs::python().display())));

    let mut sdk = oda.env("ODA_PRIMARY_RUNTIME", oda.path("absent")).sdk();
    assert!(sdk.tool_in("other", "skill", json!({"name": "office"})).ok().contains("ODA_PRIMARY_RUNTIME"));
}

#[test]
fn the_skill_is_listed_only_in_the_sdk_profile_and_can_be_turned_off() {
    let oda = Fixture::new();
    assert_eq!(first_step(&oda, "skill-catalog").0, None);
    load(&mut oda.sdk());
    assert!(oda.mock.last_request().mentions("- office: "));

    oda.env("ODA_PRIMARY_RUNTIME", "").sdk().prompt("other", "Go.");
    assert!(!oda.mock.last_request().mentions("- office: "));
}
