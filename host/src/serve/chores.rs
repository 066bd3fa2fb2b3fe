//! What goes on beside a trusted root's cycles: a task for each process, and one for the projects.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use super::LOOK_EVERY;
use super::resident::Resident;
use crate::cycle;
use crate::system::watchdog::{Patience, Process, Standing, Watchdog};
use crate::time::{Clock, Time};

/// Keeps the tasks in step with the settings. Never returns.
pub(super) async fn follow(resident: &Arc<Resident>) {
    let (mut tasks, mut reloads) = (JoinSet::new(), resident.tenant.subscribe());
    if resident.home.is_trusted() {
        tasks.spawn(check_projects(resident.clone()));
    }
    let mut supervised: Vec<((Process, Patience), AbortHandle)> = Vec::new();
    loop {
        let tenant = resident.tenant();
        let system = tenant.iter().flat_map(|tenant| &tenant.settings.system);
        let mut wanted: Vec<_> = system
            .flat_map(|system| {
                system.processes.iter().map(|process| (process.clone(), system.patience.clone()))
            })
            .collect();
        supervised
            .extract_if(.., |(charge, _)| !wanted.contains(charge))
            .for_each(|(_, task)| task.abort());
        wanted.retain(|charge| supervised.iter().all(|(known, _)| known != charge));
        for charge in wanted {
            supervised.push((charge.clone(), tasks.spawn(supervise(resident.clone(), charge))));
        }
        while tasks.try_join_next().is_some() {}
        drop(tenant);
        let _ = reloads.changed().await;
    }
}

/// One at a time, on a thread of their own, since measuring a bundle keeps one busy.
async fn check_projects(resident: Arc<Resident>) {
    let mut reloads = resident.tenant.subscribe();
    loop {
        let tenant = resident.tenant().filter(|tenant| !tenant.settings.projects.is_empty());
        if let Some(tenant) = tenant.clone().filter(|_| !resident.root_is_gone()) {
            let own = resident.clone();
            let check_all = async move || {
                for project in &tenant.settings.projects {
                    if project.run_if_due(&tenant, Time::now()).await {
                        own.local_news.notify_one();
                    }
                }
            };
            // The sender goes when this task does, which ends any check and its processes.
            let (_serving, stopped) = tokio::sync::oneshot::channel::<()>();
            let until_stopped =
                async move || tokio::select! { () = check_all() => {}, _ = stopped => {} };
            let _ = cycle::on_its_own_thread(&resident.home, until_stopped).await;
        }
        tokio::select! {
            _ = reloads.changed() => {}
            () = sleep(Duration::from_secs(60)), if tenant.is_some() => {}
        }
    }
}

async fn supervise(resident: Arc<Resident>, (process, patience): (Process, Patience)) {
    let mut last = None;
    while let Some(tenant) = resident.tenant() {
        if resident.root_is_gone() {
            sleep(LOOK_EVERY).await;
            continue;
        }
        let watchdog = Watchdog {
            tenant: &tenant,
            process: &process,
            patience: &patience,
            clock: Clock::new(None),
        };
        let Ok(Standing { ward, running }) = watchdog.tend().await else {
            sleep(LOOK_EVERY).await;
            continue;
        };
        let standing = Some((running.clone().ok(), ward.escalated));
        if std::mem::replace(&mut last, standing.clone()) != standing {
            resident.local_news.notify_one();
        }
        let interval = tenant.settings.system.as_ref().map_or(60, |system| system.interval);
        let stable = (ward.attempts > 0).then_some(patience.stable + 1);
        let pause = Duration::from_secs(stable.into_iter().fold(interval, i64::min).unsigned_abs());
        match running {
            Ok(copy) => tokio::select! {
                () = copy.ended() => resident.local_news.notify_one(),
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
