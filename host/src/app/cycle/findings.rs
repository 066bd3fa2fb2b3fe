//! Brings each kind of subject into the state, and into the one form that alerting takes. Pure.

use std::sync::Arc;

use probehost_core::alerts::{Gravity, Notice, Observation, Verdict};
use probehost_core::check::{Checked, Checks};
use probehost_core::history::Change;
use probehost_core::integrations::{IntegrationHealth, Observed, assess_users, judge, name_users};
use probehost_core::routines::Judged;
use probehost_core::state::State;
use probehost_core::subject::{Kind, Section, Status, SubjectId};
use probehost_core::time::{Seconds, Time};
use probehost_core::{history, words};

use crate::app::settings::Settings;
use crate::platform::input::InputError;
use crate::watch::routines::{Survey, Watchlist};

/// What judging hands to the later stages.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) observations: Vec<Observation>,
    pub(super) changes: Vec<Change>,
    pub(super) notices: Vec<Notice>,
    pub(super) warnings: Vec<String>,
    /// These three are as in the [report](super::CycleReport).
    pub(super) watchlist: Option<Arc<Watchlist>>,
    pub(super) needs_survey: bool,
    pub(super) healthy: Vec<String>,
}

impl Findings {
    pub(super) fn begin_whole_cycle(
        &mut self,
        state: &mut State,
        interval: Seconds,
        announces_gap: bool,
        now: Time,
    ) {
        let gap = state.meta.clock.untold_gap.take().filter(|_| announces_gap);
        if let Some((from, until)) = gap {
            let text = format!(
                "The monitor was not watching for {}, from {}. Anything that failed and recovered \
                 in that time may have been missed.",
                words::span(until - from),
                from.readable()
            );
            let subject = history::watching();
            self.notices.push(Notice { subject, text, gravity: Gravity::News, causes: 1 });
        }
        state.meta.failures.clear();
        state.meta.backlog = None;
        (state.meta.last_run_at, state.meta.next_run_at) = (Some(now), Some(now + interval));
    }

    /// With `listed`, those that it lacks are removed. One with no result stays as it is.
    pub(super) fn integrations(
        &mut self,
        listed: Option<Result<Vec<IntegrationHealth>, InputError>>,
        observed: Vec<Observed>,
        state: &mut State,
        settings: &Settings,
        now: Time,
    ) {
        match listed {
            Some(Err(error)) => return self.no_integrations(&error, state, now),
            Some(Ok(listed)) => {
                let mut known = std::mem::take(&mut state.integrations);
                let entry =
                    |new: IntegrationHealth| (new.id.clone(), known.remove(&new.id).unwrap_or(new));
                state.integrations = listed.into_iter().map(entry).collect();
                known.values().for_each(|gone| {
                    self.removed(SubjectId::integration(&gone.id), &gone.name, now)
                });
            }
            None => {}
        }
        for observed in observed {
            let Some(health) = state.integrations.get_mut(&observed.id) else { continue };
            // Another process began a check after this one's, and was done first.
            if health.last_checked.is_some_and(|checked| observed.at < checked && checked <= now) {
                continue;
            }
            let (before, began) = (std::mem::take(health), observed.at);
            let verdict;
            (*health, verdict) =
                judge(observed, Some(&before), settings.integrations.expiry_warning, now);
            health.last_checked = health.last_checked.and(Some(began));
            assess_users(health);

            let (subject, reason) =
                (SubjectId::integration(&health.id), health.degradation_summary.clone());
            self.observations.push(Observation {
                what: reason.clone().unwrap_or_default(),
                remedy: health.remedy().map(Into::into),
                ..Observation::new(subject.clone(), &health.name, verdict)
            });
            self.healthy.extend((health.status == Status::Healthy).then(|| health.id.clone()));
            let is_first_result = before.last_checked.is_none() && before.status == Status::Unknown;
            if is_first_result || before.status != health.status {
                self.changes.push(Change { subject, at: now, status: health.status, reason });
            }
        }
    }

    /// For once the routines have been judged too.
    pub(super) fn name_affected_routines(&mut self, state: &State) {
        for observation in
            self.observations.iter_mut().filter(|each| each.subject.is(Kind::Integration))
        {
            if let Some(health) = state.integrations.get(observation.subject.local()) {
                name_users(observation, health, &state.routines);
            }
        }
    }

