//! One pass over all routines: list them, gather facts, run the checks, and judge.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use probehost_core::alerts::{Gravity, Notice};
use probehost_core::routines::{
    Facts, Finding, Judge, Judged, Known, Member, Presence, Roster, Routine, RoutineHealth,
    Routines, RunNews, RunOutcome, reconcile,
};
use probehost_core::subject::{Status, SubjectId};
use probehost_core::time::Time;
use probehost_core::words;
use rayon::prelude::*;

use super::facts::Gatherer;
use super::record::Records;
use super::sources::{RoutineSource, Sources, cron_log};
use super::{Watchlist, heal, journal, record, skill, sources};
use crate::platform::audit::Log;
use crate::platform::files::Keep;
use crate::platform::{Context, Work, audit, root};
use crate::sandbox::{Catalog, Fault, Limits, RoutineCheck};
use crate::store::OpenError;
use crate::store::keys::Keys;
use crate::watch::conversations::Transcripts;

const BATCH: usize = 250;
const TRIES_WITHOUT_LEASE: usize = 3;
const STRAYS_NAMED: usize = 10;
const FULL_DISK: &str =
    "The disk is full, so neither jobs' runs nor the monitor's own state can be saved on it.";
const MONITOR_RECORD: &str = "integration-health-check";

pub(crate) struct Surveyor<'a> {
    pub(crate) sources: Sources<'a>,
    pub(crate) catalog: &'a Catalog,
    pub(crate) now: Time,
    pub(crate) purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Nothing may be written.
    Glance,
    /// Something has happened between cycles.
    Event,
    /// The monitor's own routine is seen to as well.
    Cycle,
}

#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) routines: Vec<Judged>,
    pub(crate) retired: Vec<Known>,
    /// Each old id, and the new one that the same routine has.
    pub(crate) renamed: Vec<(String, String)>,
    /// Parts of the survey that failed.
    pub(crate) failures: Vec<Notice>,
    /// What was done about the monitor's own routine.
    pub(crate) healing: Option<Notice>,
    pub(crate) warnings: Vec<String>,

    pub(super) crontabs: Vec<RoutineSource>,
    pub(super) stamp: sources::Stamp,
    pub(super) disk_is_full: bool,
    pub(super) needs_polling: bool,
}

