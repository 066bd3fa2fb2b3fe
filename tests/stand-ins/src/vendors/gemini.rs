//! Google's Gemini API.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    require(!request.header("x-goog-api-key").is_empty(), "the key in x-goog-api-key")?;

    let error = |code: u16, status: &str, reason: &str| {
        let detail = json!({"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason});
        Reply::json(
            code,
            json!({"error": {"code": code, "message": "No.", "status": status, "details": [detail]}}),
        )
    };
    let model = json!({"name": "models/gemini-2.5-flash"});
    Ok(match (mood, request.path.as_str()) {
        (Mood::DeadKey, _) => error(400, "INVALID_ARGUMENT", "API_KEY_INVALID"),
        (Mood::RateLimited, _) => error(429, "RESOURCE_EXHAUSTED", "RATE_LIMIT_EXCEEDED"),
        (Mood::MissingPermission, _) => error(403, "PERMISSION_DENIED", "API_KEY_SERVICE_BLOCKED"),
        (_, "/v1/models") => ok(json!({"models": listing(mood, model)})),
        (_, "/v1/models/gemini-2.5-flash") => ok(model),
        _ => return no_route(),
    })
}
