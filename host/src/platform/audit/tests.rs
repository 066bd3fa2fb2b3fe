//! Retention on a virtual clock, over real files.

use probehost_core::time::{DAY, HOUR};

use super::report::{BEGAN, CHECKED, ESCALATED, RECOVERED, RESOLVED, Tally};
use super::*;

/// Monday 4 May 2026.
fn day(number: i64) -> Time {
    Time::from_epoch(1_777_852_800 + number * DAY + HOUR)
}

fn read(audit: &Audit, log: Log) -> Vec<Record> {
    let mut all = Vec::new();
    let damaged = audit.read(
        &[log],
        Time::default()..=Time::LATEST,
        |_| true,
        |record| {
            all.push(record);
            Ok(())
        },
    );
    assert_eq!(damaged.unwrap(), [""; 0]);
    all
}

#[test]
fn eight_years_of_rotation_keep_and_delete_what_the_table_says() {
    let vault = tempfile::tempdir().unwrap();
    let audit = Audit::new(vault.path());
    // The days kept plain, and in all, for a record of Sunday 10 May 2026. Counted on a calendar.
    let table = [
        (Log::Actions, 90, Some(90 + 365)),
        (Log::System, 60, Some(60 + 184)),
        (Log::Errors, 180, Some(180 + 731)),
        (Log::Security, 365, Some(365 + 2557)),
        (Log::Financial, 2557, None),
    ];
    const LAST: i64 = 8 * 366;
    let written = |number: &i64| *number == 6 || number % 45 == 0;
    for number in 0..=LAST + 5 {
        let age = number - 6;
        for (log, ..) in table.into_iter().filter(|_| written(&number)) {
            audit.write(&Record::new(log, "test", "", day(number))).unwrap();
        }
        let is_turning_point = table
            .iter()
            .flat_map(|&(_, plain, kept)| kept.into_iter().chain([plain]))
            .any(|limit| (limit..=limit + 1).contains(&age));
        if !(is_turning_point || written(&number) || number > LAST) {
            continue;
        }
        audit.tidy(day(number), Haste::OnTime).unwrap();
        for (log, plain, kept) in table.into_iter().filter(|_| age >= 0) {
            let there = |file| audit.folder(log).join(file).exists();
            assert_eq!(there("2026-05-10.json"), age <= plain, "{log:?} at {age}");
            assert_eq!(
                there("archives/2026-W19.json.gz"),
                age > plain && kept.is_none_or(|kept| age <= kept),
                "{log:?} at {age}"
            );
        }
    }
    for (log, _, kept) in table {
        let left: Vec<_> =
            read(&audit, log).iter().map(|record| (record.timestamp - day(0)) / DAY).collect();
        let sunday = |number: i64| number / 7 * 7 + 6;
        let wanted = (0..=LAST + 5)
            .filter(written)
            .filter(|&number| kept.is_none_or(|kept| LAST + 5 - sunday(number) <= kept));
        assert_eq!(left, wanted.collect::<Vec<_>>(), "{log:?}");
    }
}

#[test]
fn an_interrupted_archive_loses_and_repeats_no_record() {
    let vault = tempfile::tempdir().unwrap();
    let (audit, log) = (Audit::new(vault.path()), Log::System);
    let add =
        |number| audit.write(&Record::new(log, "test", "the same words", day(number))).unwrap();
    [0, 0, 1].into_iter().for_each(add);
    let (monday, archives) =
        (audit.folder(log).join("2026-05-04.json"), audit.folder(log).join("archives"));
    let (before, content) = (read(&audit, log), fs::read(&monday).unwrap());

    // It stopped once while writing the archive, and once while deleting the days.
    fs::create_dir(&archives).unwrap();
    fs::write(archives.join(".half.tmp"), "\x1f").unwrap();
    audit.tidy(day(100), Haste::OnTime).unwrap();
    fs::write(&monday, content).unwrap();
    assert_eq!(read(&audit, log), before);

    add(2);
    audit.tidy(day(100), Haste::OnTime).unwrap();
    assert_eq!(
        (read(&audit, log).len(), monday.exists(), fs::read_dir(&archives).unwrap().count()),
        (4, false, 1)
    );

    add(3);
    fs::write(archives.join("2026-W19.json.gz"), "not gzip").unwrap();
    assert!(audit.tidy(day(100), Haste::OnTime).is_err());
    assert!(audit.folder(log).join("2026-05-07.json").exists());
}

#[test]
fn downtime_that_overlaps_is_counted_once() {
    let mut tally = Tally::default();
    for (second, action, subject) in [
        (0, CHECKED, ""),
        (100, BEGAN, "process:a"),
        (110, BEGAN, "process:b"),
        (120, RECOVERED, "process:a"),
        (150, ESCALATED, "process:b"),
        (200, RESOLVED, "process:b"),
        (300, BEGAN, "error:x"),
        (1000, CHECKED, ""),
    ] {
        tally.add(
            Record::new(Log::Errors, action, "", day(0) + second).about(&subject.to_owned().into()),
        );
    }
    let report = tally.finish();
    assert_eq!(
        (report.uptime, report.recovery_rate, report.mean_seconds_to_recover),
        (Some(0.9), Some(0.5), Some(55))
    );
}
