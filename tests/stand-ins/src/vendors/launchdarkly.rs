//! LaunchDarkly's REST API, which answers 401 for a missing permission too.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    let key = request.header("authorization");
    require(!key.is_empty() && !key.contains(' '), "a bare key")?;
    require(request.method == "GET", "GET")?;
    require(request.header("ld-api-version") == "20240415", "an LD-API-Version")?;

    let error = |status, code: &str| Reply::json(status, json!({"code": code, "message": "No"}));
    Ok(match (mood, request.path.as_str()) {
        (Mood::DeadKey, _) => error(401, "unauthorized"),
        (Mood::RateLimited, _) => error(429, "rate_limited"),
        (_, "/api/v2/caller-identity") => ok(json!({"accountId": "a1", "tokenName": "monitor"})),
        (Mood::MissingPermission, _) => error(401, "unauthorized"),
        (_, "/api/v2/projects") => ok(json!({"items": listing(mood, json!({"key": "web"}))})),
        (_, "/api/v2/flags/web") => ok(json!({"items": [{"key": "dark-mode"}]})),
        (_, path) if path.starts_with("/api/v2/flags/") => error(404, "not_found"),
        _ => return no_route(),
    })
}
