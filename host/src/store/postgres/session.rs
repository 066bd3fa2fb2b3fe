//! This process's row among the hosts. Its leases and claims last for as long as that row is renewed,
//! by the database's own clock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_postgres::{AsyncMessage, Client};

use super::database::{Database, RUNTIME, Result, wait_for};
use super::news::{CHANNEL, News};
use crate::platform::{clock, locked};
use crate::store::OpenError;

const RENEW_EVERY: Duration = Duration::from_secs(2);
const LASTS: Duration = Duration::from_secs(15);
/// A host stops acting on its session well before the others may take it for ended.
const TRUSTED_FOR: Duration = Duration::from_secs(12);
const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(500);
/// After the database has been away, for every host to store the pings that it had to refuse.
const SETTLING: Duration = Duration::from_secs(5);
/// However many requests have a key that is not known.
const LEAST_GAP: Duration = Duration::from_millis(20);

pub(crate) type SessionId = i64;

#[derive(Clone, Default)]
pub(super) struct Link {
    /// With the time until which it is trusted.
    session: Option<(SessionId, Instant)>,
    /// Since when the database cannot be reached, and why.
    pub(super) away: Option<(Instant, String)>,
    back_at: Option<Instant>,
    is_closed: bool,
}

impl Database {
    /// The news from other hosts. It makes this a host that serves, and comes before `open`.
    pub(crate) fn listen(&self) -> mpsc::UnboundedReceiver<News> {
        let (listener, news) = mpsc::unbounded_channel();
        self.listener.get_or_init(|| listener);
        news
    }

    /// Connects, migrates and joins the hosts.
    pub(crate) fn open(self: &Arc<Self>) -> Result<()> {
        self.migrate()?;
        let client = wait_for(self.connect())?;
        RUNTIME.spawn(self.clone().keep_session(client));
        RUNTIME.spawn(self.clone().keep_doing_chores());
        RUNTIME.spawn(self.clone().keep_storing_pings());
        Ok(())
    }

    /// Gives up all that this process holds, at once.
    pub(crate) fn close(&self) {
        let session = self.session();
        self.link.send_modify(|link| link.is_closed = true);
        let leave = async {
            self.do_chores().await?;
            self.with_connection(async |client| {
                let leave = "WITH gone AS (DELETE FROM hosts WHERE id = $1 RETURNING serves)
                    SELECT pg_notify($2, $3) FROM gone WHERE serves";
                Ok(client.execute(leave, &[&session, &CHANNEL, &News::Fleet.payload()]).await?)
            })
            .await
        };
        // If that fails, it all ends with the session.
        let _ = wait_for(async { timeout(RENEW_EVERY, leave).await });
    }

    /// `None` once it may have ended. A later one has another id.
    pub(crate) fn session(&self) -> Option<SessionId> {
        self.link.borrow().session.filter(|&(_, until)| Instant::now() < until).map(|(id, _)| id)
    }

    /// For how long the database has been out of reach, and why.
    pub(crate) fn away(&self) -> Option<(Duration, String)> {
        self.link.borrow().away.clone().map(|(since, why)| (since.elapsed(), why))
    }

    /// Whether a missing ping may still be one that was refused.
    pub(super) fn is_settling(&self) -> bool {
        let link = self.link.borrow();
        link.away.is_some() || link.back_at.is_some_and(|at| at.elapsed() < SETTLING)
    }

    /// Waits for the listener to deal with all that has been announced by now. Says whether it has.
    pub(crate) async fn hear_all(&self) -> bool {
        let (barrier, passed) = oneshot::channel();
        locked(&self.barriers).push(News::Barrier(barrier));
        self.beat_now.notify_one();
        timeout(RENEW_EVERY, passed).await.is_ok()
    }

