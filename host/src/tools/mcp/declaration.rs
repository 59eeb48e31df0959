//! Checking what a client or the settings declare, before anything is started.

use std::collections::{BTreeMap, HashMap, HashSet};

use http::{HeaderName, HeaderValue};
use oda_events::command::{McpServer, McpTransport};
use url::Url;

/// A server that can be tried.
pub struct Declaration {
    pub name: String,
    pub endpoint: Endpoint,
}

/// Where a server is.
pub enum Endpoint {
    Local { command: String, args: Vec<String>, env: BTreeMap<String, String> },
    Remote { url: Url, headers: HashMap<HeaderName, HeaderValue> },
}

impl Declaration {
    /// An error names the server and the field, but never a value, which may be a secret.
    pub fn check_all(servers: Vec<McpServer>) -> Result<Vec<Self>, String> {
        let mut names = HashSet::new();
        let check = |McpServer { name, transport }| {
            if name.trim().is_empty() {
                return Err("an MCP server's name is blank".to_owned());
            }
            if !names.insert(name.clone()) {
                return Err(format!("the MCP server name {name:?} is repeated"));
            }
            let endpoint = Endpoint::check(transport).map_err(|fault| format!("MCP server {name:?}: {fault}"))?;
            Ok(Self { name, endpoint })
        };
        servers.into_iter().map(check).collect()
    }
}

impl Endpoint {
    fn check(transport: McpTransport) -> Result<Self, String> {
        match transport {
            McpTransport::Stdio { command, args, env } => {
                // A relative path would let the workspace choose a program that runs outside the sandbox.
                if command.trim().is_empty() || (command.contains('/') && !command.starts_with('/')) {
                    return Err(format!("the command {command:?} must be an absolute path, or a name on PATH"));
                }
                if args.iter().chain([&command]).any(|word| word.contains('\0')) {
                    return Err("the command or its args hold a NUL character".to_owned());
                }
                match env
                    .iter()
                    .find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0'))
                {
                    Some((name, _)) => Err(format!("the env entry {name:?} is not a valid variable")),
                    None => Ok(Self::Local { command, args, env }),
                }
            }
            McpTransport::Http { url, headers: declared } => {
                let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let url = url.ok_or("the url must be an absolute http or https address")?;
                let mut headers = HashMap::new();
                for (name, value) in declared {
                    let (Ok(header), Ok(mut value)) = (HeaderName::try_from(&name), HeaderValue::try_from(value))
                    else {
                        return Err(format!("the header {name:?} has a name or a value that HTTP does not allow"));
                    };
                    value.set_sensitive(true);
                    if headers.insert(header, value).is_some() {
                        return Err(format!("the header {name:?} is repeated"));
                    }
                }
                Ok(Self::Remote { url, headers })
            }
        }
    }
}
