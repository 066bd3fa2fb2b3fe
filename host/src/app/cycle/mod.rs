//! One cycle on one tenant: gather, then hear, judge, decide and commit, then deliver and follow up.
//!
//! Only the middle holds the tenant's lease and a thread. Vendors and destinations are waited for
//! with neither, so they hold up no other work.

mod deliver;
mod findings;
mod follow_up;
mod gather;
mod heartbeat;
mod observe;
mod oversee;
mod saving;
mod settings;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use probehost_core::alerts::{Audience, Gravity, Message, MessageId};
use probehost_core::integrations::Observed;
use probehost_core::state::State;
use probehost_core::subject::{Kind, SubjectId};
use probehost_core::time::Time;
use tokio_util::sync::CancellationToken;

use self::findings::Findings;
use self::gather::Gathered;
use self::saving::Saving;
use crate::app::Tenant;
use crate::app::action::Actions;
use crate::app::replies::{ReplyHandler, TypedAnswer};
use crate::platform::audit::{Log, Record};
use crate::platform::{Work, clock};
use crate::sandbox::Sandbox;
use crate::store::{Part, Upkeep};
use crate::watch::integrations::Underway;
use crate::watch::routines::{Watchlist, spool};

const STOPPING: &str = "the server is stopping";

pub(crate) type Progress = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Cycle {
    pub(crate) tenant: Arc<Tenant>,
    pub(crate) sandbox: Arc<Sandbox>,
    /// A time to use in place of the clock's. Nothing is deleted by it.
    pub(crate) pretend_time: Option<Time>,
    pub(crate) dry_run: bool,
    /// Under `serve`, whether that has been asked to stop. It restarts processes and checks projects
    /// beside the cycles, and a gap since the last cycle is news to it.
    pub(crate) serving: Option<CancellationToken>,
    /// A reply from the terminal.
    pub(crate) typed: Option<String>,
    /// Someone asked for it, so no integration waits for its own interval.
    pub(crate) is_asked_for: bool,
    /// Told what the cycle is waiting for.
    pub(crate) progress: Option<Progress>,
}

/// How much a cycle checks. A reply may ask for all.
#[derive(Clone)]
pub(crate) enum Scope {
    /// Only replies are answered.
    Replies,
    /// The system and the projects.
    Local,
    Integrations(Vec<String>),
    /// All routines, with no call to a vendor.
    Routines,
    /// Some routines as they were last listed, at a cost that does not grow with the others.
    Runs(Arc<Watchlist>, Vec<String>),
    All,
}

impl Scope {
    fn part(&self) -> Part {
        match self {
            Self::Runs(_, ids) => Part::Routines(ids.clone()),
            _ => Part::Whole,
        }
    }

    fn work(&self) -> Work<'static> {
        match self {
            Self::Routines | Self::Runs(..) => Work::Event,
            _ => Work::Cycle,
        }
    }

    pub(crate) fn is_all(&self) -> bool {
        matches!(self, Self::All)
    }
}

/// What a cycle has to report.
pub(crate) struct CycleReport {
    pub(crate) scope: Scope,
    pub(crate) now: Time,
    /// For how long it had the lease.
    pub(crate) took: Duration,
    /// After [`Scope::Runs`], only a part of it.
    pub(crate) state: State,
    /// The messages that it raised or tried, as they last stood.
    pub(crate) alerts: BTreeMap<MessageId, Message>,
    /// To what was typed.
    pub(crate) answer: Option<TypedAnswer>,
    pub(crate) warnings: Vec<String>,
    /// Under `serve`, if every routine was surveyed.
    pub(crate) watchlist: Option<Arc<Watchlist>>,
    /// Its routines could not be judged without a whole survey.
    pub(crate) needs_survey: bool,
    /// The integrations that it found to be healthy.
    healthy: Vec<String>,
    /// Why the heartbeat would be untrue, as far as that is known before delivering.
    unfit: Option<&'static str>,
    has_lost_destinations: bool,
}

