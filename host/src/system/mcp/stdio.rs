//! MCP over a child's input and output, in either style of the protocol.

use std::io;

use serde_json::{Value, json};

use super::entry::Launch;
use crate::process::Dialogue;
use crate::secrets;
use crate::tenant::Tenant;

const WITH_HANDSHAKE: &str = "2025-11-25";
const STATELESS: &str = "2026-07-28";
const MOST_PAGES: usize = 50;

/// The error completes the sentence "It …".
pub(super) async fn list_tools(tenant: &Tenant, launch: &Launch) -> Result<Vec<String>, String> {
    let expand = |text: &String| {
        tenant.secrets.expand(text).map_err(|why| format!("could not be started: {why}"))
    };
    let command: Vec<_> = launch.command.iter().map(expand).collect::<Result<_, _>>()?;
    let variables: Vec<_> = launch
        .variables
        .iter()
        .map(|(name, value)| Ok((name, expand(value)?)))
        .collect::<Result<_, String>>()?;
    variables
        .iter()
        .filter(|(_, value)| secrets::looks_like_a_key(value))
        .for_each(|(_, value)| drop(tenant.secrets.adopt(value)));
    let environment = tenant.home.environment.with(variables);
    let dialogue = Dialogue::start(&command, &tenant.root.locate(&launch.folder), &environment);
    let mut client = Client {
        dialogue: dialogue.map_err(|error| format!("could not be started: {error}"))?,
        last_id: 0,
    };

    let tools = tokio::time::timeout(launch.time_limit, client.tools()).await;
    let complaints = client.dialogue.end().await;
    let last_words = complaints
        .lines()
        .rfind(|line| !line.trim().is_empty())
        .map_or(String::new(), |line| format!(", saying: {line}"));
    match tools {
        Ok(Ok(Ok(tools))) => Ok(tools),
        Ok(Ok(Err(refusal))) => Err(format!("answered with an error: {refusal}")),
        Ok(Err(error)) if error.kind() == io::ErrorKind::Other => {
            Err(format!("could not be understood: {error}"))
        }
        Ok(Err(_)) => Err(format!("ended without answering{last_words}")),
        Err(_) => Err(format!("did not answer within {} s", launch.time_limit.as_secs_f32())),
    }
}

struct Client {
    dialogue: Dialogue,
    last_id: u64,
}

/// The inner error is the server's own message.
type Answer<T> = io::Result<Result<T, String>>;

impl Client {
    async fn tools(&mut self) -> Answer<Vec<String>> {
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
    async fn call(&mut self, method: &str, parameters: &Value) -> Answer<Value> {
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
