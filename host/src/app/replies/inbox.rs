//! Events that Slack pushed, kept from their acknowledgement until they are handled.

use std::io;

use probehost_core::names;
use probehost_core::replies::Command;
use probehost_core::slack::SlackMessage;

use crate::app::Tenant;
use crate::store::{Document, REPLIES, Store};

const MOST_WAITING: usize = 200;

/// Keeps what could be meant for us, and says whether it did.
pub(crate) fn put(tenant: &Tenant, said: &SlackMessage) -> io::Result<bool> {
    let could_answer = tenant.settings.intents.enabled && said.thread.ts != said.ts;
    if !(said.addressed || could_answer || Command::parse(&said.text).is_some()) {
        return Ok(false);
    }
    if tenant.account.store.keys(REPLIES)?.len() >= MOST_WAITING {
        return Err(io::Error::other(format!("{MOST_WAITING} replies are waiting already")));
    }
    tenant.account.store.write_json(Document::Reply(&names::fingerprint(said.key())), said)?;
    Ok(true)
}

/// Each waiting reply's key, with the reply unless it is damaged. One that cannot be read now is left.
pub(super) fn waiting(store: &dyn Store) -> Vec<(String, Option<SlackMessage>)> {
    let read = |key: String| {
        let said = store.json(Document::Reply(&key)).ok()?;
        Some((key, said))
    };
    store.keys(REPLIES).unwrap_or_default().into_iter().filter_map(read).collect()
}
