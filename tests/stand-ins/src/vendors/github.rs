//! GitHub's REST API, also under Enterprise Server's `/api/v3`.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    let key = bearer(request)?;
    require(request.method == "GET", "GET")?;
    require(request.header("accept") == "application/vnd.github+json", "GitHub's media type")?;
    require(request.header("x-github-api-version") == "2022-11-28", "an API version")?;

    let error = |status, message: &str| Reply::json(status, json!({"message": message}));
    let repos = listing(mood, json!({"full_name": "acme/site", "private": true}));
    let installation = key.starts_with("ghs_");
    Ok(match (mood, request.path.trim_start_matches("/api/v3")) {
        (Mood::DeadKey, _) => error(401, "Bad credentials"),
        (Mood::RateLimited, _) => error(403, "Slow down").header("x-ratelimit-remaining", "0"),
        (_, "/user" | "/user/repos") if installation => {
            error(403, "Resource not accessible by integration")
        }
        (_, "/user") if key.starts_with("ghp_") => {
            ok(json!({"login": "acme-bot"})).header("x-oauth-scopes", "repo, admin:org")
        }
        (_, "/user") => ok(json!({"login": "acme-bot", "id": 1})),
        (Mood::MissingPermission, _) => {
            error(403, "Resource not accessible by personal access token")
        }
        (_, "/user/repos") => ok(repos),
        (_, "/installation/repositories") if installation => ok(json!({"repositories": repos})),
        (_, "/repos/acme/site/commits" | "/repositories/7/commits") => {
            ok(json!([{"sha": "6dcb09b5b5"}]))
        }
        (_, path) if path.starts_with("/repos/") => error(404, "Not Found"),
        _ => return no_route(),
    })
}
