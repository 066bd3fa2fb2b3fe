//! The schedule adapter and the real routine check, together.

use chrono_tz::TZ_VARIANTS;
use probehost_core::routines::{Execution, Facts, Output};
use probehost_core::schedule::Timetable;
use probehost_core::time::{DAY, Time};
use proptest::prelude::*;

use crate::sandbox::{CacheUse, Limits, Sandbox};

const YEAR_STARTS: i64 = 1_767_225_600;

fn fired(table: &Timetable, at: Time) -> Facts {
    Facts {
        id: String::new(),
        name: String::new(),
        watched_since: table.moment(Time::from_epoch(YEAR_STARTS)),
        restarted: false,
        last_fire: Some(table.moment(at)),
        reports_fires: true,
        grace: Some(60),
        max_run: None,
        execution: Execution::Absent,
        tracking_added: None,
        output: Output::Unnamed,
        delivered: None,
        runs: Vec::new(),
    }
}

#[test]
fn a_routine_that_fires_on_every_due_time_is_never_overdue_in_any_zone_all_year() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let sandbox = Sandbox::new(None, CacheUse::ReadOnly);
    let check = runtime.block_on(sandbox.standard_check()).unwrap();
    let is_overdue = |facts: Facts, now| {
        let found = runtime.block_on(check.run(&[facts], Limits::default(), now)).unwrap();
        found[0].iter().any(|finding| finding.missed.is_some())
    };

    // Clocks change in the small hours.
    let schedules = "(0|30|59|\\*/40) ([0-3]|23|1,2) (\\*|1|\\*/2) \\* (\\*|0|1-5)";
    let zones = prop::sample::select(&TZ_VARIANTS[..]);
    let config = ProptestConfig { cases: 32, ..crate::testing::seeded() };
    proptest!(config, |(schedule in schedules, zone in zones, jitter in -60_i64..60)| {
        let table = Timetable { schedule: schedule.parse().unwrap(), zone };
        let dues = std::iter::successors(table.next_after(Time::from_epoch(YEAR_STARTS)), |&due| table.next_after(due));
        let dues: Vec<_> = dues.take_while(|due| due.epoch() < YEAR_STARTS + 366 * DAY).collect();
        for pair in dues.windows(2) {
            // The last moment before the next fire is the one most likely to look late.
            prop_assert!(!is_overdue(fired(&table, pair[0] + jitter), pair[1] + jitter), "{}", pair[1]);
        }
        prop_assert!(is_overdue(fired(&table, dues[0]), dues[1] + 61));
    });
}
