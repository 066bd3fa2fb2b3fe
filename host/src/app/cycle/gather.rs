//! What a cycle learns before it takes the lease: the integrations' results, and what has been said.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::{join, join_all};
use probehost_core::alerts::AlertState;
use probehost_core::integrations::{IntegrationHealth, Observed};
use probehost_core::replies::Replies;
use probehost_core::state::State;
use probehost_core::subject::SubjectId;
use probehost_core::time::Time;
use probehost_core::words;
use tokio::time::{Instant, timeout_at};

use super::{Cycle, Scope};
use crate::app::replies::{IncomingReplies, asks_for_check};
use crate::platform::input::InputError;
use crate::platform::{Work, clock};
use crate::sandbox::{Catalog, Sandbox};
use crate::store::Part;
use crate::watch::integrations::{Checker, Entry, Listing, Underway};
use crate::watch::routines::sources::Ask;

/// How long all else waits for a slow vendor, where its result can be judged later.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Gathered {
    /// As any reply has widened it.
    pub(super) scope: Scope,
    /// By the real clock.
    pub(super) began: Time,
    pub(super) has_fresh_settings: bool,
    pub(super) catalog: Option<Arc<Catalog>>,
    pub(super) incoming: Option<IncomingReplies>,
    /// After a whole cycle, each listed integration as it is shown until its first result.
    pub(super) listed: Option<Result<Vec<IntegrationHealth>, InputError>>,
    pub(super) observed: Vec<Observed>,
    pub(super) warnings: Vec<String>,
}

/// What is to be done over the network.
#[derive(Default)]
struct Plan {
    checks: Option<(Checker, Vec<Entry>)>,
    replies: Replies,
}

