//! The pings that could not be stored. Their senders may not try again, so the gist of each is
//! stored once that can be done, and no job is taken for late because of them.

use std::collections::HashMap;
use std::sync::Mutex;

use probehost_core::routines::{Ping, ScrubbedPing, Signal};

use crate::platform::locked;
use crate::serve::{Server, recorder};

/// A routine's latest start, success and failure.
type Latest = [Option<Ping>; 3];

/// By tenant and then by routine.
#[derive(Default)]
pub(in crate::serve) struct RefusedPings(Mutex<HashMap<String, HashMap<String, Latest>>>);

impl RefusedPings {
    pub(in crate::serve) fn remember(&self, tenant: &str, ping: Ping) {
        let kind = match ping.signal {
            Signal::Start => 0,
            Signal::Exit(0) => 1,
            Signal::Exit(_) | Signal::Fail => 2,
            Signal::Log | Signal::Removed => return,
        };
        let mut all = locked(&self.0);
        let latest =
            &mut all.entry(tenant.into()).or_default().entry(ping.routine.clone()).or_default()
                [kind];
        if latest.as_ref().is_none_or(|latest| latest.id < ping.id) {
            *latest = Some(Ping { is_late: true, was_refused: true, ..ping });
        }
    }

    /// It blocks.
    pub(super) fn store(&self, server: &Server) {
        let all = std::mem::take(&mut *locked(&self.0));
        for (tenant, routines) in all {
            let Some(served) = server.directory.named(&tenant) else { continue };
            let pings = routines.into_values().flatten().flatten();
            let mut pings = Vec::from_iter(pings.map(|ping| ScrubbedPing { ping, body: None }));
            pings.sort_by(|a, b| a.ping.id.cmp(&b.ping.id));
            match served.account.store.add_pings(&pings) {
                Ok(_) => recorder::settle_soon(&served, true),
                Err(_) => pings.into_iter().for_each(|each| self.remember(&tenant, each.ping)),
            }
        }
    }
}
