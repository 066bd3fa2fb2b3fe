//! Asking a tenant's schedulers that are behind an API, beside its cycles.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::served::ServedTenant;
use super::{CONFIRM_AFTER, Server, least_gap};
use crate::platform::clock;
use crate::watch::routines::sources::Ask;

const EVERY: Duration = Duration::from_mins(5);

/// However many deadlines pass.
const LEAST_GAP: Duration = Duration::from_secs(2);

/// Never returns. The first asking is the first cycle's.
pub(super) async fn follow(server: &Server, served: &ServedTenant) {
    let least_gap = least_gap(&served.account.home).max(LEAST_GAP);
    let mut asked_at = Instant::now();
    let mut reloads = served.tenant.subscribe();
    loop {
        let has_any = served.tenant().is_some_and(|tenant| !tenant.sources().apis().is_empty());
        let wait = if served.account.answers.are_in_doubt() { CONFIRM_AFTER } else { EVERY };
        tokio::select! {
            () = sleep(wait), if has_any => {}
            _ = reloads.changed(), if !has_any => continue,
            () = served.ask_schedulers.notified() => {}
        }
        sleep_until(asked_at + least_gap).await;
        let Some(tenant) = served.tenant() else { continue };
        asked_at = Instant::now();
        if Box::pin(tenant.ask_schedulers(&server.sandbox, Ask::Again, clock::now(), false)).await {
            served.agenda.note_lists_changed();
        }
    }
}
