//! The kinds of machine on which the sandbox is built differently.

use std::process::Command;

use oda_tests::{Client, Fixture, Process, Sdk, programs};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Machine {
    /// Oda runs as root, as in a privileged container.
    Root,
    /// An ordinary user who may make namespaces.
    User,
    /// The same user, on Linux 6.1.
    OlderKernel,
    /// An ordinary user on a system that refuses namespaces.
    NoNamespaces,
    /// The same user, on Linux 6.8, as on Ubuntu 24.04.
    NoNamespacesOlderKernel,
    /// A kernel without Landlock.
    NoLandlock,
}

impl Machine {
    pub const CONFINING: [Self; 5] =
        [Self::Root, Self::User, Self::OlderKernel, Self::NoNamespaces, Self::NoNamespacesOlderKernel];

    pub fn has_namespaces(self) -> bool {
        !matches!(self, Self::NoNamespaces | Self::NoNamespacesOlderKernel)
    }

    /// `oda` with these arguments. A user namespace gives it the identity, whoever runs the tests.
    pub fn command(self, oda: &Fixture, arguments: &[&str]) -> Command {
        const AS_USER: &str = r#"exec unshare --map-user=1000 --map-group=1000 "$@""#;
        let script = match self {
            Self::Root => r#"exec "$@""#.to_owned(),
            // The user's own namespace is the only one allowed.
            _ if !self.has_namespaces() => format!("echo 1 > /proc/sys/user/max_user_namespaces && {AS_USER}"),
            _ => AS_USER.to_owned(),
        };
        let mut command = oda.program("unshare");
        command.args(["--map-root-user", "sh", "-c", &script, "sh"]).arg(programs::oda()).args(arguments);
        if let Some(version) = self.landlock_version() {
            let source = oda.write(oda.user_home.join("kernel.c"), include_str!("kernel.c"));
            let library = source.with_extension("so");
            if !library.exists() {
                let mut compile = oda.program("cc");
                compile.args(["-shared", "-fPIC", &format!("-DVERSION={version}"), "-o"]).args([&library, &source]);
                Process::spawn(compile.arg("-ldl")).finish().success();
            }
            command.env("LD_PRELOAD", library);
        }
        command
    }

    pub fn sdk<'a>(self, oda: &'a Fixture, mode: &str) -> Sdk<'a> {
        self.sdk_with(oda, &["sdk", "--mode", mode])
    }

    pub fn sdk_with<'a>(self, oda: &'a Fixture, arguments: &[&str]) -> Sdk<'a> {
        eprintln!("on {self:?}, with {arguments:?}");
        let client = Client::new(Process::spawn(&mut self.command(oda, arguments)));
        Sdk::initialize(client, &oda.mock, oda.handshake())
    }

    fn landlock_version(self) -> Option<u32> {
        match self {
            Self::OlderKernel => Some(2),
            Self::NoNamespacesOlderKernel => Some(4),
            Self::NoLandlock => Some(0),
            Self::Root | Self::User | Self::NoNamespaces => None,
        }
    }
}
