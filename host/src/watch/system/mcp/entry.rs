//! MCP servers as the settings list them, or as an agent's own `mcpServers` file does.

use std::path::PathBuf;
use std::time::Duration;

use probehost_core::size::MIB;
use probehost_core::words;

use super::variables::Scope;
use crate::platform::input::{FromNode, InputError, Node};
use crate::platform::root;
use crate::platform::root::Root;
use crate::platform::secrets::SecretName;

const KEYS: &[&str] = &[
    "name",
    "command",
    "args",
    "env",
    "environment",
    "folder",
    "cwd",
    "url",
    "headers",
    "secret",
    "expected_tools",
    "timeout_seconds",
    "type",
];
const URL_KEYS: [&str; 3] = ["httpUrl", "url", "serverUrl"];
const MOST_SERVERS: usize = 200;

#[derive(Debug)]
pub(in crate::watch::system) enum ServerEntry {
    One(Server),
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub(in crate::watch::system) struct Server {
    pub(super) name: String,
    pub(super) transport: Result<Transport, String>,
    pub(super) expected_tools: Vec<String>,
    /// The agent's file that lists it, if one does.
    pub(super) scope: Option<Scope>,
}

/// Any text in it may hold `${NAME}`.
#[derive(Clone, Debug)]
pub(super) enum Transport {
    Stdio(Launch),
    Web { url: String, headers: Vec<(String, String)> },
}

#[derive(Clone, Debug)]
pub(super) struct Launch {
    pub(super) command: Vec<String>,
    pub(super) variables: Vec<(String, String)>,
    pub(super) env_file: Option<String>,
    pub(super) folder: Option<String>,
    pub(super) time_limit: Duration,
}

impl FromNode for ServerEntry {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        if !node.is_object() {
            return PathBuf::from_node(node).map(Self::File);
        }
        if let Some(file) = node.field("file")? {
            return node.only_keys(&["file"]).map(|()| Self::File(file));
        }
        node.only_keys(KEYS)?;
        Ok(Self::One(Server {
            name: words::line(&node.required::<String>("name", "\"email\"")?, 80),
            transport: Ok(Transport::read(node)?),
            expected_tools: node.field("expected_tools")?.unwrap_or_default(),
            scope: None,
        }))
    }
}

impl ServerEntry {
    pub(super) fn servers(&self, root: &Root) -> Result<Vec<Server>, InputError> {
        let path = match self {
            Self::One(server) => return Ok(vec![server.clone()]),
            Self::File(path) => root::resolve(path),
        };
        let source = root
            .read(path, 16 * MIB)?
            .ok_or_else(|| InputError::new(root.path(path).display(), "there is no such file"))?;
        source.json(|top| {
            let all = servers_in(top)?;
            let is_on = |node: &Node<'_>| {
                node.field("disabled") != Ok(Some(true)) && node.field("enabled") != Ok(Some(false))
            };
            let server = |node: Node<'_>| Server {
                name: words::line(node.key(), 80),
                transport: Transport::read(node).map_err(|error| error.to_string()),
                expected_tools: Vec::new(),
                scope: Some(Scope::of(&root.path(path))),
            };
            let servers: Vec<_> = all.members()?.filter(is_on).map(server).collect();
            if servers.len() > MOST_SERVERS {
                return Err(all.error(format!("it lists more than {MOST_SERVERS} servers")));
            }
            Ok(servers)
        })
    }
}

/// A plugin's file has the servers at its top.
fn servers_in(top: Node<'_>) -> Result<Node<'_>, InputError> {
    let is_server =
        |node: Node<'_>| node.has("command") || URL_KEYS.iter().any(|key| node.has(key));
    match top.first_of(&["mcpServers", "servers"])? {
        Some(all) => Ok(all),
        None if top.members()?.any(is_server) => Ok(top),
        None => Err(top.error("it has no mcpServers")),
    }
}

impl Transport {
    fn read(node: Node<'_>) -> Result<Self, InputError> {
        if node.field::<String>("type")?.is_some_and(|kind| kind.eq_ignore_ascii_case("sse")) {
            return Err(node.error("the old SSE transport is not supported"));
        }
        if let Some(url) = node.first_of(&URL_KEYS)? {
            let given = node.get("headers")?.map(Node::members).transpose()?.into_iter().flatten();
            let given = given.map(|header| Ok((header.key().into(), header.text()?.into())));
            let mut headers = given.collect::<Result<Vec<_>, InputError>>()?;
            let secret = node.field::<SecretName>("secret")?;
            headers
                .extend(secret.map(|name| ("Authorization".into(), format!("Bearer ${{{name}}}"))));
            return Ok(Self::Web { url: url.text()?.into(), headers });
        }
        let mut command = match node.get("command")? {
            Some(program) if !program.is_list() => vec![program.text()?.into()],
            _ => node.command("command")?,
        };
        if let Some(arguments) =
            node.get("args")?.filter(|list| list.to_json() != serde_json::json!([]))
        {
            command.extend(arguments.arguments()?);
        }
        Ok(Self::Stdio(Launch {
            command,
            variables: node.variables()?,
            env_file: node.field("envFile")?,
            folder: node.first_of(&["folder", "cwd"])?.map(String::from_node).transpose()?,
            time_limit: node.duration("timeout_seconds")?.unwrap_or(Duration::from_secs(20)),
        }))
    }
}
