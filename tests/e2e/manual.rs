//! What is shipped beside the binary agrees with it: the schemas, completions and man pages.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::*;
use crate::routine_site::*;

pub(crate) fn shipped(file: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap()
}

pub(crate) fn schema(name: &str) -> Value {
    serde_json::from_str(&shipped(&format!("schemas/{name}.schema.json"))).unwrap()
}

pub(crate) fn validate(name: &str, value: &Value) -> Result<(), String> {
    validate_at(&schema(name), "", value).map_err(|error| format!("{name}: {error}"))
}

/// Against the part of a schema that `pointer` leads to.
pub(crate) fn validate_at(schema: &Value, pointer: &str, value: &Value) -> Result<(), String> {
    let (mut compiler, mut all) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("schema.json", schema.clone()).unwrap();
    let compiled = compiler.compile(&format!("schema.json#{pointer}"), &mut all).unwrap();
    all.validate(value, compiled).map_err(|error| format!("{error:#}"))
}

#[test]
fn the_sample_root_fits_the_schemas_and_mistakes_do_not() {
    for (name, file) in [
        ("health-config", SETTINGS),
        ("connected-integrations", LIST),
        ("routines", ROUTINES),
        ("admin-config", ADMIN),
    ] {
        let sample = serde_json::from_str(&shipped(&format!("examples/root/{file}"))).unwrap();
        assert_eq!(validate(name, &sample), Ok(()));
    }
    for (name, bad) in [
        ("health-config", json!({"silence_hours": -1})),
        ("connected-integrations", json!([{"id": "a", "settings": 1}])),
        ("routines", json!([{"shortId": "a", "dependsOn": {}}])),
        ("admin-config", json!({"admin_slack_ids": {}})),
        ("last-run", json!({"last_run_status": "fine-ish"})),
        ("policy", json!({"max_routines": 0})),
        ("health", json!({"check": [{"name": "a", "domain": "vibes"}]})),
    ] {
        assert!(validate(name, &bad).is_err(), "{name} takes {bad}");
    }
}

#[test]
fn each_setting_in_the_schema_is_known_to_the_binary_and_the_manual() {
    let (site, schema, manual) =
        (Site::new(), schema("health-config"), shipped("docs/settings.md"));
    let keys = || schema["properties"].as_object().unwrap().keys();
    site.write(SETTINGS, Value::from_iter(keys().map(|key| (key, Value::Null))).to_string());
    assert_eq!(site.run(0).stderr, "");
    keys().for_each(|key| assert_has(&manual, &[&format!("`{key}`")]));

    let table = manual.split("## Settings").nth(1).unwrap().split("\n## ").next().unwrap();
    let documented = table.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next());
    documented.for_each(|key| assert!(keys().any(|known| known == key), "{key}"));
}

#[test]
fn every_command_has_completions_a_man_page_and_a_row_in_the_manual() {
    let site = Site::new();
    let (help, manual) = (site.host(&["--help"]).exits(0).stdout, shipped("docs/commands.md"));
    let listed = help
        .split("Commands:\n")
        .nth(1)
        .unwrap()
        .lines()
        .map_while(|line| line.split_whitespace().next());
    site.host(&["man", "pages"]).exits(0);
    let completions =
        ["bash", "zsh", "fish"].map(|shell| site.host(&["completions", shell]).exits(0).stdout);
    for command in listed.filter(|&command| command != "help") {
        completions.iter().for_each(|script| assert_has(script, &[command]));
        assert_has(&site.read(&format!("../pages/host-{command}.1")), &[".SH SYNOPSIS"]);
        assert_has(&manual, &[&format!("`host {command}")]);
    }
    let page = site.host(&["man"]).exits(0).stdout;
    assert_has(&page, &[".TH host 1", "host\\-run(1)", "The exit status is"]);
    assert!(!page.contains("host\\-help"));
}

#[test]
fn messages_help_and_pages_use_the_name_that_it_was_started_by() {
    let site = Site::new();
    std::os::unix::fs::symlink(HOST, site.path("../bin/probehost")).unwrap();
    let run = |arguments: &[&str]| {
        let ran = Ran::from(site.command("probehost").args(arguments).output().unwrap());
        ran.stdout + &ran.stderr
    };
    site.routines(&[job("backup", "@daily", json!({}))]);
    site.job("backup", 0, &[], "exit 1");
    for (arguments, expected) in [
        (&["explain", "backup"][..], "`probehost run`"),
        (&["run", "--now", &at(1)], "`probehost explain backup"),
        (&["validate", "--root", "nowhere"], "`probehost init`"),
        (&["--help"], "Usage: probehost"),
        (&["completions", "bash"], "_probehost()"),
        (&["man"], ".TH probehost 1"),
    ] {
        let said = run(arguments);
        assert!(said.contains(expected) && !said.contains("`host "), "{said}");
    }
}
