//! How a process ended, and the names of signals.

use std::{borrow::Cow, fmt};

use rustix::process::{Signal, WaitStatus};
use serde::{Deserialize, Serialize};

/// How a process ended.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// The signal with this number killed it.
    Signal(i32),
    /// Something killed the keeper that was watching it.
    Unknown,
}

impl Exit {
    /// Whether the process exited with code 0.
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

impl From<WaitStatus> for Exit {
    fn from(status: WaitStatus) -> Self {
        status.exit_status().map(Self::Code).or(status.terminating_signal().map(Self::Signal)).unwrap_or(Self::Unknown)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(formatter, "exit code: {code}"),
            Self::Signal(number) => write!(formatter, "killed by signal: {}", signal_name(number)),
            Self::Unknown => formatter.write_str("exit status unknown: the process that watched it was killed"),
        }
    }
}

/// The signals that end a process or that a terminal's user sends.
const NAMES: [(Signal, &str); 21] = [
    (Signal::ABORT, "SIGABRT"),
    (Signal::ALARM, "SIGALRM"),
    (Signal::BUS, "SIGBUS"),
    (Signal::FPE, "SIGFPE"),
    (Signal::HUP, "SIGHUP"),
    (Signal::ILL, "SIGILL"),
    (Signal::INT, "SIGINT"),
    (Signal::IO, "SIGIO"),
    (Signal::KILL, "SIGKILL"),
    (Signal::PIPE, "SIGPIPE"),
    (Signal::PROF, "SIGPROF"),
    (Signal::QUIT, "SIGQUIT"),
    (Signal::SEGV, "SIGSEGV"),
    (Signal::SYS, "SIGSYS"),
    (Signal::TERM, "SIGTERM"),
    (Signal::TRAP, "SIGTRAP"),
    (Signal::TSTP, "SIGTSTP"),
    (Signal::USR1, "SIGUSR1"),
    (Signal::USR2, "SIGUSR2"),
    (Signal::XCPU, "SIGXCPU"),
    (Signal::XFSZ, "SIGXFSZ"),
];

/// The usual name of a signal, such as `SIGTERM`.
pub fn signal_name(number: i32) -> Cow<'static, str> {
    let named = NAMES.iter().find(|(signal, _)| signal.as_raw() == number);
    named.map_or_else(|| format!("SIG{number}").into(), |&(_, name)| name.into())
}

/// The signal that [`signal_name`] calls `name`.
pub fn signal_named(name: &str) -> Option<Signal> {
    NAMES.iter().find(|&&(_, known)| known == name).map(|&(signal, _)| signal)
}
