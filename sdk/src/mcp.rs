//! A client for MCP servers over Streamable HTTP, with or without the handshake.
//!
//! ```
//! # use probehost_sdk::{fake::Host, json, mcp::Session};
//! # Host::new()
//! #     .reply("POST /mcp", 200, r#"{"result": {"supportedVersions": ["2026-07-28"]}}"#)
//! #     .reply("POST /mcp", 200, r#"{"result": {"tools": [{"name": "whoami"}]}}"#)
//! #     .reply("POST /mcp", 200, r#"{"result": {"structuredContent": {"user": "monitor"}}}"#)
//! #     .install();
//! let mut session = Session::open("/mcp")?;
//! assert_eq!(session.tools()?, ["whoami"]);
//! let me = session.call("whoami", json!({}), "read its account")?.unwrap();
//! assert_eq!(me.text("/user")?, "monitor");
//! # Ok::<(), probehost_sdk::Finding>(())
//! ```

use crate::{Finding, Grant, Json, Reply, Request, Stream, Value, json};

/// The first version with no handshake.
const STATELESS: &str = "2026-07-28";
const HANDSHAKE: &str = "2025-11-25";
const HEADER_MISMATCH: i64 = -32020;
/// Leaves room for the other requests within the host's limit.
const MAX_PAGES: usize = 10;

/// Adds what a [`Session`] needs to a grant. No tool but `tools` can be called.
pub fn allow(grant: Grant, path: &str, tools: &[&str]) -> Grant {
    let methods = ["server/discover", "initialize", "notifications/initialized", "tools/list"];
    let calls = tools.iter().map(|tool| {
        message("*", "tools/call", json!({"name": tool, "arguments": "*", "_meta": "*"}))
    });
    let grant = ["MCP-Protocol-Version", "Mcp-Session-Id", "Mcp-Method", "Mcp-Name"]
        .into_iter()
        .fold(grant, Grant::header);
    methods
        .into_iter()
        .map(|method| message("*", method, json!("*")))
        .chain(calls)
        .fold(grant, |grant, template| grant.post_json(path, template))
        .without_body("DELETE", path)
}

/// A conversation with one server. Dropping it ends the server's session, if there is one.
pub struct Session {
    path: String,
    version: Option<String>,
    session_id: Option<String>,
    last_id: u32,
}

impl Session {
    /// Connects in the stateless style, and falls back to the handshake.
    pub fn open(path: &str) -> Result<Self, Finding> {
        let mut session = Self {
            path: path.into(),
            version: Some(STATELESS.into()),
            session_id: None,
            last_id: 0,
        };
        let reply = session.exchange("server/discover", json!({}))?;
        if reply.list("/result/supportedVersions").is_ok_and(|all| all.contains(&json!(STATELESS)))
        {
            return Ok(session);
        }
        let refused = matches!(reply.status, 401 | 403 | 429);
        if refused || reply.value("/error/code").is_ok_and(|code| code == HEADER_MISMATCH) {
            result(reply, "connect")?;
        }
        session.handshake()?;
        Ok(session)
    }

    /// The protocol version in use.
    pub fn version(&self) -> &str {
        self.version.as_deref().unwrap_or_default()
    }

    /// The names of the server's tools.
    pub fn tools(&mut self) -> Result<Vec<String>, Finding> {
        let (mut names, mut params) = (Vec::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let page = self.request("tools/list", params, "list tools")?;
            let tools = page.list("/tools")?.iter();
            names.extend(tools.filter_map(|tool| tool["name"].as_str().map(String::from)));
            match page.find("/nextCursor").filter(|cursor| !cursor.is_empty()) {
                Some(cursor) => params = json!({"cursor": cursor}),
                None => return Ok(names),
            }
        }
        Err(Finding::unknown("Its list of tools is too long to read.")
            .detail(format!("tools/list has more than {MAX_PAGES} pages")))
    }