impl Surveyor<'_> {
    pub(crate) async fn survey(&self, known: Routines) -> Survey {
        let mut survey = Survey { stamp: self.sources.stamp(), ..Survey::default() };
        // The host's own disk is not a tenant's concern, unless its jobs report on it.
        let is_concerned = self.sources.context.home.is_trusted() || !known.is_empty();
        let disk_is_full = if is_concerned { self.disk_is_full() } else { None };
        if disk_is_full == Some(true) {
            survey.disk_is_full = true;
            survey.fail("disk", FULL_DISK.into());
        } else if self.purpose != Purpose::Glance
            && let Err(error) = journal::settle(&self.sources.context.home, self.sources.store)
        {
            survey.fail(
                "pings",
                format!("Pings have come that could not be put in their records: {error}."),
            );
        }
        let Roster { mut members, retired, renamed } = self.roster(known, &mut survey).await;
        (survey.retired, survey.renamed) = (retired, renamed);
        let checked = if members.is_empty() {
            true
        } else {
            let gatherer = self.gatherer(Records::open(self.sources.context), disk_is_full);
            let ids =
                members.iter().map(|member| member.known.health.short_id.to_lowercase()).collect();
            self.check(&gatherer, Some(&ids), &mut members, &mut survey).await
        };
        self.find_creators(&mut members, &mut survey);
        self.record_own_run(&members, &mut survey);
        survey.routines =
            self.with_judge(checked, |judge| judge.judge(members, &mut survey.warnings));
        survey
    }

    /// Surveys from the saved state, for a caller with no lease. A cycle may save runs and clear
    /// their reports after that state was read, so it starts again if one has saved meanwhile.
    pub(crate) async fn survey_saved(&self) -> Result<Survey, OpenError> {
        let (store, mut tries_left) = (self.sources.store, TRIES_WITHOUT_LEASE);
        loop {
            let version = store.version();
            let survey = self.survey(store.state()?.routines).await;
            tries_left -= 1;
            if tries_left == 0 || store.version() == version {
                return Ok(survey);
            }
        }
    }

    /// Judges some routines as they were last listed, with no look at any other. `None`, with nothing
    /// changed, if that needs a whole survey.
    pub(crate) async fn revisit(
        &self,
        watchlist: &Watchlist,
        ids: &[String],
        known: &mut Routines,
    ) -> Option<Survey> {
        let listed: Vec<_> =
            ids.iter().map(|id| watchlist.routine(known.get(id)?)).collect::<Option<_>>()?;
        let disk_is_full = self.disk_is_full();
        if disk_is_full != Some(watchlist.disk_was_full) {
            return None;
        }
        let folders = BTreeSet::from_iter(
            listed.iter().flat_map(|routine| routine.record_folders.iter().cloned()),
        );
        let records =
            Records::with(self.sources.context, |_| Ok(folders.iter().cloned().collect()));
        let member = |routine: Routine| Member {
            known: known.remove(&routine.id).unwrap_or_default(),
            presence: Presence::Listed(routine.into()),
            is_new: false,
            news: RunNews::default(),
        };
        let (mut members, mut survey) =
            (Vec::from_iter(listed.into_iter().map(member)), Survey::default());
        let checked = self
            .check(&self.gatherer(records, disk_is_full), None, &mut members, &mut survey)
            .await;
        survey.routines = self.with_judge(checked, |judge| {
            let alone = |member: Member| {
                let downstream = member.known.health.downstream_impact.clone();
                judge.alone(member, downstream.iter().filter_map(|id| watchlist.affected(id)))
            };
            members.into_iter().map(alone).collect()
        });
        Some(survey)
    }

    fn disk_is_full(&self) -> Option<bool> {
        (self.purpose != Purpose::Glance)
            .then(|| self.sources.context.root.is_full(&[root::EXECUTIONS, root::STATE]))
    }

    fn gatherer(&self, records: Records, disk_is_full: Option<bool>) -> Gatherer<'_> {
        let Sources { context, settings, .. } = self.sources;
        Gatherer {
            context,
            overdue_grace: settings.overdue_grace,
            records,
            disk_is_full,
            now: self.now,
        }
    }

    fn with_judge<T>(&self, checked: bool, work: impl FnOnce(&Judge<'_>) -> T) -> T {
        work(&Judge {
            checked,
            command: &|arguments| self.sources.context.command(arguments),
            now: self.now,
        })
    }

    async fn roster(&self, known: Routines, survey: &mut Survey) -> Roster {
        let mut listings = self.sources.read_all(&known).await;
        if let Some(interval) =
            self.sources.settings.self_heal.filter(|_| self.purpose == Purpose::Cycle)
        {
            match heal::heal(self.sources, interval, &listings, self.now).await {
                Ok(None) => {}
                Ok(Some(text)) => {
                    let record = || audit::Record::new(Log::Actions, "self_heal", &text, self.now);
                    self.sources.context.audit(record);
                    survey.healing = Some(Notice::new(Gravity::News, "self-heal", text));
                    listings = self.sources.read_all(&known).await;
                }
                Err(error) => survey.fail(
                    "self-heal-failed",
                    format!("The monitor's own routine could not be repaired. {error}."),
                ),
            }
        }

        cron_log::consult(self.sources.context, &mut listings, &known, self.now).await;
        let mut listed = Vec::new();
        for sources::Listing { source, routines, warnings, is_absent, may_pass } in listings {
            survey.warnings.extend(warnings.iter().map(ToString::to_string));
            survey.needs_polling |= source.needs_polling();
            if is_absent {
                continue;
            }
            let was_read = |known: &Known| {
                known.registration.source == source.key()
                    && !matches!(known.health.status, Status::Unknown | Status::Paused)
            };
            if may_pass
                && self.purpose != Purpose::Glance
                && known.values().any(|known| was_read(known))
            {
                survey.warnings.extend(routines.as_ref().err().map(ToString::to_string));
            } else if let Err(error) = &routines {
                let text = format!(
                    "A list of routines could not be read, so they are not being checked. {error}."
                );
                survey.failures.push(Notice::new(Gravity::UnreadList, &source.key(), text));
            }
            listed.push((source.key(), routines.ok()));
            if source.is_crontab() {
                survey.crontabs.push(source);
            }
        }
        reconcile(listed, known, survey.healing.is_some(), self.now)
    }

    /// Leaves each check's findings with the routines, and says whether the standard one ran. With
    /// every routine's `ids`, their records are looked for afresh.
    async fn check(
        &self,
        gatherer: &Gatherer<'_>,
        ids: Option<&HashSet<String>>,
        members: &mut [Member],
        survey: &mut Survey,
    ) -> bool {
        let _admitted = self.sources.context.home.admit(Work::RoutineChecks).await;
        Keys::hide_from_readers(self.sources.store, &self.sources.context.secrets);
        let mut checks = self.catalog.routine_checks().await;
        for batch in members.chunks_mut(BATCH) {
            // Most of the time goes on opening records. A few routines are not worth the threads.
            let gather_one = |member| gather(gatherer, ids, member);
            let (facts, mut gathered): (Vec<_>, Vec<_>) = match batch.len() {
                BATCH => batch.par_iter_mut().filter_map(gather_one).unzip(),
                _ => batch.iter_mut().filter_map(gather_one).unzip(),
            };
            let findings =
                |member: &mut &mut Member| std::mem::take(&mut member.known.registration.findings);
            let before = Vec::from_iter(gathered.iter_mut().map(findings));
            for (id, check) in &mut checks {
                let found = self.run(check, &facts).await.unwrap_or_else(|| {
                    // A check that has faulted leaves its last findings standing.
                    before
                        .iter()
                        .map(|all| all.iter().filter(|old| old.check == *id).cloned().collect())
                        .collect()
                });
                for (member, found) in gathered.iter_mut().zip(found) {
                    member.known.registration.findings.extend(found);
                }
            }
            for (member, before) in gathered.iter_mut().zip(&before) {
                let now = member.known.registration.findings.iter().map(|found| &found.cause);
                member.news.has_other_findings = now.ne(before.iter().map(|found| &found.cause));
            }
        }
        for (id, fault) in checks.iter().filter_map(|(id, check)| Some((id, check.as_ref().err()?)))
        {
            survey.fail(
                &format!("check:{id}"),
                format!("The routine check \"{id}\" {fault}, so what it last found stands."),
            );
        }
        checks[0].1.is_ok()
    }

    /// Runs a check unless it has faulted in this cycle, and keeps any fault in its place.
    async fn run(
        &self,
        check: &mut Result<Arc<RoutineCheck>, Fault>,
        facts: &[Facts],
    ) -> Option<Vec<Vec<Finding>>> {
        let found =
            check.as_ref().ok()?.run(facts, Limits::of(self.sources.context), self.now).await;
        match found {
            Ok(found) => Some(found),
            Err(fault) => {
                *check = Err(fault);
                None
            }
        }
    }

    /// Looked up while a routine is listed, since a dropped one no longer names its conversation.
    fn find_creators(&self, members: &mut [Member], survey: &mut Survey) {
        let unknown = |member: &&mut Member| {
            member.known.registration.creator.is_none()
                && member.listed().is_some_and(|r| r.conversation.is_some())
        };
        let mut unknown = members.iter_mut().filter(unknown).peekable();
        if unknown.peek().is_none() {
            return;
        }
        let database = self.sources.settings.conversations_db.as_deref();
        match Transcripts::open(self.sources.context, database) {
            Ok(Some(transcripts)) => {
                for member in unknown {
                    let conversation =
                        member.listed().and_then(|routine| routine.conversation.as_deref());
                    member.known.registration.creator =
                        conversation.and_then(|id| transcripts.creator(id));
                }
            }
            Ok(None) => {}
            Err(error) => {
                survey.warnings.push(format!("Routines' creators cannot be looked up. {error}"))
            }
        }
    }

    fn record_own_run(&self, members: &[Member], survey: &mut Survey) {
        let own = members.iter().find(|member| member.listed().is_some_and(Routine::is_monitor));
        let Some(own) = own.filter(|_| self.purpose == Purpose::Cycle) else { return };
        let name = own.known.health.skill_name.as_deref().unwrap_or(MONITOR_RECORD);
        let Context { root, secrets, .. } = self.sources.context;
        let saved = record::open(root, name).and_then(|(folder, mut record)| {
            record.finish(RunOutcome::Ok, None, self.now);
            record::save(&folder, &record, secrets, Keep::Flushed)
        });
        if let Err(error) = saved {
            survey
                .warnings
                .push(format!("The monitor's own execution record was not written: {error}"));
        }
    }
}

