//! Taking and giving up leases, so that each tenant has one watcher among all the hosts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::StreamExt;
use probehost_core::leases;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet, spawn_blocking};
use tokio::time::{Instant, sleep};

use super::Cluster;
use super::summaries::Summaries;
use crate::app::OPERATOR;
use crate::platform::locked;
use crate::serve::served::ServedTenant;
use crate::serve::watcher::Watcher;
use crate::serve::watchers::Folders;
use crate::serve::{LAST_CALL, OPENED_AT_ONCE, Served, Server, recorder};
use crate::store::OpenError;
use crate::store::postgres::{Host, Member, SessionId};

const TICK: Duration = Duration::from_secs(1);
/// However much news there is.
const LEAST_GAP: Duration = Duration::from_millis(100);
/// For anything whose announcement was lost with its host.
const SWEEP_EVERY: Duration = Duration::from_secs(30);
const LIST_FOLDERS_AT_LEAST_EVERY: Duration = Duration::from_secs(10);

struct Leases<'a> {
    server: &'a Arc<Server>,
    cluster: &'a Cluster,
    tasks: &'a mut JoinSet<()>,
    /// What is held under it ends with it.
    session: Option<SessionId>,
    /// The folders that the database knows this host to see.
    seen: BTreeSet<String>,
    held: BTreeMap<String, Held>,
    hosts: Vec<Host>,
    /// As each tenant's was when it was listed.
    listings: HashMap<String, i64>,
    folders: Folders,
    summaries: Summaries,
    starting: Arc<Semaphore>,
    folders_due: Instant,
    /// When all the tenants are looked at again.
    plan_due: Instant,
}

struct Held {
    served: Arc<ServedTenant>,
    watcher: AbortHandle,
    stopped_at: Option<Instant>,
}

/// Returns once the server is stopping, and its tenants have been handed over.
pub(super) async fn follow(
    server: &Arc<Server>,
    mut askers: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
    tasks: &mut JoinSet<()>,
) {
    let (cluster, mut waiting) = (Cluster::of(server), Vec::new());
    let mut leases = Leases {
        server,
        cluster,
        tasks,
        session: None,
        seen: BTreeSet::new(),
        held: BTreeMap::new(),
        hosts: Vec::new(),
        listings: HashMap::new(),
        folders: Folders::default(),
        summaries: Summaries::default(),
        starting: Arc::new(Semaphore::new(OPENED_AT_ONCE)),
        folders_due: Instant::now(),
        plan_due: Instant::now(),
    };
    loop {
        if let Err(error) = leases.tick().await {
            leases.plan_due = Instant::now();
            if cluster.database.away().is_none() {
                tracing::warn!("the leases could not be seen to: {error}");
            }
        }
        waiting.clear();
        sleep(LEAST_GAP).await;
        tokio::select! {
            () = server.stopping.cancelled() => break,
            () = sleep(TICK) => {}
            () = cluster.fleet_has_changed.notified() => leases.plan_due = Instant::now(),
            Some(asker) = askers.recv() => {
                waiting.push(asker);
                (leases.folders_due, leases.plan_due) = (Instant::now(), Instant::now());
            }
        }
    }
    // If that fails, they all end with the session.
    let _ = leases.hand_over().await;
}

