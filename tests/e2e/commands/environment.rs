//! What commands, shells and terminals inherit.

use oda_tests::{Fixture, KEY, SESSION, assert_has};
use serde_json::json;

use super::{bash, send};

#[test]
fn secrets_are_scrubbed_in_every_mode_and_tool() {
    for (mode, persistent) in [("workspace-write", false), ("danger-full-access", false), ("read-only", true)] {
        let oda = Fixture::new();
        oda.config(&format!("mode = {mode:?}\nshell.persistent = {persistent}\nsandbox.pass_env = ['WANTED_TOKEN']"));
        oda.config("[providers.mock]\nheaders_env = { X-Team = 'TEAM_BADGE' }");
        for name in ["GITHUB_TOKEN", "my_secret_x", "Db_Password", "KEY", "AWS_CREDENTIALS", "ODA_OTHER", "TEAM_BADGE"]
        {
            oda.env(name, "hidden-value");
        }
        for name in ["MONKEY", "TOKENIZERS_PARALLELISM", "WANTED_TOKEN"] {
            oda.env(name, "kept");
        }
        oda.env("TERM", "xterm").env("PAGER", "less");

        let mut sdk = oda.sdk();
        sdk.tool("terminal_open", json!({})).ok();
        for listing in [bash(&mut sdk, "env"), send(&mut sdk, "env")] {
            assert!(
                !listing.contains("hidden-value") && !listing.contains(KEY) && !listing.contains("ODA_HOME"),
                "{listing}"
            );
            assert_has(
                &listing,
                &["MONKEY=kept", "TOKENIZERS_PARALLELISM=kept", "WANTED_TOKEN=kept", "TERM=dumb", "NO_COLOR=1"],
            );
            assert_has(&listing, &["PAGER=cat", "GIT_PAGER=cat", "ODA_SHELL=1", &format!("ODA_SESSION_ID={SESSION}")]);
        }
    }
}

#[test]
fn a_command_gets_no_descriptor_signal_setting_or_limit_of_odas() {
    let oda = Fixture::new();
    let probe = "ls /proc/self/fd; grep SigBlk /proc/self/status; trap; ulimit -Sn";
    oda.mock.script([oda_tests::Reply::call("bash", json!({"command": probe})), oda_tests::Reply::text("Done.")]);
    let mut launcher = oda.program("bash");
    launcher
        .args(["-c", r#"ulimit -Sn 500; trap '' HUP INT; exec "$0" run go 7</dev/null"#])
        .arg(oda_tests::programs::oda());
    oda_tests::Process::spawn(&mut launcher).finish().success();
    let request = oda.mock.last_request();
    assert_eq!(request.tool_results(), ["0\n1\n2\n3\nSigBlk:\t0000000000000000\n500\n"]);
}
