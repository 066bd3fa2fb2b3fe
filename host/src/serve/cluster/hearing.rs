//! Acting on what other hosts announce.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::sync::mpsc;

use super::Cluster;
use crate::app::action::{Caller, Role};
use crate::platform::locked;
use crate::serve::remote::Remote;
use crate::serve::{OPENED_AT_ONCE, Server, recorder};
use crate::store::postgres::{Asked, News};

/// It waits for nothing else, so that an owner hears of a ping at once.
pub(super) async fn hear(server: Arc<Server>, mut all: mpsc::UnboundedReceiver<News>) {
    let cluster = Cluster::of(&server);
    let own = |name: &str| server.directory.named(name).filter(|served| !served.is_standby);
    while let Some(news) = all.recv().await {
        match news {
            News::Fleet | News::Reconnected => cluster.fleet_has_changed.notify_one(),
            News::Listing(name) => {
                // It surveys its routines if the register has changed.
                if let Some(served) = own(&name) {
                    served.agenda.wake();
                }
                cluster.note_stale(name);
            }
            News::State(name) => {
                if let Some(served) = own(&name) {
                    served.agenda.note_lists_changed();
                }
            }
            News::Pings { tenant, is_urgent } => {
                if let Some(served) = own(&tenant) {
                    recorder::settle_soon(&served, is_urgent);
                }
            }
            News::Reply(name) => {
                if let Some(served) = own(&name) {
                    served.mail.notify_one();
                }
            }
            News::Asked { tenant, id, work } => {
                if let Some(served) = own(&tenant) {
                    // The host that asks has held the caller to its key.
                    let caller = Caller { role: Role::Reader, via: "another host", address: None };
                    tokio::spawn(answer(
                        server.clone(),
                        Remote::served(&server, &served, caller),
                        id,
                        work,
                    ));
                }
            }
            News::Answered(id) => drop(locked(&cluster.asking).remove(&id)),
            News::Barrier(waiting) => {
                locked(&cluster.stale).1.push(waiting);
                cluster.some_are_stale.notify_one();
            }
        }
    }
}

async fn answer(server: Arc<Server>, remote: Remote, id: String, work: Asked) {
    match work {
        Asked::CatchUp => remote.catch_up().await,
        // With no answer, whoever asked is told that it has not been made.
        Asked::Check(subject) => {
            if remote.check(subject).await.is_err() {
                return;
            }
        }
    }
    Cluster::of(&server).database.announce(&News::Answered(id));
}

/// Lists afresh the tenants whose keys or addresses have changed. Never returns.
pub(super) async fn relist(server: Arc<Server>) {
    let cluster = Cluster::of(&server);
    loop {
        cluster.some_are_stale.notified().await;
        let (names, waiting) = std::mem::take(&mut *locked(&cluster.stale));
        let list = |name: String| {
            let server = server.clone();
            tokio::task::spawn_blocking(move || {
                let is_done = server
                    .directory
                    .named(&name)
                    .is_none_or(|served| server.directory.list(&served, None));
                (!is_done).then_some(name)
            })
        };
        let all: Vec<_> = futures_util::stream::iter(names)
            .map(list)
            .buffer_unordered(OPENED_AT_ONCE)
            .collect()
            .await;
        drop(waiting);
        let failed = Vec::from_iter(all.into_iter().flatten().flatten());
        if !failed.is_empty() {
            tokio::time::sleep(Duration::from_secs(1)).await;
            failed.into_iter().for_each(|name| cluster.note_stale(name));
        }
    }
}
