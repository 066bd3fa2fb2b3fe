//! Looking at each kind of subject, and handing what was seen to be judged.

use probehost_core::alerts::{Audience, Gravity, Message, Notice};
use probehost_core::integrations::Observed;
use probehost_core::state::State;
use probehost_core::subject::Section;
use probehost_core::time::Time;
use probehost_core::words;

use super::findings::Findings;
use super::{Cycle, Scope};
use crate::platform::clock::Clock;
use crate::platform::input::InputError;
use crate::watch::integrations::{Checker, Listing};
use crate::watch::routines::Surveyor;
use crate::watch::system::queue::Queue;
use crate::watch::system::{Monitor, Pass, Role};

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
        let catalog = &tenant.catalog(sandbox, tenant.context.home.is_trusted()).await;
        let checker = &tenant.checker(catalog, now, dry_run);
        let mut failures = self.check_system(checker, state, findings).await;
        failures.extend(self.check_projects(state, findings, now));

        if scope == Scope::All {
            findings.warnings.extend(catalog.warnings.iter().cloned());
            raised = self.scan_intents(state, audience, findings, now).await;
            failures.extend(self.stalled_scan(state, now));
            let integrations = self.check_integrations(checker, state, findings).await;

            self.show("Checking routines");
            let surveyor = Surveyor { sources: tenant.sources(), catalog, now, read_only: dry_run };
            let routines = surveyor.survey(std::mem::take(&mut state.routines)).await;

            findings.note_gap(&state.meta, self.always_on, now);
            findings.judge(integrations, routines, state, &tenant.settings, now);
            findings.notices.extend(Queue::of(&tenant.context).iter().flat_map(Queue::notices));
            let bad_settings = tenant.settings_trouble();
            failures
                .extend(bad_settings.map(|text| Notice::new(Gravity::Trouble, "settings", text)));
            failures.into_iter().for_each(|failure| findings.failed(failure, state));
        }
        if state.is_offline() {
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
        let tenant = self.tenant;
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
                monitor.pass(state).await
            }
            None => Pass::while_off(&tenant.context, !tenant.settings.absent, state),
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

    async fn check_integrations(
        &self,
        checker: &Checker,
        state: &State,
        findings: &mut Findings,
    ) -> Result<Vec<Observed>, InputError> {
        let mut listing = Listing::load(checker, &state.integrations).await?;
        findings.warnings.extend(listing.warnings.iter().map(ToString::to_string));
        // A lone root holds up no one, and its probes then load side by side, not in turn.
        if !self.tenant.context.home.is_trusted() {
            listing.read_keys(&self.tenant.context.secrets, &checker.catalog).await;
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
        let scan = self.tenant.intent_scan(audience, now);
        match scan.findings(state).await {
            Ok(found) => scan.act(found, state).await,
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
