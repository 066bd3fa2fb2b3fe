//! A client for MCP servers over Streamable HTTP, with or without the handshake.
//!
//! ```
//! # use probehost_sdk::{fake::Host, json, mcp::Session};
//! # Host::new()
//! #     .reply("POST /mcp", 200, r#"{"result": {"protocolVersion": "2025-11-25"}}"#)
//! #     .reply("POST /mcp", 202, "")
//! #     .reply("POST /mcp", 200, r#"{"result": {"tools": [{"name": "whoami"}]}}"#)
//! #     .reply("POST /mcp", 200, r#"{"result": {"structuredContent": {"user": "monitor"}}}"#)
//! #     .install();
//! let mut session = Session::open("/mcp")?;
//! assert_eq!(session.tools()?, ["whoami"]);
//! let me = session.call("whoami", json!({}), "read its account")?.unwrap();
//! assert_eq!(me.text("/user")?, "monitor");
//! # Ok::<(), probehost_sdk::Finding>(())
//! ```

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::{Finding, Grant, Json, Reply, Request, Stream, Value, json};

/// The first version with no handshake.
const STATELESS: &str = "2026-07-28";
const HANDSHAKE: &str = "2025-11-25";
const HEADER_MISMATCH: i64 = -32020;
const NO_SUCH_METHOD: i64 = -32601;
/// The cause of the finding for a server that asks for an OAuth sign-in, when no key was sent.
pub const SIGN_IN_WANTED: &str = "sign-in-wanted";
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
        .chain((!tools.is_empty()).then_some("Mcp-Param-*"))
        .fold(grant, Grant::header);
    methods
        .into_iter()
        .map(|method| message("*", method, json!("*")))
        .chain(calls)
        .fold(grant, |grant, template| grant.post_json(path, template))
        .without_body("DELETE", path)
}

/// A conversation with one server. Dropping it ends the server's session, or, where that would harm
/// the server, keeps it for the next check.
pub struct Session {
    path: String,
    version: Option<String>,
    session_id: Option<String>,
    may_be_ended: bool,
    last_id: u32,
    /// False if it has said what it offers, and tools are not among that.
    has_tools: bool,
    /// As they were last listed.
    tools: Vec<Value>,
}

impl Session {
    /// Connects with the handshake, and in the stateless style only if that is refused: some older
    /// servers leak a session at the newer opening, or stop working altogether.
    pub fn open(path: &str) -> Result<Self, Finding> {
        let mut session = Self {
            path: path.into(),
            version: None,
            session_id: None,
            may_be_ended: true,
            last_id: 0,
            has_tools: true,
            tools: Vec::new(),
        };
        if session.resume()? {
            return Ok(session);
        }
        let reply = session.initialize()?;
        let is_refused = matches!(reply.status, 200 | 404 | 405) && error_code(&reply).is_some();
        if is_refused || reply.status == 400 {
            session.version = Some(STATELESS.into());
            let found = session.exchange("server/discover", json!({}))?;
            let versions = found.list("/result/supportedVersions").unwrap_or_default();
            if versions.contains(&json!(STATELESS)) {
                session.has_tools = offers_tools(&found);
                return Ok(session);
            }
        }
        session.finish_handshake(reply)?;
        Ok(session)
    }

    /// The protocol version in use.
    pub fn version(&self) -> &str {
        self.version.as_deref().unwrap_or_default()
    }

    /// The names of the server's tools.
    pub fn tools(&mut self) -> Result<Vec<String>, Finding> {
        let mut params = json!({});
        self.tools.clear();
        for _ in 0..MAX_PAGES {
            let reply = self.request("tools/list", params)?;
            // A server may offer only resources or prompts.
            if !self.has_tools && error_code(&reply) == Some(NO_SUCH_METHOD) {
                return Ok(Vec::new());
            }
            let page = result(reply, "list tools")?;
            self.tools.extend_from_slice(page.list("/tools")?);
            match page.find("/nextCursor").filter(|cursor| !cursor.is_empty()) {
                Some(cursor) => params = json!({"cursor": cursor}),
                None => {
                    let names = self.tools.iter().filter_map(|tool| tool["name"].as_str());
                    return Ok(names.map(Into::into).collect());
                }
            }
        }
        Err(Finding::unknown("Its list of tools is too long to read.")
            .detail(format!("tools/list has more than {MAX_PAGES} pages")))
    }

