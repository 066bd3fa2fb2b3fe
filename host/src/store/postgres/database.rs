//! The connections to PostgreSQL. They have a thread of their own, so that a busy host still keeps
//! its leases, and callers simply block.

use std::collections::{HashMap, HashSet};
use std::error::Error as _;
use std::sync::atomic::AtomicI64;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use deadpool_postgres::{GenericClient, Manager, Object, Pool};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Notify, mpsc, watch};
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use super::address::Address;
use super::chores::Chores;
use super::news::News;
use super::pings::WaitingPings;
use super::session::Link;
use crate::platform::input::InputError;
use crate::platform::{Environment, locked};
use crate::store::{OpenError, Version};

/// `schema_version` counts how many have been applied. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("schema-1.sql")];
/// For all of one piece of work, with its wait for a connection.
const TIME_LIMIT: Duration = Duration::from_secs(60);

pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder
        .worker_threads(1)
        .thread_name("database")
        .enable_all()
        .build()
        .expect("a thread can be started")
});

pub(super) type Result<T, E = OpenError> = std::result::Result<T, E>;
pub(super) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

pub(crate) struct Database {
    pub(super) address: Address,
    pub(super) pool: Pool,
    /// What this process is called among the hosts.
    pub(crate) host_name: String,
    pub(super) link: watch::Sender<Link>,
    /// Those that this process has, by tenant and work.
    pub(super) claims: Mutex<HashSet<(String, String)>>,
    /// It starts at random, so that no two processes' claims have the same.
    pub(super) last_token: AtomicI64,
    pub(super) chores: Mutex<Chores>,
    pub(super) chores_are_waiting: Notify,
    pub(super) doing_chores: tokio::sync::Mutex<()>,
    pub(super) pings: Mutex<Vec<WaitingPings>>,
    pub(super) pings_are_waiting: Notify,
    /// Only for a host that serves.
    pub(super) listener: std::sync::OnceLock<mpsc::UnboundedSender<News>>,
    /// Each is given to the listener, once all that was announced before it has been.
    pub(super) barriers: Mutex<Vec<News>>,
    pub(super) beat_now: Notify,
    pub(super) versions: Mutex<Versions>,
}

/// What a host that hears of changes need not ask for again.
#[derive(Default)]
pub(super) struct Versions {
    /// By tenant, and then by document.
    pub(super) known: HashMap<String, HashMap<String, Version>>,
    /// Rises whenever any is forgotten.
    pub(super) generation: u64,
}

impl Database {
    /// Does not connect yet.
    pub(crate) fn new(url: &str, environment: &Environment) -> Result<Arc<Self>, InputError> {
        let mut address = Address::parse(url, environment)?;
        let host_name = format!(
            "{}-{}",
            rustix::system::uname().nodename().to_string_lossy(),
            std::process::id()
        );
        address.config.application_name(format!("probehost {host_name}"));
        let manager = Manager::new(address.config.clone(), address.tls.clone());
        let pool = Pool::builder(manager)
            .max_size(address.pool_size)
            .build()
            .expect("it has no time-outs");
        Ok(Arc::new(Self {
            address,
            pool,
            host_name,
            link: watch::Sender::new(Link::default()),
            claims: Mutex::default(),
            last_token: AtomicI64::new(
                i64::from_str_radix(&crate::platform::random::name()[..15], 16).unwrap_or_default(),
            ),
            chores: Mutex::default(),
            chores_are_waiting: Notify::new(),
            doing_chores: Default::default(),
            pings: Mutex::default(),
            pings_are_waiting: Notify::new(),
            listener: Default::default(),
            barriers: Mutex::default(),
            beat_now: Notify::new(),
            versions: Mutex::default(),
        }))
    }

    /// Its host and name.
    pub(crate) fn shown(&self) -> &str {
        &self.address.shown
    }

