//! A tenant as a program or a browser reaches it: through `serve`, or through `host mcp` alone.

use std::sync::Arc;
use std::time::Duration;

use probehost_core::routines::{KeptRun, Ping, Signal};
use probehost_core::scrub::Unscrubbed;
use probehost_core::state::State;
use probehost_core::subject::SubjectId;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::cluster::Cluster;
use super::directory::PingRules;
use super::refusal::{Refusal, failed};
use super::served::{CycleStatus, ServedTenant};
use super::{Server, recorder};
use crate::app::action::{self, Action, Actor, Caller, Done, Role};
use crate::app::cycle::{Cycle, Scope};
use crate::app::{Account, Tenant};
use crate::platform::{Work, clock, random};
use crate::sandbox::Sandbox;
use crate::store::keys::Keys;
use crate::store::postgres::Asked;

/// A connection lasts two minutes.
const LONGEST_WAIT: Duration = Duration::from_secs(90);
/// After this, a reader is given the state without the latest runs.
const CATCH_UP_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Remote {
    pub(super) served: Arc<ServedTenant>,
    pub(super) caller: Caller,
    sandbox: Arc<Sandbox>,
    /// With none, no watcher runs the tenant's cycles, and each is run here.
    server: Option<Arc<Server>>,
}

/// What a reader is given.
pub(super) struct Snapshot<'a> {
    pub(super) account: &'a Account,
    pub(super) state: &'a State,
    pub(super) cycles: &'a CycleStatus,
}

impl Snapshot<'_> {
    /// Newest first.
    pub(super) fn runs(&self, routine: &str) -> Vec<KeptRun> {
        crate::report::runs::of(&*self.account.store, self.state, routine)
    }
}

impl Remote {
    pub(super) fn served(server: &Arc<Server>, served: &Arc<ServedTenant>, caller: Caller) -> Self {
        Self {
            served: served.clone(),
            caller,
            sandbox: server.sandbox.clone(),
            server: Some(server.clone()),
        }
    }

    pub(super) fn alone(account: Arc<Account>, sandbox: Arc<Sandbox>, caller: Caller) -> Self {
        Self { served: ServedTenant::new(account), caller, sandbox, server: None }
    }

    pub(super) fn keys(&self) -> Keys {
        let name = &self.served.account.home.name;
        self.server.as_ref().map(|server| server.directory.keys_of(name)).unwrap_or_default()
    }

    pub(super) fn tenant(&self) -> Result<Arc<Tenant>, Refusal> {
        let invalid = |why: String| Refusal::Conflict(format!("its settings are not valid: {why}"));
        if self.server.is_none() || self.served.is_standby {
            let (began, loaded) = (clock::now(), Tenant::load(&self.served.account));
            self.served.account.store.check_reached_since(began).map_err(failed)?;
            return loaded.map(Arc::new).map_err(|error| invalid(error.to_string()));
        } else if self.served.root_is_gone() {
            return Err(Refusal::Unavailable("its folder has gone"));
        }
        self.served
            .tenant()
            .ok_or_else(|| invalid(self.served.cycles().obstacle_in_words().unwrap_or_default()))
    }

