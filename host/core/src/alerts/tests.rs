//! The policy and the outbox together, on a virtual clock.

use std::collections::HashSet;

use proptest::prelude::*;

use super::outbox::Turn;
use super::*;
use crate::subject::{Status, SubjectId};
use crate::time::{DAY, HOUR, MINUTE, Seconds, Time};

const START: i64 = 1_800_000_000;
const UNKNOWN: Verdict = Verdict::Unknown { silent: false };

#[derive(Default)]
struct World {
    book: AlertBook,
    policy: Policy,
    no_channel: bool,
    raised: Vec<Message>,
    delivered: Vec<Message>,
}

impl World {
    fn cycle(&mut self, at: Seconds, verdicts: &[Verdict], attempt: &Attempt) -> Vec<Kind> {
        let now = Time::from_epoch(START + at);
        let observe = |(n, verdict): (usize, &Verdict)| {
            Observation::new(SubjectId::integration(&n.to_string()), "Acme", verdict.clone())
        };
        let observations: Vec<_> = verdicts.iter().enumerate().map(observe).collect();
        let routes = Vec::from_iter((!self.no_channel).then(Route::slack));
        let audience =
            Audience { admins: &[], command_flags: Some(""), routes: &routes, can_reply: false };
        let raised = self.book.raise(&observations, &self.policy, &audience, now);

        let (mut tried, turn) = (HashSet::new(), Turn { destination: SLACK, settings: "", now });
        while let Some(message) = self.book.outbox.next_due(&turn, &tried).cloned() {
            tried.insert(message.id);
            self.book.settle(message.id, attempt.clone(), &turn);
            self.delivered.extend(matches!(attempt, Attempt::Delivered(_)).then_some(message));
        }
        // Everything must survive a restart.
        self.book = serde_json::from_str(&serde_json::to_string(&self.book).unwrap()).unwrap();
        self.raised.extend(raised.clone());
        raised.iter().map(|message| message.kind).collect()
    }

    fn see(&mut self, at: Seconds, verdict: Verdict) -> Option<Kind> {
        self.cycle(at, &[verdict], &Attempt::Delivered(None)).pop()
    }
}

fn problem(status: Status, causes: &[&str]) -> Problem {
    Problem { causes: causes.iter().map(|&cause| cause.into()).collect(), ..Problem::new(status) }
}

fn dead_key() -> Verdict {
    Verdict::Problem(problem(Status::Broken, &["key"]))
}

fn rate_limited() -> Verdict {
    Verdict::Problem(Problem {
        partial: true,
        passing: ["rate-limit".into()].into(),
        ..problem(Status::Degraded, &["rate-limit"])
    })
}

fn expiring(causes: &[&str]) -> Verdict {
    let expires_at = Some(Time::from_epoch(START + 30 * DAY));
    Verdict::Problem(Problem { expires_at, ..problem(Status::Degraded, causes) })
}

#[test]
fn an_expiry_warning_is_repeated_14_7_3_and_1_days_before() {
    let mut world = World::default();
    let said = (0..30).filter(|day| world.see(day * DAY, expiring(&[EXPIRY])).is_some());
    assert_eq!(said.map(|day| 30 - day).collect::<Vec<_>>(), [30, 14, 7, 3, 1]);
}

#[test]
fn a_new_cause_is_alerted_and_one_that_clears_is_not() {
    let mut world = World::default();
    assert_eq!(world.see(0, expiring(&[EXPIRY])), Some(Kind::First));
    assert_eq!(world.see(HOUR, expiring(&[EXPIRY, "permission"])), Some(Kind::First));
    assert_eq!(world.see(2 * HOUR, expiring(&[EXPIRY])), None);
    assert_eq!(world.see(3 * HOUR, expiring(&[EXPIRY, "permission"])), Some(Kind::First));
}

#[test]
fn a_passing_fault_leaves_a_worse_incident_as_it_is() {
    let mut world = World::default();
    world.see(0, dead_key());
    assert_eq!(world.see(HOUR, rate_limited()), None);
    assert_eq!(world.see(2 * HOUR, dead_key()), None);
    assert_eq!(world.see(DAY, dead_key()), Some(Kind::Reminder));
}