    /// With no observations, their open incidents stay as they are. The notice stands for them all.
    fn no_integrations(&mut self, error: &InputError, state: &mut State, now: Time) {
        let summary = "The list of integrations could not be read";
        for health in
            state.integrations.values_mut().filter(|health| health.status != Status::Paused)
        {
            health.degradation_summary = Some(format!("{summary}."));
            let (subject, reason) =
                (SubjectId::integration(&health.id), &health.degradation_summary);
            self.lost_sight_of(subject, &mut health.status, reason, now);
            health.layers.clear();
        }
        let text = format!("{summary}, so none is being checked. {error}.");
        self.failed(Notice::new(Gravity::UnreadList, "integrations", text), state);
    }

    fn lost_sight_of(
        &mut self,
        subject: SubjectId,
        status: &mut Status,
        reason: &Option<String>,
        at: Time,
    ) {
        if std::mem::replace(status, Status::Unknown) != Status::Unknown {
            self.changes.push(Change { subject, at, status: *status, reason: reason.clone() });
        }
    }

    pub(super) fn routines(&mut self, survey: Survey, state: &mut State, now: Time) {
        for (old, new) in survey.renamed {
            state.alerts.rename(&SubjectId::routine(&old), &SubjectId::routine(&new));
            state.unsaved.moves.push((old, Some(new)));
        }

        for Judged { known, routine, observation, changes, runs, .. } in survey.routines {
            let id = known.health.short_id.clone();
            if routine.is_some_and(|routine| routine.is_monitor()) {
                state.meta.own_routine.get_or_insert_with(|| id.clone());
            }
            self.changes.extend(changes);
            self.observations.extend(observation);
            state.unsaved.runs.extend(runs.into_iter().map(|run| (id.clone(), run)));
            state.routines.insert(id, known);
        }
        for gone in survey.retired {
            self.removed(SubjectId::routine(&gone.health.short_id), &gone.health.name, now);
            state.unsaved.moves.push((gone.health.short_id, None));
        }
        self.notices.extend(survey.healing);
        self.warnings.extend(survey.warnings);
    }

    /// Replaces the checks of one section. Unless the list is `whole`, those that it lacks are unknown.
    pub(super) fn checks(
        &mut self,
        found: Vec<Checked>,
        whole: bool,
        section: Section,
        state: &mut State,
        now: Time,
    ) {
        let known = &mut state.checks;
        let mut before: Checks = known.extract_if(.., |id, _| id.is_in(section)).collect();
        for Checked { subject, check, verdict, headline, is_over } in found {
            if before.remove(&subject).is_none_or(|before| before.status != check.status) {
                let reason = check.reason.clone().filter(|_| check.status != Status::Healthy);
                self.changes.push(Change {
                    subject: subject.clone(),
                    at: now,
                    status: check.status,
                    reason,
                });
            }
            let what = check.reason.clone().unwrap_or_default();
            self.observations.extend(verdict.map(|verdict| Observation {
                what,
                headline,
                remedy: check.remedy.clone(),
                ..Observation::new(subject.clone(), &check.name, verdict)
            }));
            known.extend((!is_over).then_some((subject, check)));
        }
        for (subject, mut check) in before {
            if whole {
                self.removed(subject, &check.name, now);
            } else {
                (check.reason, check.remedy) = (Some("Its entry could not be read.".into()), None);
                self.lost_sight_of(subject.clone(), &mut check.status, &check.reason, now);
                known.insert(subject, check);
            }
        }
    }

    /// The outage's own message stands for all that could not be reached because of it.
    pub(super) fn excuse_unreachable(&mut self) {
        self.observations
            .retain(|observation| !matches!(observation.verdict, Verdict::Unknown { .. }));
    }

    fn removed(&mut self, subject: SubjectId, name: &str, now: Time) {
        self.changes.push(Change::removal(subject.clone(), now));
        self.observations.push(Observation::new(subject, name, Verdict::Closed("removed")));
    }

    /// A part of the cycle that failed is reported every time, and gets a notice.
    pub(super) fn failed(&mut self, notice: Notice, state: &mut State) {
        state.meta.failures.push(notice.text.clone());
        self.notices.push(notice);
    }
}