impl Cycle {
    pub(crate) fn new(tenant: &Arc<Tenant>, sandbox: &Arc<Sandbox>) -> Self {
        let (tenant, sandbox) = (tenant.clone(), sandbox.clone());
        Self {
            tenant,
            sandbox,
            pretend_time: None,
            dry_run: false,
            serving: None,
            typed: None,
            is_asked_for: false,
            progress: None,
        }
    }

    /// All of it, one stage after another. `serve` runs the same stages side by side.
    pub(crate) async fn run(&self, scope: Scope) -> Result<CycleReport> {
        let mut underway = Underway::default();
        let mut report = self.check(scope, &mut underway).await?;
        self.deliver(&mut report).await?;
        if !underway.is_empty() {
            let mut observed = Vec::new();
            underway.finish(&mut observed).await;
            report.add(self.judge_late(observed).await?);
            self.deliver(&mut report).await?;
        }
        self.follow_up(&mut report).await;
        Ok(report)
    }

    /// The scope that checks one subject. A project is checked here, since no cycle waits for one.
    pub(crate) async fn prepare_for(&self, subject: &SubjectId) -> Scope {
        if subject.is(Kind::Integration) {
            return Scope::Integrations(vec![subject.local().into()]);
        } else if subject.is(Kind::Routine) {
            return Scope::Routines;
        }
        let projects = self.tenant.settings.projects.iter();
        for project in projects.filter(|project| project.subject() == *subject) {
            project.run(&self.tenant.context, self.now()).await;
        }
        Scope::Local
    }

    /// Up to the commit. Checks that a slow vendor holds up may be left `underway`.
    pub(crate) async fn check(&self, scope: Scope, underway: &mut Underway) -> Result<CycleReport> {
        if !self.tenant.account.is_here() {
            bail!("its folder is not on this machine");
        }
        let began = clock::now();
        self.tenant.account.store.check_reached_since(began)?;
        let has_routines = matches!(scope, Scope::Routines | Scope::All);
        let (gathered, ()) =
            tokio::join!(self.gather(scope, underway), self.ask_schedulers(has_routines));
        let gathered = Gathered { began, ..gathered? };
        // A reply may have asked for all.
        self.ask_schedulers(!has_routines && gathered.scope.is_all()).await;
        let work = if underway.is_empty() { gathered.scope.work() } else { Work::DelayedCycle };
        self.on_its_own_thread(work, async |cycle| cycle.judge(gathered).await).await
    }

    /// The same, for the results of checks that were left underway.
    pub(crate) async fn judge_late(&self, observed: Vec<Observed>) -> Result<CycleReport> {
        let earliest =
            observed.iter().map(|each| each.at).min().filter(|_| self.pretend_time.is_none());
        let gathered = Gathered {
            began: earliest.unwrap_or_else(clock::now),
            observed,
            ..Gathered::new(Scope::Integrations(Vec::new()))
        };
        self.on_its_own_thread(Work::Cycle, async |cycle| cycle.judge(gathered).await).await
    }