#[test]
fn a_cause_hidden_by_a_passing_fault_is_not_alerted_twice() {
    let mut world = World::default();
    world.see(0, expiring(&[EXPIRY]));
    assert_eq!(
        [HOUR, HOUR + 60].map(|at| world.see(at, rate_limited())),
        [None, Some(Kind::First)]
    );
    assert_eq!(world.see(2 * HOUR, expiring(&[EXPIRY])), None);
}

#[test]
fn a_passing_fault_does_not_swallow_an_expiry_milestone() {
    let mut world = World::default();
    world.see(28 * DAY, expiring(&[EXPIRY]));
    world.see(29 * DAY, rate_limited());
    assert_eq!(world.see(29 * DAY + HOUR, expiring(&[EXPIRY])), Some(Kind::Reminder));
}

#[test]
fn a_fault_that_comes_and_goes_during_an_incident_is_said_once_a_silence() {
    let mut world = World::default();
    let verdict = |hour: i64| if hour % 3 > 0 { rate_limited() } else { expiring(&[EXPIRY]) };
    let said = (0..30).filter(|&hour| world.see(hour * HOUR, verdict(hour)).is_some());
    assert_eq!(said.collect::<Vec<_>>(), [0, 2, 26]);
}

#[test]
fn a_fault_that_lasts_stops_neither_reminders_nor_news() {
    let mut world = World::default();
    world.see(0, dead_key());
    assert_eq!(world.see(DAY, rate_limited()), Some(Kind::Reminder));
    let lacking = Problem { partial: true, ..problem(Status::Degraded, &["permission"]) };
    assert_eq!(world.see(DAY + HOUR, Verdict::Problem(lacking)), Some(Kind::First));
}

#[test]
fn one_cycle_with_an_earlier_clock_changes_nothing() {
    let mut world = World::default();
    world.see(30 * DAY, dead_key());
    assert_eq!([0, 30 * DAY + HOUR].map(|at| world.see(at, dead_key())), [None, None]);
}

#[test]
fn a_spell_without_a_verdict_keeps_the_incident_under_it() {
    let mut world = World::default();
    world.see(0, dead_key());
    assert_eq!(world.see(HOUR, UNKNOWN), None);
    assert_eq!(world.see(3 * HOUR, UNKNOWN), Some(Kind::Notice));
    assert_eq!(world.see(4 * HOUR, dead_key()), None);
    assert_eq!(world.see(5 * HOUR, Verdict::Healthy), Some(Kind::Restored));
    assert_eq!(world.see(6 * HOUR, Verdict::Healthy), None);
}

#[test]
fn thresholds_count_checks_in_a_row() {
    let policy =
        Policy { failures_before_alert: 2, successes_before_restore: 2, ..Policy::default() };
    let mut world = World { policy, ..World::default() };
    let said: Vec<_> = (0..)
        .zip("x.xx.x..".chars())
        .map(|(n, check)| {
            world.see(n * MINUTE, if check == 'x' { dead_key() } else { Verdict::Healthy })
        })
        .collect();
    assert_eq!(said, [None, None, None, Some(Kind::First), None, None, None, Some(Kind::Restored)]);
}

#[test]
fn reminders_stop_at_the_limit() {
    let policy = Policy { max_reminders: Some(2), ..Policy::default() };
    let mut world = World { policy, ..World::default() };
    let said: Vec<_> = (0..6).filter_map(|day| world.see(day * DAY, dead_key())).collect();
    assert_eq!(said, [Kind::First, Kind::Reminder, Kind::Reminder]);
}

#[test]
fn a_clock_that_went_back_does_not_hold_off_reminders() {
    let mut world = World::default();
    world.see(365 * DAY, dead_key());
    assert_eq!(world.see(0, dead_key()), None);
    assert_eq!(world.see(DAY, dead_key()), Some(Kind::Reminder));
}

#[test]
fn the_end_of_an_incident_that_was_only_printed_is_not_sent() {
    let mut world = World { no_channel: true, ..World::default() };
    world.see(0, dead_key());
    world.no_channel = false;
    assert_eq!(world.see(HOUR, Verdict::Healthy), Some(Kind::Restored));
    assert!(world.delivered.is_empty());
}

#[test]
fn five_messages_stay_apart_and_six_become_a_digest() {
    let raised =
        |n| World::default().cycle(0, &vec![dead_key(); n], &Attempt::Delivered(None)).len();
    assert_eq!([raised(5), raised(6)], [5, 1]);
}

