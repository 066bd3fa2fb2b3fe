//! Schedules against recorded fire times, and against their own properties.

use proptest::prelude::*;

use super::*;

fn timetable(schedule: &str, zone: &str) -> Timetable {
    Timetable { schedule: schedule.parse().expect(schedule), zone: zone.parse().unwrap() }
}

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

#[test]
fn all_600_reference_cases_pass() {
    #[derive(serde::Deserialize)]
    struct Case {
        cron: String,
        timezone: String,
        after: Time,
        next: Vec<Time>,
    }

    let cases = include_str!("../../../../tests/cases/cron.jsonl");
    assert_eq!(cases.lines().count(), 600);
    for line in cases.lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let table = timetable(&case.cron, &case.timezone);
        let next =
            std::iter::successors(table.next_after(case.after), |&due| table.next_after(due));
        assert_eq!(next.take(4).collect::<Vec<_>>(), case.next, "{line}");
    }
}

#[test]
fn other_spellings_give_the_expected_next_time() {
    for (schedule, next) in [
        ("@DAILY", "2026-05-05T00:00:00Z"),
        ("*/60 * * * *", "2026-05-04T10:00:00Z"),
        ("0 */24 * * *", "2026-05-05T00:00:00Z"),
        ("5/20 * * * *", "2026-05-04T09:05:00Z"),
        ("0 8 * * Saturday-SUN", "2026-05-09T08:00:00Z"),
        ("0 8 * * 7", "2026-05-10T08:00:00Z"),
        ("*/15 * * * * ?", "2026-05-04T09:00:15Z"),
        ("0 0 31 2 1", "2027-02-01T00:00:00Z"),
        ("0 0 29 2 */7", "2032-02-29T00:00:00Z"),
        ("0 0 L * *", "2026-05-31T00:00:00Z"),
        ("0 0 20,L * *", "2026-05-20T00:00:00Z"),
        ("0 0 LW * *", "2026-05-29T00:00:00Z"),
        ("0 0 16W * *", "2026-05-15T00:00:00Z"),
        ("0 0 17W * *", "2026-05-18T00:00:00Z"),
        ("0 0 1W 8 *", "2026-08-03T00:00:00Z"),
        ("0 0 * * 5L", "2026-05-29T00:00:00Z"),
        ("0 0 ? * L7", "2026-05-31T00:00:00Z"),
        ("0 0 * * MON#2", "2026-05-11T00:00:00Z"),
        ("0 0 * 2 1#5", "2044-02-29T00:00:00Z"),
        ("@every 1h30m", "2026-05-04T10:30:00Z"),
        ("every 2 days", "2026-05-06T09:00:00Z"),
        ("2026-06-01 10:00:00+02:00", "2026-06-01T08:00:00Z"),
    ] {
        let after = time("2026-05-04T09:00:00Z");
        assert_eq!(timetable(schedule, "UTC").next_after(after), Some(time(next)), "{schedule}");
    }
}

#[test]
fn a_wrong_schedule_says_what_is_wrong() {
    for (schedule, error) in [
        ("0 0 31 2 *", ScheduleError::NeverFires),
        ("0 0 31 4,6 *", ScheduleError::NeverFires),
        ("60 * * * *", ScheduleError::Field("minute")),
        ("*/0 * * * *", ScheduleError::Field("minute")),
        ("0 9-5 * * *", ScheduleError::Field("hour")),
        ("0 0 32W * *", ScheduleError::Field("day of the month")),
        ("0 0 L, * *", ScheduleError::Field("day of the month")),
        ("0 0 * * 1#6", ScheduleError::Field("day of the week")),
        ("0 0 30W 2 *", ScheduleError::NeverFires),
        ("0 0 * * 8", ScheduleError::Field("day of the week")),
        ("* * * *", ScheduleError::Shape),
        ("every 0m", ScheduleError::Shape),
        ("", ScheduleError::Shape),
    ] {
        assert_eq!(schedule.parse::<Schedule>(), Err(error), "{schedule}");
    }
}

#[test]
fn an_early_run_counts_within_a_minute_and_half_the_gap() {
    let first_due =
        |schedule, run| timetable(schedule, "UTC").moment(time(run)).due_after[0].unwrap();
    assert_eq!(first_due("0 1 * * *", "2026-05-04T00:59:00Z"), time("2026-05-05T01:00:00Z"));
    assert_eq!(first_due("0 1 * * *", "2026-05-04T00:58:59Z"), time("2026-05-04T01:00:00Z"));
    assert_eq!(first_due("* * * * *", "2026-05-04T00:00:29Z"), time("2026-05-04T00:01:00Z"));
    assert_eq!(first_due("* * * * *", "2026-05-04T00:00:30Z"), time("2026-05-04T00:02:00Z"));
}

