use probehost_core::time::Time;

use super::*;

const SAMPLES: [&str; 8] = [
    r#"{"check_interval_minutes": 10, "silence_hours": "4", // a comment
        "max_reminders": "unlimited", "timezone": "europe/paris", "probe_timeout_seconds": 0.5,}"#,
    r#"{"notifiers": [{"type": "ntfy", "url_secret": "NTFY_URL", "fallback": true},
        {"type": "pagerduty", "statuses": ["broken"], "subjects": ["integration:*"]},
        {"type": "email", "host": "smtp.example.com", "from": "a@example.com", "to": ["b@example.com"]},
        {"type": "command", "command": ["notify", "{title}"]}]}"#,
    r#"{"maintenance": [{"days": ["sat", "sun"], "start": "23:00", "end": "01:00"},
        {"schedule": "0 2 1 * *", "duration": "2h", "subjects": ["github", "routine:*"]}]}"#,
    r#"{"system": {"processes": [{"name": "mail", "command": ["mail"], "heartbeat_file": "beat"}],
        "network": ["https://example.com", "example.org:443"], "min_free_percent": 5}}"#,
    r#"{"system": {"logs": [{"path": "agent.log"}], "mcp_servers": [{"file": ".mcp.json"}],
        "error_catalogue": [{"pattern": "queue is (stuck|full)", "code": "STUCK", "severity": "high"}]}}"#,
    r#"{"routine_sources": [{"type": "crontab", "path": "jobs.cron", "timezone": "UTC"}],
        "routine_overrides": {"backup": {"max_run_minutes": 360, "ok_exit_codes": [24]}}}"#,
    r#"{"projects": [{"path": "site", "schedule": "0 3 * * *"}], "env_files": ["~/app/.env"]}"#,
    r#"{"alert_channel_override": "C0123456789", "heartbeat_url": "https://example.com/beat"}"#,
];

#[test]
fn fuzzed_settings_are_usable_or_blame_one_of_their_lines() {
    let now: Time = "2026-05-24T00:30:00Z".parse().unwrap();
    crate::testing::fuzz(&SAMPLES, |text| {
        let source = Source::new("settings", text.into());
        let assert_placed = |error: &InputError| {
            assert_eq!(error.file, "settings");
            assert!(error.line <= Some(source.text().split('\n').count()), "{error}");
        };
        let Ok(settings) = source.json(Settings::read).inspect_err(assert_placed) else {
            return false;
        };
        settings.mistakes.iter().chain(&settings.warnings).for_each(assert_placed);
        assert!(settings.check_interval > 0 && !settings.probe_timeout.is_zero());
        for window in &settings.policy.maintenance {
            assert!(window.open_until(now).is_none_or(|until| until > now));
        }
        true
    });
}
