//! A year of jobs that start late, run long and overlap, each in its own way. Some also fail.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::model::{Model, Runs, Truth};
use super::{dice, size};
use crate::harness::{DAY, HOUR, Site, at, text};
use crate::routine_site::job;

const SCHEDULES: [(&str, i64); 4] = [
    ("0 */2 * * *", 2 * HOUR),
    ("0 */6 * * *", 6 * HOUR),
    ("0 0 * * *", DAY),
    ("0 0 * * 1", 7 * DAY),
];
/// By then each has run often enough to be known.
const WATCHED_FROM: i64 = 35 * DAY;
const UNTIL: i64 = WATCHED_FROM + 365 * DAY;

struct Job {
    id: String,
    /// Each start and end that is still to come, with the run's id, the latest first.
    pings: Vec<(i64, Value, String)>,
    is_failing: bool,
    model: Model,
}

impl Job {
    fn new(n: usize, period: i64, fails: bool, dice: &mut Rng) -> Self {
        let (lateness, length) =
            (dice.i64(0..=(period / 3).min(5 * HOUR)), dice.i64(2..=period * 3 / 2));
        let mut pings = Vec::new();
        for due in (0..UNTIL).step_by(period as usize) {
            let start = due + dice.i64((lateness + 1) / 2..=lateness);
            let end = json!({"exit": u8::from(fails && dice.u8(..8) == 0)});
            pings.extend([
                (start, json!("start"), due.to_string()),
                (start + dice.i64(length / 2..=length), end, due.to_string()),
            ]);
        }
        pings.sort_by_key(|&(minute, ..)| std::cmp::Reverse(minute));
        Self { id: format!("j{n}"), pings, is_failing: false, model: Model::default() }
    }
}

#[test]
fn a_job_that_keeps_its_habits_raises_no_alert_and_no_failed_run_goes_untold() {
    let (mut site, mut dice) = (Site::new(), dice());
    let hook = site.webhook();
    let (mut jobs, mut entries) = (Vec::new(), Vec::new());
    for (n, (schedule, period)) in SCHEDULES.into_iter().cycle().take(size(12, 40)).enumerate() {
        jobs.push(Job::new(n, period, n % 3 == 0, &mut dice));
        entries.push(job(&jobs[n].id, schedule, json!({})));
    }
    site.routines(&entries);

    let (mut now, mut cycles, mut runs, mut failures) = (WATCHED_FROM, 0, 0, 0);
    while now < UNTIL {
        let (mut pings, mut expected) = (Vec::new(), BTreeSet::new());
        for job in &mut jobs {
            let mut since = Runs::default();
            while let Some((minute, signal, run)) = job.pings.pop_if(|(minute, ..)| *minute <= now)
            {
                if let Some(status) = signal["exit"].as_u64() {
                    job.is_failing = status != 0;
                    since = if job.is_failing {
                        Runs { any_failed: true, good: 0 }
                    } else {
                        Runs { good: since.good + 1, ..since }
                    };
                    (runs, failures) = (runs + 1, failures + status);
                }
                pings.push((job.id.clone(), signal, run, minute));
            }
            let kind = job.model.observe(
                if job.is_failing { Truth::Failing } else { Truth::Well },
                Some(since),
                now,
            );
            expected.extend(kind.map(|kind| format!("{kind} routine:{}", job.id)));
        }
        site.stored_pings(pings);
        let ran = site.run(now);

        let mut heard = BTreeSet::new();
        for message in hook.requests().iter().map(|request| request.json()) {
            let subjects = message["subjects"].as_array().unwrap();
            heard.extend(
                subjects
                    .iter()
                    .map(|subject| format!("{} {}", text(&message["kind"]), text(subject))),
            );
        }
        assert_eq!(heard, expected, "at {}: {:#}", at(now), ran.json()["alerts"]);
        hook.drain();
        cycles += 1;
        now += dice
            .choice(size([50, 3 * HOUR, 7 * HOUR, 13 * DAY], [20, 50, 3 * HOUR, 7 * HOUR]))
            .unwrap();
    }
    println!("{cycles} cycles, {runs} runs, {failures} of them failed, each message as expected");
    assert!(failures > 100);
}
