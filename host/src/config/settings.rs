//! The top level of `config.toml`, and its smaller tables.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    num::{NonZeroU64, NonZeroUsize},
    path::PathBuf,
};

use oda_events::{
    Mode,
    command::{McpServer, McpTransport},
    to_json,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    Patterns, PluginName, PluginSettings, ProviderSettings, RouteName, SandboxSettings, Secret, ShellSettings,
    TerminalSettings,
    secrets::hide_in_arguments,
    values::{positive, table},
};

table! {
    /// Every setting.
    pub struct Settings {
        /// The default route.
        model: Option<RouteName> = None,
        /// The reasoning effort of the default route.
        effort: Option<String> = None,
        /// The access mode.
        mode: Mode = Mode::WorkspaceWrite,
        /// Whether the `[plugins]` table and its files are read again before each turn.
        reload_plugins: bool = false,
        /// Whether the SDK profiles accept a stop at the token cap.
        max_tokens_as_success: bool = false,
        /// The window of a model that declares none.
        context_window: NonZeroU64 = positive!(128_000),
        /// Replaces the built-in system prompt.
        system_prompt: Option<String> = None,
        /// The Python interpreter for Office documents. The empty path turns that skill off.
        primary_runtime: Option<PathBuf> = None,
        /// The agent's tools and services.
        agent: AgentSettings = AgentSettings::default(),
        /// Which checks run.
        invariants: InvariantSettings = InvariantSettings::default(),
        /// How failed model calls are retried.
        retry: RetrySettings = RetrySettings::default(),
        /// What confined commands may do.
        sandbox: SandboxSettings = SandboxSettings::default(),
        /// The shell tool.
        shell: ShellSettings = ShellSettings::default(),
        /// Terminal sessions.
        terminal: TerminalSettings = TerminalSettings::default(),
        /// Where else skills are found.
        skills: SkillSettings = SkillSettings::default(),
        /// The HTTP listener, and the rules of the profile behind it.
        webhook: WebhookSettings = WebhookSettings::default(),
        /// Model providers, by name.
        providers: BTreeMap<String, ProviderSettings> = BTreeMap::new(),
        /// Components, by name.
        plugins: BTreeMap<PluginName, PluginSettings> = BTreeMap::new(),
        /// MCP servers for profiles whose clients declare none, by name.
        mcp_servers: BTreeMap<String, McpServerSettings> = BTreeMap::new(),
    }

    /// `[agent]`: which tools and services an agent has, besides its shell.
    pub struct AgentSettings {
        /// `read`, `write`, `edit`, `glob` and `grep`.
        files: bool = true,
        /// Background jobs.
        jobs: bool = true,
        /// The to-do list.
        todo: bool = true,
        /// Sub-agents.
        subagents: bool = true,
        /// Skills.
        skills: bool = true,
        /// The bundled Office skill.
        office_skill: bool = false,
        /// `AGENTS.md` and its kin.
        instructions: bool = true,
        /// The message that names the folder and the access mode.
        runtime_context: bool = true,
        /// Compaction of long conversations.
        compaction: bool = true,
        /// MCP servers.
        mcp: bool = true,
        /// Tools from plugins.
        plugin_tools: bool = true,
        /// Keys from `oda login` and `api_key_command`, besides those in variables.
        managed_credentials: bool = true,
    }

    /// `[invariants]`.
    pub struct InvariantSettings {
        /// One switch for all checks.
        enabled: bool = true,
        /// If not empty, only matching parts are checked.
        allow: Patterns = Patterns::default(),
        /// Matching parts are not checked.
        block: Patterns = Patterns::default(),
    }

    /// `[retry]`.
    pub struct RetrySettings {
        /// How often one step is tried again.
        max_retries: u32 = 5,
        /// The first wait, which then doubles.
        initial_delay_ms: u64 = 500,
        /// How long a provider may be silent.
        idle_timeout_ms: NonZeroU64 = positive!(300_000),
    }

    /// `[skills]`.
    pub struct SkillSettings {
        /// Folders of skills, searched after the project's.
        paths: Vec<PathBuf> = Vec::new(),
    }

    /// `[webhook]`.
    pub struct WebhookSettings {
        /// The address to listen on.
        listen: SocketAddr = (Ipv4Addr::LOCALHOST, 3081).into(),
        /// The one path that is served.
        path: String = "/github".to_owned(),
        /// The variable that holds the signing secret.
        secret_env: String = "ODA_GITHUB_WEBHOOK_SECRET".to_owned(),
        /// The largest body.
        max_body_bytes: NonZeroUsize = positive!(25 << 20),
        /// How many chats may run at once.
        max_running: NonZeroUsize = positive!(8),
        /// The rules, which the profile validates.
        rules: Vec<Map<String, Value>> = Vec::new(),
    }

    /// `[mcp_servers.NAME]`: a `command` or a `url`.
    pub struct McpServerSettings {
        /// The program of a local server.
        command: Option<String> = None,
        /// Its arguments.
        #[serde(serialize_with = "hide_in_arguments")]
        args: Vec<String> = Vec::new(),
        /// Its own variables.
        env: BTreeMap<String, Secret> = BTreeMap::new(),
        /// The address of a remote server.
        url: Option<Secret> = None,
        /// The headers that it is sent.
        headers: BTreeMap<String, Secret> = BTreeMap::new(),
    }
}

impl Settings {
    /// Checks the rules that span several keys, which may come from different layers.
    pub(super) fn validate(&self) -> Result<(), String> {
        self.terminal.validate()?;
        for (name, provider) in &self.providers {
            provider.validate(name)?;
        }
        self.configured_mcp_servers().map(drop)
    }

    /// Whether any value would be hidden from a dump.
    pub(super) fn hold_a_secret(&self) -> bool {
        to_json(&(&self.providers, &self.plugins, &self.mcp_servers)).contains(Secret::HIDDEN)
    }

    /// The servers of `[mcp_servers]`.
    pub fn configured_mcp_servers(&self) -> Result<Vec<McpServer>, String> {
        let expose = |secrets: &BTreeMap<String, Secret>| {
            secrets.iter().map(|(name, value)| (name.clone(), value.expose().to_owned())).collect()
        };
        let server = |(name, entry): (&String, &McpServerSettings)| {
            let transport = match (&entry.command, &entry.url) {
                (Some(command), None) if entry.headers.is_empty() => {
                    McpTransport::Stdio { command: command.clone(), args: entry.args.clone(), env: expose(&entry.env) }
                }
                (None, Some(url)) if entry.args.is_empty() && entry.env.is_empty() => {
                    McpTransport::Http { url: url.expose().to_owned(), headers: expose(&entry.headers) }
                }
                _ => {
                    return Err(format!(
                        "mcp_servers.{name}: give either command (with args, env) or url (with headers)"
                    ));
                }
            };
            Ok(McpServer { name: name.clone(), transport })
        };
        self.mcp_servers.iter().map(server).collect()
    }
}

impl InvariantSettings {
    /// Whether the check of `part` runs.
    pub fn selects(&self, part: &str) -> bool {
        self.enabled && (self.allow.is_empty() || self.allow.matches(part)) && !self.block.matches(part)
    }
}
