//! GitLab's API.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    bearer(request)?;

    let project = json!({"id": 7, "path_with_namespace": "acme/site"});
    Ok(match (mood, request.path.trim_start_matches("/api/v4/")) {
        (Mood::DeadKey, _) => Reply::json(401, json!({"message": "401 Unauthorized"})),
        (Mood::RateLimited, _) => Reply::text(429, "Retry later").header("retry-after", "60"),
        (_, "personal_access_tokens/self") => ok(
            json!({"name": "monitor", "active": true, "revoked": false, "scopes": ["read_api"], "expires_at": null}),
        ),
        (Mood::MissingPermission, _) => Reply::json(403, json!({"error": "insufficient_scope"})),
        (_, "user") => ok(json!({"id": 1, "username": "monitor"})),
        (_, "projects") => {
            require(request.query.contains("membership=true"), "only its own projects")?;
            ok(listing(mood, project))
        }
        (_, "projects/7") => ok(project),
        _ => return no_route(),
    })
}
