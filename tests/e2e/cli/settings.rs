//! The layers of settings, their errors, and `--dump-config`.

use oda_tests::{Fixture, KEY};
use toml::{Table, Value};

use super::check_error;

#[track_caller]
fn dump(oda: &Fixture, arguments: &[&str]) -> Table {
    oda.run(&[arguments, &["--dump-config"]].concat()).success().stdout.parse().unwrap()
}

#[test]
fn each_layer_lies_over_the_one_before() {
    let oda = Fixture::new();
    oda.write("one.toml", "model = 'one/m'");
    oda.write("two.toml", "model = 'two/m'");
    let model = |arguments: &str| dump(&oda, &arguments.split(' ').collect::<Vec<_>>())["model"].clone();
    assert_eq!(model("run"), "mock/model".into());
    assert_eq!(model("--patch one.toml run --patch two.toml"), "two/m".into());
    assert_eq!(model("--patch two.toml --patch one.toml"), "one/m".into());
    oda.env("ODA_MODEL", "variable/m");
    assert_eq!(model("--patch one.toml"), "variable/m".into());
    assert_eq!(model("--model option/m --patch one.toml"), "option/m".into());
}

#[test]
fn a_profiles_defaults_lie_between_the_built_in_ones_and_the_operators() {
    let oda = Fixture::new();
    let network = |arguments: &[&str]| dump(&oda, arguments)["sandbox"]["network"].as_bool().unwrap();
    assert!(network(&[]) && !network(&["webhook"]));
    oda.config("sandbox.network = true");
    assert!(network(&["webhook"]));
}

#[test]
fn tables_merge_key_by_key_and_arrays_are_replaced() {
    let oda = Fixture::new();
    oda.config("invariants.block = ['^a$']");
    oda.write("patch.toml", "retry.max_retries = 9\ninvariants.block = ['^b$']");
    let merged = dump(&oda, &["--patch", "patch.toml"]);
    assert_eq!([&merged["retry"]["max_retries"], &merged["retry"]["initial_delay_ms"]], [&9.into(), &1.into()]);
    assert_eq!(merged["invariants"]["block"], Value::from(vec!["^b$"]));
}

#[test]
fn each_variable_sets_its_setting_and_a_bad_one_is_named() {
    for (variable, text, key, value, bad) in [
        ("ODA_MODEL", "a/b", "model", Value::from("a/b"), Some("ab")),
        ("ODA_PERMISSION_MODE", "read-only", "mode", "read-only".into(), Some("root")),
        ("ODA_MAX_TOKENS_AS_SUCCESS", "true", "max_tokens_as_success", true.into(), Some("yes")),
        ("ODA_CONTEXT_WINDOW", "9000", "context_window", 9000.into(), Some("0")),
        ("ODA_SYSTEM_PROMPT", "Be \"brief\".", "system_prompt", "Be \"brief\".".into(), None),
        ("ODA_PRIMARY_RUNTIME", "", "primary_runtime", "".into(), None),
    ] {
        let oda = Fixture::new();
        assert_eq!(dump(oda.env(variable, text), &[])[key], value);
        if let Some(bad) = bad {
            check_error(oda.env(variable, bad).run(&["run", "Hi"]), &[variable]);
        }
    }
}

#[test]
fn the_home_defaults_to_a_dot_folder_and_the_store_can_move() {
    let oda = Fixture::answering();
    oda.write(oda.user_home.join(".oda/config.toml"), oda.read(oda.config_path()));
    let session = oda.unset("ODA_HOME").run(&["run", "Hi"]).success().session_id();
    assert!(oda.user_home.join(".oda/sessions").join(session).exists());
    let session = oda.env("ODA_SESSIONS_DIR", oda.outside.join("store")).run(&["run", "Hi"]).success().session_id();
    assert!(oda.outside.join("store").join(&session).join("session.jsonl").exists());
    oda.run(&["sessions", "show", &session]).success();
}

#[test]
fn a_relative_path_counts_from_its_file() {
    let oda = Fixture::new();
    oda.write("deep/patch.toml", "skills.paths = ['skills']");
    let paths = &dump(&oda, &["--patch", "deep/patch.toml"])["skills"]["paths"];
    assert_eq!(paths[0].as_str(), oda.path("deep/skills").to_str());
}

