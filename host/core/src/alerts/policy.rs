//! Whether a subject's verdict calls for a message. Pure: state, verdict and `now` in.

use std::collections::BTreeSet;

use super::reason::Reason;
use super::silence::Window;
use super::state::{AlertState, Incident};
use crate::subject::Status;
use crate::time::{DAY, HOUR, Seconds, Time};

/// The cause of an expiry warning, which has a schedule of its own for reminders.
pub const EXPIRY: &str = "expiry";
/// The cause of a routine that has disappeared from its scheduler.
pub const DROPPED: &str = "dropped";

/// The cause that a routine's failed run has.
pub const FAILED_RUN: &str = "failed";
const EXPIRY_REMINDER_DAYS: [i64; 4] = [14, 7, 3, 1];

#[derive(Clone, Debug)]
pub struct Policy {
    pub silence: Seconds,
    pub unknown_after: Seconds,
    pub failures_before_alert: u32,
    pub successes_before_restore: u32,
    pub max_reminders: Option<u32>,
    pub maintenance: Vec<Window>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            silence: 24 * HOUR,
            unknown_after: 2 * HOUR,
            failures_before_alert: 1,
            successes_before_restore: 1,
            max_reminders: None,
            maintenance: Vec::new(),
        }
    }
}

/// What a cycle concluded about a subject.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Healthy,
    Problem(Problem),
    /// It could not be checked. `silent` where nobody ever expected it to be.
    Unknown {
        silent: bool,
    },
    /// It is no longer watched, because it was "paused", "removed" or "forgotten".
    Closed(&'static str),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub status: Status,
    pub causes: BTreeSet<String>,
    /// Those of the causes that clear by themselves, such as a rate limit.
    pub passing: BTreeSet<String>,
    /// Causes that were also seen, and alone would give a milder status.
    pub lesser: BTreeSet<String>,
    /// The check was cut short, so it says nothing about causes that it did not reach.
    pub partial: bool,
    pub expires_at: Option<Time>,
    /// Worth one alert and no reminders.
    pub once: bool,
}

impl Problem {
    pub fn new(status: Status) -> Self {
        let (causes, passing, lesser) = Default::default();
        Self { status, causes, passing, lesser, partial: false, expires_at: None, once: false }
    }

    /// Whether all that is new in this may clear by itself.
    fn may_pass(&self, open: Option<&Incident>) -> bool {
        let mut new = self
            .causes
            .iter()
            .filter(|cause| open.is_none_or(|open| !open.causes.contains(*cause)))
            .peekable();
        new.peek().is_some() && new.all(|cause| self.passing.contains(cause))
    }

    /// Whether this shows nothing but that a worse incident could not be looked at.
    fn only_hides(&self, open: &Incident) -> bool {
        let known = |cause: &String| {
            cause == EXPIRY || self.passing.contains(cause) || open.lesser.contains(cause)
        };
        self.partial && self.status < open.status && self.causes.iter().all(known)
    }
}

/// The circumstances of a decision.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) now: Time,
    /// An earlier message about the subject has not been delivered.
    pub(super) waiting: bool,
    /// Some destination would take a message about this verdict.
    pub(super) can_send: bool,
    /// A silence or a maintenance window holds back all but good news until then.
    pub(super) quiet_until: Option<Time>,
    /// When a silence that someone asked for ran out.
    pub(super) silence_ended: Option<Time>,
    /// As in the [observation](super::Observation).
    pub(super) failed_runs: u32,
    pub(super) good_runs: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    First,
    Unchecked,
    Reminder,
    StillUnchecked,
    /// Runs failed and a later one worked, all since it was last judged.
    FailedMeanwhile,
    Restored,
    Closed(&'static str),
}

impl Event {
    pub(super) fn is_ending(self) -> bool {
        self == Self::FailedMeanwhile || self.closes_incident()
    }

    fn closes_incident(self) -> bool {
        matches!(self, Self::Restored | Self::Closed(_))
    }
}

/// A message that is called for, and the incident that it belongs to.
#[derive(Debug)]
pub(super) struct Decision {
    pub(super) event: Event,
    pub(super) incident: Incident,
}

type Ruling = (Option<Decision>, Reason);

