//! Healthchecks' management API, and checks that a ping creates.

use serde_json::{Value, json};

use crate::actions::{nth_message, path_of};
use crate::fleet_site::*;
use crate::harness::*;
use crate::routine_site::*;
use crate::serve_site::Serving;

struct Project {
    site: Site,
    serving: Serving,
    key: String,
}

impl Project {
    fn new(mut site: Site) -> Self {
        site.set(json!({}));
        let serving = site.serve(&[]);
        serving.after_a_cycle("");
        Self { key: site.issued("accessKey"), site, serving }
    }

    #[track_caller]
    fn create(&self, fields: Value) -> Value {
        self.serving.call(&self.key, "POST /api/v3/checks/", fields).is(201)
    }

    /// `rest` follows the check's own address.
    #[track_caller]
    fn on(&self, check: &Value, method: &str, rest: &str) -> Value {
        self.serving
            .ask(&self.key, &format!("{method} {}{rest}", path_of(&check["update_url"])))
            .is(200)
    }

    fn ping(&self, check: &Value, method: &str, ending: &str) {
        self.serving
            .request(&format!("{method} {}{ending}", path_of(&check["ping_url"])), "", "said")
            .is(200);
    }
}

#[test]
fn a_check_goes_through_each_status_and_keeps_its_pings_and_flips() {
    let project = Project::new(Site::new());
    let check =
        project.create(json!({"name": "Nightly backup", "tags": "db prod", "timeout": 3600}));
    let status = || project.on(&check, "GET", "")["status"].take();
    assert_eq!(
        [&check["status"], &check["slug"], &check["grace"]],
        [&json!("new"), &json!(""), &json!(3600)]
    );

    project.ping(&check, "POST", "/start");
    assert_eq!(project.on(&check, "GET", "")["started"], true);
    let in_v1 = format!("GET /api/v1/checks/{}", text(&check["uuid"]));
    assert_eq!(project.serving.ask(&project.key, &in_v1).is(200)["status"], "started");
    project.ping(&check, "PUT", "");
    assert_eq!(status(), "up");
    project.ping(&check, "POST", "/fail");
    assert_eq!(status(), "down");

    let pings = project.on(&check, "GET", "/pings")["pings"].take();
    let listed = pings
        .as_array()
        .unwrap()
        .iter()
        .map(|ping| format!("{} {}", ping["n"], text(&ping["type"])));
    assert_eq!(Vec::from_iter(listed), ["3 fail", "2 success", "1 start"]);
    assert_eq!(project.on(&check, "GET", "/pings/3/body"), "said");
    assert_eq!(project.on(&check, "GET", "/flips/?seconds=600")["flips"][0]["up"], 0);
    assert_eq!(project.on(&check, "GET", "/flips/?end=1")["flips"], json!([]));
    let badges = project.serving.ask(&project.key, "GET /api/v2/badges").is(200);
    let badge = project.serving.get(&path_of(&badges["badges"]["db"]["json3"])).is(200);
    assert_eq!(badge, json!({"status": "down", "total": 1, "grace": 0, "down": 1}));

    assert_eq!(project.on(&check, "POST", "/pause")["status"], "paused");
    project.ping(&check, "GET", "");
    assert_eq!(status(), "up");
    project.on(&check, "POST", "/pause");
    assert_eq!(project.on(&check, "POST", "/resume")["status"], "new");
    project.serving.ask(&project.key, &format!("POST {}", path_of(&check["resume_url"]))).is(409);
    assert_eq!(project.on(&check, "DELETE", "")["n_pings"], 4);
    project.serving.ask(&project.key, &in_v1).is(404);
}

#[test]
fn a_check_is_in_its_grace_once_it_is_due() {
    let project = Project::new(Site::new());
    let check = project.create(json!({"slug": "job", "timeout": 60}));
    let record = json!({"last_run_status": "ok", "last_successful_run_at": epoch(-120)});
    project.site.write(&record_path("job"), record.to_string());
    project.serving.ask(&project.key, "POST /api/v1/subjects/job/check").is(200);
    assert_eq!(project.on(&check, "GET", "")["status"], "grace");
}

