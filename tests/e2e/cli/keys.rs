//! `oda login`, `logout` and `models`.

use std::os::unix::fs::PermissionsExt;

use oda_tests::{Fixture, KEY, KEY_VARIABLE, ROUTE};

use super::check_error;

/// The cells of a route's row in `oda models`.
fn row(oda: &Fixture, route: &str) -> Vec<String> {
    let table = oda.run(&["models"]).success().stdout;
    let line = table.lines().find_map(|line| line.strip_prefix(route)).unwrap_or_else(|| panic!("{table}"));
    line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).map(str::to_owned).collect()
}

#[test]
fn a_key_from_a_file_saved_anywhere_is_stored_privately_and_serves() {
    let oda = Fixture::answering();
    oda.unset(KEY_VARIABLE);
    for saved in [KEY.to_owned(), format!("{KEY}\n"), format!("\u{feff} {KEY}\r\n\r\n")] {
        let output = oda.run_with_stdin(&["login", "mock"], saved).success();
        assert!(!output.to_string().contains(KEY));
        oda.run(&["run", "Hi"]).success();
    }
    assert_eq!(oda.home.join("credentials.toml").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_refused_login_changes_nothing_and_repeats_nothing() {
    let oda = Fixture::new();
    oda.run_with_stdin(&["login", "mock"], KEY).success();
    let stored = oda.read(oda.home.join("credentials.toml"));
    for (arguments, stdin, fault) in [
        (&["login"][..], "s3cret", "name the provider"),
        (&["login", "s3cret"], "", "anthropic"),
        (&["login", "script"], "s3cret", "takes no key"),
        (&["login", "mock"], " \n", "empty"),
        (&["login", "mock"], "s3cret\nsecond line", "one line"),
        (&["login", "mock"], "“s3cret”", "ASCII"),
        (&["login", "mock"], &"s3cret".repeat(20_000), "64 KiB"),
    ] {
        let output = oda.run_with_stdin(arguments, stdin);
        assert!(!output.stderr.contains("s3cret"), "{output}");
        check_error(output, &[fault]);
    }
    assert_eq!(oda.read(oda.home.join("credentials.toml")), stored);
}

#[test]
fn logout_removes_one_key_and_both_say_when_a_variable_wins() {
    let oda = Fixture::new();
    oda.run_with_stdin(&["login", "mock"], "first").success().says(KEY_VARIABLE);
    oda.run_with_stdin(&["login", "gemini"], "second").success();
    oda.run(&["logout", "mock"]).success().says(KEY_VARIABLE);
    let stored = oda.read(oda.home.join("credentials.toml"));
    assert!(!stored.contains("first") && stored.contains("second"));
    check_error(oda.run(&["logout", "mock"]), &["no key is stored"]);
}

#[test]
fn models_says_where_each_key_comes_from_without_using_it() {
    let oda = Fixture::new();
    oda.config("providers.mock.models.model.efforts = ['low', 'high']");
    assert_eq!(row(&oda, ROUTE), [&format!("${KEY_VARIABLE}"), "128000", "low,high"]);
    assert_eq!(row(oda.unset(KEY_VARIABLE), ROUTE)[0], "missing");
    oda.run_with_stdin(&["login", "mock"], KEY).success();
    assert_eq!(row(&oda, ROUTE)[0], "oda login");
    assert_eq!(row(oda.config("providers.mock.api_key_command = 'touch ran'"), ROUTE)[0], "api_key_command");
    assert!(!oda.home.join("ran").exists() && oda.mock.connections() == 0);

    assert_eq!(row(&oda, "deepseek-official/deepseek-v4-flash ")[..2], ["missing", "1000000"]);
    assert_eq!(row(&oda, "ollama/<any model>"), ["not needed"]);
    assert_eq!(row(&oda, "Default route:"), [ROUTE]);
}
