//! Brings each kind of subject into the state, and into the one form that alerting takes. Pure.

use probehost_core::alerts::{Gravity, Notice, Observation, Verdict};
use probehost_core::check::{Checked, Checks};
use probehost_core::history::Change;
use probehost_core::integrations::{Observed, add_impact, judge};
use probehost_core::routines::Judged;
use probehost_core::state::{Meta, State};
use probehost_core::subject::{Section, Status, SubjectId};
use probehost_core::time::{MINUTE, Time};
use probehost_core::{history, words};

use crate::app::settings::Settings;
use crate::platform::input::InputError;
use crate::watch::routines::Survey;

/// What judging hands to the later stages.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) observations: Vec<Observation>,
    pub(super) changes: Vec<Change>,
    pub(super) notices: Vec<Notice>,
    pub(super) warnings: Vec<String>,
}

impl Findings {
    /// Keeps a time with no cycles out of the uptime figures and, if asked, says how long it was.
    pub(super) fn note_gap(&mut self, before: &Meta, announce: bool, now: Time) {
        let Some((last, due)) = before.last_run_at.zip(before.next_run_at) else { return };
        if now - due <= (due - last).max(5 * MINUTE) {
            return;
        }
        let change =
            |(at, status)| Change { subject: history::watching(), at, status, reason: None };
        self.changes.extend([(due, Status::Unknown), (now, Status::Healthy)].map(change));
        let text = format!(
            "The monitor was not watching for {}, from {}. Anything that failed and recovered in that time was missed.",
            words::span(now - last),
            last.readable()
        );
        self.notices.extend(announce.then(|| Notice {
            subject: history::watching(),
            text,
            gravity: Gravity::News,
            causes: 1,
        }));
    }

    pub(super) fn judge(
        &mut self,
        integrations: Result<Vec<Observed>, InputError>,
        survey: Survey,
        state: &mut State,
        settings: &Settings,
        now: Time,
    ) {
        (state.meta.failures, state.meta.backlog) = Default::default();
        (state.meta.last_run_at, state.meta.next_run_at) =
            (Some(now), Some(now + settings.check_interval));
        match integrations {
            Ok(observed) => self.integrations(observed, &survey.routines, state, settings, now),
            Err(error) => self.no_integrations(&error, state, now),
        }
        self.routines(survey, state, now);
    }

    fn integrations(
        &mut self,
        observed: Vec<Observed>,
        routines: &[Judged],
        state: &mut State,
        settings: &Settings,
        now: Time,
    ) {
        let mut known = std::mem::take(&mut state.integrations);
        let mut judged = Vec::new();
        for observed in observed {
            let before = known.remove(&observed.id);
            let (health, verdict) =
                judge(observed, before.as_ref(), settings.integrations.expiry_warning, now);
            let (subject, reason) =
                (SubjectId::integration(&health.id), health.degradation_summary.clone());
            let what = reason.clone().unwrap_or_default();
            let observation =
                Observation { what, ..Observation::new(subject.clone(), &health.name, verdict) };
            if before.is_none_or(|before| before.status != health.status) {
                self.changes.push(Change { subject, at: now, status: health.status, reason });
            }
            judged.push((health, observation));
        }
        add_impact(&mut judged, routines);
        for (health, observation) in judged {
            self.observations.push(observation);
            state.integrations.insert(health.id.clone(), health);
        }
        for gone in known.values() {
            self.removed(SubjectId::integration(&gone.id), &gone.name, now);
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

    fn routines(&mut self, survey: Survey, state: &mut State, now: Time) {
        for (old, new) in &survey.renamed {
            state.alerts.rename(&SubjectId::routine(old), &SubjectId::routine(new));
        }
        let own = survey
            .routines
            .iter()
            .flat_map(|judged| &judged.routine)
            .find(|routine| routine.is_monitor());
        state.meta.own_routine = own.map(|routine| routine.id.clone());
        for Judged { known, observation, changed, .. } in survey.routines {
            let health = &known.health;
            if changed {
                let (subject, reason) =
                    (SubjectId::routine(&health.short_id), health.status_reason.clone());
                self.changes.push(Change { subject, at: now, status: health.status, reason });
            }
            self.observations.extend(observation);
            state.routines.insert(health.short_id.clone(), known);
        }
        for gone in &survey.retired {
            self.removed(SubjectId::routine(&gone.health.short_id), &gone.health.name, now);
        }
        survey.failures.into_iter().for_each(|failure| self.failed(failure, state));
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