/// The facts about a member, if it is one that checks can judge.
fn gather<'a>(
    gatherer: &Gatherer<'_>,
    ids: Option<&HashSet<String>>,
    member: &'a mut Member,
) -> Option<(Facts, &'a mut Member)> {
    let Member { known, presence: Presence::Listed(routine), news, .. } = member else {
        return None;
    };
    known.health.schedule_in_words = routine.schedule_in_words();
    known.health.next_due_at = None;
    if let Some(ids) = ids.filter(|_| routine.active) {
        gatherer.locate(routine, known, ids);
    }
    let untimed = Routine::untimed();
    let timetable = match &routine.timetable {
        _ if !routine.active => return None,
        Ok(timetable) => timetable,
        Err(_) if routine.anonymous => return None,
        // A run that failed is news whatever its schedule.
        Err(_) => &untimed,
    };
    let (facts, gathered) = gatherer.gather(routine, timetable, known);
    *news = gathered;
    Some((facts, member))
}

impl Survey {
    pub(crate) fn find(&self, subject: &SubjectId) -> Option<&Judged> {
        self.routines
            .iter()
            .find(|judged| SubjectId::routine(&judged.known.health.short_id) == *subject)
    }

    pub(crate) fn unreadable_records(&self) -> impl Iterator<Item = String> {
        self.routines.iter().flat_map(|Judged { known, .. }| {
            let findings = known.registration.findings.iter();
            let unreadable = findings.filter(|found| found.cause == "unreadable");
            unreadable.map(|found| format!("{}: {}", known.health.name, found.observation))
        })
    }

