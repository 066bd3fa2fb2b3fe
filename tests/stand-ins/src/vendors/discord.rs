//! Discord's API.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    require(request.header("authorization").starts_with("Bot "), "a Bot key")?;
    require(request.header("user-agent").starts_with("DiscordBot ("), "a bot's User-Agent")?;

    let error = |status, code: u32| Reply::json(status, json!({"message": "No.", "code": code}));
    Ok(match (mood, request.path.trim_start_matches("/api/v10/")) {
        (Mood::DeadKey, _) => error(401, 0),
        (Mood::RateLimited, _) => error(429, 0).header("retry-after", "60"),
        (_, "users/@me") => ok(json!({"id": "1", "username": "monitor", "bot": true})),
        (_, "gateway/bot") => ok(json!({"session_start_limit": {"total": 1000, "remaining": 998}})),
        (_, "users/@me/guilds") => ok(listing(mood, json!({"id": "7", "name": "Acme"}))),
        (Mood::MissingPermission, _) => error(403, 50001),
        (_, "guilds/7/channels") => ok(json!([{"id": "8"}])),
        _ => return no_route(),
    })
}
