//! Loading and committing the state. A commit is refused once its host has lost the right to it.

use probehost_core::history::Unsaved;
use probehost_core::state::State;

use super::claim::{MAY_ACT, RowClaim};
use super::database::{Result, query};
use super::news::News;
use super::{PostgresStore, archive, lost, storable};
use crate::platform::root;
use crate::store::rows::{Rows, TABLES};
use crate::store::{Archived, CommitError, Lease, Part, Store, Upkeep, import, views};

pub(super) const WORK: &str = "state";

pub(super) struct PostgresLease {
    store: PostgresStore,
    claim: RowClaim,
    rows: Rows,
    warnings: Vec<String>,
}

/// One statement, and so one moment's state.
pub(super) fn load(store: &PostgresStore, part: &Part) -> Result<(State, Rows)> {
    let found = match part {
        Part::Whole => store.query("SELECT kind, key, body FROM state WHERE tenant = $1", &[&store.tenant])?,
        // The outbox may speak of any routine.
        Part::Routines(ids) => store.query(
            "SELECT kind, key, body FROM state WHERE tenant = $1 AND kind < 'routines' AND (
                kind <> 'alerts' OR key NOT LIKE 'routine:%' OR substr(key, 9) = ANY ($2)
                OR EXISTS (SELECT FROM state WHERE tenant = $1 AND kind = 'outbox'))
            UNION ALL SELECT kind, key, body FROM state WHERE tenant = $1 AND kind = 'routines' AND key = ANY ($2)",
            &[&store.tenant, ids],
        )?,
    };
    let (mut state, mut rows) = (State::default(), Rows::default());
    for table in TABLES {
        let mut own = Vec::from_iter(found.iter().filter(|row| row.get::<_, &str>(0) == table));
        own.sort_by_key(|row| row.get::<_, &str>(1));
        own.into_iter().for_each(|row| rows.take_in(&mut state, table, row.get(1), row.get(2)));
    }
    if rows.is_empty() {
        state = import::from_views(&store.home.root).0.upgraded();
    }
    Ok((state, rows))
}

impl PostgresLease {
    pub(super) fn new(
        store: &PostgresStore,
        claim: RowClaim,
        part: &Part,
    ) -> Result<(Self, State)> {
        let (state, mut rows) = load(store, part)?;
        let warnings =
            rows.damaged.drain(..).take(20).map(|row| format!("In the database, {row}.")).collect();
        Ok((Self { store: store.clone(), claim, rows, warnings }, state))
    }

    fn save(&mut self, state: &mut State, upkeep: Upkeep<'_>) -> Result<()> {
        let (mut kinds, mut keys, mut bodies) = (Vec::new(), Vec::new(), Vec::new());
        self.rows.save(state, &mut |table, key, body| {
            kinds.push(table);
            keys.push(storable(key));
            bodies.push(body);
            Ok::<_, crate::store::OpenError>(())
        })?;
        let Self { store, claim, .. } = self;
        // The lock keeps whoever takes the claim next from reading until this has ended.
        let write = format!(
            "WITH allowed AS (
                SELECT FROM claims WHERE tenant = $1 AND work = '{WORK}' AND token = $4 AND {MAY_ACT} FOR UPDATE
            ), changed AS (
                SELECT kind, key, body FROM allowed, unnest($5::text[], $6::text[], $7::text[]) AS given (kind, key, body)
            ), deleted AS (
                DELETE FROM state WHERE tenant = $1 AND (kind, key) IN (SELECT kind, key FROM changed WHERE body IS NULL)
            ), written AS (
                INSERT INTO state SELECT $1, kind, key, body FROM changed WHERE body IS NOT NULL
                ON CONFLICT (tenant, kind, key) DO UPDATE SET body = excluded.body
            ) SELECT FROM allowed"
        );
        store.run(async |client| {
            let transaction = client.transaction().await?;
            let is_owner = store.owner.is_some();
            let params: super::database::Params<'_> =
                &[&store.tenant, &claim.session, &is_owner, &claim.token, &kinds, &keys, &bodies];
            query(&transaction, &write, params).await?.first().ok_or_else(lost)?;
            archive::Writer { transaction: &transaction, tenant: &store.tenant }
                .save(&state.unsaved, upkeep)
                .await?;
            Ok(transaction.commit().await?)
        })
    }
}

impl Lease for PostgresLease {
    fn commit(&mut self, state: &mut State, upkeep: Upkeep<'_>) -> Result<(), CommitError> {
        state.meta.revision = state.meta.revision.saturating_add(1);
        self.save(state, upkeep).map_err(CommitError::Refused)?;
        state.unsaved = Unsaved::default();
        let PostgresStore { database, tenant, owner, .. } = &self.store;
        database.forget_version(tenant, WORK);
        if owner.is_none() {
            database.announce(&News::State(tenant.clone()));
        }
        Ok(())
    }

    fn archived(&self) -> Result<Archived, String> {
        archive::whole(&self.store).map_err(|error| error.to_string())
    }

    fn publish(&self, state: &State) -> Result<(), String> {
        let (home, store) = (&self.store.home, &self.store as &dyn Store);
        // Its folder is on another machine.
        if !home.is_trusted() && !home.root.folder().exists() {
            return Ok(());
        }
        if !home.name.is_empty() && !home.root.exists(root::TENANT_MARK) {
            let _ = store.mark_folder(home);
        }
        views::write(&home.root, state)
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
