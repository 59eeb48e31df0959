//! One test's world: scratch folders, a clean environment, and a configuration that leads to the mock provider.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::Client;
use crate::events::Events;
use crate::mock::{Api, KEY, Mock, Reply};
use crate::output::{Output, parse_json};
use crate::process::Process;
use crate::sdk::Sdk;
use crate::wait::{Watched, wait_for};
use crate::{probe, programs};

/// The name of the mock's provider entry.
pub const PROVIDER: &str = "mock";
/// The one model that each of the mock's entries declares.
pub const MODEL: &str = "model";
/// The default route.
pub const ROUTE: &str = "mock/model";
/// The variable that holds the mock's key.
pub const KEY_VARIABLE: &str = "MOCK_API_KEY";

/// Not `/tmp`, which every sandbox may write, and not the checkout, whose `.git` would make it the project root.
const SCRATCH: &str = "/var/tmp";

/// Everything that one test runs in. It is removed on drop.
pub struct Fixture {
    /// The provider.
    pub mock: Mock,
    /// `ODA_HOME`.
    pub home: PathBuf,
    /// `HOME`.
    pub user_home: PathBuf,
    /// The folder in which programs start.
    pub workspace: PathBuf,
    /// A folder that no confined mode may write.
    pub outside: PathBuf,
    /// `TMPDIR`.
    pub tmp: PathBuf,
    environment: Watched<BTreeMap<OsString, OsString>>,
    _root: TempDir,
}

impl Fixture {
    /// A fixture whose default route speaks Chat Completions.
    pub fn new() -> Self {
        Self::with_api(Api::ChatCompletions)
    }

    /// A fixture whose default route speaks `api`.
    pub fn with_api(api: Api) -> Self {
        let root = TempDir::with_prefix_in("oda-test-", SCRATCH).expect("the scratch folder is writable");
        let folder = |name: &str| {
            let path = root.path().join(name);
            fs::create_dir(&path).and_then(|()| path.canonicalize()).expect("the scratch folder is writable")
        };
        let fixture = Self {
            mock: Mock::start(),
            home: folder("home"),
            user_home: folder("user"),
            workspace: folder("workspace"),
            outside: folder("outside"),
            tmp: folder("tmp"),
            environment: Watched::default(),
            _root: root,
        };
        fixture.env("PATH", programs::path()).env("LANG", "C.UTF-8").env(KEY_VARIABLE, KEY);
        fixture.env("HOME", &fixture.user_home).env("ODA_HOME", &fixture.home).env("TMPDIR", &fixture.tmp);
        // A request meant for a real provider ends at the mock, which refuses it and so fails the test.
        fixture.env("HTTPS_PROXY", fixture.mock.url()).env("NO_PROXY", "127.0.0.1,localhost");
        fixture.config(&format!("model = \"{ROUTE}\"\nretry.initial_delay_ms = 1")).add_provider(PROVIDER, api);
        fixture
    }

    /// A fixture whose model answers `Done.` once its script has run out.
    pub fn answering() -> Self {
        let fixture = Self::new();
        fixture.mock.respond(|_| Reply::text("Done."));
        fixture
    }

    /// As [`Fixture::answering`], with one stored session whose prompt was `First`. Also gives that session's id.
    pub fn with_stored_session() -> (Self, String) {
        let fixture = Self::answering();
        let session = fixture.run(&["run", "First"]).success().session_id();
        (fixture, session)
    }

    /// Adds an entry that reaches the mock through `api`, and so the route `<name>/model`.
    pub fn add_provider(&self, name: &str, api: Api) -> &Self {
        let (adapter, url, auth) = (api.adapter(), self.mock.url(), api.auth());
        self.config(&format!(
            r#"[providers.{name}]
            adapter = "{adapter}"
            base_url = "{url}"
            api_key_env = "{KEY_VARIABLE}"
            auth = "{auth}"
            models.{MODEL}.context_window = 128000"#
        ))
    }

    /// Merges TOML into `config.toml`, key by key.
    pub fn config(&self, patch: &str) -> &Self {
        let parse = |text: &str| text.parse::<toml::Table>().unwrap_or_else(|error| panic!("{error}"));
        let mut config = parse(&fs::read_to_string(self.config_path()).unwrap_or_default());
        merge(&mut config, parse(patch));
        self.write(self.config_path(), config.to_string());
        self
    }

    /// Where `config.toml` is.
    pub fn config_path(&self) -> PathBuf {
        self.home.join("config.toml")
    }

