//! One suite, for every back end.

use std::sync::Arc;

use probehost_core::history::Change;
use probehost_core::routines::{KeptRun, Ping, Run, RunOutcome, ScrubbedPing, Signal};
use probehost_core::state::State;
use probehost_core::subject::{Status, SubjectId};
use probehost_core::time::{DAY, Time};
use serde_json::json;
use stand_ins::Postgres;
use tempfile::TempDir;
use tokio::sync::mpsc::UnboundedReceiver;

use super::backup::Dump;
use super::postgres::{Database, News};
use super::*;
use crate::platform::Environment;

const START: i64 = 1_777_852_800;

/// Two tenants in one back end.
struct Stores {
    own: Arc<dyn Store>,
    other: Arc<dyn Store>,
    _folder: TempDir,
}

impl Stores {
    fn new(server: Option<&Postgres>) -> Self {
        let folder = TempDir::new().unwrap();
        let backend = match server {
            None => Backend::Local(["first", "second"].map(|name| folder.path().join(name))),
            Some(server) => {
                let database = Database::new(&server.url(), &Environment::default()).unwrap();
                database.open().unwrap();
                Backend::Postgres(database, None)
            }
        };
        let store = |name| {
            backend.store(
                &Home::trusted(folder.path().join(name), &Environment::default(), String::new()),
                name,
            )
        };
        Self { own: store("own"), other: store("other"), _folder: folder }
    }

    fn commit(&self, part: &Part, upkeep: Upkeep<'_>, change: impl FnOnce(&mut State)) {
        let (mut lease, mut state) = self.own.try_lease(part).unwrap();
        change(&mut state);
        lease.commit(&mut state, upkeep).unwrap();
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        self.commit(&Part::Whole, Upkeep::None, change);
    }
}

macro_rules! on_each_back_end {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn local() {
                super::$name(&super::Stores::new(None));
            }

            #[test]
            #[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
            fn postgres() {
                let server = super::Postgres::start();
                super::$name(&super::Stores::new(Some(&server)));
            }
        }
    )*};
}

on_each_back_end!(
    a_commit_of_a_part_leaves_the_rest_and_other_tenants_alone,
    a_lease_or_a_claim_has_one_holder_until_it_is_dropped,
    documents_are_kept_apart_and_created_once,
    pings_wait_in_order_until_they_are_settled,
    old_changes_become_totals_and_the_last_status_is_never_pruned,
    the_last_runs_and_failures_are_kept_and_follow_a_new_id,
    a_run_that_is_saved_twice_in_one_commit_keeps_its_end_and_its_output,
    a_dump_restores_all_of_it_over_whatever_is_there,
);

fn time(seconds: i64) -> Time {
    Time::from_epoch(START + seconds)
}

fn change(subject: &str, seconds: i64, status: Status) -> Change {
    Change {
        subject: SubjectId::routine(subject),
        at: time(seconds),
        status,
        reason: Some(format!("at {seconds}")),
    }
}

fn run(number: i64, outcome: RunOutcome) -> (String, KeptRun) {
    let output = Some("é".repeat(8 * 1024));
    (
        "a".into(),
        KeptRun {
            number,
            run: Run::between(time(number), time(number + 1), outcome),
            error: None,
            output,
        },
    )
}

fn ping(routine: &str) -> ScrubbedPing {
    ScrubbedPing {
        ping: Ping::new(routine.into(), Signal::Fail, time(0), routine.into()),
        body: Some("a\0b".into()),
    }
}

fn waiting(store: &dyn Store, outcome: io::Result<()>) -> Vec<String> {
    let (mut all, mut outcome) = (Vec::new(), Some(outcome));
    let _ = store.take_pings(&mut |pings| {
        all.extend(pings.map(|each| each.unwrap().ping.routine));
        outcome.take().unwrap()
    });
    all
}

fn a_commit_of_a_part_leaves_the_rest_and_other_tenants_alone(stores: &Stores) {
    assert_eq!(stores.own.version(), None);
    stores.change(|state| {
        for id in ["a", "b", "c'\"; --"] {
            state.routines.insert(id.into(), Box::default());
            state.alerts.subjects.insert(SubjectId::routine(id), Default::default());
        }
    });
    let before = stores.own.version();
    stores.commit(&Part::Routines(vec!["a".into()]), Upkeep::None, |state| {
        assert!(state.routines.keys().eq(["a"]));
        state.routines.clear();
        state.alerts.subjects.remove(&SubjectId::routine("a")).unwrap();
    });
    let state = stores.own.state().unwrap();
    assert!(state.routines.keys().eq(["b", "c'\"; --"]));
    assert_eq!((state.alerts.subjects.len(), state.meta.revision), (2, 2));
    assert_ne!(stores.own.version(), before);
    assert!(stores.other.state().unwrap().routines.is_empty());
}

