//! Draining the outbox: every destination side by side, each in order and at its own pace.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{join, join_all};
use probehost_core::alerts::{Attempt, Content, Message, MessageId, Outbox, Text, Turn};
use probehost_core::slack::Thread;
use probehost_core::state::State;
use probehost_core::time::{MINUTE, Time};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};

use super::{DeliverySettings, Destination};
use crate::platform::{Context, clock, locked};
use crate::store::Claim;

/// Chat services allow about one message a second in a channel.
const PACE: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 3;
/// A longer `Retry-After` is left to a later round.
const LONGEST_WAIT: i64 = 30;
/// While Slack cannot show whether it has a message, that waits for up to this long.
const LONGEST_IN_DOUBT: i64 = 10 * MINUTE;
/// What is left of a destination's backlog then waits for the next round.
const TIME_BUDGET: Duration = Duration::from_secs(90);

/// Where the outbox is kept. Nothing is held while a destination is waited for.
pub(crate) trait Ledger: Sync {
    /// Changes the state, and saves it. `None` if it could not be had.
    fn amend<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut State) -> T + Send + 'static,
    ) -> impl Future<Output = Option<T>> + Send;

    /// Keeps other processes from sending to the destination at this place in the settings.
    fn claim(&self, position: usize) -> impl Future<Output = Option<Claim>> + Send;
}

/// Keeps this process's rounds of deliveries for one tenant apart, at each destination.
#[derive(Default)]
pub(crate) struct Turnstiles(Mutex<HashMap<usize, Arc<Turnstile>>>);

struct Turnstile {
    /// When the destination may be sent to next.
    sending: tokio::sync::Mutex<Instant>,
    /// One round may wait, and then sends whatever has been queued by then.
    waiting: Semaphore,
}

/// One round of deliveries.
pub(crate) struct Dispatcher<'a, L> {
    pub(crate) context: &'a Context,
    pub(crate) settings: &'a DeliverySettings,
    pub(crate) ledger: &'a L,
    pub(crate) turnstiles: &'a Turnstiles,
    pub(crate) pretend_time: Option<Time>,
}

/// The part of a round that is spent at one destination.
#[derive(Clone, Default)]
struct Visit {
    destination: String,
    settings: String,
    /// The channel that Slack is set to post in.
    channel: Option<String>,
    /// No Slack is there to wait for.
    engages_fallbacks: bool,
    tried: HashSet<MessageId>,
    is_over: bool,
}

/// A message on its way.
struct Dispatch {
    message: Message,
    thread: Option<Thread>,
    parts_sent: usize,
    /// When it was first sent, if it may have arrived.
    in_doubt_since: Option<Time>,
    /// Slack's own id for the channel, if it has given that.
    channel_id: Option<String>,
}

/// The destinations that a queue has messages for.
pub(crate) fn awaited(outbox: &Outbox) -> BTreeSet<String> {
    outbox.queue.iter().flat_map(|message| message.pending.keys().cloned()).collect()
}

