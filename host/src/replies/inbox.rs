//! Events that Slack pushed, kept on disk from their acknowledgement until they are handled.

use std::io;

use super::command::Command;
use crate::files::Keep;
use crate::names;
use crate::slack::Said;
use crate::tenant::{Home, Tenant};

const FOLDER: &str = "inbox";
const MOST_WAITING: usize = 200;

/// Keeps what could be meant for us, and says whether it did.
pub(crate) fn put(tenant: &Tenant, said: &Said) -> io::Result<bool> {
    let could_answer = tenant.settings.intents.enabled && said.thread.ts != said.ts;
    if !(said.addressed || could_answer || Command::parse(&said.text).is_some()) {
        return Ok(false);
    }
    if tenant.home.state.names_in(FOLDER)?.len() >= MOST_WAITING {
        return Err(io::Error::other(format!("{MOST_WAITING} replies are waiting already")));
    }
    let file = format!("{FOLDER}/{}.json", names::fingerprint(said.key()));
    tenant.home.state.write_json(file, Keep::Private, said)?;
    Ok(true)
}

/// Each waiting file, with what it holds unless it is damaged. One that cannot be read now is left.
pub(super) fn waiting(home: &Home) -> Vec<(String, Option<Said>)> {
    let names = home
        .state
        .names_in(FOLDER)
        .unwrap_or_default()
        .into_iter()
        .filter(|name| name.ends_with(".json"));
    let read = |file: String| {
        let said = home.state.read_json(&file).ok()?;
        Some((file, said))
    };
    names.filter_map(|name| read(format!("{FOLDER}/{name}"))).collect()
}