    /// Answers from the saved state, which commands may have changed since the last cycle.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        answer: impl FnOnce(Snapshot<'_>) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.read_from(None, answer).await
    }

    /// The same, once every run that has been reported has been judged.
    pub(super) async fn read_latest<T: Send + 'static>(
        &self,
        answer: impl FnOnce(Snapshot<'_>) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        if self.server.is_some() {
            self.catch_up().await;
            return self.read(answer).await;
        }
        let glance = Cycle { dry_run: true, ..Cycle::new(&self.tenant()?, &self.sandbox) };
        let report = glance.run(Scope::Routines).await.map_err(failed)?;
        self.read_from(Some(report.state), answer).await
    }

    pub(super) async fn find(&self, name: String) -> Result<SubjectId, Refusal> {
        self.read_latest(move |seen| Ok(seen.state.find(&name)?.id)).await
    }

    /// Returns once the result would show in any reading.
    pub(super) async fn act(&self, action: Action) -> Result<Done, Refusal> {
        if self.database_is_away() {
            return Err(Refusal::Unavailable("the database is away; send it again"));
        }
        let changes_routines = matches!(
            action,
            Action::Register { .. }
                | Action::Pause { .. }
                | Action::Unregister(_)
                | Action::Forget(_)
        );
        // A run that was reported before a pause belongs before it.
        if matches!(action, Action::Pause { paused: true, .. }) {
            self.catch_up().await;
        }
        let done = self.waiting(apply(self.tenant()?, &self.sandbox, action, self.caller)).await?;
        match &done {
            Done::CheckDue(subject) => self.waiting(self.check(subject.clone())).await?,
            Done::Ended(_) if changes_routines => self.follow_register().await?,
            _ => {}
        }
        Ok(done)
    }

    /// Stores a ping unless its routine's rules have it ignored, and says whether it did.
    pub(super) async fn ping(
        &self,
        (routine, rules): (String, PingRules),
        signal: Signal,
        run: Option<String>,
        body: Option<Unscrubbed>,
    ) -> Result<bool, Refusal> {
        let at = clock::now();
        if rules.paused && rules.manual_resume {
            return Ok(false);
        }
        let id = random::ordered_name();
        let ping =
            || Ping { run: run.clone(), ..Ping::new(routine.clone(), signal, at, id.clone()) };
        match (recorder::record(&self.served, Ping { body, ..ping() }).await, self.cluster()) {
            // Only now, or it would be judged by the run before this.
            (Ok(()), _) if rules.paused && matches!(signal, Signal::Fail | Signal::Exit(_)) => {
                self.act(Action::Pause { id: routine, paused: false }).await.map(|_| true)
            }
            (Ok(()), _) => Ok(true),
            (Err(_), Some(cluster)) => {
                cluster.refused.remember(&self.served.account.home.name, ping());
                Err(Refusal::Unavailable("it could not be stored; send it again"))
            }
            (Err(why), None) => Err(failed(why)),
        }
    }

    /// Has the routines judged, and any alert sent, as they would be by the watcher.
    pub(super) async fn judge_routines(&self) -> Result<(), Refusal> {
        match self.server {
            Some(_) => self.catch_up().await,
            None => drop(
                Cycle::new(&self.tenant()?, &self.sandbox)
                    .run(Scope::Routines)
                    .await
                    .map_err(failed)?,
            ),
        }
        Ok(())
    }

    fn database_is_away(&self) -> bool {
        self.server.as_ref().is_some_and(|server| server.database_is_away())
    }

    fn cluster(&self) -> Option<&Cluster> {
        self.server.as_ref()?.cluster.as_ref()
    }

    /// Where another host has the tenant.
    async fn ask_owner(&self, work: Asked) -> Result<(), Refusal> {
        let cluster = self.cluster().filter(|_| self.served.cycles().host.is_some());
        let cluster =
            cluster.ok_or(Refusal::Unavailable("no host is watching it at the moment"))?;
        cluster.ask(&self.served.account.home.name, work).await;
        Ok(())
    }

    async fn follow_register(&self) -> Result<(), Refusal> {
        if let Some(server) = self.server.clone() {
            let served = self.served.clone();
            spawn_blocking(move || server.directory.list(&served, None)).await.map_err(failed)?;
            self.served.agenda.note_lists_changed();
        }
        // A job is not kept waiting for the answer to its ping.
        if self.caller.role == Role::Pinger { Ok(()) } else { self.judge_routines().await }
    }

    pub(super) async fn check(&self, subject: Option<SubjectId>) -> Result<(), Refusal> {
        let began = clock::now();
        match self.served.is_standby {
            true => self.ask_owner(Asked::Check(subject)).await?,
            false => self.check_here(subject).await?,
        }
        self.served.account.store.check_reached_since(began).map_err(failed)?;
        match self.served.status().obstacle_in_words() {
            Some(why) => Err(Refusal::Conflict(format!("no check could be made: {why}"))),
            None => Ok(()),
        }
    }

    async fn check_here(&self, subject: Option<SubjectId>) -> Result<(), Refusal> {
        let cycle = Cycle { is_asked_for: true, ..Cycle::new(&self.tenant()?, &self.sandbox) };
        let preparing = cycle.clone();
        let prepare = async move || match subject {
            Some(subject) => preparing.prepare_for(&subject).await,
            None => Scope::All,
        };
        let scope = self
            .served
            .account
            .home
            .on_its_own_thread(Work::Event, prepare)
            .await
            .map_err(failed)?;
        match scope {
            scope if self.server.is_none() => drop(cycle.run(scope).await.map_err(failed)?),
            Scope::Routines => {
                self.served.agenda.note_lists_changed();
                self.served.agenda.caught_up().await;
            }
            scope => self.served.check(scope).await,
        }
        Ok(())
    }

    pub(super) async fn catch_up(&self) {
        let (served, Ok(_place)) =
            (self.served.clone(), self.served.waiting_requests.try_acquire())
        else {
            return;
        };
        if self.database_is_away() {
            return;
        }
        if served.is_standby {
            let _ = timeout(CATCH_UP_WITHIN, self.ask_owner(Asked::CatchUp)).await;
        } else if served.tenant().is_some() && !served.root_is_gone() {
            let _ = spawn_blocking(move || recorder::settle(&served)).await;
            let _ = timeout(CATCH_UP_WITHIN, self.served.agenda.caught_up()).await;
        }
    }

    async fn waiting<T>(
        &self,
        work: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        let _place = self.served.waiting_requests.try_acquire().map_err(|_| Refusal::TooMany)?;
        let late = Refusal::Unavailable("it is still under way; look again later");
        timeout(LONGEST_WAIT, Box::pin(work)).await.unwrap_or(Err(late))
    }

    async fn read_from<T: Send + 'static>(
        &self,
        state: Option<State>,
        answer: impl FnOnce(Snapshot<'_>) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let served = self.served.clone();
        let turn = served.readers.clone().acquire_owned().await.map_err(failed)?;
        let read = move || {
            let (_turn, cycles) = (turn, served.current_status());
            let state = state.map_or_else(|| served.account.store.state(), Ok).map_err(failed)?;
            answer(Snapshot { account: &served.account, state: &state, cycles: &cycles })
        };
        spawn_blocking(read).await.map_err(failed)?
    }
}

pub(super) async fn apply(
    tenant: Arc<Tenant>,
    sandbox: &Arc<Sandbox>,
    action: Action,
    caller: Caller,
) -> Result<Done, Refusal> {
    let (home, sandbox) = (tenant.account.home.clone(), sandbox.clone());
    let apply = async move || {
        action::apply_between_cycles(&tenant, &sandbox, action, Actor::Remote(caller), clock::now())
            .await
    };
    let applied = home.on_its_own_thread(Work::Event, apply).await.map_err(failed)?;
    applied.map_err(|error| error.downcast::<action::Refusal>().map_or_else(failed, Refusal::from))
}
