//! Looking at each kind of subject, and handing what was seen to be judged.

use super::findings::Findings;
use super::{Cycle, Scope};
use crate::alerts::{Audience, Gravity, Message, Notice};
use crate::components::Catalog;
use crate::input::InputError;
use crate::integrations::{Checker, Listing, Observed};
use crate::intents::Clerk;
use crate::routines::Surveyor;
use crate::store::State;

use crate::system::queue::Queue;
use crate::system::{Monitor, Pass, Role};
use crate::time::{Clock, Time};
use crate::words;

impl Cycle<'_> {
    /// Gives the messages that the intent scan raised.
    pub(super) async fn observe_and_judge(
        &self,
        scope: Scope,
        state: &mut State,
        audience: &Audience<'_>,
        findings: &mut Findings,
        now: Time,
    ) -> Vec<Message> {
        let Self { tenant, sandbox, dry_run, .. } = *self;
        let mut raised = Vec::new();
        if scope == Scope::Nothing {
            return raised;
        }
        self.show("Loading probes");
        let catalog = &Catalog::load(tenant, sandbox, tenant.home.is_trusted()).await;
        let checker = &Checker::new(tenant.clone(), catalog.clone(), now, dry_run);
        let mut failures = self.check_system(checker, state, findings).await;
        failures.extend(self.check_projects(state, findings, now));

        if scope == Scope::All {
            findings.warnings.extend(catalog.warnings.iter().cloned());
            raised = self.scan_intents(state, audience, findings, now).await;
            failures.extend(self.stalled_scan(state, now));
            let integrations = self.check_integrations(checker, state, findings).await;

            self.show("Checking routines");
            let surveyor = Surveyor { tenant, catalog, now, read_only: dry_run };
            let routines = surveyor.survey(std::mem::take(&mut state.routines)).await;

            findings.note_gap(&state.meta, self.always_on, now);
            findings.judge(integrations, routines, state, &tenant.settings, now);
            findings.notices.extend(Queue::of(tenant).iter().flat_map(Queue::notices));
            let bad_settings = tenant.settings_trouble();
            failures
                .extend(bad_settings.map(|text| Notice::new(Gravity::Trouble, "settings", text)));
            failures.into_iter().for_each(|failure| findings.failed(failure, state));
        }
        if state.system.is_offline() {
            findings.excuse_unreachable();
        }
        raised
    }

    /// Gives the parts of it that failed.
    async fn check_system(
        &self,
        checker: &Checker,
        state: &mut State,
        findings: &mut Findings,
    ) -> Vec<Notice> {
        let (tenant, system) = (self.tenant, &mut state.system);
        let role = match (self.dry_run, self.always_on) {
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
                monitor.pass(system).await
            }
            None => Pass::while_off(tenant, system),
        };
        findings.checks(checks, failures.is_empty(), &mut system.checks, checker.now);
        findings.warnings.extend(monitor.iter().flat_map(|monitor| monitor.publish(system)));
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
        let projects = settings.projects.iter().map(|project| project.standing(self.tenant));
        findings.checks(projects.collect(), unread.is_empty(), &mut state.projects, now);
        let text = format!("A project is not being checked. {}.", words::list(&unread, 3));
        (!unread.is_empty()).then(|| Notice {
            causes: unread.len(),
            ..Notice::new(Gravity::Trouble, "projects", text)
        })
    }

    async fn check_integrations(
        &self,
        checker: &Checker,
        state: &State,
        findings: &mut Findings,
    ) -> Result<Vec<Observed>, InputError> {
        let mut listing = Listing::load(self.tenant, &checker.catalog, &state.integrations).await?;
        findings.warnings.extend(listing.warnings.iter().map(ToString::to_string));
        // A lone root holds up no one, and its probes then load side by side, not in turn.
        if !self.tenant.home.is_trusted() {
            listing.read_keys(&self.tenant.secrets, &checker.catalog).await;
        }
        if self.progress.is_none() {
            // With no progress to show, this thread need not wake for each result.
            let checker = checker.clone();
            let all = tokio::spawn(async move { checker.check_all(listing.entries, |_| {}).await });
            return Ok(all
                .await
                .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())));
        }
        let waiting = |names: &[&str]| self.show(&format!("Checking {}", words::list(names, 4)));
        Ok(checker.check_all(listing.entries, waiting).await)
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
        let clerk = Clerk { tenant: self.tenant, audience, now };
        match clerk.findings(state).await {
            Ok(found) => clerk.act(found, state).await,
            Err(error) => {
                let why = format!("DB unavailable: {error}");
                if state.intents.error.replace(why.clone()).as_ref() != Some(&why) {
                    findings.warnings.push(format!("The intent scan is put off. {why}"));
                }
                Vec::new()
            }
        }
    }
}