    /// Makes or upgrades the schema. Hosts that start together take turns.
    pub(super) fn migrate(&self) -> Result<()> {
        self.run(async |client| {
            let found = "SELECT count(*) FROM pg_tables WHERE schemaname = 'probehost' AND tablename = 'schema_version'";
            let transaction = client.transaction().await?;
            transaction.batch_execute("SELECT pg_advisory_xact_lock(hashtext('probehost schema'))").await?;
            if transaction.query_one(found, &[]).await?.get::<_, i64>(0) == 0 {
                // Even `IF NOT EXISTS` takes the right to make one, which its owner may not have.
                let has_schema = "SELECT FROM pg_namespace WHERE nspname = 'probehost'";
                if transaction.query_opt(has_schema, &[]).await?.is_none() {
                    transaction.batch_execute("CREATE SCHEMA probehost").await?;
                }
                transaction.batch_execute("CREATE TABLE schema_version AS SELECT 0 AS version").await?;
            }
            let version: i32 = transaction.query_one("SELECT version FROM schema_version", &[]).await?.get(0);
            let missing = MIGRATIONS.get(version as usize..).ok_or_else(|| OpenError::Newer(self.shown().into()))?;
            for migration in missing {
                transaction.batch_execute(&format!("{migration}; UPDATE schema_version SET version = version + 1")).await?;
            }
            Ok(transaction.commit().await?)
        })
    }

    pub(super) fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        self.run(async |client| query(client, sql, params).await)
    }

    pub(super) fn run<T>(&self, work: impl AsyncFnOnce(&mut Object) -> Result<T>) -> Result<T> {
        wait_for(self.with_connection(work))
    }

    /// Gives up as soon as the database is known to be away.
    pub(super) async fn with_connection<T>(
        &self,
        work: impl AsyncFnOnce(&mut Object) -> Result<T>,
    ) -> Result<T> {
        let (mut link, mut taken) = (self.link.subscribe(), None);
        let attempt = async {
            let client = self.pool.get().await.map_err(|error| match error {
                deadpool_postgres::PoolError::Backend(error) => error.into(),
                other => OpenError::Away(format!("failed: {other}")),
            })?;
            work(taken.insert(client)).await
        };
        let why = tokio::select! {
            biased;
            Ok(link) = link.wait_for(|link| link.away.is_some()) => link.away.clone().map(|(_, why)| why).unwrap_or_default(),
            done = attempt => return done,
            () = tokio::time::sleep(TIME_LIMIT) => "took too long to answer".into(),
        };
        // It may be in the middle of something.
        drop(taken.map(Object::take));
        Err(OpenError::Away(why))
    }

    pub(super) fn forget_version(&self, tenant: &str, name: &str) {
        let mut versions = locked(&self.versions);
        versions.generation += 1;
        versions.known.get_mut(tenant).and_then(|known| known.remove(name));
    }

    /// The version that is known, or else the one that `ask` gives.
    pub(super) fn version(
        &self,
        tenant: &str,
        name: &str,
        ask: impl FnOnce() -> Result<Version>,
    ) -> Version {
        let versions = locked(&self.versions);
        if let Some(known) = versions.known.get(tenant).and_then(|known| known.get(name)) {
            return *known;
        }
        let generation = versions.generation;
        drop(versions);
        let version = ask().ok()?;
        let mut versions = locked(&self.versions);
        if self.listener.get().is_some() && versions.generation == generation {
            versions.known.entry(tenant.into()).or_default().insert(name.into(), version);
        }
        version
    }

    pub(super) fn forget_versions(&self, tenant: Option<&str>) {
        let mut versions = locked(&self.versions);
        versions.generation += 1;
        match tenant {
            Some(tenant) => drop(versions.known.remove(tenant)),
            None => versions.known.clear(),
        }
    }
}

/// Not with Tokio's `block_on`: inside another, it would take a waking that was meant for that one.
pub(super) fn wait_for<T>(work: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| {
        let _context = RUNTIME.enter();
        pollster::block_on(work)
    })
}

pub(super) async fn query(
    client: &impl GenericClient,
    sql: &str,
    params: Params<'_>,
) -> Result<Vec<Row>> {
    Ok(client.query(&client.prepare_cached(sql).await?, params).await?)
}

impl From<tokio_postgres::Error> for OpenError {
    fn from(error: tokio_postgres::Error) -> Self {
        // The server's detail may quote a row, which may be a key.
        Self::Away(match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => format!("said: {}", refusal.message()),
            (None, Some(cause)) => format!("cannot be reached: {cause}"),
            (None, None) => format!("cannot be reached: {error}"),
        })
    }
}

impl From<serde_json::Error> for OpenError {
    fn from(error: serde_json::Error) -> Self {
        Self::Away(format!("cannot take a row: {error}"))
    }
}
