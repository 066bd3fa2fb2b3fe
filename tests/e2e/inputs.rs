//! Files as people really write them.

use serde_json::json;
use stand_ins::Mood;

use crate::harness::*;

#[test]
fn invalid_settings_exit_2_naming_file_line_and_key_and_change_nothing() {
    for (line, said) in [
        (
            r#""silence_hours": "a day""#,
            r#"silence_hours must be a number from 0 to 87600, not "a day". Example"#,
        ),
        (r#""silence_hours": -1"#, "silence_hours must be"),
        (r#""max_reminders": 1.5"#, "max_reminders must be a whole number"),
        (r#""timezone": "Mars/Olympus""#, "timezone must be the name of a time zone"),
        (r#""slack": {"base_url": "slack.com"}"#, "base_url must be an http or https address"),
        (r#""silence_hours": 1, "SilenceHours": 2"#, "silence_hours is given twice"),
        (r#""silence_hours" 1"#, "not valid JSON"),
    ] {
        let (site, github) = Site::watching("github");
        site.write(SETTINGS, format!("{{\n  \"_about\": \"x\",\n  {line}\n}}"));
        let before = site.files();
        for command in ["run", "validate"] {
            assert_has(
                &site.host(&[command]).exits(2).stderr,
                &["health-config.json, line 3: ", said],
            );
        }
        assert!(site.files() == before && github.requests().is_empty());
    }
}

#[test]
fn an_unknown_key_gets_a_warning_with_the_nearest_known_one() {
    let mut site = Site::new();
    site.set(json!({"silence_hour": 1, "_note": "fine"}));
    let warnings = site.run(0).stderr;
    assert_has(
        &warnings,
        &[r#""silence_hour" is ignored; the nearest known key is "silence_hours""#],
    );
    assert!(!warnings.contains("_note"));
}

#[test]
fn settings_mean_the_same_however_they_were_saved() {
    let messy = "\u{feff}{\r\n // ours\r\n \"Check_Interval_Minutes\": \" 5 \", \"timezone\": \"\", \"slack\": null,\r\n}";
    let utf16: Vec<u8> = messy.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [messy.as_bytes(), &utf16, br#"{"checkIntervalMinutes": 5.0}"#] {
        let site = Site::new();
        site.write(SETTINGS, content);
        let ran = site.run(0);
        assert_eq!((&ran.json()["nextRunAt"], ran.stderr.as_str()), (&json!(at(5)), ""));
    }
}

#[test]
fn the_list_may_be_wrapped_bare_or_a_map() {
    let (site, github) = Site::watching("github");
    let entry =
        json!({"Type": "GitHub", "baseUrl": github.url(), "health_monitored": "Yes", "secret": ""});
    let listed = merged(entry.clone(), json!({"id": "main"}));
    for list in [
        json!([listed]),
        json!({"main": entry, "_about": "x"}),
        json!({"integrations": {"main": entry}}),
    ] {
        site.write(LIST, list.to_string());
        assert_eq!(site.run(0).integration("main")["status"], "healthy");
    }
}

#[test]
fn a_bad_entry_is_unknown_and_the_rest_are_checked() {
    let (mut site, github) = Site::watching("github");
    for bad in [
        json!({"id": "a", "type": "github", "base_url": "ftp://x"}),
        json!({"id": "b", "type": "github", "base_url": github.url(), "health_monitored": "perhaps"}),
        json!({"id": "c", "type": "github", "base_url": github.url(), "settings": {"repos": "a/b"}}),
        json!({"id": "github", "base_url": github.url()}),
        json!({"name": "No id"}),
        json!(7),
    ] {
        site.list(bad);
    }
    let all = site.run(0).json()["integrations"].take();
    let statuses: Vec<_> = all
        .as_object()
        .unwrap()
        .iter()
        .map(|(id, h)| format!("{id} {}", text(&h["status"])))
        .collect();
    assert_eq!(
        statuses,
        [
            "#6 unknown",
            "#7 unknown",
            "a unknown",
            "b unknown",
            "c unknown",
            "github healthy",
            "github#5 unknown"
        ]
    );
    assert_has(
        text(&all["a"]["layers"][0]["detail"]),
        &["connected-integrations.json, line 1: base_url"],
    );
    assert_has(
        &site.host(&["validate"]).exits(2).stdout,
        &["7 integrations and 0 routines listed, 6 errors"],
    );
}

#[test]
fn an_unreadable_list_closes_no_incident_and_gets_one_notice() {
    let (site, github) = Site::watching("github");
    github.set(Mood::DeadKey);
    site.run(0);
    let whole = site.read(LIST);
    site.write(LIST, &whole[..whole.len() - 2]);
    assert_eq!(site.try_run(10).exits(1).alerts(), ["notice monitor:integrations"]);
    assert_eq!(site.read_json(HEALTH)["_meta"]["lastRunStatus"], "failed");
    for content in ["", r#"{"integrations": null}"#, &whole.replace("integrations", "integration")]
    {
        site.write(LIST, content);
        assert_eq!(site.try_run(20).exits(1).alerts(), SILENCE);
    }
    site.remove(LIST);
    site.host(&["validate"]).exits(2);
    assert_eq!(site.try_run(30).exits(1).alerts(), SILENCE);
    site.write(LIST, whole);
    assert_eq!(site.run(40).alerts(), SILENCE);
}

#[test]
fn a_huge_deep_or_endless_file_is_refused() {
    let site = Site::new();
    site.write(SETTINGS, " ".repeat(2 << 20));
    assert_has(&site.try_run(0).exits(2).stderr, &["larger than the limit of 1 MiB"]);
    site.write(SETTINGS, "[".repeat(100_000));
    assert_has(&site.try_run(0).exits(2).stderr, &["nesting depth"]);
    site.remove(SETTINGS);
    assert!(
        std::process::Command::new("mkfifo").arg(site.path(SETTINGS)).status().unwrap().success()
    );
    assert_has(&site.try_run(0).exits(2).stderr, &["not a regular file"]);
}

#[test]
fn a_policy_and_a_crontab_mean_the_same_however_they_were_saved() {
    let mut site = Site::new();
    site.set(json!({"routine_sources": [{"type": "crontab", "path": "jobs"}]}));
    site.write("jobs", "SHELL=/bin/sh\r@daily /opt/one\r@daily /opt/two\r");
    let run = |policy| {
        site.write("../policy.toml", policy);
        site.host(&["run", "--json", "--policy", "policy.toml", "--state", "state"])
    };
    assert_has(
        &run("Max-Routines = '1'\rmax_file_mib = ''").exits(1).stderr,
        &["jobs", "more than 1"],
    );
    assert_eq!(run("max_routines = 2.0").exits(0).json()["routines"].as_object().unwrap().len(), 2);
    assert_has(
        &run("[tenants.a]\n\nmax_routines = 'many'").exits(2).stderr,
        &["policy.toml, line 3", "Example: max_routines = 3"],
    );
}

#[test]
fn validate_warns_of_what_a_cycle_would_not_find_or_use() {
    let mut site = Site::new();
    site.set(json!({"projects": ["gone", "brain"], "admin_slack_ids": ["U1"]}));
    site.routines(&[crate::routine_site::routine("a", json!({}))]);
    site.write(&crate::routine_site::record_path("a"), "{");
    let said = site.host(&["validate"]).exits(0).stderr;
    assert_has(&said, &["project gone has no folder", "belongs in brain/admin", "cannot be read"]);
    assert!(!said.contains("project brain"));
}

#[test]
fn validate_tells_each_mistake_once_whichever_other_file_is_wrong() {
    let mut site = Site::new();
    site.set(json!({"maintenance": [{"start": "noon"}]}));
    site.write(LIST, "[");
    let ran = site.host(&["validate"]).exits(2);
    let told = ["start must be a time of day", LIST].map(|said| ran.stderr.matches(said).count());
    assert_eq!(told, [1, 1], "{}", ran.stderr);
    assert_has(&ran.stdout, &["2 errors"]);
}
