//! A Schedule Trigger's rules, as schedules.

use probehost_sdk::Value;
use probehost_sdk::source::Job;

const HOUR: u32 = 3600;

/// n8n leaves defaults out of its JSON, picks the parts of a time that are not given, and does not
/// tell its own zone. So a rule has times of day only if all of that is known. Otherwise it is an
/// interval, as long as its longest gap.
pub(crate) fn add(mut job: Job, rule: &Value, zone: Option<&str>) -> Job {
    let number = |key: &str| rule[key].as_u64().or_else(|| rule[key].as_str()?.parse().ok());
    let field = rule["field"].as_str().unwrap_or("days");
    let (usual, unit, seconds) = match field {
        "cronExpression" => {
            let expression = rule["expression"].as_str().unwrap_or_default();
            return job.scheduled("node", expression, zone.or(Some("America/New_York")));
        }
        "seconds" => (30, "", 1),
        "minutes" => (5, "", 60),
        "hours" => (1, "", HOUR),
        "weeks" => (1, "week", 7 * 24 * HOUR),
        "months" => (1, "month", 31 * 24 * HOUR),
        _ => (1, "day", 24 * HOUR),
    };
    let count = number(&format!("{field}Interval")).unwrap_or(usual);
    let (minute, day) = (number("triggerAtMinute"), number("triggerAtDayOfMonth"));
    let days = match unit {
        "day" => Some("* * *".into()),
        "week" => Some(format!("* * {}", weekdays(&rule["triggerAtDay"]))),
        "month" => day.map(|day| format!("{day} * *")),
        _ => None,
    };
    let (expression, jitter) = match (days, number("triggerAtHour")) {
        (Some(days), Some(hour)) if count == 1 && zone.is_some() => (
            format!("{} {hour} {days}", minute.unwrap_or(0)),
            if minute.is_some() { 60 } else { HOUR },
        ),
        // Months that lack its day are passed over.
        _ if day > Some(28) => (format!("every {}s", 2 * count * u64::from(seconds)), HOUR),
        // A clock change makes a day an hour longer.
        _ => (
            format!("every {}s", count * u64::from(seconds)),
            if seconds < HOUR { 60 } else { HOUR },
        ),
    };
    job.jitter_seconds = job.jitter_seconds.max(jitter);
    job.scheduled("node", &expression, zone)
}

fn weekdays(listed: &Value) -> String {
    match listed.as_array().map(Vec::as_slice) {
        None => "0".into(),
        Some([]) => "*".into(),
        Some(days) => {
            Vec::from_iter(days.iter().map(|day| day.to_string().replace('"', ""))).join(",")
        }
    }
}