impl Policy {
    /// Moves a subject's state on by one verdict. The reason is left in the state.
    pub(super) fn decide(
        &self,
        state: &mut AlertState,
        verdict: &Verdict,
        moment: Moment,
    ) -> Option<Decision> {
        state.forget_old_starts(moment.now);
        if let Some(open) = &mut state.incident {
            open.failed_runs = open.failed_runs.saturating_add(moment.failed_runs);
        }
        let before = moment.quiet_until.map(|until| (until, state.clone()));
        let (decision, reason) = match verdict {
            Verdict::Healthy => self.on_healthy(state, moment),
            Verdict::Problem(problem) => self.on_problem(state, problem, moment),
            Verdict::Unknown { silent: true } => (None, Reason::NoProbe),
            Verdict::Unknown { silent: false } => self.on_unknown(state, moment),
            Verdict::Closed(how) => (close(state, Event::Closed(how)), Reason::NotWatched),
        };
        state.reason = reason;
        match (before, decision) {
            // The state stays as it was, so whatever is still wrong is told when the quiet ends.
            (Some((until, before)), Some(decision)) if !decision.event.closes_incident() => {
                *state = AlertState { successes: 0, reason: Reason::Silenced { until }, ..before };
                None
            }
            (_, decision) => decision,
        }
    }

    fn on_healthy(&self, state: &mut AlertState, moment: Moment) -> Ruling {
        (state.failures, state.unknown_since) = (0, None);
        if !state.has_incident() {
            return match moment.failed_runs >= self.failures_before_alert {
                true => failed_meanwhile(state, moment),
                false => (None, Reason::NothingWrong),
            };
        }
        if let Some(open) = &mut state.incident
            && let Some(flapping) = &mut open.flapping
            && let Some(settling) = flapping.note_healthy(moment)
        {
            state.blackout = None;
            let has_news = flapping.has_news;
            let due = has_news.then_some(open.quiet_since(moment.now) + self.silence);
            return match self.remind(open, due, Event::Reminder, moment) {
                (None, _) => (None, settling),
                reminder => reminder,
            };
        }
        state.successes += 1;
        let (seen, needed) = (state.successes, self.successes_before_restore);
        match seen < needed {
            true => (None, Reason::AwaitingSuccesses { seen, needed }),
            false => (close(state, Event::Restored), Reason::Recovered),
        }
    }

    fn on_problem(&self, state: &mut AlertState, problem: &Problem, moment: Moment) -> Ruling {
        (state.successes, state.unknown_since) = (0, None);
        let news = match &mut state.incident {
            None => Reason::NewStatus,
            Some(open) if problem.only_hides(open) => {
                let due = Some(open.quiet_since(moment.now) + self.silence);
                return match self.remind(open, due, Event::Reminder, moment) {
                    (None, Reason::Silent { .. }) => (None, Reason::Inconclusive),
                    outcome => outcome,
                };
            }
            Some(open) if problem.status > open.status => Reason::NewStatus,
            Some(open) if problem.status < open.status && open.flapping.is_none() => {
                Reason::NewStatus
            }
            Some(open) if !open.causes.is_empty() && !problem.causes.is_subset(&open.causes) => {
                Reason::NewCause
            }
            Some(open) if open.printed_only && moment.can_send => Reason::NowDeliverable,
            Some(open) => {
                *open = self.updated(open.clone(), problem, moment.now);
                (state.failures, state.blackout) = (0, None);
                if let Some(flapping) = &mut open.flapping {
                    flapping.note_failing();
                }
                let due = self.next_reminder(open, problem, moment.now);
                let outcome = self.remind(open, due, Event::Reminder, moment);
                if outcome.0.is_some() {
                    open.note_told(problem, moment.now);
                }
                return outcome;
            }
        };

        state.failures += 1;
        let (seen, needed) = (state.failures, self.failures_before_alert);
        if seen < needed && news != Reason::NowDeliverable {
            return (None, Reason::AwaitingFailures { seen, needed });
        }
        if seen < 2 && problem.may_pass(state.incident.as_ref()) {
            return (None, Reason::AwaitingConfirmation);
        }
        let before = state.incident.take();
        let mut incident = self.successor(before.as_ref(), problem, moment);
        incident.note_told(problem, moment.now);
        let mut reason = news;
        if before.is_none()
            && let Some(flapping) = state.count_incident(moment.now)
        {
            (incident.flapping, reason) = (Some(flapping), Reason::KeepsFailing);
        }
        (state.failures, state.blackout, state.incident) = (0, None, Some(incident.clone()));
        (Some(Decision { event: Event::First, incident }), reason)
    }

    /// The incident that a first alert about `problem` begins, in place of any `before` it.
    fn successor(&self, before: Option<&Incident>, problem: &Problem, moment: Moment) -> Incident {
        // What was alerted stays alerted, under the same status or while it keeps failing.
        let alerted =
            before.filter(|open| open.status == problem.status || open.flapping.is_some());
        let Incident { status, causes, passing, lesser, expiry_told_at, mut flapping, .. } =
            self.updated(alerted.cloned().unwrap_or_default(), problem, moment.now);
        if let Some(flapping) = &mut flapping {
            flapping.note_failing();
            flapping.has_news = false;
        }
        let failed_runs = before.map_or(moment.failed_runs, |before| before.failed_runs);
        Incident {
            causes,
            passing,
            lesser,
            expiry_told_at,
            flapping,
            failed_runs,
            ..open(status.max(problem.status), moment)
        }
    }

