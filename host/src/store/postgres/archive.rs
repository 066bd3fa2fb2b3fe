//! The tables of the history: changes of status, hourly totals and runs.

use std::collections::BTreeSet;

use deadpool_postgres::{GenericClient, Transaction};
use probehost_core::history::{self, Change, Past, Total, Unsaved};
use probehost_core::routines::{KeptRun, Run, RunOutcome};
use probehost_core::subject::SubjectId;
use probehost_core::time::Time;
use tokio_postgres::Row;

use super::database::{Params, Result, query};
use super::{PostgresStore, storable};
use crate::store::retention::*;
use crate::store::{Archive, Archived, Upkeep, named};

const CHANGE: &str = "SELECT subject, at, status, reason FROM history WHERE tenant = $1";
const TOTAL: &str = "SELECT subject, hour, status, up, down FROM totals WHERE tenant = $1";
const RUN: &str =
    "SELECT routine, number, started, ended, outcome, exit_code, duration_ms, error, output
    FROM runs WHERE tenant = $1";

pub(super) struct Writer<'a> {
    pub(super) transaction: &'a Transaction<'a>,
    pub(super) tenant: &'a str,
}

impl Writer<'_> {
    pub(super) async fn save(&self, unsaved: &Unsaved, upkeep: Upkeep<'_>) -> Result<()> {
        if let Upkeep::StartOver(totals) = upkeep {
            for table in ["history", "totals", "runs"] {
                self.run(&format!("DELETE FROM {table} WHERE tenant = $1"), &[]).await?;
            }
            for (subject, total) in totals {
                self.add_total(subject, total).await?;
            }
        }
        if let Some(now) = unsaved.rewound_to {
            self.run("UPDATE history SET at = $2 WHERE tenant = $1 AND at > $2", &[&now.epoch()])
                .await?;
        }
        for (old, new) in &unsaved.moves {
            if let Some(new) = new {
                self.rename(old, new).await?;
            }
            self.run("DELETE FROM runs WHERE tenant = $1 AND routine = $2", &[old]).await?;
        }
        if !unsaved.changes.is_empty() {
            self.add_changes(&unsaved.changes).await?;
        }
        if !unsaved.runs.is_empty() {
            self.add_runs(&unsaved.runs).await?;
        }
        if let Upkeep::Prune(now) = upkeep {
            // Each subject keeps the status that it had at the cut, unless it had gone by then.
            let prune = "WITH totals AS (DELETE FROM totals WHERE tenant = $1 AND hour < $4)
                DELETE FROM history WHERE tenant = $1 AND at < $2 AND (reason = $3 OR EXISTS (
                    SELECT FROM history AS later WHERE later.tenant = $1 AND later.subject = history.subject
                    AND later.at > history.at AND later.at < $2))";
            let [changes, totals] =
                [CHANGES_KEPT_FOR, TOTALS_KEPT_FOR].map(|kept| (now - kept).epoch());
            self.run(prune, &[&changes, &Change::REMOVED, &totals]).await?;
        }
        Ok(())
    }

    async fn rename(&self, old: &str, new: &str) -> Result<()> {
        let rename = "WITH history AS (
                UPDATE history SET subject = 'routine:' || $3 WHERE tenant = $1 AND subject = 'routine:' || $2
            ), totals AS (
                UPDATE totals SET subject = 'routine:' || $3 WHERE tenant = $1 AND subject = 'routine:' || $2
                AND (hour, status) NOT IN (SELECT hour, status FROM totals WHERE tenant = $1 AND subject = 'routine:' || $3)
            ) UPDATE runs SET routine = $3 WHERE tenant = $1 AND routine = $2
            AND number NOT IN (SELECT number FROM runs WHERE tenant = $1 AND routine = $3)";
        self.run(rename, &[&old, &new]).await.map(drop)
    }

    async fn add_changes(&self, changes: &[Change]) -> Result<()> {
        let columns = |change: &Change| {
            (
                storable(change.subject.as_str()),
                change.at.epoch(),
                change.status.as_str(),
                change.reason.as_deref().map(storable),
            )
        };
        let (subjects, times, statuses, reasons): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            changes.iter().map(columns).collect();
        let insert = "INSERT INTO history (tenant, subject, at, status, reason)
            SELECT $1, * FROM unnest($2::text[], $3::bigint[], $4::text[], $5::text[])";
        self.run(insert, &[&subjects, &times, &statuses, &reasons]).await?;

        // Every other subject's spells are read against the monitor's own, which are therefore all kept.
        let crowded =
            "SELECT subject FROM history WHERE tenant = $1 AND subject = ANY ($2) AND subject <> $3
            GROUP BY subject HAVING count(*) > $4";
        let subjects = Vec::from_iter(BTreeSet::from_iter(subjects));
        for row in self
            .run(crowded, &[&subjects, &history::watching().as_str(), &i64::from(CHANGES_KEPT)])
            .await?
        {
            self.total_oldest(&row.get::<_, String>(0).into()).await?;
        }
        Ok(())
    }

    async fn total_oldest(&self, subject: &SubjectId) -> Result<()> {
        let oldest = "AND subject = $2 ORDER BY at DESC, id DESC OFFSET $3";
        let kept = i64::from(CHANGES_KEPT);
        let rows =
            self.run(&format!("{CHANGE} {oldest}"), &[&subject.as_str(), &(kept - 1)]).await?;
        let changes = Vec::from_iter(rows.iter().filter_map(change));
        let since = changes.first().map_or_else(Time::default, |kept| kept.at - TOTALS_KEPT_FOR);
        let watching =
            changes_since(self.transaction, self.tenant, &history::watching(), since).await?;
        for total in totals_of(changes, &watching, since) {
            self.add_total(subject, &total).await?;
        }
        let delete = format!(
            "WITH totals AS (DELETE FROM totals WHERE tenant = $1 AND subject = $2 AND hour < $4)
            DELETE FROM history WHERE tenant = $1 AND subject = $2 AND id IN (SELECT id FROM history WHERE tenant = $1 {oldest})"
        );
        self.run(&delete, &[&subject.as_str(), &kept, &since.epoch()]).await.map(drop)
    }

    async fn add_total(
        &self,
        subject: &SubjectId,
        Total { hour, up, down, worst }: &Total,
    ) -> Result<()> {
        let upsert = "INSERT INTO totals VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (tenant, subject, hour, status)
            DO UPDATE SET up = totals.up + excluded.up, down = totals.down + excluded.down";
        self.run(upsert, &[&subject.as_str(), &hour.epoch(), &worst.as_str(), up, down])
            .await
            .map(drop)
    }

    async fn add_runs(&self, runs: &[(String, KeptRun)]) -> Result<()> {
        self.upsert_runs(runs).await?;
        let routines = Vec::from_iter(BTreeSet::from_iter(runs.iter().map(|(routine, _)| routine)));
        let ranked = "SELECT routine, number, outcome, octet_length(output) AS size,
                row_number() OVER (PARTITION BY routine ORDER BY number DESC) AS age,
                row_number() OVER (PARTITION BY routine, outcome <> 'ok' ORDER BY number DESC) AS age_among_alike
            FROM runs WHERE tenant = $1 AND routine = ANY ($2)";
        let trim = format!(
            "DELETE FROM runs WHERE tenant = $1 AND (routine, number) IN (SELECT routine, number FROM ({ranked}) AS ranked
            WHERE CASE WHEN outcome IS NULL THEN age_among_alike > {RUNS_KEPT}
                ELSE age > {RUNS_KEPT} AND (outcome = 'ok' OR age_among_alike > {FAILURES_KEPT}) END)"
        );
        self.run(&trim, &[&routines]).await?;
        if runs.iter().any(|(_, kept)| kept.output.is_some()) {
            // The last failures keep theirs first, and then the newest runs.
            let trim = format!(
                "UPDATE runs SET output = NULL WHERE tenant = $1 AND (routine, number) IN (SELECT routine, number FROM (
                    SELECT routine, number, sum(size) OVER (PARTITION BY routine
                        ORDER BY (outcome <> 'ok' AND age_among_alike <= {FAILURES_KEPT}) IS NOT TRUE, number DESC) AS so_far
                    FROM ({ranked}) AS ranked WHERE size IS NOT NULL) AS summed WHERE so_far > {OUTPUT_KEPT})"
            );
            self.run(&trim, &[&routines]).await?;
        }
        Ok(())
    }

    /// A run that is there twice has started and then ended. It keeps the last output that it had.
    async fn upsert_runs(&self, runs: &[(String, KeptRun)]) -> Result<()> {
        let upsert = "INSERT INTO runs SELECT DISTINCT ON (routine, number)
                $1, routine, number, started, ended, outcome, code, duration, error,
                first_value(output) OVER (PARTITION BY routine, number ORDER BY output IS NULL, place DESC)
            FROM unnest($2::text[], $3::bigint[], $4::bigint[], $5::bigint[], $6::text[], $7::integer[],
                $8::bigint[], $9::text[], $10::text[])
            WITH ORDINALITY AS given (routine, number, started, ended, outcome, code, duration, error, output, place)
            ORDER BY routine, number, place DESC
            ON CONFLICT (tenant, routine, number) DO UPDATE SET started = excluded.started, ended = excluded.ended,
                outcome = excluded.outcome, exit_code = excluded.exit_code, duration_ms = excluded.duration_ms,
                error = excluded.error, output = coalesce(excluded.output, runs.output)";
        for some in runs.chunks(500) {
            let (routines, kept): (Vec<_>, Vec<_>) =
                some.iter().map(|(routine, kept)| (routine, kept)).unzip();
            let columns: Params<'_> = &[
                &routines,
                &column(&kept, |kept| kept.number),
                &column(&kept, |kept| kept.run.started_at.map(Time::epoch)),
                &column(&kept, |kept| kept.run.ended_at.map(Time::epoch)),
                &column(&kept, |kept| kept.run.outcome.map(RunOutcome::as_str)),
                &column(&kept, |kept| kept.run.exit_code.map(i32::from)),
                &column(&kept, |kept| kept.run.duration_ms.map(u64::cast_signed)),
                &column(&kept, |kept| kept.error.as_deref().map(storable)),
                &column(&kept, |kept| kept.output.as_deref().map(storable)),
            ];
            self.run(upsert, columns).await?;
        }
        Ok(())
    }

    /// The tenant is `$1`, and `params` are the rest.
    async fn run(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        query(self.transaction, sql, &[&[&self.tenant as _], params].concat()).await
    }
}