impl<L: Ledger> Dispatcher<'_, L> {
    /// Gives each message that was tried, as it stood after each try.
    pub(crate) async fn run(&self, awaited: &BTreeSet<String>) -> Vec<Message> {
        let all = Destination::all(self.context, self.settings);
        let slack = all.first().filter(|first| matches!(first, Destination::Slack(_)));
        let notifiers = all.iter().enumerate().skip(usize::from(slack.is_some()));
        let (fallbacks, others): (Vec<_>, Vec<_>) =
            notifiers.partition(|(_, each)| each.is_fallback());
        let visit_all = async |some: Vec<(usize, &Destination<'_>)>| {
            let mut visits = Vec::new();
            for (position, destination) in
                some.into_iter().filter(|(_, each)| awaited.contains(each.name()))
            {
                visits.push(self.visit(position, destination, slack.is_none()));
            }
            Vec::from_iter(join_all(visits).await.into_iter().flatten())
        };
        let slack_and_its_fallbacks = async {
            let is_needed = awaited.contains(probehost_core::alerts::SLACK)
                || fallbacks.iter().any(|(_, each)| awaited.contains(each.name()));
            let mut tried = match slack.filter(|_| is_needed) {
                Some(slack) => self.visit(0, slack, false).await,
                None => Vec::new(),
            };
            tried.extend(visit_all(fallbacks).await);
            tried
        };
        let (first, rest) = join(slack_and_its_fallbacks, visit_all(others)).await;
        [first, rest].concat()
    }

    /// Keeps all else from being sent to the destination at this place while `work` runs.
    pub(crate) async fn alone_with(&self, position: usize, work: impl Future<Output = ()>) {
        let turnstile = self.turnstiles.at(position);
        let _sending = turnstile.sending.lock().await;
        if let Some(_claim) = self.ledger.claim(position).await {
            work.await;
        }
    }

    async fn visit(
        &self,
        position: usize,
        destination: &Destination<'_>,
        engages_fallbacks: bool,
    ) -> Vec<Message> {
        let (turnstile, mut tried) = (self.turnstiles.at(position), Vec::new());
        let Ok(waiting) = turnstile.waiting.try_acquire() else { return tried };
        let mut next_send = turnstile.sending.lock().await;
        let Some(claim) = self.ledger.claim(position).await else { return tried };
        drop(waiting);

        let mut visit = Visit {
            destination: destination.name().into(),
            settings: destination.fingerprint(self.context),
            channel: if let Destination::Slack(slack) = destination {
                Some(slack.channel().into())
            } else {
                None
            },
            engages_fallbacks,
            ..Visit::default()
        };
        let (ends, mut last) = (Instant::now() + TIME_BUDGET, None);
        loop {
            // Saved after each delivery, so that a crash leaves at most one in doubt.
            let (own, now) = (visit.clone(), self.now());
            let step = self.ledger.amend(move |state| {
                let settled = last.and_then(|last| own.settle(state, last, now));
                (settled, own.next(state, now))
            });
            let Some((settled, next)) = step.await else { return tried };
            tried.extend(settled);
            let Some(mut dispatch) = next else { return tried };

            let attempt = self.send(destination, &mut dispatch, &mut next_send, &claim).await;
            self.context.home.note_progress();
            visit.tried.insert(dispatch.message.id);
            visit.is_over = matches!(attempt, Attempt::Later { .. }) || Instant::now() >= ends;
            last = Some((dispatch, attempt));
        }
    }

    async fn send(
        &self,
        destination: &Destination<'_>,
        dispatch: &mut Dispatch,
        next_send: &mut Instant,
        claim: &Claim,
    ) -> Attempt {
        let Dispatch { message, thread, parts_sent, in_doubt_since, channel_id } = dispatch;
        let was_in_doubt = in_doubt_since.is_some();
        let (context, began, mut attempts) = (self.context, clock::now(), 1);
        loop {
            sleep_until(*next_send).await;
            if !claim.is_held() {
                return Attempt::Later {
                    why: "another host has taken over".into(),
                    wait: 0,
                    in_doubt: false,
                };
            }
            let content = self.content(message, destination, thread.is_some());
            let attempt = match destination {
                Destination::Slack(slack) => {
                    let mark = slack.mark_of(message);
                    if let Some(since) = *in_doubt_since {
                        match slack.find(&mark, thread.as_ref(), channel_id.as_deref(), since).await
                        {
                            Ok(Some(posted)) => return Attempt::Delivered(Some(posted)),
                            Err(Attempt::Later { why, wait, .. })
                                if was_in_doubt && began - since < LONGEST_IN_DOUBT =>
                            {
                                return Attempt::Later { why, wait, in_doubt: false };
                            }
                            Ok(None) | Err(_) => {}
                        }
                    }
                    let attempt = slack
                        .post(
                            &content.text,
                            thread.as_ref(),
                            message.answers.is_none(),
                            Some(&mark),
                        )
                        .await;
                    // Only a refusal, or being told when to come back, shows that it was not posted.
                    if matches!(
                        attempt,
                        Attempt::Later { wait: 0, .. } | Attempt::Later { in_doubt: true, .. }
                    ) {
                        in_doubt_since.get_or_insert(began);
                    }
                    attempt
                }
                Destination::Notifier(notifier) => {
                    notifier.send(context, message, &content, parts_sent).await
                }
            };
            *next_send = Instant::now() + if destination.is_chat() { PACE } else { Duration::ZERO };
            match attempt {
                // What was meant for one person's eyes is not for the channel's.
                Attempt::Refused(why)
                    if thread.as_ref().is_some_and(|thread| thread.channel.starts_with('D')) =>
                {
                    let text = format!(
                        "ℹ️ Someone could not be answered in their direct messages, perhaps about a routine. {why}."
                    );
                    let content = Content { text: Text::default().plain(text), topics: Vec::new() };
                    return destination.send(context, message, &content, parts_sent).await;
                }
                Attempt::Refused(_) if thread.is_some() => *thread = None,
                Attempt::Later { wait: wait @ ..=LONGEST_WAIT, in_doubt: false, .. }
                    if attempts < ATTEMPTS =>
                {
                    attempts += 1;
                    *next_send =
                        Instant::now() + PACE.max(Duration::from_secs(wait.unsigned_abs()));
                }
                attempt => return attempt,
            }
        }
    }

    /// With when and where it is from, unless that is plain.
    fn content(
        &self,
        message: &Message,
        destination: &Destination<'_>,
        is_in_thread: bool,
    ) -> Content {
        let mut content = message.content_for(destination.name()).clone();
        if !is_in_thread {
            content.text =
                content.text.plain(format!("\n(From {}.)", self.settings.place(self.context)));
        }
        if self.now() - message.raised_at >= MINUTE {
            let when = message.raised_at.readable();
            content.text = content
                .text
                .plain(format!("\n(This is from {when}. It could not be delivered sooner.)"));
        }
        content
    }

    fn now(&self) -> Time {
        self.pretend_time.unwrap_or_else(clock::now)
    }
}

