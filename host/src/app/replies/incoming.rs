//! Collecting what has been said: from the inbox, and by reading the threads that are open.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use probehost_core::alerts::Attempt;
use probehost_core::replies::{Command, Replies, Verb};
use probehost_core::slack::{SlackMessage, Thread, moment};
use probehost_core::state::State;
use probehost_core::time::{DAY, Seconds, Time};

use super::inbox;
use crate::app::Tenant;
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
    /// The threads whose turn it is, each with the `ts` of the message after which it concerns us.
    threads: Vec<(Thread, String)>,
    any_read: bool,
    refused: Option<String>,
}

impl IncomingReplies {
    /// Takes what is in the inbox, and picks the threads to read.
    pub(crate) fn gather(tenant: &Tenant, state: &State, read_threads: bool, now: Time) -> Self {
        let (keys, pushed): (_, Vec<_>) =
            inbox::waiting(&*tenant.account.store).into_iter().unzip();
        let mut incoming =
            Self { said: pushed.into_iter().flatten().collect(), keys, ..Self::default() };
        let open = Vec::from_iter(open_threads(state, now).into_values());
        if read_threads && tenant.settings.delivery.slack.read_threads && !open.is_empty() {
            let turn = open.iter().cycle().skip(state.replies.turn % open.len());
            incoming.threads = turn.take(MOST_THREADS.min(open.len())).cloned().collect();
        }
        incoming
    }

    /// Whether an admin may be asking for a fresh check, in a reply that has not been handled.
    pub(crate) fn asks_for_check(&self, tenant: &Tenant, replies: &Replies) -> bool {
        let is_new = |said: &&SlackMessage| {
            tenant.settings.admins.contains(&said.user)
                && !replies.handled.contains_key(&said.key())
        };
        self.said.iter().filter(is_new).any(|said| asks_for_check(&said.text))
    }

    pub(crate) async fn read_threads(&mut self, tenant: &Tenant) {
        let slack = (!self.threads.is_empty())
            .then(|| Slack::new(&tenant.context, &tenant.settings.delivery.slack));
        let Some(slack) = slack.flatten() else { return };
        let mut reads = Vec::new();
        for (thread, since) in &self.threads {
            reads.push(tokio::time::timeout(READ_WITHIN, slack.replies(thread, since)));
        }
        for read in join_all(reads).await.into_iter().flatten() {
            match read {
                Ok(said) => {
                    self.any_read = true;
                    self.said.extend(said);
                }
                Err(Attempt::Refused(why)) if !why.contains("thread_not_found") => {
                    self.refused = Some(why)
                }
                // It is read again in the next cycle.
                Err(_) => {}
            }
        }
    }

    /// Notes in the state how the reading went, and puts what was said in order.
    pub(crate) fn note_in(&mut self, state: &mut State, now: Time) {
        let (open, replies) = (open_threads(state, now), &mut state.replies);
        // What is said in a thread that is still read would be found there again.
        replies.handled.retain(|_, handled| {
            now - handled.at < REMEMBERED_FOR || open.contains_key(&handled.thread)
        });
        replies.turn = (replies.turn + self.threads.len()) % open.len().max(1);
        let news = self.refused.as_ref().filter(|_| self.refused != replies.refused);
        self.warning = news.map(|why| format!("Replies cannot be read: {why}."));
        if self.any_read || self.refused.is_some() {
            replies.refused = self.refused.take().filter(|_| !self.any_read);
        }
        self.said
            .sort_by(|a, b| moment(&a.ts).cmp(&moment(&b.ts)).then(b.addressed.cmp(&a.addressed)));
    }

    /// Empties the inbox, once what was in it is saved as handled. Gives any warning.
    pub(crate) fn finish(self, store: &dyn Store) -> Option<String> {
        self.keys.iter().for_each(|key| drop(store.remove(Document::Reply(key))));
        self.warning
    }
}

/// By their keys, each with the `ts` of the message after which it concerns us.
fn open_threads(state: &State, now: Time) -> BTreeMap<String, (Thread, String)> {
    let incidents = state.alerts.outbox.threads().map(|thread| (thread, thread.ts.as_str()));
    let mut open = BTreeMap::new();
    for (thread, since) in incidents.chain(state.intents.threads(now)) {
        open.entry(thread_key(thread)).or_insert_with(|| (thread.clone(), since.to_owned()));
    }
    open
}

pub(crate) fn asks_for_check(text: &str) -> bool {
    matches!(Command::parse(text), Some(Command::RunCheck | Command::About(Verb::Check, _)))
}

pub(super) fn thread_key(thread: &Thread) -> String {
    format!("{} {}", thread.channel, thread.ts)
}
