//! Telegram's Bot API.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    let in_path = request.path.strip_prefix("/bot").and_then(|rest| rest.split_once('/'));
    let (key, method) = in_path.ok_or("expected the key in the path")?;
    let mood = if key.ends_with(KEY) { mood } else { Mood::DeadKey };

    let error = |code: u16, said: &str| {
        Reply::json(code, json!({"ok": false, "error_code": code, "description": said}))
    };
    let result = |result: Value| ok(json!({"ok": true, "result": result}));
    Ok(match (mood, method) {
        (Mood::DeadKey, _) => error(401, "Unauthorized"),
        (Mood::RateLimited, _) => {
            error(429, "Too Many Requests: retry after 60").header("retry-after", "60")
        }
        (_, "getMe") => result(json!({"id": 1, "is_bot": true, "username": "monitor_bot"})),
        (_, "getWebhookInfo") => result(json!({"url": "", "pending_update_count": 0})),
        (Mood::MissingPermission, "getChat") => error(403, "Forbidden: bot was kicked"),
        (_, "getChat") => result(json!({"id": -100, "type": "group"})),
        _ => return no_route(),
    })
}