fn a_lease_or_a_claim_has_one_holder_until_it_is_dropped(stores: &Stores) {
    stores.change(|_| {});
    let held = (
        stores.own.try_lease(&Part::Whole).unwrap(),
        stores.own.try_claim("sending").unwrap().unwrap(),
    );
    assert!(matches!(stores.own.try_lease(&Part::Whole), Err(OpenError::Busy(_))));
    assert!(stores.own.try_claim("sending").unwrap().is_none() && held.1.is_held());
    assert!(
        stores.own.try_claim("other").unwrap().is_some()
            && stores.other.try_lease(&Part::Whole).is_ok()
    );
    drop(held);
    assert!(
        stores.own.try_lease(&Part::Whole).is_ok()
            && stores.own.try_claim("sending").unwrap().is_some()
    );
}

fn documents_are_kept_apart_and_created_once(Stores { own, other, .. }: &Stores) {
    for content in ["first", "second"] {
        own.create(Document::PingKey, content).unwrap();
    }
    assert_eq!(own.read(Document::PingKey).unwrap().unwrap(), b"first");
    let before = own.version_of(Document::PingKey);
    own.write(Document::PingKey, "third\0!").unwrap();
    assert_eq!(own.read(Document::PingKey).unwrap().unwrap(), b"third\0!");
    assert!(
        own.version_of(Document::PingKey) != before
            && other.version_of(Document::PingKey).is_none()
    );

    [Document::Reply("ab"), Document::Memo("cd"), Document::SentToken("ef")]
        .into_iter()
        .for_each(|each| own.create(each, "").unwrap());
    assert_eq!(own.keys(REPLIES).unwrap(), ["ab"]);
    assert!(own.keys(|key| Document::RotatedToken(key)).unwrap().is_empty());
    own.remove(Document::Reply("ab")).unwrap();
    assert!(
        own.keys(REPLIES).unwrap().is_empty() && own.read(Document::Reply("ab")).unwrap().is_none()
    );
}

fn pings_wait_in_order_until_they_are_settled(Stores { own, other, .. }: &Stores) {
    let sizes =
        [own.add_pings(&[ping("b"), ping("a")]).unwrap(), own.add_pings(&[ping("c")]).unwrap()];
    assert!(sizes[0] < sizes[1] && waiting(&**other, Ok(())).is_empty());
    assert_eq!(waiting(&**own, Err(io::Error::other("the disk is full"))), ["b", "a", "c"]);
    assert_eq!(waiting(&**own, Ok(())), ["b", "a", "c"]);
    assert!(waiting(&**own, Ok(())).is_empty() && own.add_pings(&[ping("d")]).unwrap() < sizes[0]);
}

fn old_changes_become_totals_and_the_last_status_is_never_pruned(stores: &Stores) {
    let status = |n| if n % 2 == 0 { Status::Healthy } else { Status::Broken };
    stores.change(|state| {
        state.unsaved.changes = (0..1120).map(|n| change("a", 60 * n, status(n))).collect()
    });
    let (archive, subject) = (stores.own.archive(), SubjectId::routine("a"));
    let past = archive.past(&subject, time(0));
    let sums =
        past.totals.iter().fold((0, 0), |(up, down), total| (up + total.up, down + total.down));
    assert_eq!((past.changes.len(), past.changes[0].at, sums), (1000, time(7200), (3600, 3600)));
    assert_eq!(archive.statuses(&subject, time(60 * 1119)).changes.len(), 2);
    assert_eq!(archive.troubles(time(0), 1), [(subject.clone(), time(60 * 1119))]);

    stores.commit(&Part::Whole, Upkeep::Prune(time(500 * DAY)), |_| {});
    let past = archive.past(&subject, time(0));
    assert_eq!(
        json!([past.totals, past.changes]),
        json!([[], [change("a", 60 * 1119, Status::Broken)]])
    );
}

fn the_last_runs_and_failures_are_kept_and_follow_a_new_id(stores: &Stores) {
    let outcome = |number| if number <= 30 { RunOutcome::Failed } else { RunOutcome::Ok };
    stores.change(|state| {
        state.unsaved.runs = (1..=200).map(|number| run(number, outcome(number))).collect();
        state.unsaved.changes.push(change("a", 0, Status::Healthy));
    });
    stores.change(|state| state.unsaved.moves.push(("a".into(), Some("b".into()))));
    let archive = stores.own.archive();
    let (runs, numbers) = (archive.runs("b"), |range: std::ops::RangeInclusive<i64>| {
        range.rev().chain((11..=30).rev())
    });
    assert!(runs.iter().map(|kept| kept.number).eq(numbers(101..=200)));
    // 512 KiB has room for 32 of them.
    assert!(
        runs.iter()
            .filter(|kept| kept.output.is_some())
            .map(|kept| kept.number)
            .eq(numbers(189..=200))
    );
    assert_eq!(runs[0].run, run(200, RunOutcome::Ok).1.run);
    assert!(
        archive.runs("a").is_empty()
            && archive.past(&SubjectId::routine("b"), time(0)).changes.len() == 1
    );
}