impl Archive for PostgresStore {
    fn past(&self, subject: &SubjectId, since: Time) -> Past {
        let past = self.run(async |client| {
            let totals = format!("{TOTAL} AND subject = $2 AND hour >= $3 ORDER BY hour");
            let (id, from) = (subject.as_str(), since.epoch());
            let params: Params<'_> = &[&self.tenant, &id, &from];
            let (totals, changes) = tokio::try_join!(
                query(client, &totals, params),
                changes_since(client, &self.tenant, subject, since)
            )?;
            Ok(Past {
                totals: totals.iter().filter_map(total).map(|(_, total)| total).collect(),
                changes,
            })
        });
        past.unwrap_or_default()
    }

    fn runs(&self, routine: &str) -> Vec<KeptRun> {
        let rows = self.query(
            &format!("{RUN} AND routine = $2 ORDER BY number DESC"),
            &[&self.tenant, &routine],
        );
        rows.iter().flatten().map(|row| kept_run(row).1).collect()
    }

    fn troubles(&self, since: Time, most: u32) -> Vec<(SubjectId, Time)> {
        let latest = format!(
            "{CHANGE} AND at >= $2 AND status IN ('degraded', 'broken') ORDER BY at DESC LIMIT $3"
        );
        let rows = self.query(&latest, &[&self.tenant, &since.epoch(), &i64::from(most)]);
        rows.iter().flatten().filter_map(change).map(|change| (change.subject, change.at)).collect()
    }
}

