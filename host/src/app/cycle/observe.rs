//! Looking at each kind of subject, and handing what was seen to be judged.

use probehost_core::alerts::{Audience, FAILED_RUN, Gravity, Message, Notice, Verdict};
use probehost_core::integrations::find_users;
use probehost_core::routines::{Judged, KeptRun};
use probehost_core::state::State;
use probehost_core::subject::Section;
use probehost_core::time::Time;
use probehost_core::words;

use super::findings::Findings;
use super::gather::Gathered;
use super::{Cycle, Scope};
use crate::platform::clock::Clock;
use crate::sandbox::Catalog;
use crate::watch::integrations::Checker;
use crate::watch::routines::{Purpose, Surveyor, Watchlist};
use crate::watch::system::queue::Queue;
use crate::watch::system::{Monitor, Pass, Role};

impl Cycle {
    /// Gives the messages that the intent scan raised.
    pub(super) async fn observe(
        &self,
        gathered: Gathered,
        state: &mut State,
        audience: &Audience<'_>,
        findings: &mut Findings,
        now: Time,
    ) -> Vec<Message> {
        let (Gathered { scope, catalog, listed, observed, warnings, .. }, tenant) =
            (gathered, &self.tenant);
        let catalog = async || match &catalog {
            Some(loaded) => loaded.clone(),
            None => self.catalog().await,
        };
        let (mut raised, mut failures) = (Vec::new(), Vec::new());
        findings.warnings.extend(warnings);
        if matches!(scope, Scope::Local | Scope::All) {
            failures = self
                .check_system(&tenant.checker(&catalog().await, now, self.dry_run), state, findings)
                .await;
            failures.extend(self.check_projects(state, findings, now));
        }
        if scope.is_all() {
            findings.warnings.extend(catalog().await.warnings.iter().cloned());
            raised = self.scan_intents(state, audience, findings, now).await;
            failures.extend(self.stalled_scan(state, now));
            findings.begin_whole_cycle(
                state,
                tenant.settings.check_interval,
                self.is_serving(),
                now,
            );
        }
        findings.integrations(listed, observed, state, &tenant.settings, now);
        if matches!(scope, Scope::Routines | Scope::Runs(..) | Scope::All) {
            self.check_routines(&scope, &*catalog().await, state, findings, now).await;
        }
        findings.name_affected_routines(state);
        if scope.is_all() {
            findings.notices.extend(Queue::of(&tenant.context).iter().flat_map(Queue::notices));
            failures.extend(
                tenant
                    .settings_trouble()
                    .map(|text| Notice::new(Gravity::Trouble, "settings", text)),
            );
            let unread = tenant.env_files_trouble();
            failures.extend(unread.map(|text| Notice::new(Gravity::Trouble, "env-files", text)));
            failures.into_iter().for_each(|failure| findings.failed(failure, state));
        }
        if state.is_offline() {
            findings.excuse_unreachable();
        }
        raised
    }

    async fn check_routines(
        &self,
        scope: &Scope,
        catalog: &Catalog,
        state: &mut State,
        findings: &mut Findings,
        now: Time,
    ) {
        self.show("Checking routines");
        let purpose = match scope {
            _ if self.dry_run => Purpose::Glance,
            Scope::All => Purpose::Cycle,
            _ => Purpose::Event,
        };
        let surveyor = Surveyor { sources: self.tenant.sources(), catalog, now, purpose };
        let mut survey = if let Scope::Runs(watchlist, ids) = scope {
            let revisited = surveyor.revisit(watchlist, ids, &mut state.routines).await;
            findings.needs_survey = revisited.is_none();
            revisited.unwrap_or_default()
        } else {
            let known = std::mem::take(&mut state.routines);
            let survey = if self.dry_run
                && let Ok(survey) = surveyor.survey_saved().await
            {
                survey
            } else {
                surveyor.survey(known).await
            };
            findings.watchlist = self.is_serving().then(|| Watchlist::of(&survey).into());
            find_users(&mut state.integrations, &survey.routines);
            state.meta.own_routine = None;
            survey
        };
        if self.is_serving() && !scope.is_all() {
            // Being woken again is not one more check, of those that must fail or pass in a row.
            for judged in survey.routines.iter_mut().filter(|judged| !judged.is_news) {
                judged.observation = None;
            }
        }
        self.quote_output(&mut survey.routines);
        if scope.is_all() {
            for failure in survey.failures.drain(..) {
                findings.failed(failure, state);
            }
        }
        findings.routines(survey, state, now);
    }

