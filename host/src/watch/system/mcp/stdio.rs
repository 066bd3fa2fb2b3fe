//! MCP over a child's input and output, in either style of the protocol.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use probehost_core::scrub::{Unscrubbed, looks_like_a_key};
use probehost_core::size::MIB;
use serde_json::{Value, json};

use super::entry::Launch;
use super::variables::Variables;
use crate::platform::process::Dialogue;
use crate::platform::secrets::Secrets;
use crate::platform::{Environment, root};

const WITH_HANDSHAKE: &str = "2025-11-25";
const STATELESS: &str = "2026-07-28";
const MOST_PAGES: usize = 50;

/// A server's command, with its variables filled in.
pub(super) struct Program {
    command: Vec<String>,
    folder: PathBuf,
    environment: Environment,
    time_limit: Duration,
}

impl Program {
    /// The error is what we lack and the agent may have, which says nothing about the server.
    pub(super) fn new(launch: &Launch, variables: &Variables<'_>) -> Result<Self, String> {
        let context = variables.context;
        let place = |written: &String| -> Result<PathBuf, String> {
            let path = PathBuf::from(variables.expand(written)?);
            Ok(match root::resolve(&path) {
                in_root if in_root != path => context.root.path(in_root),
                _ => variables.usual_folder().join(path),
            })
        };
        let from_file = |path: &Path| match context.root.read(path, MIB) {
            Ok(Some(source)) => Ok(Environment::from_dotenv(source.text())),
            Ok(None) => Err(format!("there is no file {}", path.display())),
            Err(error) => Err(error.to_string()),
        };
        let mut own = match &launch.env_file {
            Some(file) => from_file(&place(file)?)?,
            None => Environment::default(),
        };
        for (name, value) in &launch.variables {
            own = own.with([(name, variables.expand(value)?)]);
        }
        context.secrets.adopt_from(&own);
        let values = own.all().filter_map(|(_, value)| value.to_str());
        for key in values.filter(|value| looks_like_a_key(value)) {
            context.secrets.adopt(key);
        }
        Ok(Self {
            command: launch
                .command
                .iter()
                .map(|word| variables.expand(word))
                .collect::<Result<_, _>>()?,
            folder: launch.folder.as_ref().map_or(Ok(variables.usual_folder().into()), place)?,
            environment: context.home.environment.with(own.all()),
            time_limit: launch.time_limit,
        })
    }

    /// The error completes the sentence "It …".
    pub(super) async fn list_tools(&self, secrets: &Secrets) -> Result<Vec<String>, String> {
        let dialogue = Dialogue::start(&self.command, &self.folder, &self.environment);
        let mut client = Client {
            dialogue: dialogue.map_err(|error| format!("could not be started: {error}"))?,
            last_id: 0,
        };
        let tools = tokio::time::timeout(self.time_limit, client.tools()).await;
        let complaints = secrets.scrub(client.dialogue.end().await);
        let last_words = complaints
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .map_or(String::new(), |line| format!(", saying: {line}"));
        match tools {
            Ok(Ok(Ok(tools))) => Ok(tools),
            Ok(Ok(Err(refusal))) => {
                Err(format!("answered with an error: {}", secrets.scrub(refusal)))
            }
            Ok(Err(error)) if error.kind() == io::ErrorKind::Other => {
                Err(format!("could not be understood: {error}"))
            }
            Ok(Err(_)) => Err(format!("ended without answering{last_words}")),
            Err(_) => Err(format!("did not answer within {} s", self.time_limit.as_secs_f32())),
        }
    }
}

struct Client {
    dialogue: Dialogue,
    last_id: u64,
}

/// The inner error is the server's own message.
type RpcResult<T> = io::Result<Result<T, Unscrubbed>>;

impl Client {
    async fn tools(&mut self) -> RpcResult<Vec<String>> {
        let us = json!({"name": "probehost", "version": env!("CARGO_PKG_VERSION")});
        // The handshake is tried first, since an older server may never answer the newer opening.
        let hello =
            json!({"protocolVersion": WITH_HANDSHAKE, "capabilities": {}, "clientInfo": us});
        let (server, mut parameters) = match self.call("initialize", &hello).await? {
            Ok(server) if !server["protocolVersion"].is_string() => {
                return Err(io::Error::other("its handshake names no protocol version"));
            }
            Ok(server) => {
                self.dialogue
                    .say(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#)
                    .await?;
                (server, json!({}))
            }
            Err(refusal) => {
                let stateless = json!({"_meta": {
                    "io.modelcontextprotocol/protocolVersion": STATELESS,
                    "io.modelcontextprotocol/clientCapabilities": {},
                    "io.modelcontextprotocol/clientInfo": us,
                }});
                let Ok(server) = self.call("server/discover", &stateless).await? else {
                    return Ok(Err(refusal));
                };
                (server, stateless)
            }
        };
        let mut tools = Vec::new();
        for _ in 0..MOST_PAGES {
            let page = match self.call("tools/list", &parameters).await? {
                Ok(page) => page,
                // A server may offer only resources or prompts.
                Err(_)
                    if server["capabilities"]["tools"].is_null()
                        && server["capabilities"]
                            .as_object()
                            .is_some_and(|all| !all.is_empty()) =>
                {
                    break;
                }
                Err(refusal) => return Ok(Err(refusal)),
            };
            let listed = page["tools"]
                .as_array()
                .ok_or_else(|| io::Error::other("its list of tools is not a list"))?;
            tools.extend(listed.iter().filter_map(|tool| Some(tool["name"].as_str()?.to_owned())));
            let Some(cursor) = page["nextCursor"].as_str() else { break };
            parameters["cursor"] = cursor.into();
        }
        Ok(Ok(tools))
    }

    /// Passes over notifications, the server's own requests, and lines that are not JSON.
    async fn call(&mut self, method: &str, parameters: &Value) -> RpcResult<Value> {
        self.last_id += 1;
        let call =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": parameters});
        self.dialogue.say(&call.to_string()).await?;
        loop {
            let mut message: Value =
                serde_json::from_slice(&self.dialogue.listen().await?).unwrap_or_default();
            if message["id"] == self.last_id && message["method"].is_null() {
                return Ok(match message["result"].is_object() {
                    true => Ok(message["result"].take()),
                    false => Err(message["error"]["message"]
                        .as_str()
                        .unwrap_or("no reason given")
                        .into()),
                });
            }
            tokio::task::yield_now().await;
        }
    }
}
