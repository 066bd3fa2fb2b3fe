//! What a subject's changes of status add up to: spells, uptime and incidents. Pure.

use serde::Serialize;
use utoipa::ToSchema;

use crate::subject::{Status, SubjectId};
use crate::time::{HOUR, Seconds, Time};

mod change;

pub use self::change::{Change, HistoryClock, Unsaved};

/// The subject whose `unknown` spells are the times when no cycle ran.
pub fn watching() -> SubjectId {
    SubjectId::monitor("watching")
}

/// A stretch of time with one status.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct Spell {
    pub status: Status,
    pub from: Time,
    /// `None` while it lasts.
    pub until: Option<Time>,
    pub reason: Option<String>,
}

impl Spell {
    fn has_verdict(&self) -> bool {
        !matches!(self.status, Status::Paused | Status::Unknown)
    }
    fn overlap(&self, from: Time, until: Time) -> Option<(Time, Time)> {
        let (from, until) = (self.from.max(from), self.until.map_or(until, |end| end.min(until)));
        (from < until).then_some((from, until))
    }
}

/// One subject's changes, oldest first, as spells.
pub fn spells(changes: &[Change]) -> Vec<Spell> {
    let ends = changes.iter().skip(1).map(|next| Some(next.at)).chain([None]);
    let spell = |(change, until): (&Change, _)| Spell {
        status: change.status,
        from: change.at,
        until,
        reason: change.reason.clone(),
    };
    changes.iter().zip(ends).map(spell).collect()
}

/// What is kept of an hour's spells, once a subject has had too many to keep each.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, serde::Deserialize)]
pub struct Total {
    pub hour: Time,
    pub up: Seconds,
    pub down: Seconds,
    pub worst: Status,
}

/// What is stored about one subject, oldest first.
#[derive(Default)]
pub struct Past {
    pub totals: Vec<Total>,
    pub changes: Vec<Change>,
}

/// A subject's spells, read only for the times when it was being watched.
pub struct Timeline<'a> {
    pub spells: Vec<Spell>,
    /// For the time before them.
    earlier: Vec<Total>,
    /// The spells of [`watching`].
    pub watching: &'a [Spell],
}

/// A time of trouble, which goes on through checks that gave no verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Incident<'a> {
    /// The worst that it was, and what was seen then.
    pub status: Status,
    pub reason: Option<&'a str>,
    pub from: Time,
    /// `None` while it lasts.
    pub until: Option<Time>,
    /// For how much of that time no cycle ran.
    pub unwatched: Seconds,
}

impl<'a> Timeline<'a> {
    pub fn new(past: Past, watching: &'a [Spell]) -> Self {
        Self { spells: spells(&past.changes), earlier: past.totals, watching }
    }

    /// What each of the spells that have ended adds to each hour, from `since` on.
    pub fn totals(&self, since: Time) -> Vec<Total> {
        let mut totals = Vec::new();
        for spell in self.spells.iter().filter(|spell| spell.has_verdict()) {
            let Some((from, until)) = spell.until.and_then(|end| spell.overlap(since, end)) else {
                continue;
            };
            for hour in (from.epoch() / HOUR..=(until.epoch() - 1) / HOUR)
                .map(|n| Time::from_epoch(n * HOUR))
            {
                let time = self.watched(spell, hour.max(since), hour + HOUR);
                let (up, down) = match spell.status {
                    Status::Healthy => (time, 0),
                    Status::Unverifiable => (0, 0),
                    _ => (0, time),
                };
                totals.extend((time > 0).then_some(Total { hour, up, down, worst: spell.status }));
            }
        }
        totals
    }

    /// Those whose hour is mostly within a period.
    fn totals_within(&self, from: Time, until: Time) -> impl Iterator<Item = &Total> {
        self.earlier.iter().filter(move |total| (from..until).contains(&(total.hour + HOUR / 2)))
    }