#[test]
fn unique_updates_a_match_and_only_fields_that_are_sent_change() {
    let project = Project::new(Site::new());
    let post = |version: &str, fields| {
        project.serving.call(&project.key, &format!("POST /api/{version}/checks/"), fields)
    };
    let first = post(
        "v1",
        json!({"name": "DB dump", "schedule": "Mon 09:00", "timeout": 60, "tz": "Europe/Paris"}),
    )
    .is(201);
    assert!(first["slug"] == "db-dump" && first["timeout"].is_null(), "{first}");
    let again =
        post("v2", json!({"name": "DB dump", "grace": 60, "unique": ["name"], "other": 1})).is(200);
    assert_eq!(
        [&again["uuid"], &again["tz"], &again["grace"]],
        [&first["uuid"], &first["tz"], &json!(60)]
    );
    post("v1", json!({"name": "DB dump", "tags": "a b", "unique": ["name", "slug"]})).is(201);

    let count = |query: &str| {
        project.serving.ask(&project.key, &format!("GET /api/v3/checks/?{query}")).is(200)["checks"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(["slug=db-dump", "tag=a&tag=b", "tag=a&tag=c"].map(count), [2, 1, 0]);
    let by_slug = project.serving.get(&format!("/ping/{}/db-dump", project.site.issued("pingKey")));
    assert_eq!(by_slug.is(409), "ambiguous slug\n");

    let in_body = json!({"api_key": project.key}).to_string();
    project.serving.request("POST /api/v3/checks/", "", &in_body).is(201);
    assert_eq!(project.serving.get("/api/v3/checks/").is(401), json!({"error": "missing api key"}));
    assert_eq!(project.serving.get("/api/v1/status/").is(200), "OK");
    project.serving.request("OPTIONS /api/v3/checks/", "", "").is(204);
}

#[test]
fn a_field_that_cannot_be_honoured_is_refused() {
    let site = Site::new();
    site.routines(&[routine("listed", json!({}))]);
    let project = Project::new(site);
    for (fields, why) in [
        (json!({"failure_kw": "ERROR"}), "failure_kw cannot be honoured"),
        (json!({"filter_http_body": true}), "filter_http_body"),
        (json!({"timeout": 59}), "from 60"),
        (json!({"timeout": "60"}), "invalid type"),
        (json!({"name": null}), "may not be null"),
        (json!({"slug": "Big"}), "small letters"),
        (json!({"methods": "GET"}), "empty or POST"),
        (json!({"channels": "pager"}), "invalid channel identifier: pager"),
        (json!({"schedule": "whenever"}), "Its schedule"),
    ] {
        let refused = project.serving.call(&project.key, "POST /api/v3/checks/", fields).is(400);
        assert_has(text(&refused["error"]), &[why]);
    }
    let all = project.serving.ask(&project.key, "GET /api/v3/checks/").is(200)["checks"].take();
    assert_eq!(all.as_array().unwrap().len(), 1);
    for method in ["POST", "DELETE"] {
        project
            .serving
            .ask(&project.key, &format!("{method} {}", path_of(&all[0]["update_url"])))
            .is(409);
    }
    project.create(json!({"failure_kw": "", "filter_body": false, "methods": "", "channels": ""}));
}

#[test]
fn methods_manual_resume_and_channels_are_honoured() {
    let mut site = Site::new();
    let [ours, theirs] = site.webhooks(["ours", "theirs"]);
    let project = Project::new(site);
    let channels =
        project.serving.ask(&project.key, "GET /api/v3/channels/").is(200)["channels"].take();
    let strict = json!({"name": "Strict", "methods": "POST", "manual_resume": true, "channels": channels[0]["id"]});
    let check = project.create(strict);
    project.ping(&check, "GET", "/fail");
    assert_eq!(project.on(&check, "POST", "/pause")["n_pings"], 0);
    project.ping(&check, "POST", "/fail");
    assert_eq!(project.on(&check, "POST", "/resume")["n_pings"], 0);

    project.ping(&check, "POST", "/fail");
    assert_has(&nth_message(&ours, 1), &["Strict"]);
    project.ping(&project.create(json!({"name": "Plain"})), "GET", "/fail");
    assert_has(&nth_message(&ours, 2), &["Plain"]);
    assert_has(&nth_message(&theirs, 1), &["Plain"]);
}

#[test]
fn a_key_that_only_reads_learns_no_way_to_ping() {
    let project = Project::new(Site::new());
    let (check, read) = (project.create(json!({"name": "Job"})), project.site.issued("readKey"));
    let listed = project.serving.ask(&read, "GET /api/v3/checks/").is(200);
    let unique = text(&listed["checks"][0]["unique_key"]);
    for path in [
        "/api/v3/checks/",
        &format!("/api/v3/checks/{unique}"),
        "/api/v1/status",
        "/api/v1/subjects/job",
        "/?subject=job",
    ] {
        assert!(
            !project
                .serving
                .ask(&read, &format!("GET {path}"))
                .is(200)
                .to_string()
                .contains(text(&check["uuid"])),
            "{path}"
        );
    }
}

#[test]
fn a_ping_creates_its_check_once_and_within_the_quota() {
    let site = fleet(&[], "max_routines = 3");
    site.write(&format!("acme/{ROUTINES}"), json!([routine("listed", json!({}))]).to_string());
    let (serving, keys) = (site.serve(&FLEET), site.keys_of(Some("acme")));
    let (access, ping) = (text(&keys["accessKey"]), text(&keys["pingKey"]));
    serving.after_a_cycle(access);
    let pinged = |rest: &str| serving.get(&format!("/ping/{ping}/{rest}")).status;
    let mut together = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| pinged("new/start?create=1")))
            .map(|each| each.join().unwrap())
    });
    together.sort();
    assert_eq!(together, [200, 200, 200, 201]);
    let others =
        ["other", "other?create=true", "Other?create=1", "other/fail?create=1", "more?create=1"];
    assert_eq!(others.map(pinged), [404, 404, 400, 201, 404]);
    serving.ask(access, "POST /api/v3/checks/").is(403);

    let check = serving.ask(access, "GET /api/v3/checks/?slug=other").is(200)["checks"][0].take();
    assert_eq!([&check["status"], &check["timeout"]], [&json!("down"), &json!(86_400)]);
    assert_has(&serving.ask(access, "GET /api/v1/actions").body, &["the ping key, through a ping"]);
}