#[test]
fn a_workspace_supplies_no_settings() {
    let oda = Fixture::new();
    let before = dump(&oda, &["run"]);
    for file in ["config.toml", "oda.toml", ".oda/config.toml"] {
        oda.write(file, "mode = 'danger-full-access'");
    }
    assert_eq!(dump(&oda, &["run"]), before);
}

#[test]
fn a_bad_setting_names_its_file_line_and_key() {
    for (text, parts) in [
        ("modle = 'a/b'", &[":2", "modle"][..]),
        ("[retry]\nmax_retrys = 1", &[":3", "max_retrys"]),
        ("[retry]\nmax_retries = -1", &[":3", "retry.max_retries"]),
        ("mode = 'root'", &[":2", "mode", "read-only"]),
        ("[invariants]\nblock = ['(']", &[":3", "invariants.block"]),
        ("[webhook]\r\nlisten = 'nowhere'\r\n", &[":3", "webhook.listen"]),
        ("model = “a/b”", &[":2"]),
        ("mode = 'read-only'\nmode = 'read-only'", &[":3"]),
    ] {
        let oda = Fixture::new();
        let text = format!("# Settings\n{text}");
        oda.write("patch.toml", &text);
        check_error(oda.run(&["run", "--patch", "patch.toml", "Hi"]), &[&["patch.toml:"], parts].concat());
        oda.write(oda.config_path(), &text);
        check_error(oda.run(&["acp"]), &[&["config.toml:"], parts].concat());
    }
}

#[test]
fn a_patch_that_cannot_be_read_is_named() {
    let oda = Fixture::new();
    oda.write("utf16.toml", b"\xff\xfem\0");
    oda.write("folder.toml/file", "");
    for (patch, cause) in [("absent.toml", "No such file"), ("folder.toml", "directory"), ("utf16.toml", "UTF-8")] {
        check_error(oda.run(&["run", "--patch", patch, "Hi"]), &[patch, cause]);
    }
}

#[test]
fn files_saved_on_windows_give_the_same_settings() {
    let oda = Fixture::new();
    let files = [oda.config_path(), oda.write("my réglages.toml", "system_prompt = \"\"\"\nSois\nbref, café.\"\"\"\n")];
    let clean = dump(&oda, &["--patch", "my réglages.toml"]);
    for file in files {
        oda.write(&file, format!("\u{feff}{}", oda.read(&file).replace('\n', "\r\n")));
    }
    assert_eq!(dump(&oda, &["--patch", "my réglages.toml"]), clean);
}

#[test]
fn the_dump_is_itself_a_valid_configuration() {
    let oda = Fixture::new();
    let first = dump(&oda, &[]);
    oda.write(oda.config_path(), first.to_string());
    assert_eq!(dump(&oda, &[]), first);
}

#[test]
fn neither_the_dump_nor_an_error_shows_a_secret() {
    let oda = Fixture::new();
    oda.config(
        "[providers.mock]
        api_key_command = 'echo s3cret'
        headers.x-token = 's3cret'
        query.key = 's3cret'
        [mcp_servers]
        local = { command = 'server', env.TOKEN = 's3cret' }
        remote = { url = 'https://mcp.example/s3cret', headers.authorization = 's3cret' }",
    );
    oda.run_with_stdin(&["login", "mock"], "s3cret").success();
    let shown = dump(&oda, &[]).to_string();
    assert!(shown.contains("x-token") && !shown.contains("s3cret") && !shown.contains(KEY), "{shown}");

    for mistake in ["api_key = 's3cret'", "auth = 's3cret'", "api_key_command = s3cret"] {
        oda.write("patch.toml", format!("[providers.mock]\n{mistake}"));
        let output = oda.run(&["--patch", "patch.toml", "models"]).failure().says("patch.toml:2");
        assert!(!output.stderr.contains("s3cret"), "{output}");
    }
}

#[test]
fn the_dump_hides_the_password_and_the_query_of_a_base_url() {
    let oda = Fixture::new();
    for (url, shown) in [
        ("https://me:s3cret@gateway.example/v1?key=s3cret", "https://<hidden>@gateway.example/v1?<hidden>"),
        ("https://gateway.example/v1?key=me@s3cret", "https://gateway.example/v1?<hidden>"),
        ("https://gateway.example/v1", "https://gateway.example/v1"),
    ] {
        oda.config(&format!("providers.mock.base_url = '{url}'"));
        assert_eq!(dump(&oda, &[])["providers"]["mock"]["base_url"].as_str(), Some(shown));
    }
}
