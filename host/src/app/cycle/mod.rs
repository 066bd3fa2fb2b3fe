//! One cycle on one tenant: load, hear, observe and judge, decide, commit, deliver, and follow up.

mod findings;
mod heartbeat;
mod observe;
mod saving;
mod settings;

use std::collections::BTreeMap;
use std::sync::Arc;

use probehost_core::alerts::{Audience, Gravity, Message};
use probehost_core::state::{State, Subject};
use probehost_core::subject::Status;
use probehost_core::time::Time;

use self::findings::Findings;
use self::saving::Saving;
use crate::app::action::Actions;
use crate::app::replies::{IncomingReplies, ReplyHandler, TypedAnswer};
use crate::app::tenant::Tenant;
use crate::deliver::Dispatcher;
use crate::platform::audit::{Log, Record};
use crate::platform::clock::Clock;
use crate::platform::{Home, Work, clock};
use crate::sandbox::Sandbox;
use crate::store::OpenError;
use crate::watch::system::queue::Queue;

pub(crate) struct Cycle<'a> {
    pub(crate) tenant: &'a Arc<Tenant>,
    pub(crate) sandbox: &'a Arc<Sandbox>,
    /// A time to use in place of the clock's. Nothing is deleted by it.
    pub(crate) pretend_time: Option<Time>,
    pub(crate) dry_run: bool,
    /// It runs under `serve`, which restarts processes and checks projects beside the cycles. A gap
    /// since the last cycle is then news.
    pub(crate) always_on: bool,

    /// A reply from the terminal.
    pub(crate) typed: Option<&'a str>,
    /// Told what the cycle is waiting for.
    pub(crate) progress: Option<&'a (dyn Fn(&str) + Sync)>,
}

/// How much a cycle checks. Each also answers replies and delivers, and a reply may ask for all.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Scope {
    Nothing,
    /// The system and the projects.
    Local,
    All,
}

/// What a cycle has to report.
pub(crate) struct CycleReport {
    pub(crate) now: Time,
    pub(crate) state: State,
    /// The messages that it raised or tried.
    pub(crate) alerts: Vec<Message>,
    /// To what was typed.
    pub(crate) answer: Option<TypedAnswer>,
    pub(crate) warnings: Vec<String>,
}

impl<'a> Cycle<'a> {
    pub(crate) fn new(tenant: &'a Arc<Tenant>, sandbox: &'a Arc<Sandbox>) -> Self {
        Self {
            tenant,
            sandbox,
            pretend_time: None,
            dry_run: false,
            always_on: false,

            typed: None,
            progress: None,
        }
    }

    pub(crate) async fn run(&self, scope: Scope) -> Result<CycleReport, OpenError> {
        let Self { tenant, sandbox, .. } = *self;
        if scope == Scope::All && !self.dry_run && !self.always_on {
            self.run_due_projects().await;
        }
        let (mut saving, mut state) = Saving::open(self).await?;
        // Read only now, since loading may have waited for another cycle.
        let now = self.pretend_time.unwrap_or_else(clock::now);

        let incoming = self.hear(&mut state, scope == Scope::All, now).await;
        let audience = &tenant.audience(tenant.reads_replies(&state, self.always_on));
        let mut handler =
            ReplyHandler::new(Actions { tenant, sandbox, audience, now, changes: Vec::new() });
        handler.take_all(self.typed, &incoming.said, &mut state).await;
        let has_fresh_settings = scope == Scope::All && !self.dry_run;
        let scope = if handler.wants_check() { Scope::All } else { scope };
        let mut raised = std::mem::take(&mut handler.raised);

        let mut findings = Findings {
            changes: std::mem::take(&mut handler.actions.changes),
            ..Findings::default()
        };
        raised
            .extend(self.observe_and_judge(scope, &mut state, audience, &mut findings, now).await);
        raised.extend(self.decide(scope, &findings, &mut state, audience, now));
        handler.report(&mut state);
        raised.extend(handler.raised);

        saving.commit(&mut state, &findings.changes, self.pretend_time.is_none().then_some(now));
        let mut warnings = findings.warnings;
        warnings.extend(incoming.finish(&*tenant.account.store));
        let alerts = self.deliver(raised, &mut state, &mut saving, now).await;
        if has_fresh_settings {
            settings::adopt(tenant, now).await;
        }
        // With no destination and no slip, whatever is left in the queue was given up on purpose.
        let wants_to_send =
            tenant.settings.delivery.can_send() || !tenant.settings.warnings.is_empty();
        let unfit = if !saving.is_saved() {
            Some("state cannot be saved")
        } else if findings.notices.iter().any(|notice| notice.gravity == Gravity::UnreadList) {
            Some("a list cannot be read")
        } else if wants_to_send && state.alerts.outbox.queue.iter().any(|message| !message.sent) {
            Some("a message has reached no destination")
        } else {
            None
        };
        warnings.extend(saving.close(&mut state));

        if scope == Scope::All && !self.dry_run {
            warnings.extend(self.follow_up(&state, unfit, now).await);
        }
        Ok(CycleReport { now, state, alerts, warnings, answer: handler.answer })
    }

