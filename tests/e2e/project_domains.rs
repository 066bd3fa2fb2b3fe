//! The domains that `host project` reads for itself.

use serde_json::{Value, json};

use crate::harness::*;
use crate::project_site::*;

/// What one domain's checks observe in a project of these files.
fn observe(domain: &str, files: &[(&str, &str)]) -> (Vec<String>, String) {
    let site = Site::new();
    site.project(files);
    let ran = site.assess(&["--only", domain]);
    (
        ran.statuses(),
        ran.json()["checks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| format!("{} {}", row["summary"], row["observations"]))
            .collect(),
    )
}

#[test]
fn markers_have_their_place_and_age_and_never_fail() {
    let mut site = Site::new();
    site.variable("PATH", std::env::var("PATH").unwrap());
    site.project(&[
        ("src/a.rs", "fn todo_list() {}\n// TODO: tidy\n"),
        (".gitignore", "made"),
        ("made", "# FIXME"),
    ]);
    let long_ago = format!("--date={} +0000", epoch(-10 * 86_400 - 60));
    for arguments in [
        &["init", "-q"][..],
        &["add", "."],
        &["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "a", &long_ago],
    ] {
        assert!(
            site.command("git").args(["-C", "app"]).args(arguments).status().unwrap().success()
        );
    }
    site.project(&[("new.py", "x = 1  # HACK")]);
    let ran = site.assess(&["--only", "debt"]).exits(0);
    assert_eq!(
        ran.row("markers")["observations"],
        json!(["new.py:1: HACK (age unknown)", "src/a.rs:2: TODO: tidy (10 days old)"])
    );
    assert_eq!((text(&ran.json()["revision"]).len(), &ran.json()["dirty"]), (40, &json!(true)));
}

const SPEC: &str = "openapi: 3.0.3
info: {title: Shop, version: '1'}
servers: [{url: 'https://example.com/v1'}]
paths:
  /items/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      responses:
        200: {$ref: '#/components/responses/Item'}
components: {responses: {Item: {description: An item}}}
";

#[test]
fn a_spec_must_hold_together_and_agreement_needs_a_route_list() {
    let api = |spec: &str, routes: &str| {
        observe(
            "api",
            &[
                ("openapi.yaml", spec),
                (if routes.is_empty() { "other" } else { "routes.txt" }, routes),
            ],
        )
    };
    assert_eq!(api(SPEC, "").0, ["PASS", "UNVERIFIED"]);
    assert_eq!(api(SPEC, "GET|HEAD  /v1/items/:item_id  show\r\n").0, ["PASS", "PASS"]);
    assert_has(
        &api(SPEC, r#"[{"method": "post", "path": "/items"}]"#).1,
        &["GET /items/{} is in the spec", "POST /items is a route"],
    );
    for (from, to, problem) in [
        ("responses/Item'", "responses/Gone'", "leads nowhere"),
        ("name: id", "name: key", "exactly the parameters"),
        ("type: string", "type: strnig", "is no type"),
        ("    get:", "    gte:", "is no method"),
        ("title: Shop, ", "", "info.title"),
        ("paths:", "paths: [", "openapi.yaml: "),
    ] {
        let (statuses, said) = api(&SPEC.replace(from, to), "");
        assert_eq!(statuses[0], "FAIL", "{problem}");
        assert_has(&said, &[problem]);
    }
}

#[test]
fn a_spec_is_held_to_the_schema_of_its_own_version() {
    let status = |spec: &Value| observe("api", &[("openapi.json", &spec.to_string())]).0.remove(0);
    // Rust's regular expressions have no lookahead, and OpenAPI's do.
    let schema = json!({"type": "string", "pattern": "^(?!admin).*$"});
    let with_content = json!({"description": "", "content": {"text/plain": {"schema": schema}}});
    for (key, version, response) in [
        ("swagger", "2.0", json!({"description": "", "schema": schema})),
        ("openapi", "3.0.4", with_content.clone()),
        ("openapi", "3.1.1", with_content.clone()),
        ("openapi", "3.2.0", with_content),
    ] {
        let mut spec = json!({
            key: version,
            "info": {"title": "Shop", "version": "1"},
            "paths": {"/name": {"get": {"x-internal": true, "responses": {"200": response}}}},
        });
        assert_eq!(status(&spec), "PASS", "{version}");
        spec["paths"]["/name"]["get"]["deprecated"] = json!("yes");
        assert_eq!(status(&spec), "FAIL", "{version}");
    }
    assert_eq!(status(&json!({"openapi": "3.9.0"})), "UNVERIFIED");
}

#[test]
fn migrations_are_held_to_their_own_tools_convention() {
    let alembic =
        |own: &str, parent: &str| format!("revision: str = '{own}'\ndown_revision = {parent}\n");
    let django = |parent: &str| {
        format!("class Migration(migrations.Migration):\n    dependencies = [{parent}]\n")
    };
    let (first, second, other) = (alembic("a", "None"), alembic("b", "'a'"), alembic("c", "'a'"));
    let (initial, next) = (django(""), django("('app', '0001_initial')"));
    let journal = json!({"entries": [{"idx": 0, "when": 1, "tag": "0000_a"}]}).to_string();
    // Each is sound until its last file is added.
    for (files, problem) in [
        (
            &[("1_a.sql", ""), ("10_b.sql", ""), ("01_c.sql", "")][..],
            "01_c and 1_a have the same version",
        ),
        (&[("1_a.up.sql", ""), ("1_a.down.sql", ""), ("2_b.up.sql", "")], "2_b has no down file"),
        (
            &[("1_a.up.sql", ""), ("2_b.up.sql", ""), ("3_c.down.sql", "")],
            "3_c has a down file and no up",
        ),
        (&[("1_a.sql", "-- +goose Up"), ("2_b.sql", "")], "2_b.sql has no"),
        (&[("V1_1__a.sql", ""), ("R__views.sql", ""), ("V1.1.0__b.sql", "")], "the same version"),
        (
            &[
                ("2026-01-01_a/up.sql", ""),
                ("2026-01-01_a/down.sql", ""),
                ("2026-01-02_b/up.sql", ""),
            ],
            "has no down.sql",
        ),
        (
            &[("1_a/migration.sql", ""), ("1_b/migration.sql", ""), ("2_c/notes.txt", "")],
            "2_c has no migration.sql",
        ),
        (
            &[("meta/_journal.json", &journal), ("0000_a.sql", ""), ("0001_b.sql", "")],
            "is not in the journal",
        ),
        (
            &[("versions/a.py", &first), ("versions/b.py", &second), ("versions/c.py", &other)],
            "b and c are each the latest",
        ),
        (
            &[
                ("__init__.py", ""),
                ("0001_initial.py", &initial),
                ("0002_a.py", &next),
                ("0002_b.py", &next),
            ],
            "need a merge",
        ),
    ] {
        let paths: Vec<_> = files.iter().map(|(name, _)| format!("migrations/{name}")).collect();
        let files: Vec<_> =
            paths.iter().zip(files).map(|(path, (_, content))| (path.as_str(), *content)).collect();
        assert_eq!(observe("migrations", &files[..files.len() - 1]).0, ["PASS"], "{problem}");
        assert_has(&observe("migrations", &files).1, &[problem]);
    }
}

#[test]
fn the_docs_links_paths_and_scripts_must_exist() {
    let page = "# Top\n[a](docs/a%20b.md#set-up) [w](https://example.com) `src/main.js` `dist/app.js` `and/or`\n```sh\nnpm run build\n```\n";
    let project = |page| {
        [
            ("README.md", page),
            ("docs/a b.md", "## Set `up`!"),
            ("src/main.js", ""),
            ("package.json", r#"{"scripts": {"build": "x"}}"#),
        ]
    };
    assert_eq!(observe("docs", &project(page)).0, ["PASS"]);
    let wrong = page
        .replace("#set-up", "#gone")
        .replace("main.js", "old.js")
        .replace("run build", "run deploy")
        + "![i](logo.png) `./go.sh`";
    let (statuses, said) = observe("docs", &project(&wrong));
    assert_eq!(statuses, ["FAIL"]);
    assert_has(
        &said,
        &[
            "5 problems",
            "line 2: docs/a%20b.md#gone",
            "src/old.js",
            "line 4: npm run deploy",
            "logo.png",
            "./go.sh",
        ],
    );
}

#[test]
fn outdated_is_not_failed_and_offline_is_not_clean() {
    let site = Site::new();
    site.project(&[("package.json", "{}")]);
    let with_npm = |script: &str| {
        site.program("npm", script);
        site.assess(&["--only", "dependencies,security", "--network"]).statuses()
    };
    assert_eq!(site.assess(&["--only", "dependencies,security"]).statuses(), ["SKIPPED"; 2]);
    assert_eq!(with_npm("echo 'found 0 vulnerabilities'"), ["PASS"; 2]);
    assert_eq!(
        with_npm(
            "echo 'left-pad  1.0.0  1.3.0  1.3.0'; echo '1 high severity vulnerability'; exit 1"
        ),
        ["PASS", "FAIL"]
    );
    assert_eq!(with_npm("echo 'npm error code ECONNREFUSED'; exit 1"), ["UNVERIFIED"; 2]);
    assert_eq!(with_npm("echo 'npm error code ENOLOCK'; exit 1"), ["UNVERIFIED"; 2]);
    assert_eq!(with_npm("echo 'WARNING: Retrying (Retry(total=4'"), ["UNVERIFIED"; 2]);
}

#[test]
fn a_bundle_is_measured_against_its_budget_or_the_last_run_and_never_after_a_failed_build() {
    let site = Site::new();
    let size = |budget: &str, lines: u32| -> Value {
        let build = scripted(
            "compile",
            "build",
            "echo >>../builds; mkdir -p dist; seq $(cat lines) >dist/app.js && : >dist/app.js.map && [ $(cat lines) != 0 ]",
            "",
        );
        site.project(&[
            (
                "health.toml",
                &format!("{build}[[check]]\nname = 'size'\ndomain = 'bundle'\n{budget}"),
            ),
            ("lines", &lines.to_string()),
        ]);
        site.assess(&[]).row("size")
    };
    let first = size("", 1000);
    let [raw, gzip, brotli] =
        ["raw", "gzip", "brotli"].map(|kind| first["sizes"][kind].as_u64().unwrap());
    assert!(raw == 3893 && gzip < raw && brotli < gzip, "{first}");
    assert_has(text(&size("", 2000)["summary"]), &["gzip +", "since the previous run"]);
    assert_eq!(size("budget = { raw = '3.9 kB' }", 1000)["status"], "PASS");
    assert_has(text(&size("budget = { raw = 3000 }", 1000)["summary"]), &["raw is 893 bytes over"]);
    let failed = size("", 0);
    assert_eq!(
        (&failed["status"], &failed["sizes"], site.read("../builds").len()),
        (&json!("UNVERIFIED"), &Value::Null, 5)
    );
}

#[test]
fn each_scanner_is_asked_in_the_way_that_shows_everything() {
    let asked = |files: &[(&str, &str)], tool, script| {
        let site = Site::new();
        site.project(files);
        site.program(tool, script);
        site.assess(&["--only", "dependencies,security", "--network"]).statuses()
    };
    let yarn = [("package.json", r#"{"packageManager": "yarn@4.9.0"}"#), ("yarn.lock", "")];
    let transitive = r#"[ "$*" = "npm audit --all --recursive" ] || exit 0; echo GHSA-x; exit 1"#;
    assert_eq!(asked(&yarn, "yarn", transitive), ["N/A", "FAIL"]);

    let refused = r#"[ "$npm_config_loglevel" != http ] || echo 'npm http fetch GET 403 /a'"#;
    assert_eq!(asked(&[("package.json", "{}")], "npm", refused)[0], "UNVERIFIED");
}
