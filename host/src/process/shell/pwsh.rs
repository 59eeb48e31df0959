//! How to drive PowerShell.

use std::{env, fs, os::fd::RawFd, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::program;
use crate::{config::Dialect, process::Program};

/// Where the driver finds the control socket.
pub const CONTROL: RawFd = 3;

const RUN: &str = include_str!("run.ps1");
/// Its line `# RUN` stands for [`RUN`].
const DRIVER: &str = include_str!("driver.ps1");

/// The program that runs one script and ends. Left to itself, PowerShell would turn a failed
/// program's exit code into 1.
pub fn one_shot(script: &str, cwd: PathBuf) -> Program {
    let mut pwsh =
        running(&format!("$__odaScript = $env:ODA_SCRIPT; $env:ODA_SCRIPT = $null\n{RUN}exit $__odaCode"), cwd);
    pwsh.env.push(("ODA_SCRIPT".into(), script.into()));
    pwsh
}

/// The persistent shell.
pub fn persistent(cwd: PathBuf) -> Program {
    running(&DRIVER.replace("# RUN", RUN), cwd)
}

/// The line that has the driver run `script` and report its status.
pub fn request(ticket: &str, script: &str) -> String {
    format!("{ticket} {}\n", BASE64_STANDARD.encode(script))
}

/// Makes the empty folders that PowerShell makes on its first run. In a sandbox it cannot, and aborts.
pub fn make_user_folders() {
    let folders = [
        ("XDG_CACHE_HOME", ".cache", "powershell"),
        ("XDG_CONFIG_HOME", ".config", "powershell"),
        ("XDG_DATA_HOME", ".local/share", "powershell/Modules"),
    ];
    for (variable, in_home, name) in folders {
        let base = env::var_os(variable).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(in_home)));
        if let Some(base) = base {
            // If this fails, PowerShell says which folder it needs.
            let _ = fs::create_dir_all(base.join(name));
        }
    }
}

fn running(script: &str, cwd: PathBuf) -> Program {
    program(Dialect::Pwsh, &["-NoLogo", "-NoProfile", "-NonInteractive", "-Command", script], cwd)
}
