//! What follows a tenant's commits, beside its next ones: delivering, trying again, keeping the JSON
//! files current, and the follow-up of whole cycles.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use probehost_core::state::State;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::Server;
use super::served::ServedTenant;
use crate::app::cycle::{Cycle, CycleReport, Scope};
use crate::deliver::awaited;
use crate::platform::Admitted;

/// How long an undelivered message waits between tries, at first and at most.
pub(super) const RETRY: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(60));
/// Between cycles, writing the JSON files takes at most one part in so many of the time.
const PUBLISHING_SHARE: u32 = 50;
const LONGEST_PUBLISHING_PAUSE: Duration = Duration::from_secs(30);

/// The way to a tenant's [`DeliveryLoop`], which ends once all of these have been dropped.
#[derive(Clone)]
pub(super) struct Deliveries(mpsc::UnboundedSender<Box<(Cycle, CycleReport)>>);

impl Deliveries {
    pub(super) fn after(&self, cycle: Cycle, report: CycleReport) {
        let _ = self.0.send(Box::new((cycle, report)));
    }
}

pub(super) struct DeliveryLoop {
    server: Arc<Server>,
    served: Arc<ServedTenant>,
    commits: mpsc::UnboundedReceiver<Box<(Cycle, CycleReport)>>,
    tasks: JoinSet<Ended>,
    is_following_up: bool,
    /// The cycle whose follow-up comes next.
    postponed: Option<Box<(Cycle, CycleReport)>>,
    /// Something has been saved that is not in the JSON files.
    is_unpublished: bool,
    /// Runs that raised no alert are published in their turn, among other tenants' good news.
    is_awaiting_turn: bool,
    turn: Option<Admitted>,
    /// `None` while they are being written.
    may_publish_at: Option<Instant>,
    /// When the outbox is tried next, for which destinations, and the wait before that.
    retry: Option<(Instant, BTreeSet<String>)>,
    retry_wait: Duration,
}

enum Ended {
    Sending,
    AwaitingTurn(Option<Admitted>),
    /// With the destinations that are still awaited, if that is known.
    FollowUp(Option<BTreeSet<String>>),
    Publishing(Option<BTreeSet<String>>, Duration),
}

impl DeliveryLoop {
    pub(super) fn new(server: Arc<Server>, served: Arc<ServedTenant>) -> (Deliveries, Self) {
        let (sender, commits) = mpsc::unbounded_channel();
        let own = Self {
            server,
            served,
            commits,
            tasks: JoinSet::new(),
            is_following_up: false,
            postponed: None,
            is_unpublished: false,
            is_awaiting_turn: false,
            turn: None,
            may_publish_at: Some(Instant::now()),
            retry: None,
            retry_wait: Duration::ZERO,
        };
        (Deliveries(sender), own)
    }

