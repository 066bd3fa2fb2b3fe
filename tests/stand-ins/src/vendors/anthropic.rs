//! Anthropic's API.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    bearer(request)?;
    require(request.header("anthropic-version") == "2026-10-21", "a version")?;

    let error = |status, kind: &str| {
        Reply::json(status, json!({"type": "error", "error": {"type": kind, "message": "No."}}))
    };
    let model = json!({"id": "claude-x", "type": "model", "display_name": "X", "created_at": "2026-01-01T00:00:00Z"});
    Ok(match (mood, request.path.as_str()) {
        (Mood::DeadKey, _) => error(401, "authentication_error"),
        (Mood::RateLimited, _) => error(429, "rate_limit_error").header("retry-after", "60"),
        (Mood::MissingPermission, _) => error(403, "permission_error"),
        (_, "/v1/models") => ok(
            json!({"data": listing(mood, model), "has_more": false, "first_id": null, "last_id": null}),
        ),
        (_, "/v1/models/claude-x") => ok(model),
        (_, "/v1/organizations/me") => {
            ok(json!({"id": "o1", "name": "Acme", "type": "organization"}))
        }
        _ => return no_route(),
    })
}