impl Leases<'_> {
    /// Gives up each lease as soon as its watcher has ended, so that a slow tenant holds up no other.
    async fn hand_over(&mut self) -> anyhow::Result<()> {
        let Some(session) = self.session else { return Ok(()) };
        // This task must not block, since it also cuts short a stop that takes too long.
        let (database, seen) = (self.cluster.database.clone(), Vec::from_iter(self.seen.clone()));
        spawn_blocking(move || database.lose_sight(session, &seen, false)).await??;
        while !self.held.is_empty() {
            sleep(LEAST_GAP).await;
            let (database, ended) = (self.cluster.database.clone(), self.take_ended());
            spawn_blocking(move || database.give_up_leases(session, &ended)).await??;
        }
        Ok(())
    }

    async fn tick(&mut self) -> Result<(), OpenError> {
        let database = &self.cluster.database;
        while self.tasks.try_join_next().is_some() {}
        if self.session != database.session() {
            for (name, held) in std::mem::take(&mut self.held) {
                self.stand_by(&name, &held.served);
            }
            (self.session, self.seen) = (database.session(), BTreeSet::new());
            (self.folders_due, self.plan_due) = (Instant::now(), Instant::now());
        }
        let Some(session) = self.session.filter(|_| database.away().is_none()) else {
            return Ok(());
        };
        self.cluster.refused.store(self.server);
        if Instant::now() >= self.folders_due {
            self.look_at_folders(session)?;
        }
        database.give_up_leases(session, &self.take_ended())?;
        let hosts = database.hosts()?;
        if hosts != self.hosts || Instant::now() >= self.plan_due {
            (self.hosts, self.plan_due) = (hosts, Instant::now() + SWEEP_EVERY);
            let members = database.members()?;
            self.follow_members(&members).await;
            self.take_own_share(session, &members)?;
            let waiting = database.with_waiting_pings(session)?;
            for held in waiting.iter().filter_map(|name| self.held.get(name)) {
                recorder::settle_unannounced(&held.served);
            }
        }
        self.summaries.exchange(
            self.server,
            session,
            self.held.values().map(|held| &held.served),
        )?;
        self.server.is_listed.send_replace(true);
        Ok(())
    }

    fn look_at_folders(&mut self, session: SessionId) -> Result<(), OpenError> {
        let names = self.folders.names(&self.server.served);
        let have_left = names.is_ok();
        let mut now = BTreeSet::from_iter(names.unwrap_or_default());
        match self.server.served {
            // Whichever host has this lease tells the operator of the rest.
            Served::Many { .. } => drop(now.insert(OPERATOR.into())),
            // Nothing announces a change in the keys that a root has chosen.
            Served::One(_) if self.held.is_empty() => self.cluster.note_stale(String::new()),
            Served::One(_) => {}
        }
        let (new, lost) = (Vec::from_iter(&now - &self.seen), Vec::from_iter(&self.seen - &now));
        if !new.is_empty() {
            self.cluster.database.see(session, &new)?;
        }
        if !lost.is_empty() {
            self.cluster.database.lose_sight(session, &lost, have_left)?;
        }
        if now != self.seen {
            self.seen = now;
            self.plan_due = Instant::now();
        }
        self.folders_due =
            Instant::now() + self.server.look_every().min(LIST_FOLDERS_AT_LEAST_EVERY);
        Ok(())
    }

    /// Brings the directory up to date: who is there, with which keys, and on which host.
    async fn follow_members(&mut self, members: &[Member]) {
        let (server, directory) = (self.server, &self.server.directory);
        let tenants = Vec::from_iter(members.iter().filter(|member| member.name != OPERATOR));
        let now =
            HashMap::from_iter(tenants.iter().map(|member| (member.name.clone(), member.listing)));
        let before = std::mem::replace(&mut self.listings, now);
        for name in before.keys().filter(|name| !self.listings.contains_key(*name)) {
            directory.remove(name);
            if let Some(held) = self.held.get_mut(name) {
                held.served.stopping.cancel();
                held.stopped_at.get_or_insert_with(Instant::now);
            }
        }
        let mut new = Vec::new();
        for member in &tenants {
            if directory.named(&member.name).is_none() {
                new.push(ServedTenant::with(
                    server.served.account(&member.name),
                    true,
                    Default::default(),
                ));
            } else if before.get(&member.name) != Some(&member.listing) {
                self.cluster.note_stale(member.name.clone());
            }
        }
        let list = |served| {
            let server = server.clone();
            spawn_blocking(move || server.directory.list(&served, None))
        };
        futures_util::stream::iter(new).map(list).buffer_unordered(OPENED_AT_ONCE).count().await;

        for member in &tenants {
            let Some(served) = directory.named(&member.name) else { continue };
            let mut cycles = served.cycles();
            cycles.host = self
                .hosts
                .iter()
                .find(|host| Some(host.id) == member.owner)
                .map(|host| host.name.clone());
            let since = cycles.without_host.unwrap_or_else(Instant::now);
            cycles.without_host = member.seen_by.is_empty().then_some(since);
        }
        let load =
            |host: &Host| tenants.iter().filter(|member| member.owner == Some(host.id)).count();
        *locked(&self.cluster.loads) =
            self.hosts.iter().map(|host| (host.name.clone(), load(host))).collect();
    }

    fn take_own_share(&mut self, session: SessionId, members: &[Member]) -> Result<(), OpenError> {
        let (operator, tenants): (Vec<_>, Vec<_>) =
            members.iter().partition(|member| member.name == OPERATOR);
        let placements =
            Vec::from_iter(tenants.iter().map(|member| (member.owner, &member.seen_by[..])));
        let (mut wanted, mut unwanted) = (Vec::new(), Vec::new());
        for (Member { name, owner, .. }, planned) in tenants.iter().zip(leases::assign(&placements))
        {
            let (is_ours, is_meant_for_us) = (*owner == Some(session), planned == Some(session));
            match self.held.get_mut(name) {
                Some(held) if !(is_ours && is_meant_for_us) && held.stopped_at.is_none() => {
                    held.stopped_at = Some(Instant::now());
                    let served = held.served.clone();
                    self.stand_by(name, &served);
                }
                None if is_meant_for_us && (is_ours || owner.is_none()) => {
                    wanted.push(name.clone())
                }
                None if is_ours => unwanted.push(name.clone()),
                Some(_) | None => {}
            }
        }
        wanted.extend(
            operator
                .iter()
                .filter(|member| member.owner.is_none())
                .map(|member| member.name.clone()),
        );
        self.cluster.database.give_up_leases(session, &unwanted)?;
        let taken = if wanted.is_empty() {
            wanted
        } else {
            self.cluster.database.take_leases(session, &wanted)?
        };
        let overseen = operator.first().or(tenants.first());
        let oversees = overseen
            .is_some_and(|member| member.owner == Some(session) || taken.contains(&member.name));
        self.cluster.oversees.store(oversees, Relaxed);
        taken
            .into_iter()
            .filter(|name| name != OPERATOR)
            .for_each(|name| self.start(session, name));
        Ok(())
    }

    fn start(&mut self, session: SessionId, name: String) {
        let mut before = self
            .server
            .directory
            .named(&name)
            .map(|served| served.cycles().clone())
            .unwrap_or_default();
        before.host = Some(self.cluster.database.host_name.clone());
        let served =
            ServedTenant::with(self.server.served.account(&name).leased_to(session), false, before);
        let (server, own, starting) = (self.server.clone(), served.clone(), self.starting.clone());
        let watcher = self.tasks.spawn(async move {
            let place = starting.acquire().await;
            if !server.stopping.is_cancelled() && !own.stopping.is_cancelled() {
                let watcher = Watcher::start(server.clone(), own).await;
                drop(place);
                server.watch(watcher).await;
            }
        });
        self.held.insert(name, Held { served, watcher, stopped_at: None });
    }

    /// Its watcher is never cut off, since it may be renewing a key. Once the lease has gone, it can
    /// commit and send nothing.
    fn stand_by(&self, name: &str, served: &ServedTenant) {
        served.stopping.cancel();
        let standby =
            ServedTenant::with(self.server.served.account(name), true, served.cycles().clone());
        self.server.directory.stand_by(standby);
    }

    /// The tenants whose leases are to be given up.
    fn take_ended(&mut self) -> Vec<String> {
        let has_ended = |_: &String, held: &mut Held| {
            held.watcher.is_finished() || held.stopped_at.is_some_and(|at| at.elapsed() > LAST_CALL)
        };
        let ended = BTreeMap::from_iter(self.held.extract_if(.., has_ended));
        // One that was not stopped here has panicked, or has ended with the server.
        for (name, held) in ended.iter().filter(|(_, held)| held.stopped_at.is_none()) {
            self.stand_by(name, &held.served);
        }
        ended.into_keys().collect()
    }
}
