//! Each input, far too large and far too deep, under caps on memory and processor time.

use std::fs::File;

use serde_json::json;

use crate::harness::*;
use crate::routine_site::*;

const RUN: &[&str] = &["run", "--now", "2026-05-04T00:00:00Z"];
const PROJECT: &[&str] = &["project", "app"];
const DEEP_JSON: Option<(&str, &str)> = Some(("{\"a\":", "["));
const DEEP_TOML: Option<(&str, &str)> = Some(("a = ", "["));

/// A file, the command that reads it, and the start and the repeated part of a deep one.
type Input = (&'static str, &'static [&'static str], Option<(&'static str, &'static str)>);

const INPUTS: [Input; 19] = [
    (SETTINGS, RUN, DEEP_JSON),
    (ADMIN, RUN, DEEP_JSON),
    (LIST, RUN, DEEP_JSON),
    (ROUTINES, RUN, DEEP_JSON),
    (HEALTH, RUN, DEEP_JSON),
    (REGISTRY, RUN, DEEP_JSON),
    ("brain/integration-health/approved-probes.json", RUN, DEEP_JSON),
    ("brain/org/routine-executions/job/last-run.json", RUN, DEEP_JSON),
    ("secrets/GITHUB_TOKEN", &["run", "--json"], None),
    ("probes/big.wasm", RUN, None),
    ("crontab", RUN, None),
    ("mcp.json", RUN, DEEP_JSON),
    ("../policy.toml", &["run", "--policy", "policy.toml", "--state", "state"], DEEP_TOML),
    ("../app/health.toml", PROJECT, DEEP_TOML),
    ("../app/package.json", PROJECT, DEEP_JSON),
    ("../app/openapi.json", PROJECT, DEEP_JSON),
    ("../app/openapi.yaml", PROJECT, Some(("a: ", "["))),
    ("../app/README.md", PROJECT, None),
    ("../junit/source.xml", &["project", "junit"], Some(("<testsuite>", "<a>"))),
];

/// A site that reads all of the inputs.
fn site() -> Site {
    let mut site = Site::new();
    site.list(json!({"id": "github", "base_url": stand_ins::ClosedPort::default().url()}));
    site.set(json!({
        "routine_sources": [{"type": "file", "path": ROUTINES}, {"type": "crontab", "path": "crontab"}],
        "system": {"mcp_servers": "mcp.json"},
    }));
    site.routines(&[routine("job", json!({}))]);
    site.write("crontab", "# empty\n");
    site.write("mcp.json", r#"{"mcpServers": {}}"#);
    let check = crate::project_site::scripted(
        "tests",
        "tests",
        "ln source.xml report.xml; touch report.xml",
        "junit = \"report.xml\"",
    );
    site.write("../junit/health.toml", check);
    site
}

/// What the command says, within 256 MiB of data and 10 s.
fn capped(site: &Site, arguments: &[&str]) -> String {
    let script = "ulimit -d 262144; ulimit -t 10; exec \"$@\"";
    let output = site.command("/bin/sh").args(["-c", script, "sh", HOST]).args(arguments).output();
    let Ran { code, stdout, stderr } = output.unwrap().into();
    assert!(matches!(code, Some(0..=2)), "{arguments:?} ended with {code:?}: {stderr}");
    stdout + &stderr
}

fn refused(spoil: impl Fn(&Site, &Input) -> bool, reasons: &[&str]) {
    let mut unrefused = Vec::new();
    for input @ (file, arguments, _) in &INPUTS {
        let site = site();
        if spoil(&site, input) {
            let said = capped(&site, arguments);
            let is_refused = reasons.iter().any(|reason| said.contains(reason));
            unrefused.extend((!is_refused).then(|| format!("{file}: {said}")));
        }
    }
    assert!(unrefused.is_empty(), "{}", unrefused.join("\n"));
}

#[test]
fn a_file_of_ten_gibibytes_is_refused_unread() {
    let enlarge = |site: &Site, (file, ..): &Input| {
        site.write(file, "");
        File::create(site.path(file)).unwrap().set_len(10 << 30).unwrap();
        true
    };
    refused(enlarge, &["larger than the limit"]);
}

#[test]
fn nesting_of_fifty_thousand_levels_is_refused() {
    let deepen = |site: &Site, (file, _, deep): &Input| {
        deep.map(|(start, step)| site.write(file, format!("{start}{}", step.repeat(50_000))))
            .is_some()
    };
    refused(deepen, &["nest", "recurs", "depth"]);
}

#[test]
fn a_list_of_too_many_values_is_refused_before_it_is_built() {
    let site = Site::new();
    site.write(ROUTINES, format!("[{}0]", "0,".repeat(10_000_000)));
    assert_has(&capped(&site, RUN), &["routines.json", "more than 5000000 values"]);
}

#[test]
fn a_component_that_exhausts_the_compiler_costs_only_its_own_check_and_is_not_tried_again() {
    // The compiler keeps a table of every block for each variable that is set after them.
    let (many, blocks) = (12_000, "(block (br 0))");
    let sets = String::from_iter((0..many).map(|n| format!("(local.set {n} (i32.const 1))")));
    let (locals, blocks) = (" i32".repeat(many), blocks.repeat(many));
    let glutton =
        format!("(component (core module (func (export \"f\") (local{locals}) {blocks} {sets})))");
    let (mut site, _github) = Site::watching("github");
    site.variable("XDG_CACHE_HOME", site.path("../cache"));
    site.run(0);
    site.write("probes/glutton.wasm", wat::parse_str(glutton).unwrap());
    site.list(json!({"id": "glutton"}));
    let said = capped(&site, &["run"]);
    assert_has(&said, &["1/2 healthy", "glutton.wasm", "the compiler was stopped"]);
    // Without the cap it would compile, if it were tried.
    assert_has(&site.host(&["run"]).exits(0).stdout, &["the compiler was stopped"]);
}