    /// Calls a tool, as an attempt to do `action`. The inner error is what the server says of
    /// a tool that failed. A result is its structured content, else its text read as JSON, else
    /// its text. [List the tools](Self::tools) first, since some want arguments in headers too.
    pub fn call(
        &mut self,
        tool: &str,
        arguments: Value,
        action: &str,
    ) -> Result<Result<Json, String>, Finding> {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}))?;
        if let Some(code) = error_code(&reply).filter(|&code| code != HEADER_MISMATCH)
            && matches!(reply.status, 200 | 400 | 500)
        {
            return Ok(Err(format!(
                "error {code}: {}",
                reply.find("/error/message").unwrap_or_default()
            )));
        }
        let result = result(reply, action)?;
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

    /// Goes on with a session that an earlier check could not end, if the server still has it.
    fn resume(&mut self) -> Result<bool, Finding> {
        let kept = crate::memo().and_then(|memo| serde_json::from_str(&memo).ok());
        let Some((id, version, has_tools)) = kept else { return Ok(false) };
        (self.session_id, self.version, self.has_tools) = (Some(id), Some(version), has_tools);
        self.may_be_ended = false;
        if self.exchange("tools/list", json!({}))?.status == 200 {
            return Ok(true);
        }
        self.has_tools = true;
        Ok(false)
    }

    fn initialize(&mut self) -> Result<Reply, Finding> {
        (self.version, self.session_id) = (None, None);
        let hello =
            json!({"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": client()});
        let reply = self.exchange("initialize", hello)?;
        self.session_id = reply.header("Mcp-Session-Id");
        Ok(reply)
    }

    fn finish_handshake(&mut self, reply: Reply) -> Result<(), Finding> {
        (self.has_tools, self.may_be_ended) = (offers_tools(&reply), !is_early_python(&reply));
        self.version = Some(result(reply, "connect")?.text("/protocolVersion")?.into());
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        self.prepare("POST").json(&ready).send()?.success("connect").map(drop)
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Reply, Finding> {
        let reply = self.exchange(method, params.clone())?;
        if reply.status != 404 || self.session_id.is_none() {
            return Ok(reply);
        }
        let hello = self.initialize()?;
        self.finish_handshake(hello)?;
        self.exchange(method, params)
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
                request = request.header("Mcp-Name", &header_value(name));
                for tool in self.tools.iter().filter(|tool| tool["name"] == name) {
                    request = with_parameters(request, &tool["inputSchema"], &params["arguments"]);
                }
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
        let Some(id) = &self.session_id else { return };
        if self.may_be_ended {
            // A server may refuse this, and that says nothing about its health.
            let _ = self.prepare("DELETE").open();
        } else {
            crate::set_memo(&json!([id, self.version, self.has_tools]).to_string());
        }
    }
}

fn message(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

fn client() -> Value {
    json!({"name": "probehost", "version": env!("CARGO_PKG_VERSION")})
}

fn error_code(reply: &Reply) -> Option<i64> {
    reply.0["error"]["code"].as_i64()
}

fn offers_tools(reply: &Reply) -> bool {
    let capabilities = &reply.0["result"]["capabilities"];
    !capabilities.is_object() || !capabilities["tools"].is_null()
}

/// Whether this is Python's `mcp` package before 1.10, going by its newest protocol and a field
/// that it always sends. With anyio 4.16, ending one session makes it fail every client.
fn is_early_python(hello: &Reply) -> bool {
    let result = &hello.0["result"];
    result["protocolVersion"] == "2025-03-26" && result["capabilities"]["experimental"].is_object()
}

/// Repeats in a header each argument whose schema has `x-mcp-header`.
fn with_parameters(mut request: Request, schema: &Value, arguments: &Value) -> Request {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        request = match (property["x-mcp-header"].as_str(), &arguments[name]) {
            (_, nested @ Value::Object(_)) => with_parameters(request, property, nested),
            (None, _) | (_, Value::Null | Value::Array(_)) => request,
            (Some(header), value) => {
                let text = value.as_str().map_or_else(|| value.to_string(), header_value);
                request.header(&format!("Mcp-Param-{header}"), &text)
            }
        };
    }
    request
}

fn header_value(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    if is_plain { text.into() } else { format!("=?base64?{}?=", STANDARD.encode(text)) }
}

fn result(reply: Reply, action: &str) -> Result<Json, Finding> {
    let challenge = reply.header("WWW-Authenticate").unwrap_or_default().to_ascii_lowercase();
    if reply.status == 401 && challenge.starts_with("bearer") && !crate::has_key() {
        let finding = Finding::fail(SIGN_IN_WANTED, "It asks for a sign-in, and no key was sent.");
        return Err(reply.shows(finding.remedy("Name one in its entry's secret."), ""));
    }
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