#[test]
fn schedules_read_as_english() {
    for (schedule, words) in [
        ("* * * * *", "every minute"),
        ("*/15 * * * *", "every 15 minutes"),
        ("17 * * * *", "every hour at minute 17"),
        ("0 */2 * * *", "every 2 hours UTC"),
        ("30 8 * * 1-5", "every weekday at 08:30 UTC"),
        ("0 9,17 * * mon,thu", "every Monday and Thursday at 09:00 and 17:00 UTC"),
        ("*/10 9-17 * * 1-5", "every weekday, every 10 minutes in the hours 9 to 17 UTC"),
        ("0 0 1,15 * 5", "on day 1 and 15 of each month and every Friday at 00:00 UTC"),
        ("@yearly", "on day 1 of January at 00:00 UTC"),
        ("0 18 15,L * *", "on day 15 and the last day of each month at 18:00 UTC"),
        ("0 18 LW 3 *", "on the last weekday of March at 18:00 UTC"),
        ("0 18 * * 1#2,5L", "on the second Monday and the last Friday of each month at 18:00 UTC"),
        ("*/7 * * * *", "every hour at minute 0, 7, 14, 21, 28, 35, 42, 49 and 56"),
        ("*/5 * * * * *", "every 5 seconds"),
        ("every 90m", "every 90 minutes"),
    ] {
        assert_eq!(timetable(schedule, "UTC").to_string(), words);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::testing::seeded() })]

    #[test]
    fn any_text_is_refused_or_gives_later_and_later_times(
        text in "(([0-9]{1,2}|\\*|sun|é)([-/,][0-9]{1,2})? ){5,6}|every [0-9]{0,20}[a-z é]{0,3}",
        after in 0_i64..4_000_000_000,
    ) {
        if let Ok(schedule) = text.parse() {
            let (table, after) = (Timetable { schedule, zone: Tz::Australia__Lord_Howe }, Time::from_epoch(after));
            let [first, second] = table.moment(after).due_after;
            prop_assert!(Some(after) < first && first < second && !table.to_string().is_empty());
        }
    }
}

#[test]
fn fuzzed_schedules_are_refused_or_fire_in_order() {
    let samples = [
        "0 9 * * 1-5",
        "*/15 0-6,22 1,15 JAN-mar/2 sun",
        "30 0 2 29 2 *",
        "5/10 * */2 * 5-7",
        "0 18 L,15W * fri#2,5L",
        "@daily",
        "@every 1h30m",
        "every 2 weeks",
        "2026-05-21T09:00:00+02:00",
        "1779354000",
    ];
    crate::testing::fuzz(&samples, |text| {
        let Ok(schedule) = text.parse() else { return false };
        let start = Time::from_epoch(1_774_742_400);
        let timetable = Timetable { schedule, zone: Tz::Europe__Paris }.anchored(start);
        let Moment { due_after: [first, second], .. } = timetable.moment(start);
        assert!(first.is_none_or(|first| first > start) && (second.is_none() || second > first));
        assert!(!timetable.to_string().is_empty());
        true
    });
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, ..crate::testing::seeded() })]

    #[test]
    fn a_run_counts_for_the_last_due_time_before_it(
        schedule in "(\\*|0|\\*/7|5,50) (\\*|3|9-17) (\\*|1|31) \\* (\\*|1-5)",
        start in 1_760_000_000..1_790_000_000_i64,
        share in 0.0..1.0,
    ) {
        let table = Timetable { schedule: schedule.parse().unwrap(), zone: chrono_tz::Europe::Paris };
        let due = table.next_after(Time::from_epoch(start)).unwrap();
        let room = (table.next_after(due).unwrap() - due - 61).max(0);
        prop_assert_eq!(table.due_for(due + (room as f64 * share) as i64), Some(due));
        prop_assert_eq!(table.due_for(due - 20), Some(due));
    }
}

fn next_times(table: &Timetable, after: Time, count: usize) -> Vec<Time> {
    let all = std::iter::successors(table.next_after(after), |&due| table.next_after(due));
    all.take(count).collect()
}