    /// Those that begin or go on within a period.
    fn spells_within(&self, from: Time, until: Time) -> &[Spell] {
        let later = &self.spells
            [self.spells.partition_point(|spell| spell.until.is_some_and(|end| end < from))..];
        &later[..later.partition_point(|spell| spell.from <= until)]
    }
    /// Oldest first.
    pub fn incidents(&self) -> Vec<Incident<'_>> {
        let is_bad = |spell: &&Spell| spell.status >= Status::Degraded;
        let ends_trouble = |spell: &Spell| !is_bad(&spell) && spell.status != Status::Unknown;
        let incidents = self.spells.split(ends_trouble).filter_map(|stretch| {
            let bad = || stretch.iter().filter(is_bad);
            let (first, last) = (bad().next()?, bad().next_back()?);
            let worst = bad().rev().max_by_key(|spell| spell.status)?;
            // With no verdict since, it is not known to be over.
            let until = stretch.last()?.until.and(last.until);
            Some(Incident {
                status: worst.status,
                reason: worst.reason.as_deref(),
                from: first.from,
                until,
                unwatched: self.unwatched(first.from, until.unwrap_or(Time::LATEST)),
            })
        });
        incidents.collect()
    }

    /// When the present incident began or, with none, the present spell.
    pub fn trouble_began(&self) -> Option<Time> {
        let present = self.spells.last()?;
        match present.status >= Status::Degraded {
            true => self.incidents().last().map(|incident| incident.from),
            false => Some(present.from),
        }
    }

    /// The spells, with each time when no cycle ran as a spell of its own.
    pub fn with_gaps(&self) -> Vec<Spell> {
        let mut all = Vec::new();
        for spell in &self.spells {
            let mut rest = spell.clone();
            for (from, until) in self.gaps(spell.from, spell.until.unwrap_or(Time::LATEST)) {
                let reason = Some("The monitor was not running.".into());
                all.push(Spell { until: Some(from), ..rest.clone() });
                all.push(Spell { status: Status::Unknown, from, until: Some(until), reason });
                rest.from = until;
            }
            if rest.from == spell.from || rest.until != Some(rest.from) {
                all.push(rest);
            }
        }
        all
    }
    /// The worst status in a period, if there was a verdict in it.
    pub fn worst(&self, from: Time, until: Time) -> Option<Status> {
        let began = |spell: &&Spell| (from..=until).contains(&spell.from);
        let spells = self.spells_within(from, until).iter().filter(|spell| spell.has_verdict());
        let seen = spells.filter(|spell| began(spell) || self.watched(spell, from, until) > 0);
        seen.map(|spell| spell.status)
            .chain(self.totals_within(from, until).map(|total| total.worst))
            .max()
    }

    /// The share of time that it was healthy, out of the time that it was known to be or not.
    pub fn uptime(&self, from: Time, until: Time) -> Option<f64> {
        let time = |wanted: fn(Status) -> bool| -> Seconds {
            self.spells
                .iter()
                .filter(|spell| wanted(spell.status))
                .map(|spell| self.watched(spell, from, until))
                .sum()
        };
        let earlier = || self.totals_within(from, until);
        let up = time(|status| status == Status::Healthy)
            + earlier().map(|total| total.up).sum::<Seconds>();
        let down = time(|status| status >= Status::Degraded)
            + earlier().map(|total| total.down).sum::<Seconds>();
        (up + down > 0).then(|| up as f64 / (up + down) as f64)
    }

    fn watched(&self, spell: &Spell, from: Time, until: Time) -> Seconds {
        let Some((from, until)) = spell.overlap(from, until) else { return 0 };
        (until - from - self.unwatched(from, until)).max(0)
    }

    fn unwatched(&self, from: Time, until: Time) -> Seconds {
        self.gaps(from, until).map(|(from, until)| until - from).sum()
    }

    fn gaps(&self, from: Time, until: Time) -> impl Iterator<Item = (Time, Time)> {
        let first = self.watching.partition_point(|gap| gap.until.is_some_and(|end| end <= from));
        let within = self.watching[first..].iter().take_while(move |gap| gap.from < until);
        let gaps = within.filter(|gap| gap.status == Status::Unknown);
        gaps.filter_map(move |gap| gap.overlap(from, until))
    }
}

/// Rounded down, so that an outage never reads as 100%.
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 1e4).floor() / 100.0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn of(changes: &[(i64, Status)]) -> Vec<Spell> {
        let change = |&(at, status)| Change {
            subject: watching(),
            at: Time::from_epoch(at),
            status,
            reason: None,
        };
        spells(&changes.iter().map(change).collect::<Vec<_>>())
    }

    #[test]
    fn time_without_a_verdict_or_a_monitor_counts_neither_way() {
        use Status::{Broken, Healthy, Unknown};
        let watching = of(&[(100, Unknown), (500, Healthy)]);
        let timeline = Timeline {
            spells: of(&[(0, Healthy), (700, Broken), (800, Unknown)]),
            earlier: Vec::new(),
            watching: &watching,
        };
        let at = Time::from_epoch;
        assert_eq!(timeline.uptime(at(0), at(1000)), Some(0.75));
        assert_eq!(
            [200, 550, 650, 850].map(|from| timeline.worst(at(from), at(from + 100))),
            [None, Some(Healthy), Some(Broken), None]
        );
    }

    proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn turning_spells_into_totals_changes_no_uptime(
        steps in prop::collection::vec((1..9000_i64, prop::sample::select(&Status::ALL[..])), 2..60),
        gap in (0..100_000_i64, 1..50_000_i64),
        kept in any::<prop::sample::Index>(),
    ) {
        let mut at = 0;
        let changes = Vec::from_iter(steps.iter().map(|&(step, status)| { at += step; (at, status) }));
        let watching = &of(&[(gap.0, Status::Unknown), (gap.0 + gap.1, Status::Healthy)]);
        let timeline = |changes, earlier| Timeline { spells: of(changes), earlier, watching };
        let (kept, start, end) = (kept.index(changes.len()), Time::default(), Time::from_epoch(at + HOUR));
        let totals = timeline(&changes[..=kept], Vec::new()).totals(start);
        prop_assert_eq!(timeline(&changes[kept..], totals).uptime(start, end), timeline(&changes, Vec::new()).uptime(start, end));
    }
    }
}