    fn show(&self, step: &str) {
        self.progress.inspect(|show| show(step));
    }

    /// It comes before the root's lock is taken, since a project's checks may take long.
    async fn run_due_projects(&self) {
        for project in &self.tenant.settings.projects {
            self.show(&format!("Checking {}", project.name));
            project
                .run_if_due(&self.tenant.context, self.pretend_time.unwrap_or_else(clock::now))
                .await;
        }
    }

    /// Sends the heartbeat and runs the queue. Gives a warning for each that failed.
    async fn follow_up(&self, state: &State, unfit: Option<&str>, now: Time) -> Vec<String> {
        self.renew_incidents(state, now).await;
        let unsent = heartbeat::send(self.tenant, unfit).await.err();
        let unsent = unsent.map(|why| format!("The heartbeat was not sent: {why}."));
        unsent.into_iter().chain(self.run_queue(state, now).await).collect()
    }

    async fn renew_incidents(&self, state: &State, now: Time) {
        let pagers =
            self.tenant.settings.delivery.notifiers.iter().filter(|notifier| notifier.route.pages);
        for notifier in pagers {
            let subjects: BTreeMap<_, _> =
                state.subjects().map(|each| (each.id.clone(), each)).collect();
            let describe = |id: &_| {
                let subject: &Subject<'_> = subjects.get(id)?;
                Some((subject.name.into(), subject.reason.unwrap_or_default().into()))
            };
            notifier
                .renew(&self.tenant.context, &state.alerts.open_at(&notifier.route, describe, now))
                .await;
        }
    }

    async fn hear(&self, state: &mut State, read_threads: bool, now: Time) -> IncomingReplies {
        match self.dry_run {
            true => IncomingReplies::default(),
            false => IncomingReplies::gather(self.tenant, state, read_threads, now).await,
        }
    }

    fn decide(
        &self,
        scope: Scope,
        findings: &Findings,
        state: &mut State,
        audience: &Audience<'_>,
        now: Time,
    ) -> Vec<Message> {
        let policy = &self.tenant.settings.policy;
        let mut raised = state.alerts.raise(&findings.observations, policy, audience, now);
        // Only a whole cycle knows which notices and silences are over.
        if scope == Scope::All {
            raised.extend(state.alerts.notify(&findings.notices, policy, audience, now));
        }
        if scope == Scope::All && self.pretend_time.is_none() {
            state.alerts.drop_ended_silences(now);
            state.intents.tidy(now);
        }
        for message in raised.iter().filter(|_| !self.dry_run) {
            let subjects = || Vec::from_iter(message.subjects().take(100));
            let record =
                || Record::new(Log::Actions, "alert", message.content.text.to_plain(), now);
            self.tenant
                .context
                .audit(|| record().with("kind", message.kind).with("subjects", subjects()));
        }
        raised
    }

    /// Gives the messages that were raised or tried, as they then stand.
    async fn deliver(
        &self,
        raised: Vec<Message>,
        state: &mut State,
        saving: &mut Saving,
        now: Time,
    ) -> Vec<Message> {
        let mut alerts: BTreeMap<_, _> =
            raised.into_iter().map(|message| (message.id, message)).collect();
        let dispatcher = Dispatcher::new(
            &self.tenant.context,
            &self.tenant.settings.delivery,
            &mut state.alerts,
            now,
        );
        let Some(mut dispatcher) = dispatcher.filter(|_| !self.dry_run) else {
            return alerts.into_values().collect();
        };
        self.show("Sending alerts");
        while let Some(message) = dispatcher.deliver_next(&mut state.alerts).await {
            if let Some(thread) = state.alerts.thread_of(message.id) {
                state.intents.landed(message.id, thread);
            }
            let missed =
                message.missed.as_ref().map(|why| format!("An alert missed someone: {why}."));
            let failures = &mut state.meta.failures;
            failures.extend(missed.filter(|missed| !failures.contains(missed)));
            saving.commit(state, &[], None);
            alerts.insert(message.id, message);
        }
        if state.meta.note_backlog(state.alerts.outbox.backlog()) {
            saving.commit(state, &[], None);
        }
        alerts.into_values().collect()
    }

    /// It comes after the root's lock is given up, since a job may take long or run `host` itself.
    async fn run_queue(&self, state: &State, now: Time) -> Option<String> {
        let is_healthy = |id: &str| {
            state.integrations.get(id).is_some_and(|health| {
                health.status == Status::Healthy && health.last_checked == Some(now)
            })
        };
        let ran =
            Queue::of(&self.tenant.context)?.run(is_healthy, Clock::new(self.pretend_time)).await;
        ran.err().map(|error| format!("The queue could not be run: {error}."))
    }
}

/// Waits for a tenant's turn, then runs its work where waiting on the disk holds up no other's.
/// A panic costs that tenant one cycle, and is the error.
pub(crate) async fn on_its_own_thread<T: Send + 'static>(
    home: &Home,
    work: impl AsyncFnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    let _admitted = home.admit(Work::Cycle).await;
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || runtime.block_on(work()))
        .await
        .map_err(|error| error.to_string())
}