#[test]
fn a_digest_of_thousands_fits_one_slack_message() {
    let mut world = World::default();
    world.cycle(0, &vec![dead_key(); 3000], &Attempt::Delivered(None));
    assert!(world.raised[0].content.text.to_slack().chars().count() < 4000);
    assert_eq!(world.raised[0].subjects().count(), 3000);
}

fn any_verdict() -> impl Strategy<Value = Verdict> + Clone {
    let permission = Verdict::Problem(problem(Status::Degraded, &["permission"]));
    let (healthy, paused) = (Verdict::Healthy, Verdict::Closed("paused"));
    prop::sample::select(vec![
        healthy.clone(),
        healthy,
        dead_key(),
        permission,
        rate_limited(),
        UNKNOWN,
        paused,
    ])
}

fn any_attempt() -> impl Strategy<Value = Attempt> {
    prop_oneof![
        2 => Just(Attempt::Delivered(None)),
        1 => (0..HOUR).prop_map(|wait| Attempt::Later { why: String::new(), wait, in_doubt: false }),
        1 => Just(Attempt::Refused(String::new())),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..crate::testing::seeded() })]

    #[test]
    fn no_history_loses_repeats_or_reorders_an_alert(
        history in prop::collection::vec(
            (prop::collection::vec(any_verdict(), 7), prop::collection::vec((MINUTE..DAY, any_attempt()), 1..4)),
            1..10,
        ),
    ) {
        let (mut world, mut at) = (World::default(), 0);
        // What each subject's last message said was wrong, as an independent record.
        let mut told: [Option<Verdict>; 7] = Default::default();
        for (verdicts, cycles) in &history {
            for (repeat, (gap, attempt)) in cycles.iter().enumerate() {
                // No incident is the third in a day: the tests of flapping are end to end.
at += gap + if repeat == 0 { DAY } else { 0 }; let before = world.raised.len();
                world.cycle(at, verdicts, attempt);
                for (n, verdict) in verdicts.iter().enumerate() {
                    let subject = SubjectId::integration(&n.to_string());
                    let about = |message: &&Message| message.is_about(&subject);
                    let new: Vec<_> = world.raised[before..].iter().filter(about).collect();
                    let kind = new.first().map(|message| message.kind);
                    prop_assert!(new.len() <= 1);
                    let confirms = repeat == 1 && *verdict == rate_limited();
prop_assert!(repeat == 0 || confirms || kind != Some(Kind::First), "repeated");
                    prop_assert_eq!(
                        kind == Some(Kind::Restored),
                        *verdict == Verdict::Healthy && told[n].is_some()
                    );
                    if *verdict == dead_key() {
                        prop_assert_eq!(kind == Some(Kind::First), told[n] != Some(dead_key()));
                    }
                    if kind == Some(Kind::Reminder) {
                        let mut earlier = world.raised[..before].iter().filter(about);
                        let of_its_incident = |m: &&Message| {
                            new[0].follows.contains(&m.id) || m.follows.iter().any(|f| new[0].follows.contains(f))
                        };
                        let first = earlier.find(of_its_incident).expect("a reminder has an incident");
                        prop_assert!(new[0].raised_at - first.raised_at >= DAY);
                    }
                    match (verdict, kind) {
                        (Verdict::Healthy | Verdict::Closed(_), _) => told[n] = None,
                        (_, Some(Kind::First)) => told[n] = Some(verdict.clone()),
                        (_, Some(Kind::Notice)) => _ = told[n].get_or_insert(UNKNOWN),
                        _ => {}
                    }
                }
            }
        }

        // Once the destination is back, each subject's messages have arrived once, in order.
        world.cycle(at + 2 * HOUR, &[], &Attempt::Delivered(None));
        prop_assert!(world.book.outbox.queue.is_empty());
        for subject in (0..7).map(|n| SubjectId::integration(&n.to_string())) {
            let ids = |messages: &[Message]| -> Vec<_> {
                messages.iter().filter(|m| m.is_about(&subject)).map(|m| m.id).collect()
            };
            prop_assert_eq!(ids(&world.delivered), ids(&world.raised));
        }
    }
}
