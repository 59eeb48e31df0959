//! Choosing a profile, the launcher's options, help and completions.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use oda_tests::{Api, Fixture, Process, repository};

use super::check_error;

#[test]
fn the_version_is_bare_and_needs_no_usable_settings() {
    let oda = Fixture::new();
    oda.write(oda.config_path(), "broken");
    for arguments in [&["--version"][..], &["-V"], &["run", "-V"], &["--version", "acp"]] {
        assert_eq!(oda.run(arguments).success().stdout, concat!(env!("CARGO_PKG_VERSION"), "\n"));
    }
}

#[test]
fn a_profile_starts_by_its_name_or_by_the_option() {
    let oda = Fixture::answering();
    for start in [&["run"][..], &["headless"], &["--profile", "headless"], &["--profile=headless"]] {
        assert_eq!(oda.run(&[start, &["models"]].concat()).success().stdout, "Done.\n");
    }
}

#[test]
fn launcher_options_go_before_or_after_the_name() {
    let oda = Fixture::answering();
    oda.add_provider("other", Api::ChatCompletions).config("providers.other.models.'org/name'.efforts = ['low']");
    for arguments in [
        "--model other/org/name --effort low --mode read-only run Hi",
        "run --model other/org/name --effort low --mode read-only Hi",
        "--model=mock/model --effort=low run Hi --mode=read-only --model=other/org/name",
    ] {
        let output = oda.run(&arguments.split(' ').collect::<Vec<_>>()).success();
        let request = oda.mock.last_request();
        assert_eq!([&request.body["model"], &request.body["reasoning_effort"]], ["org/name", "low"]);
        assert_eq!(oda.log(&output.session_id())[0]["data"]["mode"], "read-only");
    }
}

#[test]
fn a_usage_error_is_one_line_and_exit_code_1() {
    let oda = Fixture::new();
    for (arguments, part) in [
        (&[][..], "oda run"),
        (&["rnu", "Hi"], "\"rnu\""),
        (&["--profile", "script"], "\"script\""),
        (&["--profile"], "--profile"),
        (&["--nope"], "--nope"),
        (&["acp", "--nope"], "--nope"),
        (&["acp", "word"], "word"),
        (&["run", "--mode", "root", "Hi"], "read-only"),
        (&["run", "--model", "noslash", "Hi"], "PROVIDER/MODEL"),
        (&["run", "Hi", "--patch"], "--patch"),
        (&["sessions"], "list, show, verify"),
        (&["sessions", "show"], "<ID>"),
        (&["completions", "csh"], "bash"),
    ] {
        check_error(oda.run(arguments), &[part]);
    }
    check_error(Process::spawn(oda.command(&["run"]).arg(OsStr::from_bytes(b"caf\xe9"))).finish(), &["UTF-8"]);
}

#[test]
fn help_has_examples_and_a_profiles_leaves_stdin_and_stdout_alone() {
    let oda = Fixture::new();
    assert!(oda.run(&["--help"]).success().stdout.contains("Examples:\n  oda run"));
    let help = oda.spawn(&["run", "--help"]).wait().success().says("Answer one task").says("Examples:\n  oda run");
    assert!(help.stdout.is_empty() && oda.session_ids().is_empty());
}

#[test]
fn the_reference_names_every_command_and_option() {
    let oda = Fixture::new();
    let reference = oda.read(repository().join("docs/commands.md"));
    let mut commands: Vec<Vec<String>> = vec![Vec::new(), vec!["run".to_owned()]];
    while let Some(command) = commands.pop() {
        let output = Process::spawn(oda.command(&[]).args(&command).arg("--help")).finish().success();
        let help = output.stdout + &output.stderr;
        assert!(reference.contains(&format!("oda {}", command.join(" "))), "{command:?} is not documented");
        for line in help.lines().map(str::trim).filter(|line| line.starts_with('-')) {
            let option = line.split(' ').find(|word| word.starts_with("--")).unwrap_or_default();
            assert!(reference.contains(option), "{option} of {command:?} is not documented");
        }
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
        commands.extend(names.map(|name| [&command[..], &[name.to_owned()]].concat()));
    }
}

#[test]
fn bash_completes_commands_profiles_and_their_options() {
    let oda = Fixture::new();
    oda.write("oda.bash", oda.run(&["completions", "bash"]).success().stdout);
    for (typed, expected) in [
        ("oda ses", "sessions"),
        ("oda webh", "webhook"),
        ("oda sessions ver", "verify"),
        ("oda run --max-s", "--max-steps"),
        ("oda run --mode read", "read-only"),
    ] {
        let script = format!(
            r#". ./oda.bash; COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _oda oda "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        assert_eq!(
            Process::spawn(oda.program("bash").args(["-c", &script])).finish().success().stdout.trim(),
            expected
        );
    }
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert!(oda.run(&["completions", shell]).success().stdout.contains("output-schema"), "{shell}");
    }
}