impl Gathered {
    pub(super) fn new(scope: Scope) -> Self {
        Self {
            scope,
            began: clock::now(),
            has_fresh_settings: false,
            catalog: None,
            incoming: None,
            listed: None,
            observed: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

impl Cycle {
    pub(super) async fn gather(&self, scope: Scope, underway: &mut Underway) -> Result<Gathered> {
        if matches!(scope, Scope::Routines | Scope::Runs(..)) {
            return Ok(Gathered::new(scope));
        }
        let (mut gathered, Plan { checks, replies }) =
            self.on_its_own_thread(Work::Cycle, async |cycle| cycle.plan(scope).await).await?;
        let mut incoming = gathered.incoming.take().unwrap_or_default();
        if let Some((checker, entries)) = checks {
            underway.start(&checker, entries);
            let checking = async {
                join(
                    self.await_checks(underway, &mut gathered.observed),
                    incoming.read_threads(&self.tenant),
                )
                .await;
                // Whoever asked for a check is answered with its result.
                if incoming.asks_for_check(&self.tenant, &replies) {
                    underway.finish(&mut gathered.observed).await;
                }
            };
            self.unless_stopping(checking).await?;
        }
        Ok(Gathered { incoming: Some(incoming), ..gathered })
    }

    async fn plan(&self, scope: Scope) -> Result<(Gathered, Plan)> {
        let (tenant, is_whole) = (&self.tenant, scope.is_all() && !self.dry_run);
        if is_whole && !self.is_serving() {
            self.run_due_projects().await;
        }
        // Only the state knows the open threads. A tenant with no use for it is spared reading it.
        let has_threads =
            tenant.context.home.is_trusted() || tenant.settings.delivery.slack.channel.is_some();
        let read_state = || tenant.account.store.peek(&Part::NO_ROUTINES);
        let mut state = if has_threads { read_state()? } else { State::default() };
        let incoming = match self.dry_run {
            true => IncomingReplies::default(),
            false => IncomingReplies::gather(tenant, &state, is_whole, self.now()),
        };
        let is_asked = self.typed.as_deref().is_some_and(asks_for_check)
            || incoming.asks_for_check(tenant, &state.replies);
        let scope = if is_asked { Scope::All } else { scope };
        let mut gathered = Gathered {
            has_fresh_settings: is_whole,
            incoming: Some(incoming),
            ..Gathered::new(scope)
        };
        if !matches!(gathered.scope, Scope::All | Scope::Integrations(_)) {
            return Ok((gathered, Plan::default()));
        }

        let list = tenant.integrations();
        if !has_threads && needs_state(&list) {
            state = read_state()?;
        }
        self.show("Loading probes");
        let catalog = gathered.catalog.insert(self.catalog().await);
        let checker = tenant.checker(catalog, self.now(), self.dry_run);
        let (mut listing, unread) =
            match Listing::from_list(list, &checker, &state.integrations).await {
                Ok(listing) => (listing, None),
                Err(error) => (Listing::default(), Some(error)),
            };
        if let Scope::Integrations(ids) = &gathered.scope {
            listing.entries.retain(|entry| ids.contains(&entry.id));
        } else {
            gathered.warnings.extend(listing.warnings.iter().map(ToString::to_string));
            gathered.listed = Some(
                unread.map_or_else(|| Ok(listing.entries.iter().map(unchecked).collect()), Err),
            );
        }
        if is_whole && !is_asked && !self.is_asked_for {
            listing.entries.retain(|entry| !self.can_wait(entry, &state));
        }
        if !tenant.context.home.is_trusted() {
            listing.read_keys(&tenant.context.secrets, catalog).await;
        } else if self.is_serving() {
            // Compiling a probe is not to be taken for waiting on its vendor.
            let monitored = listing.entries.iter().filter(|entry| entry.monitored);
            join_all(monitored.map(|entry| catalog.probe(&entry.kind))).await;
        }
        Ok((gathered, Plan { checks: Some((checker, listing.entries)), replies: state.replies }))
    }

    /// Whether an integration with an interval of its own is left for a later cycle.
    fn can_wait(&self, entry: &Entry, state: &State) -> bool {
        let Some((own, health)) = entry.own_interval().zip(state.integrations.get(&entry.id))
        else {
            return false;
        };
        let alerts = state.alerts.subjects.get(&SubjectId::integration(&entry.id));
        !alerts.is_some_and(AlertState::has_incident)
            && health.can_wait(own, self.tenant.settings.check_interval, self.now())
    }

    /// Under `serve` they are asked again beside the cycles.
    pub(super) async fn ask_schedulers(&self, is_needed: bool) {
        if is_needed {
            let asking =
                self.tenant.ask_schedulers(&self.sandbox, Ask::Unasked, self.now(), self.dry_run);
            Box::pin(asking).await;
        }
    }

    pub(super) async fn catalog(&self) -> Arc<Catalog> {
        self.tenant.catalog(&self.sandbox, self.tenant.context.home.is_trusted()).await
    }

    async fn run_due_projects(&self) {
        for project in &self.tenant.settings.projects {
            self.show(&format!("Checking {}", project.name));
            project.run_if_due(&self.tenant.context, self.now()).await;
        }
    }

    /// A command on a lone root waits for every check, and reports once.
    async fn await_checks(&self, underway: &mut Underway, observed: &mut Vec<Observed>) {
        let goes_on = || match &self.tenant.context.home.fence {
            _ if self.dry_run || self.typed.is_some() => false,
            Some(fence) => fence.share.is_held_up(),
            None => self.is_serving(),
        };
        let mut until = Instant::now() + PATIENCE;
        loop {
            if self.progress.is_some() {
                self.show(&format!("Checking {}", words::list(&underway.names(), 4)));
            }
            match timeout_at(until, underway.next()).await {
                Ok(Some(next)) => observed.push(next),
                Ok(None) => return,
                Err(_) if goes_on() => return,
                Err(_) => until += Duration::from_secs(1),
            }
        }
    }
}

/// Only the state knows the keys that were found before, and when each integration was last checked.
fn needs_state(list: &Result<Option<Listing>, InputError>) -> bool {
    let Ok(Some(list)) = list else { return true };
    list.discovers || list.entries.iter().any(|entry| entry.own_interval().is_some())
}

fn unchecked(entry: &Entry) -> IntegrationHealth {
    let usual = Some(Sandbox::builtin_name(&entry.id)).filter(|name| !name.is_empty());
    IntegrationHealth {
        id: entry.id.clone(),
        name: entry.name.as_deref().or(usual).unwrap_or(&entry.id).into(),
        kind: entry.kind.clone(),
        discovered: entry.discovered,
        degradation_summary: Some("Its first check has not ended yet.".into()),
        ..IntegrationHealth::default()
    }
}