impl Visit {
    fn turn(&self, now: Time) -> Turn<'_> {
        Turn { destination: &self.destination, settings: &self.settings, now }
    }

    fn settle(
        &self,
        state: &mut State,
        (dispatch, attempt): (Dispatch, Attempt),
        now: Time,
    ) -> Option<Message> {
        let id = dispatch.message.id;
        let delivery = state.alerts.outbox.delivery(id, &self.destination)?;
        (delivery.parts_sent, delivery.begun_at) = (dispatch.parts_sent, dispatch.in_doubt_since);
        let message = state.alerts.settle(id, attempt, &self.turn(now))?;
        if let Some(thread) = state.alerts.thread_of(id) {
            state.intents.landed(id, thread);
        }
        let missed = message.missed.as_ref().map(|why| format!("An alert missed someone: {why}."));
        if let Some(missed) = missed
            && !state.meta.failures.contains(&missed)
        {
            state.meta.failures.push(missed);
        }
        Some(message)
    }

    fn next(&self, state: &mut State, now: Time) -> Option<Dispatch> {
        let book = &mut state.alerts;
        if self.engages_fallbacks {
            book.engage_fallbacks();
        }
        book.outbox.shorten_backlog(&self.destination, now);
        let message =
            book.outbox.next_due(&self.turn(now), &self.tried).filter(|_| !self.is_over).cloned();
        let Some(message) = message else {
            // Whatever Slack still has, it could not take.
            if self.channel.is_some() {
                book.engage_fallbacks();
            }
            return None;
        };
        let delivery = book.outbox.delivery(message.id, &self.destination)?;
        let (parts_sent, in_doubt_since) = (delivery.parts_sent, delivery.begun_at);
        let Some(channel) = &self.channel else {
            return Some(Dispatch {
                message,
                thread: None,
                parts_sent,
                in_doubt_since,
                channel_id: None,
            });
        };
        // This process may not live to hear the answer.
        delivery.begun_at.get_or_insert_with(clock::now);
        let in_channel = book
            .outbox
            .threads()
            .find(|thread| thread.configured == *channel && !thread.channel.starts_with('D'));
        Some(Dispatch {
            thread: book.outbox.thread_for(&message, channel).cloned(),
            channel_id: in_channel.map(|thread| thread.channel.clone()),
            parts_sent,
            in_doubt_since,
            message,
        })
    }
}

impl Turnstiles {
    fn at(&self, position: usize) -> Arc<Turnstile> {
        let new =
            || Arc::new(Turnstile { sending: Instant::now().into(), waiting: Semaphore::new(1) });
        locked(&self.0).entry(position).or_insert_with(new).clone()
    }
}