pub(super) fn whole(store: &PostgresStore) -> Result<Archived> {
    let all = |select: &str, order: &str| {
        store.query(&format!("{select} ORDER BY {order}"), &[&store.tenant])
    };
    Ok(Archived {
        changes: all(CHANGE, "at, id")?.iter().filter_map(change).collect(),
        totals: all(TOTAL, "subject, hour, status")?.iter().filter_map(total).collect(),
        runs: all(RUN, "routine, number")?.iter().map(kept_run).collect(),
    })
}

async fn changes_since(
    client: &impl GenericClient,
    tenant: &str,
    subject: &SubjectId,
    since: Time,
) -> Result<Vec<Change>> {
    let select = format!(
        "{CHANGE} AND subject = $2 AND at >= coalesce((SELECT max(at) FROM history
            WHERE tenant = $1 AND subject = $2 AND at <= $3 AND status IN ('healthy', 'paused')), 0) ORDER BY at, id"
    );
    Ok(query(client, &select, &[&tenant, &subject.as_str(), &since.epoch()])
        .await?
        .iter()
        .filter_map(change)
        .collect())
}

fn column<T>(runs: &[&KeptRun], value: impl Fn(&KeptRun) -> T) -> Vec<T> {
    runs.iter().map(|kept| value(kept)).collect()
}

fn change(row: &Row) -> Option<Change> {
    let (subject, at) = (row.get::<_, String>(0).into(), Time::from_epoch(row.get(1)));
    Some(Change { subject, at, status: named(row.get::<_, &str>(2))?, reason: row.get(3) })
}

fn total(row: &Row) -> Option<(SubjectId, Total)> {
    let total = Total {
        hour: Time::from_epoch(row.get(1)),
        worst: named(row.get::<_, &str>(2))?,
        up: row.get(3),
        down: row.get(4),
    };
    Some((row.get::<_, String>(0).into(), total))
}

fn kept_run(row: &Row) -> (String, KeptRun) {
    let [started_at, ended_at] =
        [2, 3].map(|column| row.get::<_, Option<i64>>(column).map(Time::from_epoch));
    let run = Run {
        started_at,
        ended_at,
        outcome: row.get::<_, Option<String>>(4).and_then(named),
        exit_code: row.get::<_, Option<i32>>(5).and_then(|code| code.try_into().ok()),
        duration_ms: row.get::<_, Option<i64>>(6).map(i64::cast_unsigned),
    };
    (row.get(0), KeptRun { number: row.get(1), run, error: row.get(7), output: row.get(8) })
}