    /// Calls a tool, as an attempt to do `action`. The inner error is the text of a tool that
    /// ran and failed. A result is its structured content, else its text read as JSON, else its
    /// text.
    pub fn call(
        &mut self,
        tool: &str,
        arguments: Value,
        action: &str,
    ) -> Result<Result<Json, String>, Finding> {
        let result =
            self.request("tools/call", json!({"name": tool, "arguments": arguments}), action)?;
        let text = || {
            let parts = result.list("/content")?.iter();
            Ok(parts.filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n"))
        };
        Ok(match &result.0["structuredContent"] {
            _ if result.0["isError"] == true => Err(text()?),
            Value::Null => {
                let text: String = text()?;
                Ok(Json(serde_json::from_str(&text).unwrap_or(Value::String(text))))
            }
            content => Ok(Json(content.clone())),
        })
    }

    fn handshake(&mut self) -> Result<(), Finding> {
        (self.version, self.session_id) = (None, None);
        let hello =
            json!({"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": client()});
        let reply = self.exchange("initialize", hello)?;
        self.session_id = reply.header("Mcp-Session-Id");
        self.version = Some(result(reply, "connect")?.text("/protocolVersion")?.into());
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        self.prepare("POST").json(&ready).send()?.success("connect").map(drop)
    }

    fn request(&mut self, method: &str, params: Value, action: &str) -> Result<Json, Finding> {
        let mut reply = self.exchange(method, params.clone())?;
        if reply.status == 404 && self.session_id.is_some() {
            self.handshake()?;
            reply = self.exchange(method, params)?;
        }
        result(reply, action)
    }

    fn exchange(&mut self, method: &str, mut params: Value) -> Result<Reply, Finding> {
        let mut request = self.prepare("POST");
        if self.version() == STATELESS {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": client(),
            });
            request = request.header("Mcp-Method", method);
            if let Some(name) = params["name"].as_str() {
                request = request.header("Mcp-Name", name);
            }
        }
        self.last_id += 1;
        let body = message(self.last_id, method, params);
        let stream = request.json(&body).open()?;
        match stream.header("Content-Type").is_some_and(|t| t.starts_with("text/event-stream")) {
            true => answer_in(stream, self.last_id),
            false => stream.finish()?.unless_web_page(),
        }
    }

    fn prepare(&self, method: &str) -> Request {
        let request = Request::new(method, &self.path)
            .header("Accept", "application/json, text/event-stream");
        [("MCP-Protocol-Version", &self.version), ("Mcp-Session-Id", &self.session_id)]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_deref()?)))
            .fold(request, |request, (name, value)| request.header(name, value))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.session_id.is_some() {
            // A server may refuse this, and that says nothing about its health.
            let _ = self.prepare("DELETE").open();
        }
    }
}

fn message(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

fn client() -> Value {
    json!({"name": "probehost", "version": env!("CARGO_PKG_VERSION")})
}

fn result(reply: Reply, action: &str) -> Result<Json, Finding> {
    let reply = reply.success(action)?;
    match reply.value("/error/code") {
        Ok(code) if code == -32603 => Err(reply.shows(Finding::server_fault(), "error -32603")),
        Ok(code) => Err(reply.shows(Finding::not_understood(), &format!("error {code}"))),
        Err(_) => reply.value("/result").cloned().map(Json),
    }
}

/// Reads events up to the answer to request `id`. The stream itself may stay open for ever.
fn answer_in(mut stream: Stream, id: u32) -> Result<Reply, Finding> {
    let (mut line, mut data) = (Vec::new(), Vec::new());
    while let Some(piece) = stream.read()? {
        for part in piece.split_inclusive(|&byte| byte == b'\n') {
            line.extend_from_slice(part);
            if !line.ends_with(b"\n") {
                continue;
            }
            if let Some(more) = line.strip_prefix(b"data:") {
                data.extend_from_slice(more);
            } else if line.trim_ascii().is_empty() {
                let message: Value = serde_json::from_slice(&data).unwrap_or_default();
                if message["id"] == id && message["method"].is_null() {
                    return Ok(stream.with_body(&data));
                }
                data.clear();
            }
            line.clear();
        }
    }
    Err(Finding::not_understood().detail("the event stream ended without an answer"))
}
