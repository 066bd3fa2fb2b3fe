//! Notion's API.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    bearer(request)?;
    require(request.header("notion-version") == "2025-09-03", "a Notion-Version")?;

    let error = |status, code: &str| {
        Reply::json(status, json!({"object": "error", "code": code, "message": "No."}))
    };
    let page = json!({"object": "page", "id": "59833787-2cf9"});
    Ok(match (mood, request.method.as_str(), request.path.as_str()) {
        (Mood::DeadKey, ..) => error(401, "unauthorized"),
        (Mood::RateLimited, ..) => error(429, "rate_limited").header("retry-after", "60"),
        (_, "GET", "/v1/users/me") => ok(json!({"object": "user", "id": "b1", "bot": {}})),
        (Mood::MissingPermission, ..) => error(403, "restricted_resource"),
        (_, "POST", "/v1/search") => {
            require(request.header("content-type") == "application/json", "JSON")?;
            ok(json!({"object": "list", "results": listing(mood, page)}))
        }
        (_, "GET", "/v1/pages/59833787-2cf9") => ok(page),
        _ => return no_route(),
    })
}
