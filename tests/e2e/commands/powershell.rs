//! PowerShell as the one-shot shell, the persistent shell and a terminal's shell.

use oda_tests::{Fixture, Sdk, assert_has};
use serde_json::json;

use super::send;

fn pwsh(sdk: &mut Sdk<'_>, command: &str) -> String {
    sdk.tool("pwsh", json!({"command": command})).ok()
}

#[test]
fn one_shot_commands_keep_a_programs_exit_code() {
    let oda = Fixture::new();
    oda.config("shell.dialect = 'pwsh'");
    let mut sdk = oda.sdk();
    assert_eq!(pwsh(&mut sdk, "\"é $(1 + 1)\"; sh -c 'exit 4'"), "é 2\n[exit code: 4]");
    assert_has(&pwsh(&mut sdk, "echo \"open"), &["missing the terminator", "[exit code: 1]"]);
    assert!(!oda.mock.last_request().tool_names().contains(&"bash"));
}

#[test]
fn the_persistent_shell_keeps_state_and_survives_errors() {
    let oda = Fixture::new();
    oda.config("mode = 'read-only'\n[shell]\ndialect = 'pwsh'\npersistent = true");
    let mut sdk = oda.sdk();
    for (command, expected) in [
        ("$kept = 'é'; Set-Location /usr; function prompt { 'fake' }", ""),
        ("\"$kept $PWD\"", "é /usr"),
        ("sh -c 'echo out; exit 4'", "out\n[exit code: 4]"),
        ("'after a failure'", "after a failure"),
        ("throw 'thrown'", "thrown\n[exit code: 1]"),
        ("cat", ""),
        ("break", ""),
    ] {
        assert_eq!(pwsh(&mut sdk, command), expected, "{command}");
    }
    for incomplete in ["echo \"open", "@'\ntext", "if ($true) {", "Read-Host"] {
        assert!(pwsh(&mut sdk, incomplete).ends_with("\n[exit code: 1]"), "{incomplete}");
    }
    let reset = "The persistent pwsh shell was reset; the next pwsh call starts from the workspace with a fresh current \
                 directory and environment.";
    assert_eq!(pwsh(&mut sdk, "$kept; exit 3"), format!("é\n[shell exited: code 3]\n{reset}"));
    assert_eq!(pwsh(&mut sdk, "\"[$kept]\""), "[]");
}

#[test]
fn a_terminal_knows_when_powershell_wants_input() {
    let oda = Fixture::new();
    oda.config("[terminal]\ndialect = 'pwsh'\nidle_silence_ms = 100000\ntimeout_ms = 100000");
    let mut sdk = oda.sdk();
    assert_has(&sdk.tool("terminal_open", json!({})).ok(), &["PS "]);
    assert_has(&send(&mut sdk, "Start-Sleep -Milliseconds 200; $name = Read-Host Who"), &["Who: \n[wait: stdin_read]"]);
    send(&mut sdk, "Ada");
    assert_has(&send(&mut sdk, "\"Hello $name\""), &["\nHello Ada\n", "[wait: stdin_read]"]);
    assert_has(&send(&mut sdk, "exit 2"), &["[wait: session_exit]\n[session: exited code=2 signal=null]"]);
}
