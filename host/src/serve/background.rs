//! What goes on beside a trusted root's cycles: a task for each process, and one for the projects.

use std::sync::Arc;
use std::time::Duration;

use probehost_core::system::RestartPolicy;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use super::served::ServedTenant;
use super::{LOOK_EVERY, seconds};
use crate::platform::clock::Clock;
use crate::platform::{Work, clock};
use crate::watch::system::watchdog::{Process, Standing, Watchdog};

/// Keeps the tasks in step with the settings. Never returns.
pub(super) async fn follow(served: &Arc<ServedTenant>) {
    let (mut tasks, mut reloads) = (JoinSet::new(), served.tenant.subscribe());
    if served.account.home.is_trusted() {
        tasks.spawn(check_projects(served.clone()));
    }
    let mut supervised: Vec<((Process, RestartPolicy), AbortHandle)> = Vec::new();
    loop {
        let tenant = served.tenant();
        let system = tenant.iter().flat_map(|tenant| &tenant.settings.system);
        let mut wanted: Vec<_> = system
            .flat_map(|system| {
                system.processes.iter().map(|process| (process.clone(), system.restarts.clone()))
            })
            .collect();
        supervised
            .extract_if(.., |(charge, task)| !wanted.contains(charge) || task.is_finished())
            .for_each(|(_, task)| task.abort());
        wanted.retain(|charge| supervised.iter().all(|(known, _)| known != charge));
        for charge in wanted {
            supervised.push((charge.clone(), tasks.spawn(supervise(served.clone(), charge.0))));
        }
        while tasks.try_join_next().is_some() {}
        drop(tenant);
        let _ = reloads.changed().await;
    }
}

/// One at a time, on a thread of their own, since measuring a bundle keeps one busy.
async fn check_projects(served: Arc<ServedTenant>) {
    let mut reloads = served.tenant.subscribe();
    loop {
        let tenant = served.tenant().filter(|tenant| !tenant.settings.projects.is_empty());
        if let Some(tenant) = tenant.clone().filter(|_| !served.root_is_gone()) {
            let own = served.clone();
            let check_all = async move || {
                for project in &tenant.settings.projects {
                    if project.run_if_due(&tenant.context, clock::now()).await {
                        own.local_news.notify_one();
                    }
                }
            };
            // The sender goes when this task does, which ends any check and its processes.
            let (_serving, stopped) = tokio::sync::oneshot::channel::<()>();
            let until_stopped =
                async move || tokio::select! { () = check_all() => {}, _ = stopped => {} };
            let _ = served.account.home.on_its_own_thread(Work::Cycle, until_stopped).await;
        }
        tokio::select! {
            _ = reloads.changed() => {}
            () = sleep(Duration::from_secs(60)), if tenant.is_some() => {}
        }
    }
}

async fn supervise(served: Arc<ServedTenant>, process: Process) {
    let mut last = None;
    while let Some(tenant) = served.tenant() {
        if served.root_is_gone() {
            sleep(LOOK_EVERY).await;
            continue;
        }
        let Some(settings) = &tenant.settings.system else { return };
        let watchdog = Watchdog {
            context: &tenant.context,
            process: &process,
            settings,
            clock: Clock::new(None),
        };
        let Ok(Standing { memory, running }) = watchdog.tend().await else {
            sleep(LOOK_EVERY).await;
            continue;
        };
        let standing = Some((running.clone().ok(), memory.escalated));
        if std::mem::replace(&mut last, standing.clone()) != standing {
            served.local_news.notify_one();
        }
        let mut pause = seconds(settings.interval);
        if memory.attempts > 0 {
            pause = pause.min(seconds(settings.restarts.stable + 1));
        }
        match running {
            Ok(copy) => tokio::select! {
                () = copy.ended() => served.local_news.notify_one(),
                () = sleep(process.test_every().map_or(pause, |every| every.min(pause))) => {}
            },
            // It waits for its next trial, or for `host system restart`.
            Err(_) => {
                let stamp = watchdog.stamp();
                let restarted = async {
                    while watchdog.stamp() == stamp {
                        sleep(LOOK_EVERY).await;
                    }
                };
                let _ = tokio::time::timeout(pause, restarted).await;
            }
        }
    }
}