    pub(super) async fn run(mut self) {
        loop {
            let publish_at = self.may_publish_at.filter(|_| self.is_unpublished);
            let retry_at = self.retry.as_ref().map(|(at, _)| *at);
            tokio::select! {
                commit = self.commits.recv() => match commit {
                    Some(commit) => self.follow(commit),
                    None => break,
                },
                Some(ended) = self.tasks.join_next() => {
                    // The watcher is then started afresh.
                    self.note(ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())));
                }
                () = until(publish_at) => self.publish(),
                () = until(retry_at) => {
                    let (_, awaited) = self.retry.take().expect("it had a time");
                    self.send(awaited);
                }
            }
        }
        while let Some(Ok(ended)) = self.tasks.join_next().await {
            self.note(ended);
        }
        if self.is_unpublished {
            self.publish();
            self.tasks.join_next().await;
        }
    }

    fn follow(&mut self, commit: Box<(Cycle, CycleReport)>) {
        let (cycle, report) = &*commit;
        let needs_follow_up = matches!(report.scope, Scope::All | Scope::Integrations(_));
        if needs_follow_up && !self.is_following_up {
            return self.follow_up(commit);
        }
        // What was queued before waits for its own time, however often jobs report.
        let awaited = match report.scope {
            Scope::Runs(..) | Scope::Routines => {
                report.messages().flat_map(|message| message.pending.keys().cloned()).collect()
            }
            _ => still_awaited(cycle, &report.state),
        };
        let is_for_runs = matches!(report.scope, Scope::Runs(..));
        if !awaited.is_empty() {
            self.send(awaited);
        } else if is_for_runs && report.alerts.is_empty() {
            self.publish_in_turn();
        } else {
            self.is_unpublished |= is_for_runs || cycle.has_deliveries(&report.state);
        }
        if report.scope.is_all() || (needs_follow_up && self.postponed.is_none()) {
            self.postponed = Some(commit);
        }
    }

    fn follow_up(&mut self, commit: Box<(Cycle, CycleReport)>) {
        let ((cycle, mut report), served) = (*commit, self.served.clone());
        self.is_following_up = true;
        self.tasks.spawn(async move {
            (report.alerts, report.warnings) = Default::default();
            let has_deliveries = cycle.has_deliveries(&report.state);
            if cycle.deliver(&mut report).await.is_err() {
                return Ended::FollowUp(None);
            } else if has_deliveries {
                served.note_saved(&report.state);
            }
            served.log(report.messages(), &[]);
            cycle.follow_up(&mut report).await;
            served.log(std::iter::empty(), &report.warnings);
            Ended::FollowUp(Some(still_awaited(&cycle, &report.state)))
        });
    }

    fn send(&mut self, awaited: BTreeSet<String>) {
        let (Some(cycle), served) = (self.cycle(), self.served.clone()) else { return };
        self.tasks.spawn(async move {
            served.log(cycle.send(&awaited).await.iter(), &[]);
            Ended::Sending
        });
    }

    fn publish_in_turn(&mut self) {
        if std::mem::replace(&mut self.is_awaiting_turn, true) {
            return;
        }
        let (served, earliest) = (self.served.clone(), self.may_publish_at);
        self.tasks.spawn(async move {
            let _ = timeout_at(earliest.unwrap_or_else(Instant::now), served.stopping.cancelled())
                .await;
            Ended::AwaitingTurn(served.turn_for_good_news().await)
        });
    }

    fn publish(&mut self) {
        self.is_unpublished = false;
        let turn = self.turn.take();
        let (Some(cycle), served) = (self.cycle(), self.served.clone()) else { return };
        self.may_publish_at = None;
        self.tasks.spawn(async move {
            let (_turn, started) = (turn, Instant::now());
            let state = cycle.publish().await.inspect(|state| served.note_saved(state));
            Ended::Publishing(
                state.ok().map(|state| still_awaited(&cycle, &state)),
                started.elapsed(),
            )
        });
    }

    fn note(&mut self, ended: Ended) {
        let awaited = match ended {
            Ended::Sending => None,
            Ended::AwaitingTurn(turn) => {
                (self.is_awaiting_turn, self.turn) = (false, turn);
                None
            }
            Ended::FollowUp(awaited) => {
                self.is_following_up = false;
                if let Some(commit) = self.postponed.take().filter(|_| !self.served.root_is_gone())
                {
                    self.follow_up(commit);
                }
                awaited
            }
            Ended::Publishing(awaited, took) => {
                let pause = (took * PUBLISHING_SHARE).min(LONGEST_PUBLISHING_PAUSE);
                self.may_publish_at = Some(Instant::now() + pause);
                awaited
            }
        };
        match awaited {
            None => self.is_unpublished = true,
            Some(awaited) if awaited.is_empty() => self.retry_wait = Duration::ZERO,
            Some(awaited) => {
                let (at, mut all) = self.retry.take().unwrap_or_else(|| {
                    self.retry_wait = (2 * self.retry_wait).clamp(RETRY.0, RETRY.1);
                    (Instant::now() + self.retry_wait, BTreeSet::new())
                });
                all.extend(awaited);
                self.retry = Some((at, all));
            }
        }
    }

    /// `None` while the root has gone, where nothing may be written.
    fn cycle(&self) -> Option<Cycle> {
        let tenant = self.served.tenant().filter(|_| !self.served.root_is_gone())?;
        Some(self.served.cycle(&tenant, &self.server.sandbox))
    }
}

fn still_awaited(cycle: &Cycle, state: &State) -> BTreeSet<String> {
    if cycle.has_deliveries(state) { awaited(&state.alerts.outbox) } else { BTreeSet::new() }
}

async fn until(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => std::future::pending().await,
    }
}
