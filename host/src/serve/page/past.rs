//! What the page shows of the history. Only one subject's changes are in memory at a time.

use std::cmp::Reverse;
use std::collections::HashMap;

use probehost_core::history::{self, Timeline};
use probehost_core::state::State;
use probehost_core::subject::{Status, SubjectId};
use probehost_core::time::{DAY, Seconds, Time};

use crate::store::Archive;

pub(super) const DAYS: i64 = 30;
/// The latest so many are listed, and the rest are counted.
const MOST_INCIDENTS: usize = 1000;

#[derive(Default)]
pub(super) struct Overview<'a> {
    pub(super) subjects: HashMap<SubjectId, Month>,
    /// Newest first.
    pub(super) incidents: Vec<Listed<'a>>,
    pub(super) incident_count: usize,
}

pub(super) struct Month {
    /// The worst status of each day.
    pub(super) days: Vec<Option<Status>>,
    pub(super) uptime: Option<f64>,
    pub(super) trouble_began: Option<Time>,
}

pub(super) struct Listed<'a> {
    pub(super) name: &'a str,
    pub(super) status: Status,
    pub(super) reason: Option<String>,
    pub(super) from: Time,
    pub(super) until: Option<Time>,
    pub(super) unwatched: Seconds,
}

impl<'a> Overview<'a> {
    pub(super) fn of(state: &'a State, archive: &dyn Archive, until: Time) -> Self {
        let (mut overview, since) = (Self::default(), until - DAYS * DAY);
        let watching =
            history::spells(&archive.past(&history::watching(), Time::default()).changes);
        for subject in state.subjects() {
            let timeline = Timeline::new(archive.past(&subject.id, since), &watching);
            let days =
                (0..DAYS).map(|day| since + day * DAY).map(|from| timeline.worst(from, from + DAY));
            let month = Month {
                days: days.collect(),
                uptime: timeline.uptime(since, until),
                trouble_began: timeline.trouble_began(),
            };
            overview.subjects.insert(subject.id, month);

            let oldest_listed = overview.incidents.get(MOST_INCIDENTS - 1).map(|last| last.from);
            let incidents = timeline.incidents();
            overview.incident_count += incidents.len();
            let newer =
                incidents.into_iter().rev().take_while(|each| Some(each.from) > oldest_listed);
            overview.incidents.extend(newer.take(MOST_INCIDENTS).map(|each| Listed {
                name: subject.name,
                status: each.status,
                reason: each.reason.map(Into::into),
                from: each.from,
                until: each.until,
                unwatched: each.unwatched,
            }));
            overview.incidents.sort_by_key(|incident| Reverse(incident.from));
            overview.incidents.truncate(MOST_INCIDENTS);
        }
        overview
    }
}
