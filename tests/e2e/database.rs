//! The commands on PostgreSQL, and connecting to it.

use serde_json::json;
use stand_ins::{ClosedPort, Mood, Postgres};

use crate::harness::*;
use crate::routine_site::*;

#[test]
fn a_database_that_cannot_be_reached_is_named_without_its_password_and_stops_no_job() {
    let (mut site, nobody) = (Site::new(), ClosedPort::default());
    site.variable(
        "HOST_DATABASE_URL",
        nobody.url().replace("http://", "postgres://u:hunter2@") + "/db",
    );
    let ran = site.host(&["run", "--verbose"]).exits(1);
    assert_has(&ran.stderr, &["cannot use 127.0.0.1/db", "cannot be reached"]);
    assert!(!ran.stderr.contains("hunter2") && !site.path(DATABASE).exists());
    assert_eq!(site.host(&["exec", "job", "--", "/bin/true"]).exits(0).stderr, "");
    assert!(site.path(&record_path("job")).exists());
    let url = nobody.url().replace("http", "postgres");
    let mistyped = ["--database", &url, "exec", "job", "--grace", "soon", "--", "/bin/echo", "ran"];
    assert_eq!(site.host(&mistyped).exits(0).stdout, "ran\n");
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn each_command_works_and_nothing_is_kept_locally() {
    let ((mut site, github), server) = (Site::watching("github"), Postgres::start());
    site.variable("HOST_DATABASE_URL", server.url());
    let slack = site.slack();
    site.set(json!({"system": {"min_free_percent": 0}}));
    site.routines(&[job("r1", "@yearly", json!({})), job("gone", "@yearly", json!({}))]);
    site.add_component(&rogue("rogue modest"));
    site.job("r1", 0, &[], "echo no room; exit 3");
    github.set(Mood::DeadKey);
    assert!(site.run(1).alerts().contains(&"first integration:github".into()));
    assert_eq!(site.run(2).alerts(), SILENCE);
    site.routines(&[job("r1", "@yearly", json!({}))]);
    site.run(3);
    github.set(Mood::Healthy);

    for (line, said) in [
        ("status", "broken"),
        ("explain r1", "no room"),
        ("runs r1 --output", "no room"),
        ("history github", "broken"),
        ("routines", "Job r1"),
        ("forget gone", "is forgotten"),
        ("silence r1 --for 1h", "raises no alerts"),
        ("silence list", "silenced until"),
        ("reply status", "working"),
        ("fix github", "What to do"),
        ("check github", "healthy"),
        ("alerts", "Nothing is waiting"),
        ("alerts drop", "0 messages"),
        ("system status", "Health score"),
        ("queue list", "No job"),
        ("audit search silence", "silenced"),
        ("probes list", "rogue"),
        ("probes remove rogue", "rogue"),
        ("keys --rotate", "accessKey"),
        ("validate", "0 errors"),
        ("init", "HOST_DATABASE_URL"),
    ] {
        let ran = site.host(&Vec::from_iter(line.split(' ')));
        assert!(ran.stdout.contains(said) && ran.code == Some(0), "{line}: {ran:?}");
    }
    assert!(slack.posted().last().unwrap()["thread_ts"].is_string());
    assert_eq!(site.read_json(HEALTH)["integrations"]["github"]["status"], "healthy");
    assert!(!site.path(DATABASE).exists() && !site.path("secrets/.issued").exists());
    assert_eq!(server.sql("SELECT count(*) FROM probehost.hosts"), "0");
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn hosts_that_start_together_make_one_schema_and_raise_one_alert() {
    let ((mut site, github), server) = (Site::watching("github"), Postgres::start());
    site.variable("HOST_DATABASE_URL", server.url());
    let slack = site.slack();
    github.set(Mood::DeadKey);
    std::thread::scope(|scope| {
        drop([(); 6].map(|()| scope.spawn(|| site.host(&["run"]).exits(0))))
    });
    assert_eq!(slack.posted().len(), 1);

    server.sql("UPDATE probehost.schema_version SET version = 99");
    assert_has(&site.host(&["run"]).exits(2).stderr, &["newer release"]);
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn with_tls_the_server_must_be_the_one_that_was_named() {
    let (site, server) = (Site::new(), Postgres::start());
    let (named, trusted) = (
        server.url().replace("127.0.0.1", "localhost"),
        format!("?sslrootcert={}", server.certificate().display()),
    );
    let status = |url: String| site.host(&["status", "--database", &url]);
    status(named.clone() + &trusted).exits(0);
    assert_has(&status(named + "?sslmode=require").exits(1).stderr, &["certificate"]);
    assert_has(&status(server.url() + &trusted).exits(1).stderr, &["certificate"]);
    let refused = status(server.url().replace(Postgres::PASSWORD, "hunter2")).exits(1).stderr;
    assert!(
        refused.contains("password authentication failed") && !refused.contains("hunter2"),
        "{refused}"
    );
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn a_root_with_no_settings_works_and_another_does_not_take_its_state() {
    let (site, other, server) = (Site::new(), Site::new(), Postgres::start());
    for command in ["run", "keys", "routines"].repeat(4) {
        site.host(&[command, "--database", &server.url()]).exits(0);
    }
    other.host(&["run"]).exits(0);
    assert_has(
        &other.host(&["run", "--database", &server.url()]).exits(2).stderr,
        &["this root is here"],
    );
    other.host(&["status"]).exits(0);
}