    async fn judge(&self, mut gathered: Gathered) -> Result<CycleReport> {
        let Self { tenant, sandbox, .. } = self;
        let (scope, gathered_from) = (gathered.scope.clone(), gathered.began);
        let (mut saving, mut state) = Saving::open(self, &scope.part()).await?;
        // Read only now, since loading may have waited for another cycle.
        let now = self.now();
        let began = Instant::now();
        state.note_gap(now);
        let mut incoming = gathered.incoming.take();
        if let Some(incoming) = &mut incoming {
            incoming.note_in(&mut state, now);
        }
        let audience = &tenant.audience(tenant.reads_replies(&state, self.is_serving()));

        let mut handler = ReplyHandler::new(Actions { tenant, sandbox, audience, now });
        if let Some(incoming) = &incoming {
            handler.take_all(self.typed.as_deref(), &incoming.said, &mut state).await;
        }
        let mut raised = std::mem::take(&mut handler.raised);

        let (mut findings, adopts_settings) = (Findings::default(), gathered.has_fresh_settings);
        raised.extend(self.observe(gathered, &mut state, audience, &mut findings, now).await);
        raised.extend(self.decide(&scope, &findings, &mut state, audience, now));
        handler.report(&mut state);
        raised.extend(handler.raised);

        let ages_history = scope.is_all() && self.pretend_time.is_none();
        let prune_at =
            ages_history.then(|| state.meta.clock.tick(tenant.settings.check_interval, now));
        state.record(findings.changes, now);
        self.prepare_outbox(&scope, &mut state);
        tenant.account.store.check_reached_since(gathered_from)?;
        saving.commit(&mut state, prune_at.map_or(Upkeep::None, Upkeep::Prune))?;
        let mut warnings = findings.warnings;
        warnings.extend(incoming.and_then(|incoming| incoming.finish(&*tenant.account.store)));
        if saving.is_saved() {
            spool::clear(
                &tenant.context.root,
                state.routines.values().flat_map(|known| &known.runs.files_taken),
            );
        }

        let unfit = if !saving.is_saved() {
            Some("state cannot be saved")
        } else if findings.notices.iter().any(|notice| notice.gravity == Gravity::UnreadList) {
            Some("a list cannot be read")
        } else {
            None
        };
        let has_lost_destinations = adopts_settings && !settings::adopt_if_none_is_lost(tenant);
        // Otherwise the JSON files are written once the deliveries are in them too.
        let publishes = scope.part() == Part::Whole && !self.has_deliveries(&state);
        warnings.extend(saving.close(&mut state, publishes));
        Ok(CycleReport {
            scope,
            now,
            took: began.elapsed(),
            state,
            alerts: raised.into_iter().map(|message| (message.id, message)).collect(),
            answer: handler.answer,
            warnings,
            watchlist: findings.watchlist,
            needs_survey: findings.needs_survey,
            healthy: findings.healthy,
            unfit,
            has_lost_destinations,
        })
    }

    fn decide(
        &self,
        scope: &Scope,
        findings: &Findings,
        state: &mut State,
        audience: &Audience<'_>,
        now: Time,
    ) -> Vec<Message> {
        let policy = &self.tenant.settings.policy;
        let mut raised = state.alerts.raise(&findings.observations, policy, audience, now);
        // Only a whole cycle knows which notices and silences are over.
        if scope.is_all() {
            raised.extend(state.alerts.notify(&findings.notices, policy, audience, now));
        }
        if scope.is_all() && self.pretend_time.is_none() {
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

    async fn on_its_own_thread<T: Send + 'static>(
        &self,
        kind: Work<'_>,
        work: impl AsyncFnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (cycle, may_be_put_off) = (self.clone(), !matches!(kind, Work::Event));
        let work = async move || {
            // It may have waited a long time for its turn.
            if may_be_put_off && cycle.serving.as_ref().is_some_and(CancellationToken::is_cancelled)
            {
                bail!(STOPPING);
            }
            work(&cycle).await
        };
        self.tenant.account.home.on_its_own_thread(kind, work).await?
    }

    /// For work whose result could no longer be judged.
    async fn unless_stopping(&self, work: impl Future<Output = ()>) -> Result<()> {
        let stopping = self.serving.clone().unwrap_or_default();
        stopping.run_until_cancelled(work).await.context(STOPPING)
    }

    fn is_serving(&self) -> bool {
        self.serving.is_some()
    }

    fn now(&self) -> Time {
        self.pretend_time.unwrap_or_else(clock::now)
    }

    fn show(&self, step: &str) {
        if let Some(show) = &self.progress {
            show(step);
        }
    }
}

impl CycleReport {
    pub(crate) fn messages(&self) -> impl Iterator<Item = &Message> {
        self.alerts.values()
    }

    fn add(&mut self, later: Self) {
        self.state = later.state;
        self.alerts.extend(later.alerts);
        self.warnings.extend(later.warnings);
        self.healthy.extend(later.healthy);
        self.unfit = self.unfit.or(later.unfit);
    }
}