    async fn keep_session(self: Arc<Self>, first: Client) {
        let mut client = Some(first);
        while !self.link.borrow().is_closed {
            let barriers = std::mem::take(&mut *locked(&self.barriers));
            let renewed = match &client {
                Some(client) => in_time(self.renew(client)).await,
                None => self.connect().await.map(|fresh| client = Some(fresh)),
            };
            if let Err(error) = renewed {
                client = None;
                self.note_away(error);
                sleep(RETRY).await;
                continue;
            }
            barriers.into_iter().for_each(|barrier| self.hear(barrier));
            sleep(LEAST_GAP).await;
            let _ = timeout(RENEW_EVERY, self.beat_now.notified()).await;
        }
    }

    /// A connection of its own, which has renewed the session and listens for news.
    async fn connect(self: &Arc<Self>) -> Result<Client> {
        in_time(async {
            let (client, mut connection) =
                self.address.config.connect(self.address.tls.clone()).await?;
            let own = self.clone();
            tokio::spawn(async move {
                let mut messages =
                    futures_util::stream::poll_fn(|context| connection.poll_message(context));
                while let Some(Ok(message)) = messages.next().await {
                    if let AsyncMessage::Notification(notification) = message
                        && let Ok(news) = serde_json::from_str(notification.payload())
                    {
                        own.hear(news);
                    }
                }
                own.beat_now.notify_one();
            });
            // A renewal need not wait for the disk: the session is trusted for less than it lasts.
            let listen = if self.listener.get().is_some() {
                format!("LISTEN {CHANNEL}")
            } else {
                String::new()
            };
            client.batch_execute(&format!("SET synchronous_commit = off; {listen}")).await?;
            self.renew(&client).await?;
            self.link.send_if_modified(|link| {
                link.away.take().inspect(|_| link.back_at = Some(Instant::now())).is_some()
            });
            self.hear(News::Reconnected);
            Ok(client)
        })
        .await
    }

    async fn renew(&self, client: &Client) -> Result<()> {
        let (asked_at, lasts) = (Instant::now(), LASTS.as_secs_f64());
        let returning = "RETURNING id, (1000 * extract(epoch FROM clock_timestamp()))::bigint";
        let renew = format!(
            "UPDATE live_hosts SET expires = clock_timestamp() + make_interval(secs => $2) WHERE id = $1 {returning}"
        );
        let row = match client.query_opt(&renew, &[&self.session(), &lasts]).await? {
            Some(row) => row,
            None if self.link.borrow().is_closed => return Ok(()),
            None => {
                let before = self.link.borrow().session.map(|(id, _)| id);
                let join = format!(
                    "WITH ended AS (DELETE FROM hosts WHERE id = $1 OR expires < clock_timestamp() - interval '1 minute')
                    INSERT INTO hosts (name, serves, expires)
                    VALUES ($3, $4, clock_timestamp() + make_interval(secs => $2)) {returning}"
                );
                client
                    .query_one(
                        &join,
                        &[&before, &lasts, &self.host_name, &self.listener.get().is_some()],
                    )
                    .await?
            }
        };
        // An answer that was slow says little about the time.
        if asked_at.elapsed() < Duration::from_millis(100) || self.link.borrow().session.is_none() {
            clock::follow(row.get(1));
        }
        self.link.send_modify(|link| link.session = Some((row.get(0), asked_at + TRUSTED_FOR)));
        Ok(())
    }

    fn note_away(&self, error: OpenError) {
        let why = if let OpenError::Away(why) = error { why } else { error.to_string() };
        self.link.send_modify(|link| {
            let since = link.away.as_ref().map_or_else(Instant::now, |(since, _)| *since);
            link.away = Some((since, why));
        });
        self.pool.retain(|_, _| false);
    }

    fn hear(&self, news: News) {
        match &news {
            News::Listing(tenant) | News::State(tenant) => self.forget_versions(Some(tenant)),
            News::Reconnected => self.forget_versions(None),
            _ => {}
        }
        self.listener.get().inspect(|listener| drop(listener.send(news)));
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(ANSWER_WITHIN, work)
        .await
        .unwrap_or_else(|_| Err(OpenError::Away("does not answer".into())))
}