/// `tests/peers/calendar.sh` checks that the file is what `systemd-analyze calendar` says.
#[test]
fn calendar_schedules_agree_with_systemd() {
    let cases = include_str!("../../../../tests/cases/calendar.tsv");
    assert_eq!(cases.lines().count(), 1500);
    let mut wrong = Vec::new();
    for line in cases.lines() {
        let columns = Vec::from_iter(line.split('\t'));
        let [written, normalised, after, ref next @ ..] = columns[..] else { panic!("{line}") };
        let next = Vec::from_iter(next.iter().copied().map(time));
        for text in [written, normalised] {
            let found = match Timetable::parse(text, Tz::UTC, Dialect::Systemd) {
                Err(ScheduleError::NeverFires) => Vec::new(),
                table => next_times(&table.expect(line), time(after), 4),
            };
            wrong.extend((found != next).then(|| {
                format!("{line}\n  gave {:?}", Vec::from_iter(found.iter().map(Time::to_string)))
            }));
        }
    }
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
}

#[test]
fn each_dialect_reads_a_schedule_in_its_own_way() {
    use Dialect::*;
    // 1 March 2026 is a Sunday, and Berlin's clocks go forward on the 29th.
    for (dialect, schedule, after, next) in [
        (Debian, "0 9 */2 * 1", "03-01T12:00", "03-09T08:00"),
        (Kubernetes, "0 9 */2 * 1", "03-01T12:00", "03-02T08:00"),
        (Croniter, "0 9 */2 * 1", "03-02T12:00", "03-03T08:00"),
        (Supercronic, "0 9 */2 * 1", "03-02T12:00", "03-03T08:00"),
        (Busybox, "0 9 */2 * *", "03-02T12:00", "03-04T08:00"),
        (Debian, "0 9 1-31 * 3", "03-01T12:00", "03-02T08:00"),
        (Busybox, "0 9 1-31 * 3", "03-01T12:00", "03-04T08:00"),
        (Busybox, "0 22-2 * * *", "03-01T22:30", "03-01T23:00"),
        (Busybox, "5/10 * * * *", "03-01T12:06", "03-01T13:05"),
        (Kubernetes, "5/10 * * * *", "03-01T12:06", "03-01T12:15"),
        (Cronie, "30 2 * * *", "03-28T12:00", "03-29T01:00"),
        (Kubernetes, "30 2 * * *", "03-28T12:00", "03-30T00:30"),
        (Systemd, "02:30", "03-28T12:00", "03-30T00:30"),
        (Croniter, "5 9 * * * 0", "03-01T12:00", "03-02T08:05"),
        (Node, "0 5 9 * * *", "03-01T12:00", "03-02T08:05"),
        (Supercronic, "0 9 L * *", "03-01T12:00", "03-31T07:00"),
    ] {
        let table = Timetable::parse(schedule, Tz::Europe__Berlin, dialect).unwrap();
        let [after, next] = [after, next].map(|text| time(&format!("2026-{text}")));
        assert_eq!(table.next_after(after), Some(next), "{dialect:?} {schedule}");
    }
    for (dialect, refused) in [
        (Debian, "0 9 L * *"),
        (Cronie, "0 9 * * 1#2"),
        (Busybox, "0 0 9 * * *"),
        (Kubernetes, "0 9 * * 7"),
        (Systemd, "Fri..Mon"),
        (Systemd, "0 9 * * *"),
    ] {
        assert!(Timetable::parse(refused, Tz::UTC, dialect).is_err(), "{dialect:?} {refused}");
    }
}

#[test]
fn a_fuzzed_schedule_of_any_dialect_only_goes_forwards() {
    let samples = [
        "Mon..Fri 2027..2030/2-05~07/1 1,9:0/7:30 Asia/Tokyo",
        "22-2/3 */5 */2 1 fri-mon",
        "*-*-* 1:2",
        "1 2 * * *",
    ];
    crate::testing::fuzz(&samples, |text| {
        let parsed =
            [Dialect::Systemd, Dialect::Busybox].map(|d| Timetable::parse(text, Tz::UTC, d));
        for table in parsed.iter().flatten() {
            assert!(next_times(table, time("2026-05-04T09:30"), 3).is_sorted_by(|a, b| a < b));
            assert!(!table.to_string().is_empty());
        }
        parsed.iter().any(Result::is_ok)
    });
}