    /// Gives each routine that has failed the last lines that it printed, if alerts are to have them.
    fn quote_output(&self, routines: &mut [Judged]) {
        let lines = self.tenant.settings.delivery.output_lines;
        if lines == 0 {
            return;
        }
        let archive = std::cell::LazyCell::new(|| self.tenant.account.store.archive());
        for Judged { observation, runs, .. } in routines {
            let Some(observation) = observation else { continue };
            let is_failing = matches!(&observation.verdict, Verdict::Problem(problem) if problem.causes.contains(FAILED_RUN));
            if is_failing || observation.failed_runs > 0 {
                let failed = |kept: &KeptRun| kept.run.has_failed();
                let stored = || archive.runs(observation.subject.local()).into_iter().find(failed);
                let output = runs
                    .iter()
                    .rfind(|kept| failed(kept))
                    .cloned()
                    .or_else(stored)
                    .and_then(|kept| kept.output);
                observation.output = output
                    .map(|all| words::last_lines(&all, lines, 1500))
                    .filter(|last| !last.is_empty());
            }
        }
    }

    /// Gives the parts of it that failed.
    async fn check_system(
        &self,
        checker: &Checker,
        state: &mut State,
        findings: &mut Findings,
    ) -> Vec<Notice> {
        let tenant = &self.tenant;
        let role = match (self.dry_run, self.is_serving()) {
            (true, _) => Role::Looks,
            (_, true) => Role::Supervised,
            _ => Role::Alone,
        };
        let clock = Clock::new(self.pretend_time);
        let monitor = tenant.settings.system.as_ref().map(|settings| Monitor {
            checker,
            settings,
            clock,
            role,
        });
        let Pass { checks, failures } = match &monitor {
            Some(monitor) => {
                self.show("Checking the system");
                monitor.pass(state).await
            }
            None => Pass::while_off(&tenant.context, tenant.settings.discovers, state),
        };
        findings.checks(checks, failures.is_empty(), Section::System, state, checker.now);
        findings.warnings.extend(monitor.iter().flat_map(|monitor| monitor.publish(state)));
        failures
    }

    /// Takes each project's latest result. Gives a failure if some entries could not be read.
    fn check_projects(
        &self,
        state: &mut State,
        findings: &mut Findings,
        now: Time,
    ) -> Option<Notice> {
        let settings = &self.tenant.settings;
        let unread = Vec::from_iter(settings.unread_projects.iter().map(ToString::to_string));
        let projects =
            settings.projects.iter().map(|project| project.standing(&self.tenant.context));
        findings.checks(projects.collect(), unread.is_empty(), Section::Projects, state, now);
        let text = format!("A project is not being checked. {}.", words::list(&unread, 3));
        (!unread.is_empty()).then(|| Notice {
            causes: unread.len(),
            ..Notice::new(Gravity::Trouble, "projects", text)
        })
    }

    /// A database may be locked for a moment. One that stays unreadable is a failure.
    fn stalled_scan(&self, state: &mut State, now: Time) -> Option<Notice> {
        let (settings, intents) = (&self.tenant.settings, &mut state.intents);
        let Some(error) = intents.error.as_ref().filter(|_| settings.intents.enabled) else {
            intents.failing_since = None;
            return None;
        };
        let since = *intents.failing_since.get_or_insert(now);
        let text =
            format!("Conversations cannot be read, so requests for routines are missed. {error}.");
        (now - since >= settings.policy.unknown_after)
            .then(|| Notice::new(Gravity::Trouble, "intents", text))
    }

    /// A database that cannot be read is tried again in the next cycle.
    async fn scan_intents(
        &self,
        state: &mut State,
        audience: &Audience<'_>,
        findings: &mut Findings,
        now: Time,
    ) -> Vec<Message> {
        let enabled = self.tenant.settings.intents.enabled;
        state.intents.skipped_at = (!enabled).then_some(now);
        if !enabled || self.dry_run || !state.intents.is_due(now) {
            return Vec::new();
        }
        self.show("Reading conversations");
        let scan = self.tenant.intent_scan(audience, now);
        match scan.findings(state).await {
            Ok(found) => scan.act(found, state).await,
            Err(error) => {
                let why = format!("DB unavailable: {error}");
                if state.intents.error.as_ref() != Some(&why) {
                    findings.warnings.push(format!("The intent scan is put off. {why}"));
                }
                state.intents.error = Some(why);
                Vec::new()
            }
        }
    }
}