    fn on_unknown(&self, state: &mut AlertState, moment: Moment) -> Ruling {
        let since = state.unknown_since.map_or(moment.now, |since| since.min(moment.now));
        state.unknown_since = Some(since);
        match &mut state.blackout {
            Some(open) if !(open.printed_only && moment.can_send) => {
                let due = Some(open.quiet_since(moment.now) + self.silence);
                self.remind(open, due, Event::StillUnchecked, moment)
            }
            _ if moment.now < since + self.unknown_after => {
                (None, Reason::AwaitingVerdict { until: since + self.unknown_after })
            }
            _ => {
                let incident = Incident { opened_at: since, ..open(Status::Unknown, moment) };
                state.blackout = Some(incident.clone());
                (Some(Decision { event: Event::Unchecked, incident }), Reason::UncheckedTooLong)
            }
        }
    }

    /// Brings an incident's causes up to date.
    fn updated(&self, mut open: Incident, problem: &Problem, now: Time) -> Incident {
        // A check that was cut short cannot show that a cause has gone. And a fault that comes
        // and goes is not news again until the silence is over.
        let recent = now < open.last_message_at + self.silence;
        let keeps_all = problem.partial || open.flapping.is_some();
        open.causes.retain(|cause| keeps_all || (recent && open.passing.contains(cause)));
        open.causes.extend(problem.causes.iter().cloned());
        open.passing.extend(problem.passing.iter().cloned());
        open.passing.retain(|cause| open.causes.contains(cause));
        open.lesser.clone_from(&problem.lesser);
        open
    }

    fn next_reminder(&self, open: &mut Incident, problem: &Problem, now: Time) -> Option<Time> {
        let expiry = problem.expires_at.filter(|_| problem.causes.contains(EXPIRY));
        let milestones =
            expiry.into_iter().flat_map(|at| EXPIRY_REMINDER_DAYS.map(|days| at - days * DAY));
        let only_expiry = expiry.is_some() && problem.causes.len() == 1;
        let usual = (!only_expiry && !problem.once).then_some(open.quiet_since(now) + self.silence);
        let told = open.expiry_told_at.unwrap_or(open.last_message_at).min(now);
        milestones.filter(|&milestone| milestone > told).chain(usual).min()
    }

    fn remind(
        &self,
        open: &mut Incident,
        due: Option<Time>,
        event: Event,
        moment: Moment,
    ) -> Ruling {
        let allowed = self.max_reminders.is_none_or(|most| open.reminders < most);
        let woken = moment.silence_ended.filter(|&ended| ended > open.last_message_at);
        match woken.or(due.filter(|_| allowed)) {
            _ if moment.waiting && moment.can_send => (None, Reason::AwaitingDelivery),
            None => (None, Reason::NoMoreReminders),
            Some(until) if moment.now < until => (None, Reason::Silent { until }),
            Some(_) => {
                open.reminders += 1;
                open.last_message_at = moment.now;
                if let Some(flapping) = &mut open.flapping {
                    flapping.has_news = false;
                }
                (Some(Decision { event, incident: open.clone() }), Reason::ReminderDue)
            }
        }
    }
}

/// An incident that is over by the time it is told, unless it is one too many.
fn failed_meanwhile(state: &mut AlertState, moment: Moment) -> Ruling {
    let (causes, failed_runs) = ([FAILED_RUN.into()].into(), moment.failed_runs);
    let mut incident = Incident { causes, failed_runs, ..open(Status::Degraded, moment) };
    let Some(mut flapping) = state.count_incident(moment.now) else {
        return (
            Some(Decision { event: Event::FailedMeanwhile, incident }),
            Reason::FailedMeanwhile,
        );
    };
    flapping.note_healthy(Moment { failed_runs: 0, ..moment });
    incident.flapping = Some(flapping);
    state.incident = Some(incident.clone());
    (Some(Decision { event: Event::First, incident }), Reason::KeepsFailing)
}

fn open(status: Status, moment: Moment) -> Incident {
    let Moment { now, can_send, .. } = moment;
    Incident {
        status,
        opened_at: now,
        last_message_at: now,
        printed_only: !can_send,
        ..Incident::default()
    }
}

fn close(state: &mut AlertState, event: Event) -> Option<Decision> {
    let AlertState { incident, blackout, restored_sent_at, incident_starts, .. } =
        std::mem::take(state);
    (state.restored_sent_at, state.incident_starts) = (restored_sent_at, incident_starts);
    // The one that people were sent is the one that they wait to hear the end of.
    let incident = incident.into_iter().chain(blackout).min_by_key(|open| open.printed_only)?;
    Some(Decision { event, incident })
}