fn a_dump_restores_all_of_it_over_whatever_is_there(stores: &Stores) {
    let Stores { own, other, .. } = stores;
    stores.change(|state| {
        state.routines.insert("a".into(), Box::default());
        state.unsaved.changes = (0..1010).map(|n| change("a", 60 * n, Status::Healthy)).collect();
        state.unsaved.runs.push(run(1, RunOutcome::Ok));
    });
    [Document::Approvals, Document::RotatedToken("ab")]
        .into_iter()
        .for_each(|each| own.write(each, "kept").unwrap());
    own.add_pings(&[ScrubbedPing { ping: Ping { is_late: true, ..ping("a").ping }, body: None }])
        .unwrap();
    other.write(Document::AccessKey, "replaced").unwrap();
    other.add_pings(&[ping("replaced")]).unwrap();

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let dump = |store: &Arc<dyn Store>| runtime.block_on(Dump::of(&**store, "")).unwrap();
    runtime.block_on(dump(own).restore(&**other)).unwrap();
    let [before, mut after] = [own, other].map(|store| json!(dump(store)));
    after["state"]["meta"]["revision"] = before["state"]["meta"]["revision"].clone();
    assert!(
        before == after
            && before["history"]["totals"][0].is_array()
            && before["pings"][0].is_object()
    );
}

fn a_run_that_is_saved_twice_in_one_commit_keeps_its_end_and_its_output(stores: &Stores) {
    let (first, (routine, last)) = (run(1, RunOutcome::Ok), run(1, RunOutcome::Failed));
    let output = first.1.output.clone();
    stores.change(|state| {
        state.unsaved.runs = vec![first, (routine, KeptRun { output: None, ..last })]
    });
    let kept =
        stores.own.archive().runs("a").into_iter().map(|kept| (kept.run.outcome, kept.output));
    assert_eq!(Vec::from_iter(kept), [(Some(RunOutcome::Failed), output)]);
}

/// One host's store for the tenant `own`, its database, and what it hears.
fn host_on(
    server: &Postgres,
    folder: &TempDir,
) -> (Arc<dyn Store>, Arc<Database>, UnboundedReceiver<News>) {
    let database = Database::new(&server.url(), &Environment::default()).unwrap();
    let news = database.listen();
    database.open().unwrap();
    let home = Home::trusted(folder.path().into(), &Environment::default(), String::new());
    (Backend::Postgres(database.clone(), None).store(&home, "own"), database, news)
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn the_owner_hears_of_the_first_ping_of_each_failure_and_of_any_that_it_left_behind() {
    let (server, folder) = (Postgres::start(), TempDir::new().unwrap());
    let (store, database, mut news) = host_on(&server, &folder);
    let add = |signal| {
        let ping = Ping { signal, ..ping("a").ping };
        store.add_pings(&[ScrubbedPing { ping, body: None }]).map(drop)
    };
    let mut urgencies = || {
        // It marks the end: of news that is sent together, its text sorts after that of pings.
        database.announce(&News::State("own".into()));
        let heard = std::iter::from_fn(|| news.blocking_recv());
        let urgency = |news| match news {
            News::Pings { is_urgent, .. } => Some(is_urgent),
            _ => None,
        };
        let heard = heard.take_while(|news| !matches!(news, News::State(_)));
        Vec::from_iter(heard.filter_map(urgency))
    };

    for (signal, wanted) in
        [(Signal::Start, &[false][..]), (Signal::Exit(0), &[]), (Signal::Exit(3), &[true])]
    {
        add(signal).unwrap();
        assert_eq!(urgencies(), wanted);
    }
    store.take_pings(&mut |_| add(Signal::Exit(0))).unwrap();
    assert_eq!(urgencies(), [false]);
    store.take_pings(&mut |_| Ok(())).unwrap();
    assert!(urgencies().is_empty());
}

#[test]
#[ignore = "needs PostgreSQL: tests/peers/postgres.sh runs it"]
fn a_token_that_could_not_be_saved_is_saved_later_but_never_over_a_newer_one() {
    let (server, folder) = (Postgres::start(), TempDir::new().unwrap());
    let (cut_off, database, _) = host_on(&server, &folder);
    let (next_owner, ..) = host_on(&server, &folder);
    let cases = [
        ("aa", None, None),
        ("bb", Some("spent"), None),
        ("cc", None, Some("newer")),
        ("dd", Some("spent"), Some("newer")),
    ];

    server.sql("ALTER TABLE probehost.documents ADD CONSTRAINT refusal CHECK (body <> 'late')");
    for (line, before, meanwhile) in cases {
        let token = Document::RotatedToken(line);
        if let Some(before) = before {
            cut_off.write(token, before).unwrap();
        }
        cut_off.write_irreplaceable(token, before, "late").unwrap_err();
        if let Some(newer) = meanwhile {
            next_owner.write(token, newer).unwrap();
        }
    }
    server.sql("ALTER TABLE probehost.documents DROP CONSTRAINT refusal");
    database.close();

    for (line, _, meanwhile) in cases {
        let saved = next_owner.text(Document::RotatedToken(line)).unwrap().unwrap();
        assert_eq!(saved.text(), meanwhile.unwrap_or("late"), "{line}");
    }
}