    /// Sets a variable for the programs started from now on.
    pub fn env(&self, name: &str, value: impl AsRef<OsStr>) -> &Self {
        self.environment.lock().insert(name.into(), value.as_ref().to_owned());
        self
    }

    /// Removes a variable for the programs started from now on.
    pub fn unset(&self, name: &str) -> &Self {
        self.environment.lock().remove(OsStr::new(name));
        self
    }

    /// Resolves a path from the workspace.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.workspace.join(path)
    }

    /// Writes a file and any missing folders, and returns its full path.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
        written.unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        path
    }

    /// Writes a script that can be run, and returns its full path.
    pub fn write_executable(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        // Another test's fork could inherit a descriptor of ours, and the script would then be "text file busy".
        let path = self.path(path);
        let mut installer = Process::spawn(self.program("install").args(["-D", "/dev/stdin"]).arg(&path));
        installer.write(content);
        installer.finish().success();
        path
    }

    /// Reads a text file.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    /// Any program, set to run in the workspace with this environment, piped stdio and a process group of its own.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&*self.environment.lock()).current_dir(&self.workspace).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `oda` with these arguments, ready to be adjusted and started.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(programs::oda());
        command.args(arguments);
        command
    }

    /// Starts `oda`.
    #[track_caller]
    pub fn spawn(&self, arguments: &[&str]) -> Process {
        Process::spawn(&mut self.command(arguments))
    }

    /// Runs `oda` to its end, with empty input.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Output {
        self.spawn(arguments).finish()
    }

    /// Runs `oda` to its end, with this input.
    #[track_caller]
    pub fn run_with_stdin(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Output {
        let mut process = self.spawn(arguments);
        process.write(stdin);
        process.finish()
    }

    /// Starts a serving profile, and sends nothing yet.
    #[track_caller]
    pub fn client(&self, arguments: &[&str]) -> Client {
        Client::new(self.spawn(arguments))
    }

    /// Starts `oda sdk` and initializes it with the workspace and the default route.
    #[track_caller]
    pub fn sdk(&self) -> Sdk<'_> {
        self.sdk_with(&["sdk"], json!({}))
    }

    /// As [`Fixture::sdk`], with other arguments, and with `params` added to those of the handshake.
    #[track_caller]
    pub fn sdk_with(&self, arguments: &[&str], params: Value) -> Sdk<'_> {
        let mut handshake = self.handshake();
        for (name, value) in params.as_object().expect("params are an object") {
            handshake[name] = value.clone();
        }
        Sdk::initialize(self.client(arguments), &self.mock, handshake)
    }

    /// The params that initialize an SDK profile with the workspace and the default route.
    pub fn handshake(&self) -> Value {
        json!({"cwd": self.workspace, "provider": PROVIDER, "model": MODEL})
    }

    /// The ids of the stored sessions, sorted.
    pub fn session_ids(&self) -> Vec<String> {
        let entries = fs::read_dir(self.home.join("sessions")).into_iter().flatten().flatten();
        let mut ids: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        // A kill can leave the empty file of a session that never began.
        ids.retain(|id| self.log_path(id).metadata().is_ok_and(|log| log.len() > 0));
        ids.sort();
        ids
    }

    /// Where a session's log is.
    pub fn log_path(&self, session: &str) -> PathBuf {
        self.home.join("sessions").join(session).join("session.jsonl")
    }

    /// A stored session's events, without the header.
    pub fn log(&self, session: &str) -> Events {
        Events(self.read(self.log_path(session)).lines().skip(1).map(|line| parse_json(line.as_bytes())).collect())
    }

    /// The live processes that descend from this fixture, orphans included. They are known by their `HOME`.
    pub fn processes(&self) -> Vec<u32> {
        probe::started_with(&format!("HOME={}", self.user_home.display()))
    }

    /// Those of them that have exactly this command line.
    pub fn running(&self, command_line: &str) -> Vec<u32> {
        self.processes().into_iter().filter(|&pid| probe::command_line(pid) == command_line).collect()
    }

    /// Waits until one of them has exactly this command line.
    #[track_caller]
    pub fn wait_for_process(&self, command_line: &str) -> u32 {
        wait_for(command_line, || self.running(command_line).pop())
    }
}

impl Default for Fixture {
    fn default() -> Self {
        Self::new()
    }
}

fn merge(base: &mut toml::Table, patch: toml::Table) {
    for (key, value) in patch {
        match (base.get_mut(&key), value) {
            (Some(toml::Value::Table(base)), toml::Value::Table(patch)) => merge(base, patch),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
