//! Where a provider's key comes from, and everywhere that it must not go.

use std::fs;

use oda_tests::{Fixture, KEY, KEY_VARIABLE, Mock, Reply};

#[test]
fn a_missing_key_names_the_remedies() {
    let oda = Fixture::new();
    for blank in [None, Some("")] {
        match blank {
            None => oda.unset(KEY_VARIABLE),
            Some(blank) => oda.env(KEY_VARIABLE, blank),
        };
        let output = oda.run(&["run", "Hi"]).failure().says("oda: MISSING_CREDENTIAL: ");
        output.says("mock/model").says(KEY_VARIABLE).says("oda login");
    }
    assert_eq!(oda.mock.connections(), 0);
}

#[test]
fn a_login_serves_the_next_request_of_a_running_process() {
    let oda = Fixture::new();
    oda.unset(KEY_VARIABLE).mock.respond(|_| Reply::text("Hello."));
    let mut sdk = oda.sdk();
    assert_eq!(sdk.prompt("s", "Hi").reason()["error"]["code"], "MISSING_CREDENTIAL");
    oda.run_with_stdin(&["login", "mock"], format!("{KEY}\r\n")).success();
    assert_eq!(sdk.prompt("s", "Hi").answer(), "Hello.");

    oda.mock.set_key(Some("a-newer-key"));
    oda.run_with_stdin(&["login", "mock"], "a-newer-key").success();
    assert_eq!(sdk.prompt("s", "Hi").answer(), "Hello.");

    oda.run(&["logout", "mock"]).success();
    assert_eq!(sdk.prompt("s", "Hi").reason()["error"]["code"], "MISSING_CREDENTIAL");
}

#[test]
fn the_variable_wins_over_a_login() {
    let oda = Fixture::new();
    oda.run_with_stdin(&["login", "mock"], "an-older-key").success();
    oda.mock.push(Reply::text("Hello."));
    oda.run(&["run", "Hi"]).success();
}

#[test]
fn a_key_may_carry_the_line_end_of_the_file_it_came_from() {
    let oda = Fixture::new();
    oda.env(KEY_VARIABLE, format!("{KEY}\r\n")).mock.push(Reply::text("Hello."));
    oda.run(&["run", "Hi"]).success();
}

#[test]
fn a_key_that_cannot_be_a_header_is_refused_unseen() {
    let oda = Fixture::new();
    oda.env(KEY_VARIABLE, "first-half\nsecond-half");
    let output = oda.run(&["run", "Hi"]).failure().says("mock");
    assert!(!output.stderr.contains("-half"), "{output}");
    assert_eq!(oda.mock.connections(), 0);
}

#[test]
fn the_key_command_runs_once_and_again_after_a_401() {
    let oda = Fixture::new();
    let (runs, vault) = (oda.outside.join("runs"), oda.write(oda.outside.join("vault"), format!("{KEY}\n")));
    use_key_command(&oda, &format!("echo run >> {}; cat {}", runs.display(), vault.display()));
    oda.mock.respond(|_| Reply::text("Hello."));
    let mut sdk = oda.sdk();
    assert_eq!([sdk.prompt("s", "Hi").answer(), sdk.prompt("t", "Hi").answer()], ["Hello."; 2]);
    assert_eq!(oda.read(&runs), "run\n");

    oda.write(&vault, "rotated-key\n");
    oda.mock.set_key(Some("rotated-key"));
    assert_eq!(sdk.prompt("s", "Hi").answer(), "Hello.");
    assert_eq!((oda.read(&runs).as_str(), oda.mock.take_refusals().len()), ("run\nrun\n", 1));

    oda.mock.set_key(Some("a-key-that-the-vault-lacks"));
    assert_eq!(sdk.prompt("s", "Hi").reason()["error"]["code"], "AUTH");
    assert!((1..=2).contains(&oda.mock.take_refusals().len()));
}

#[test]
fn a_failing_key_command_is_reported() {
    let oda = Fixture::new();
    use_key_command(&oda, "echo half-a-key; echo 'the vault is sealed' >&2; exit 3");
    let output = oda.run(&["run", "Hi"]).failure().says("api_key_command");
    assert!(!output.stderr.contains("half-a-key"), "{output}");
    assert_eq!(oda.mock.connections(), 0);
}

#[test]
fn the_key_command_cannot_read_the_protocols_input() {
    let oda = Fixture::new();
    use_key_command(&oda, &format!("cat; echo {KEY}"));
    oda.mock.push(Reply::text("Hello."));
    assert_eq!(oda.sdk().prompt("s", "Hi").answer(), "Hello.");
}

#[test]
fn secrets_show_in_no_output_log_or_child() {
    const HEADER: &str = "tenant-secret-5be1c0de";
    let oda = Fixture::new();
    // Names that look harmless, so that only the configuration marks them as secrets.
    oda.unset(KEY_VARIABLE).env("ACME_PASS", KEY).env("ACME_TENANT", HEADER);
    oda.config("[providers.mock]\napi_key_env = 'ACME_PASS'\nheaders_env = { x-tenant = 'ACME_TENANT' }");
    let echo = format!("the key {KEY} is not valid for {HEADER}");
    oda.mock.script([
        Reply::bash("env"),
        Reply::error(500, &echo),
        Reply::empty().and_error(&echo),
        Reply::error(401, &echo),
    ]);

    let run = oda.run(&["run", "--json", "Hi"]).failure().says("oda: AUTH: ").says("is not valid");
    let [session] = oda.session_ids().try_into().unwrap();
    let mut seen = vec![run.stdout, run.stderr, fs::read_to_string(oda.log_path(&session)).unwrap()];
    for arguments in [&["--dump-config"][..], &["models"], &["doctor"], &["sessions", "show", &session]] {
        let output = oda.run(arguments);
        seen.extend([output.stdout, output.stderr]);
    }
    seen.extend(oda.mock.requests().iter().map(|request| request.body.to_string()));
    assert!(oda.mock.last_request().tool_results()[0].contains("ODA_SHELL=1"));
    for text in seen {
        assert!(!text.contains(KEY) && !text.contains(HEADER), "a secret shows in {text}");
    }
}

#[test]
fn a_token_that_is_echoed_without_its_scheme_is_removed_too() {
    const TOKEN: &str = "tok-0123456789abcdefghijklmn";
    let oda = Fixture::new();
    oda.env("GATEWAY", format!("Bearer {TOKEN}")).config("providers.mock.headers_env.x-gateway = 'GATEWAY'");
    oda.mock.push(Reply::error(401, format!("the token {TOKEN} has expired")));
    let output = oda.run(&["run", "Hi"]).failure().says("has expired");
    assert_eq!(oda.mock.last_request().header("x-gateway"), Some(&*format!("Bearer {TOKEN}")));
    for text in [oda.read(oda.log_path(&output.session_id())), output.stderr] {
        assert!(!text.contains(TOKEN), "the token shows in {text}");
    }
}

#[test]
fn a_redirect_to_another_origin_is_not_followed() {
    let (oda, elsewhere) = (Fixture::new(), Mock::start());
    oda.mock.push(Reply::status(307, "").header("location", &format!("{}/chat/completions", elsewhere.url())));
    oda.run(&["run", "Hi"]).failure().says("307");
    assert_eq!(elsewhere.connections(), 0);
}

fn use_key_command(oda: &Fixture, command: &str) {
    let config = oda.read(oda.config_path());
    let by_command = format!("api_key_command = {}", toml::Value::from(command));
    oda.write(oda.config_path(), config.replace(&format!("api_key_env = \"{KEY_VARIABLE}\""), &by_command));
    oda.unset(KEY_VARIABLE);
}
