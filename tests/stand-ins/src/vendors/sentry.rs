//! Sentry's API.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    bearer(request)?;

    let error = |status| Reply::json(status, json!({"detail": "No."}));
    Ok(match (mood, request.path.as_str()) {
        (Mood::DeadKey, _) => error(401),
        (Mood::RateLimited, _) => error(429),
        (_, "/api/0/") => {
            ok(json!({"version": "0", "auth": {"scopes": ["org:read"]}, "user": null}))
        }
        (Mood::MissingPermission, _) => error(403),
        (_, "/api/0/organizations/") => ok(listing(mood, json!({"slug": "acme"}))),
        (_, "/api/0/organizations/acme/projects/") => ok(json!([{"slug": "site"}])),
        _ => return no_route(),
    })
}
