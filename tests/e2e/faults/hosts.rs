//! Three hosts whose clocks disagree are killed, paused and cut off, and their database crashes,
//! while jobs ping and a single-use token is renewed every second or two.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, RwLock};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use stand_ins::{KEY, Postgres, Relay, Reply, Server, Vendor};

use super::{dice, size};
use crate::harness::*;
use crate::hosts_site::Shared;
use crate::routine_site::*;
use crate::serve_site::Serving;

const TENANTS: usize = 6;
/// The most that one routine is pinged, so that all its runs are kept with their output.
const RUNS_EACH: usize = 15;
const CLOCKS: [&str; 3] = ["+0", "+10m", "-7m"];

/// Notes who commits each whole cycle, and who has the lease at that moment.
const AUDIT: &str = "CREATE TABLE public.cycles (committer text, owner text);
    CREATE FUNCTION public.note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO public.cycles SELECT substr(current_setting('application_name'), 11),
            (SELECT hosts.name FROM probehost.tenants JOIN probehost.hosts ON id = owner WHERE tenants.name = NEW.tenant);
        RETURN NULL; END $$;
    CREATE TRIGGER note AFTER UPDATE ON probehost.state FOR EACH ROW
        WHEN (NEW.key = 'meta' AND NEW.body::json->>'lastRunAt' <> OLD.body::json->>'lastRunAt')
        EXECUTE FUNCTION public.note()";

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Pause,
    CutOff,
    DatabaseCrash,
}

