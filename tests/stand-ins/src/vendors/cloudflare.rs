//! Cloudflare's API, for a user's key.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    bearer(request)?;

    let error = |status, code: u32| {
        let errors = json!([{"code": code, "message": "No."}]);
        Reply::json(
            status,
            json!({"success": false, "errors": errors, "messages": [], "result": null}),
        )
    };
    let result = |result: Value| {
        ok(json!({"success": true, "errors": [], "messages": [], "result": result}))
    };
    let zone = json!({"id": "z1", "name": "acme.example"});
    Ok(match (mood, request.path.trim_start_matches("/client/v4/")) {
        (Mood::DeadKey, _) => error(401, 1000),
        (Mood::RateLimited, _) => error(429, 971).header("retry-after", "300"),
        (_, "user/tokens/verify") => result(json!({"id": "t1", "status": "active"})),
        (Mood::MissingPermission, _) => error(403, 10000),
        (_, "zones") => result(listing(mood, zone)),
        (_, "zones/z1") => result(zone),
        _ => return no_route(),
    })
}
