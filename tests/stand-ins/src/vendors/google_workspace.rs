//! Google's APIs for Gmail, Calendar and Drive.

use super::*;

pub(super) fn answer(request: &Request, mood: Mood) -> Answer {
    bearer(request)?;

    let error = |status, reason: &str| {
        let errors = json!([{"domain": "global", "reason": reason}]);
        Reply::json(status, json!({"error": {"code": status, "message": "No.", "errors": errors}}))
    };
    let items = listing(mood, json!({"id": "1"}));
    Ok(match (mood, request.path.as_str()) {
        (Mood::DeadKey, _) => error(401, "authError"),
        (Mood::RateLimited, _) => error(403, "userRateLimitExceeded"),
        (Mood::MissingPermission, _) => error(403, "insufficientPermissions"),
        (_, "/gmail/v1/users/me/labels") => ok(json!({"labels": [{"id": "INBOX"}]})),
        (_, "/calendar/v3/users/me/calendarList") => {
            ok(json!({"kind": "calendar#calendarList", "items": items}))
        }
        (_, "/drive/v3/files") => ok(json!({"kind": "drive#fileList", "files": items})),
        _ => return no_route(),
    })
}