/// The first host that answers with a 200, as a load balancer would find it.
fn ping(addresses: &RwLock<Vec<String>>, first: usize, path: &str, body: &str) -> bool {
    let mut all = addresses.read().unwrap().clone();
    all.rotate_left(first % 3);
    all.iter().any(|address| {
        let Ok(mut stream) = TcpStream::connect(address) else { return false };
        let mut answer = String::new();
        stream.set_read_timeout(Some(Duration::from_millis(700))).unwrap();
        let _ = write!(
            stream,
            "POST /ping/{path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        stream.read_to_string(&mut answer).is_ok() && answer.get(9..12) == Some("200")
    })
}

fn set_up(site: &Site, name: &str, slack: &Vendor, routines: &[Value], integration: Value) {
    let settings = json!({"check_interval_minutes": 0.03, "slack": {"base_url": slack.url(), "secret": "ALERT_KEY", "read_threads": false}});
    site.write(&format!("{name}/{SETTINGS}"), settings.to_string());
    site.write(&format!("{name}/{ADMIN}"), r#"{"admin_slack_channel": "C0ADMIN"}"#);
    site.write(&format!("{name}/secrets/ALERT_KEY"), KEY);
    site.write(&format!("{name}/secrets/LINEAR_REFRESH_TOKEN"), format!("refresh-of-{name}"));
    site.write(&format!("{name}/{ROUTINES}"), json!(routines).to_string());
    for routine in routines {
        let record = json!({"last_run_status": "ok", "last_successful_run_at": epoch(0)});
        site.write(
            &format!("{name}/{}", record_path(text(&routine["shortId"]))),
            record.to_string(),
        );
    }
    site.tenant(name, json!([integration]));
}

#[test]
#[ignore = "needs PostgreSQL and libfaketime: tests/peers/postgres.sh runs it"]
fn three_hosts_lose_no_alert_run_or_ping_and_share_no_cycle_or_token() {
    let (mut dice, issued) = (dice(), AtomicUsize::new(0));
    let mut faults =
        [Fault::Kill, Fault::Pause, Fault::CutOff, Fault::DatabaseCrash].repeat(size(1, 5));
    dice.shuffle(&mut faults);
    let (linear, slacks) =
        (Vendor::start("linear"), [(); TENANTS].map(|()| Vendor::start("slack")));
    let tokens = Server::start(move |_| {
        Reply::json(
            200,
            json!({"access_token": KEY, "refresh_token": format!("refresh-{}", issued.fetch_add(1, Relaxed))}),
        )
    });
    let mut shared = Shared::new(&Vec::from_iter(
        slacks.iter().map(|slack| slack.url()).chain([linear.url(), tokens.url()]),
    ));
    shared.database.sql(AUDIT);

    let working = 2 * faults.len();
    let ids = (0..working)
        .map(|n| format!("works{n}"))
        .chain((0..faults.len()).map(|n| format!("fails{n}x")));
    let routines = Vec::from_iter(ids.map(|id| job(&id, "@yearly", json!({}))));
    let integration =
        json!({"id": "linear", "base_url": linear.url(), "oauth": {"token_url": tokens.url()}});
    let keys = Vec::from_iter(slacks.iter().enumerate().map(|(n, slack)| {
        set_up(&shared.site, &format!("t{n}"), slack, &routines, integration.clone());
        shared.site.keys_of(Some(&format!("t{n}")))
    }));

    let relays = CLOCKS.map(|_| Relay::start(shared.database.port));
    let faketime =
        std::env::var("LIBFAKETIME").expect("LIBFAKETIME must name libfaketime's library");
    let start = |shared: &mut Shared, n: usize| {
        let usual = shared.site.environment.clone();
        let url = Postgres::url_at(relays[n].port);
        let own = [
            ("HOST_DATABASE_URL", &*url),
            ("LD_PRELOAD", &faketime),
            ("FAKETIME", CLOCKS[n]),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
            ("NO_FAKE_STAT", "1"),
        ];
        own.into_iter().for_each(|(name, value)| shared.site.variable(name, value));
        let host = shared.host();
        shared.site.environment = usual;
        host
    };
    let mut hosts = Vec::from_iter((0..3).map(|n| start(&mut shared, n)));
    let even = |shared: &Shared, hosts: &[Serving]| {
        shared.wait_for_loads(&Vec::from_iter(hosts.iter().map(|host| (host, TENANTS / 3))))
    };
    even(&shared, &hosts);

    let addresses = RwLock::new(Vec::from_iter(hosts.iter().map(|host| host.address.clone())));
    let (is_over, acknowledged, mut slowest) =
        (AtomicBool::new(false), Mutex::new(Vec::new()), Duration::ZERO);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for n in (0..TENANTS * working * RUNS_EACH).take_while(|_| !is_over.load(Relaxed)) {
                let (tenant, routine, body) =
                    (n % TENANTS, n / TENANTS % working, format!("run {n}."));
                let path = format!("{}/works{routine}?rid={n}", text(&keys[tenant]["pingKey"]));
                if ping(&addresses, n / 7, &path, &body) {
                    acknowledged.lock().unwrap().push((tenant, routine, body));
                }
                sleep(Duration::from_millis(100));
            }
        });
        for (round, fault) in faults.iter().enumerate() {
            let fail = |keys: &Value| {
                let path = format!("{}/fails{round}x/fail?rid=only", text(&keys["pingKey"]));
                wait_until("the failure is stored", || ping(&addresses, round, &path, ""));
            };
            // The fault comes while half of these are being judged or told, and the rest come after it.
            keys[..TENANTS / 2].iter().for_each(fail);
            sleep(Duration::from_millis(dice.u64(..300)));
            let (victim, began) = (dice.usize(..3), Instant::now());
            let signal = |signal| {
                kill_process(Pid::from_raw(hosts[victim].id().cast_signed()).unwrap(), signal)
                    .unwrap()
            };
            match fault {
                Fault::Kill => signal(Signal::KILL),
                Fault::Pause => signal(Signal::STOP),
                Fault::CutOff => relays[victim].set_cut(true),
                Fault::DatabaseCrash => {
                    shared.database.stop();
                    sleep(Duration::from_secs(dice.u64(1..20)));
                    shared.database.resume();
                }
            }
            keys[TENANTS / 2..].iter().for_each(fail);
            if !matches!(fault, Fault::DatabaseCrash) {
                let others = hosts.iter().enumerate().filter(|(n, _)| *n != victim);
                shared.wait_for_loads(&Vec::from_iter(others.map(|(_, host)| (host, TENANTS / 2))));
                slowest = slowest.max(began.elapsed());
            }
            match fault {
                Fault::Kill => hosts[victim] = start(&mut shared, victim),
                Fault::Pause => signal(Signal::CONT),
                Fault::CutOff => relays[victim].set_cut(false),
                Fault::DatabaseCrash => {}
            }
            addresses.write().unwrap()[victim] = hosts[victim].address.clone();
            even(&shared, &hosts);
        }
        is_over.store(true, Relaxed);
    });

    let (acknowledged, mut repeats, mut in_doubt) = (acknowledged.into_inner().unwrap(), 0, 0);
    for (n, (slack, keys)) in slacks.iter().zip(&keys).enumerate() {
        let key = text(&keys["accessKey"]);
        let told = |round| {
            slack
                .posted()
                .iter()
                .filter(|post| text(&post["text"]).contains(&format!("fails{round}x")))
                .count()
        };
        wait_until("each failure has been told", || (0..faults.len()).all(|round| told(round) > 0));
        hosts[0].status_when(key, "all is delivered", |status| status["alerts"] == json!([]));
        repeats += (0..faults.len()).map(|round| told(round) - 1).sum::<usize>();
        // A host that was killed or paused in mid-renewal leaves a token that may be spent.
        let is_in_doubt = |status: &Value| status.to_string().contains("got no clear answer");
        let status =
            hosts[0].status_when(key, "its key is renewed, or it says why not", |status| {
                status["integrations"]["linear"]["status"] == "healthy" || is_in_doubt(status)
            });
        in_doubt += usize::from(is_in_doubt(&status));
        for post in slack.posted() {
            let said = text(&post["text"]);
            assert!(
                said.contains("Job fails") && said.contains("attention") && !said.contains("works"),
                "{said}"
            );
        }
        for routine in 0..working {
            let runs =
                hosts[0].ask(key, &format!("GET /api/v1/subjects/works{routine}/runs")).is(200);
            for (.., body) in
                acknowledged.iter().filter(|(tenant, own, _)| (*tenant, *own) == (n, routine))
            {
                let kept = runs.as_array().unwrap().iter().find(|run| run["output"] == **body);
                let ended =
                    text(&kept.unwrap_or_else(|| panic!("{body} is not in {runs:#}"))["endedAt"]);
                assert!(
                    ended.parse::<chrono::DateTime<chrono::Utc>>().unwrap() <= chrono::Utc::now(),
                    "{ended}"
                );
            }
        }
    }
    // Few faults come in the moment of a renewal.
    assert!(in_doubt <= TENANTS / 2, "{in_doubt} keys were left in doubt");
    let spent =
        Vec::from_iter(tokens.requests().iter().map(|request| request.field("refresh_token")));
    assert!(
        spent.len() > 10 * TENANTS && BTreeSet::from_iter(&spent).len() == spent.len(),
        "{spent:?}"
    );
    let cycles = shared.database.sql(
        "SELECT count(*), count(*) FILTER (WHERE committer IS DISTINCT FROM owner) FROM cycles",
    );
    assert!(cycles.ends_with("|0") && !cycles.starts_with("0|"), "{cycles}");
    println!(
        "{} faults, {} alerts with {repeats} repeated, {} pings, {} renewals with {in_doubt} left in doubt, and {} cycles; the slowest takeover took {slowest:.1?}",
        faults.len(),
        faults.len() * TENANTS,
        acknowledged.len(),
        spent.len(),
        cycles.trim_end_matches("|0"),
    );
}
