//! Collecting what has been said: from the inbox, and by reading the threads that are open.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use probehost_core::alerts::Attempt;
use probehost_core::slack::{SlackMessage, Thread, moment};
use probehost_core::state::State;
use probehost_core::time::{DAY, Seconds, Time};

use super::inbox;
use crate::app::tenant::Tenant;
use crate::deliver::slack::Slack;
use crate::store::{Document, Store};

/// In one cycle. Slack allows about fifty reads a minute.
const MOST_THREADS: usize = 20;
const READ_WITHIN: Duration = Duration::from_secs(5);
/// Far longer than Slack goes on sending an event again.
const REMEMBERED_FOR: Seconds = 7 * DAY;

#[derive(Default)]
pub(crate) struct IncomingReplies {
    /// Oldest first.
    pub(crate) said: Vec<SlackMessage>,
    warning: Option<String>,
    keys: Vec<String>,
}

impl IncomingReplies {
    pub(crate) async fn gather(
        tenant: &Tenant,
        state: &mut State,
        read_threads: bool,
        now: Time,
    ) -> Self {
        let (keys, pushed): (_, Vec<_>) =
            inbox::waiting(&*tenant.account.store).into_iter().unzip();
        let mut incoming =
            Self { said: pushed.into_iter().flatten().collect(), warning: None, keys };
        let open = open_threads(state, now);
        // What is said in a thread that is still read would be found there again.
        state.replies.handled.retain(|_, handled| {
            now - handled.at < REMEMBERED_FOR || open.contains_key(&handled.thread)
        });
        if read_threads
            && tenant.settings.delivery.slack.read_threads
            && !open.is_empty()
            && let Some(slack) = Slack::new(&tenant.context, &tenant.settings.delivery.slack)
        {
            incoming.read(&slack, &Vec::from_iter(open.into_values()), state).await;
        }
        incoming
            .said
            .sort_by(|a, b| moment(&a.ts).cmp(&moment(&b.ts)).then(b.addressed.cmp(&a.addressed)));
        incoming
    }

    async fn read(&mut self, slack: &Slack<'_>, open: &[(Thread, String)], state: &mut State) {
        let replies = &mut state.replies;
        let turn =
            open.iter().cycle().skip(replies.turn % open.len()).take(MOST_THREADS.min(open.len()));
        let reads = join_all(turn.map(|(thread, since)| {
            tokio::time::timeout(READ_WITHIN, slack.replies(thread, since))
        }))
        .await;
        replies.turn = (replies.turn + reads.len()) % open.len();
        let (mut refused, mut any_read) = (None, false);
        for read in reads.into_iter().flatten() {
            match read {
                Ok(said) => {
                    any_read = true;
                    self.said.extend(said);
                }
                Err(Attempt::Refused(why)) if !why.contains("thread_not_found") => {
                    refused = Some(why)
                }
                // It is read again in the next cycle.
                Err(_) => {}
            }
        }
        self.warning = refused
            .as_ref()
            .filter(|_| refused != replies.refused)
            .map(|why| format!("Replies cannot be read: {why}."));
        if any_read || refused.is_some() {
            replies.refused = refused.filter(|_| !any_read);
        }
    }

    /// Empties the inbox, once what was in it is saved as handled. Gives any warning.
    pub(crate) fn finish(self, store: &dyn Store) -> Option<String> {
        self.keys.iter().for_each(|key| drop(store.remove(Document::Reply(key))));
        self.warning
    }
}

/// By their keys, each with the `ts` of the message after which it concerns us.
fn open_threads(state: &State, now: Time) -> BTreeMap<String, (Thread, String)> {
    let incidents = state.alerts.open_threads().map(|(thread, ..)| (thread, thread.ts.as_str()));
    let mut open = BTreeMap::new();
    for (thread, since) in incidents.chain(state.intents.threads(now)) {
        open.entry(thread_key(thread)).or_insert_with(|| (thread.clone(), since.to_owned()));
    }
    open
}

pub(super) fn thread_key(thread: &Thread) -> String {
    format!("{} {}", thread.channel, thread.ts)
}