    /// Warns of records that no routine reads, such as a mistyped `host exec` leaves.
    pub(crate) fn stray_records(&self, context: &Context) -> Vec<String> {
        // A paused routine's skill is not looked for until it runs.
        let records = Records::open(context);
        let listed = self.routines.iter().flat_map(|judged| &judged.routine);
        let dormant: Vec<_> = listed
            .filter(|routine| !routine.active)
            .filter_map(|routine| skill::named_in(&routine.content, |name| records.has(name)))
            .collect();
        let names = self.routines.iter().flat_map(|Judged { known, routine, .. }| {
            let RoutineHealth { short_id, name, skill_name, .. } = &known.health;
            let skill = routine.as_ref().and_then(|routine| routine.skill.as_ref());
            let listed_name = routine.as_ref().and_then(|routine| routine.listed_name.as_ref());
            [short_id, name]
                .into_iter()
                .chain(listed_name)
                .chain(skill.or(skill_name.as_ref()))
                .map(String::as_str)
        });
        let strays = records.others(
            names.clone().chain(dormant.iter().map(String::as_str)).chain([MONITOR_RECORD]),
        );
        let warn = |folder: &String| {
            let (folder, near) =
                (words::line(folder, 200), words::suggestion(folder, names.clone()));
            format!("{}/{folder}: no listed routine reads this record{near}", root::EXECUTIONS)
        };
        let mut warnings = Vec::from_iter(strays.iter().take(STRAYS_NAMED).map(warn));
        if strays.len() > STRAYS_NAMED {
            warnings.push(format!("no listed routine reads {} more", strays.len() - STRAYS_NAMED));
        }
        warnings
    }

    fn fail(&mut self, part: &str, text: String) {
        self.failures.push(Notice::new(Gravity::Trouble, part, text));
    }
}
