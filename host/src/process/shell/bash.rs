//! How to drive bash.

use std::{
    io::{Seek, Write},
    os::fd::RawFd,
    path::PathBuf,
};

use super::program;
use crate::{
    config::Dialect,
    process::{Command, LaunchError, Launcher, Program, Tail},
};

/// The shell reads its input from the control socket.
pub const CONTROL: RawFd = 0;
/// The first command. A shell that waits for hours between two commands must not time itself out.
pub const PRELUDE: &str = "unset TMOUT MAILCHECK; set +H";
/// The exit code of a syntax error.
pub const SYNTAX_ERROR: i32 = 2;

/// The program that runs one script and ends.
pub fn one_shot(script: &str, cwd: PathBuf) -> Program {
    program(Dialect::Bash, &["-c", "--", script], cwd)
}

/// The persistent shell. It is interactive, so that errors which end a script do not end it.
pub fn persistent(cwd: PathBuf) -> Program {
    let mut shell = program(Dialect::Bash, &["--noprofile", "--norc", "--noediting", "+o", "history", "-i"], cwd);
    shell.env.push(("HISTFILE".into(), "".into()));
    shell
}

/// The input that runs `script` and reports its status.
///
/// Only the script has the terminal as its output, so prompts and traces of these lines go nowhere,
/// and an `exec` that redirects lasts for that script alone. `&&` keeps `set -e` from acting on the
/// status of `eval` itself. Some errors abandon the rest of a line, so the report is repeated on the next.
pub fn request(ticket: &str, script: &str) -> String {
    let quoted = script.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n").replace('!', r"\041");
    let report = format!(r#"\builtin echo {ticket} "$?" "$-" >&0; \builtin unset PROMPT_COMMAND"#);
    format!(
        "\\exec >/dev/null 2>&1; \\builtin eval -- $'{quoted}' </dev/null >/dev/tty 2>&1 && \\builtin :; {report}\n{report}\n"
    )
}

/// Whether the script has a construct that the shell mishandles when it is left open: it runs a
/// here-document that has no end line, and an open substitution can leave its parser broken.
pub fn is_unsafe_if_incomplete(script: &str) -> bool {
    ["<<", "$(", "<(", ">(", "=("].iter().any(|opening| script.contains(opening))
}

/// What a separate bash, which runs nothing, finds wrong with the script.
pub async fn syntax_error(launcher: &Launcher, script: &str) -> Result<Option<String>, LaunchError> {
    let mut parser = program(Dialect::Bash, &["--noprofile", "--norc", "-O", "extglob", "-n"], "/".into());
    parser.env.push(("LC_ALL".into(), "C".into()));
    let input = unnamed_file().and_then(|mut file| {
        file.write_all(script.as_bytes())?;
        file.rewind()?;
        Ok(file)
    });
    let input = input.map_err(LaunchError::refused(&parser))?;
    let mut parser = Command::start_program(launcher, parser, Some(input.into())).await?;
    let mut complaints = Tail::new(4096);
    let exit = parser.run(&mut |_, bytes| complaints.push(bytes)).await;
    parser.release(launcher);

    let complaints = complaints.take_text(false);
    Ok(if complaints.contains("delimited by end-of-file") {
        Some(format!("{complaints}bash: syntax error: incomplete input, a here-document has no end line"))
    } else {
        (!exit.success()).then_some(complaints)
    })
}

/// Removes the `exit` that an interactive bash prints as it ends.
pub fn remove_farewell(output: &mut String) {
    if let Some(rest) = output.strip_suffix("exit\n") {
        output.truncate(rest.len());
    }
}

fn unnamed_file() -> std::io::Result<std::fs::File> {
    // This needs no writable folder.
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::memfd_create("script", rustix::fs::MemfdFlags::CLOEXEC)?.into());
    #[cfg(not(target_os = "linux"))]
    tempfile::tempfile()
}
