//! Jira Cloud's API.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    require(request.header("authorization").starts_with("Basic "), "Basic authentication")?;

    let as_stranger = |reply: Reply| reply.header("x-seraph-loginreason", "AUTHENTICATED_FAILED");
    let project = json!({"id": "1", "key": "OPS"});
    // The two versions differ only in how they give rich text.
    let route = request.path.trim_start_matches("/rest/api/3/").trim_start_matches("/rest/api/2/");
    Ok(match (mood, route) {
        (Mood::DeadKey, "myself") => as_stranger(
            Reply::text(401, "Client must be authenticated")
                .header("www-authenticate", "OAuth realm=\"site\""),
        ),
        (Mood::DeadKey, _) => as_stranger(ok(json!({"values": []}))),
        (Mood::RateLimited, _) => Reply::json(429, json!({})).header("retry-after", "60"),
        (_, "myself") => ok(json!({"accountId": "a1", "displayName": "Monitor"})),
        (Mood::MissingPermission, _) => {
            Reply::json(401, json!({"code": 401, "message": "Unauthorized; scope does not match"}))
        }
        (_, "project/search") => ok(json!({"values": listing(mood, project)})),
        (_, "project/OPS") => ok(project),
        _ => return no_route(),
    })
}
