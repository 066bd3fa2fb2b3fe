//! Dropbox's API, and its OAuth token route.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    require(request.method == "POST", "POST")?;
    if request.path == "/oauth2/token" {
        return renew(request, mood);
    }
    bearer(request)?;
    match request.path.starts_with("/2/files/") {
        true => require(request.header("content-type") == "application/json", "JSON")?,
        false => require(
            request.header("content-type").is_empty() && request.body.is_empty(),
            "no body",
        )?,
    }

    let error = |status, tag: &str| Reply::json(status, json!({"error": {".tag": tag}}));
    let file = json!({".tag": "file", "name": "a.txt", "id": "id:a4ayc"});
    Ok(match (mood, request.path.as_str(), request.json()["path"].as_str()) {
        (Mood::DeadKey, ..) => error(401, "expired_access_token"),
        (Mood::RateLimited, ..) => {
            Reply::text(429, "too many requests").header("retry-after", "300")
        }
        (_, "/2/users/get_current_account", _) => ok(json!({"account_id": "dbid:1"})),
        (Mood::MissingPermission, ..) => error(401, "missing_scope"),
        (_, "/2/files/list_folder", Some("")) => ok(json!({"entries": listing(mood, file)})),
        (_, "/2/files/get_metadata", Some("id:a4ayc")) => ok(file),
        (_, "/2/users/get_space_usage", _) => ok(json!({"used": 0})),
        (_, "/2/team/get_info", _) => ok(json!({"name": "Acme"})),
        _ => return no_route(),
    })
}

fn renew(request: &Request, mood: Mood) -> Answer {
    require(request.header("content-type") == "application/x-www-form-urlencoded", "a form")?;
    require(request.field("grant_type") == "refresh_token", "the refresh_token grant")?;
    require(!request.field("client_id").is_empty(), "a client_id")?;
    Ok(match mood != Mood::DeadKey && request.field("refresh_token").ends_with(KEY) {
        true => ok(json!({"access_token": format!("sl.{KEY}"), "expires_in": 14400})),
        false => Reply::json(400, json!({"error": "invalid_grant"})),
    })
}
