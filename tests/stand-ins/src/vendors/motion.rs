//! Motion's MCP server: the handshake style, with a session and event streams that stay open.

use super::*;

const SESSION: &str = "session-1";
const VERSION: &str = "2025-06-18";

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    bearer(request)?;
    require(request.path == "/mcp", "/mcp")?;
    let in_session = request.header("mcp-session-id") == SESSION
        && request.header("mcp-protocol-version") == VERSION;
    if request.method == "DELETE" {
        return require(in_session, "a session").map(|()| Reply::text(405, ""));
    }
    require(
        request.method == "POST" && request.header("content-type") == "application/json",
        "a JSON POST",
    )?;
    require(request.header("accept") == "application/json, text/event-stream", "both media types")?;

    let message = request.json();
    let rpc =
        |member: &str, value: Value| json!({"jsonrpc": "2.0", "id": message["id"], member: value});
    Ok(match (mood, message["method"].as_str().unwrap_or_default()) {
        (Mood::DeadKey, _) => Reply::text(401, "").header("www-authenticate", "Bearer"),
        (Mood::RateLimited, _) => Reply::text(429, "").header("retry-after", "60"),
        (_, "server/discover") => return Err("expected the handshake first".into()),
        (_, "initialize") => {
            ok(rpc("result", json!({"protocolVersion": VERSION}))).header("mcp-session-id", SESSION)
        }
        _ if !in_session => return Err("expected the session's id and version".into()),
        (_, "notifications/initialized") => Reply::text(202, ""),
        (_, "tools/list") => {
            ok(rpc("result", json!({"tools": [{"name": "get_creative_insights"}]})))
        }
        (Mood::MissingPermission, _) if message["params"]["name"] != "get_auth_context" => {
            Reply::text(403, "").header("www-authenticate", "Bearer error=\"insufficient_scope\"")
        }
        (_, "tools/call") => events(&rpc("result", call(&message["params"], mood)?)),
        _ => return no_route(),
    })
}

fn call(params: &Value, mood: Mood) -> Result<Value, String> {
    let arguments = &params["arguments"];
    let content = match params["name"].as_str() {
        Some("get_auth_context") => {
            json!({"organizations": [{"id": "o0", "workspaces": []}, {"id": "o1", "workspaces": [{"id": "w1"}]}]})
        }
        _ if arguments["workspaceId"] != "w1" => return Err("expected the workspace's id".into()),
        Some("get_workspace_brand") => json!({"brandId": "b1"}),
        Some("get_creative_insights")
            if arguments["organizationId"] == "o1"
                && arguments["insightType"] == "SPEND"
                && arguments["limit"] == 1 =>
        {
            json!({"data": {"insightsResult": {"data": {"insights": listing(mood, json!({"id": "c1"}))}}}})
        }
        _ => return Err("no such tool, or not its arguments".into()),
    };
    let content = json!({"contractVersion": "v1", "status": "success", "data": content});
    Ok(json!({"content": [{"type": "text", "text": content.to_string()}]}))
}

fn events(answer: &Value) -> Reply {
    let progress = json!({"jsonrpc": "2.0", "method": "notifications/progress"});
    let stream =
        format!("id: 1\ndata:\n\ndata: {progress}\n\nevent: message\r\ndata: {answer}\r\n\r\n");
    Reply::text(200, stream).header("content-type", "text/event-stream").staying_open()
}
