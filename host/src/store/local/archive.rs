//! The tables of the history: changes of status, hourly totals and runs.

use std::collections::BTreeSet;

use probehost_core::history::{self, Change, Past, Total, Unsaved};
use probehost_core::routines::{KeptRun, Run, RunOutcome};
use probehost_core::subject::SubjectId;
use probehost_core::time::Time;
use rusqlite::{Connection, Params, Row, params};

use super::sqlite::{Database, Result};
use crate::store::retention::*;
use crate::store::{Archive, Archived, named};

pub(super) fn add(connection: &Connection, unsaved: &Unsaved) -> Result<()> {
    if let Some(now) = unsaved.rewound_to.map(Time::epoch) {
        execute(connection, "UPDATE history SET at = ?1 WHERE at > ?1", [now])?;
    }
    for (old, new) in &unsaved.moves {
        if let Some(new) = new {
            let subjects = [new, old].map(|id| SubjectId::routine(id).to_string());
            execute(
                connection,
                "UPDATE history SET subject = ? WHERE subject = ?",
                subjects.clone(),
            )?;
            execute(
                connection,
                "UPDATE OR IGNORE totals SET subject = ? WHERE subject = ?",
                subjects,
            )?;
            execute(
                connection,
                "UPDATE OR IGNORE runs SET routine = ? WHERE routine = ?",
                [new, old],
            )?;
        }
        execute(connection, "DELETE FROM runs WHERE routine = ?", [old])?;
    }
    add_changes(connection, &unsaved.changes)?;
    add_runs(connection, &unsaved.runs)
}

fn add_changes(connection: &Connection, changes: &[Change]) -> Result<()> {
    for Change { subject, at, status, reason } in changes {
        let row = params![subject.as_str(), at.epoch(), status.as_str(), reason];
        execute(connection, "INSERT INTO history VALUES (?, ?, ?, ?)", row)?;
    }
    // Every other subject's spells are read against the monitor's own, which are therefore all kept.
    let subjects = BTreeSet::from_iter(changes.iter().map(|change| &change.subject));
    subjects
        .into_iter()
        .filter(|&subject| *subject != history::watching())
        .try_for_each(|subject| total_oldest(connection, subject))
}

fn total_oldest(connection: &Connection, subject: &SubjectId) -> Result<()> {
    let oldest = "FROM history WHERE subject = ? ORDER BY at DESC, rowid DESC LIMIT -1 OFFSET ?";

    let query = format!("SELECT at, status, NULL {oldest}");
    let changes = select(connection, &query, params![subject.as_str(), CHANGES_KEPT - 1], |row| {
        change(subject, row)
    })?;
    let [kept, _, ..] = changes.as_slice() else { return Ok(()) };
    let since = kept.at - TOTALS_KEPT_FOR;
    let watching = changes_since(connection, &history::watching(), since, "NULL")?;
    totals_of(changes, &watching, since)
        .iter()
        .try_for_each(|total| add_total(connection, subject, total))?;
    execute(
        connection,
        "DELETE FROM totals WHERE subject = ? AND hour < ?",
        params![subject.as_str(), since.epoch()],
    )?;
    let delete = format!("DELETE FROM history WHERE rowid IN (SELECT rowid {oldest})");
    execute(connection, &delete, params![subject.as_str(), CHANGES_KEPT])
}

fn add_total(connection: &Connection, subject: &SubjectId, total: &Total) -> Result<()> {
    let upsert = "INSERT INTO totals VALUES (?, ?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET up = up + excluded.up, down = down + excluded.down";
    let Total { hour, up, down, worst } = total;
    execute(connection, upsert, params![subject.as_str(), hour.epoch(), worst.as_str(), up, down])
}

pub(super) fn start_over(connection: &Connection, totals: &[(SubjectId, Total)]) -> Result<()> {
    connection.execute_batch("DELETE FROM history; DELETE FROM totals; DELETE FROM runs")?;
    totals.iter().try_for_each(|(subject, total)| add_total(connection, subject, total))
}

impl Database {
    pub(super) fn archived(&self) -> Result<Archived> {
        let mut all = Archived::default();
        if !self.connection.table_exists(None, "history")? {
            return Ok(all);
        }
        let subject = |row: &Row<'_>| Some(SubjectId::from(row.get::<_, String>("subject").ok()?));
        let query = "SELECT at, status, reason, subject FROM history ORDER BY at, rowid";
        all.changes = select(&self.connection, query, [], |row| change(&subject(row)?, row))?;
        // They came with schema 4.
        if self.connection.table_exists(None, "runs")? {
            let query =
                "SELECT hour, status, up, down, subject FROM totals ORDER BY subject, hour, status";
            all.totals = select(&self.connection, query, [], |row| subject(row).zip(total(row)))?;
            let query = format!("SELECT {RUN}, routine FROM runs ORDER BY routine, number");
            all.runs = select(&self.connection, &query, [], |row| {
                row.get("routine").ok().zip(kept_run(row))
            })?;
        }
        Ok(all)
    }
}

fn add_runs(connection: &Connection, runs: &[(String, KeptRun)]) -> Result<()> {
    for (routine, KeptRun { number, run, error, output }) in runs {
        let upsert = "INSERT INTO runs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
            ON CONFLICT DO UPDATE SET started = ?3, ended = ?4, outcome = ?5, exit_code = ?6,
                duration_ms = ?7, error = ?8, output = coalesce(?9, output)";
        let [started, ended] = [run.started_at, run.ended_at].map(|time| time.map(Time::epoch));
        let (outcome, duration) =
            (run.outcome.map(RunOutcome::as_str), run.duration_ms.map(u64::cast_signed));
        execute(
            connection,
            upsert,
            params![
                routine,
                number,
                started,
                ended,
                outcome,
                run.exit_code,
                duration,
                error,
                output
            ],
        )?;
    }
    for routine in BTreeSet::from_iter(runs.iter().map(|(routine, _)| routine)) {
        let trim = "DELETE FROM runs WHERE routine = ?1 AND outcome NOT NULL
            AND number < (SELECT number FROM runs WHERE routine = ?1 ORDER BY number DESC LIMIT 1 OFFSET ?2)
            AND number NOT IN (SELECT number FROM runs WHERE routine = ?1 AND outcome != 'ok' ORDER BY number DESC LIMIT ?3)";
        execute(connection, trim, params![routine, RUNS_KEPT - 1, FAILURES_KEPT])?;
        let never_ended = "DELETE FROM runs WHERE routine = ?1 AND number IN
            (SELECT number FROM runs WHERE routine = ?1 AND outcome IS NULL ORDER BY number DESC LIMIT -1 OFFSET ?2)";
        execute(connection, never_ended, params![routine, RUNS_KEPT])?;
    }
    let with_output = runs.iter().filter(|(_, kept)| kept.output.is_some());
    for routine in BTreeSet::from_iter(with_output.map(|(routine, _)| routine)) {
        // The last failures keep theirs first, and then the newest runs.
        let trim = "UPDATE runs SET output = NULL WHERE routine = ?1 AND number IN (
            SELECT number FROM (
                SELECT number, sum(octet_length(output)) OVER (ORDER BY number NOT IN
                    (SELECT number FROM runs WHERE routine = ?1 AND outcome != 'ok' ORDER BY number DESC LIMIT ?3),
                    number DESC) AS so_far
                FROM runs WHERE routine = ?1 AND output NOT NULL)
            WHERE so_far > ?2)";
        execute(connection, trim, params![routine, OUTPUT_KEPT, FAILURES_KEPT])?;
    }
    Ok(())
}

/// Each subject keeps the status that it had at the cut, unless it had gone by then.
pub(super) fn prune(connection: &Connection, now: Time) -> Result<()> {
    let changes = "DELETE FROM history WHERE at < ?1 AND (reason = ?2 OR EXISTS (
        SELECT 1 FROM history AS later WHERE later.subject = history.subject AND later.at > history.at AND later.at < ?1))";
    execute(connection, changes, params![(now - CHANGES_KEPT_FOR).epoch(), Change::REMOVED])?;
    execute(connection, "DELETE FROM totals WHERE hour < ?", [(now - TOTALS_KEPT_FOR).epoch()])
}

impl Archive for Option<Database> {
    fn past(&self, subject: &SubjectId, since: Time) -> Past {
        self.as_ref()
            .map(|database| past(&database.connection, subject, since, "reason"))
            .unwrap_or_default()
    }

    /// The index alone has these.
    fn statuses(&self, subject: &SubjectId, since: Time) -> Past {
        self.as_ref()
            .map(|database| past(&database.connection, subject, since, "NULL"))
            .unwrap_or_default()
    }

    fn troubles(&self, since: Time, most: u32) -> Vec<(SubjectId, Time)> {
        let Some(Database { connection, .. }) = self else { return Vec::new() };
        let trouble = |row: &Row<'_>| {
            let (subject, at): (String, _) = row.try_into().ok()?;
            Some((subject.into(), Time::from_epoch(at)))
        };
        let query = "SELECT subject, at FROM history
            WHERE at >= ? AND status IN ('degraded', 'broken') ORDER BY at DESC LIMIT ?";
        select(connection, query, params![since.epoch(), most], trouble).unwrap_or_default()
    }

    fn runs(&self, routine: &str) -> Vec<KeptRun> {
        let Some(Database { connection, .. }) = self else { return Vec::new() };
        let query = format!("SELECT {RUN} FROM runs WHERE routine = ? ORDER BY number DESC");
        select(connection, &query, [routine], kept_run).unwrap_or_default()
    }
}

/// `reason` is the SQL that gives each change's.
fn past(connection: &Connection, subject: &SubjectId, since: Time, reason: &str) -> Past {
    let query =
        "SELECT hour, status, up, down FROM totals WHERE subject = ? AND hour >= ? ORDER BY hour";
    Past {
        totals: select(connection, query, params![subject.as_str(), since.epoch()], total)
            .unwrap_or_default(),
        changes: changes_since(connection, subject, since, reason).unwrap_or_default(),
    }
}

fn changes_since(
    connection: &Connection,
    subject: &SubjectId,
    since: Time,
    reason: &str,
) -> Result<Vec<Change>> {
    let query = format!(
        "SELECT at, status, {reason} FROM history WHERE subject = ?1 AND at >= coalesce(
            (SELECT at FROM history WHERE subject = ?1 AND at <= ?2 AND status IN ('healthy', 'paused')
                ORDER BY at DESC LIMIT 1), 0)
        ORDER BY at, rowid"
    );
    select(connection, &query, params![subject.as_str(), since.epoch()], |row| change(subject, row))
}

const RUN: &str = "number, started, ended, outcome, exit_code, duration_ms, error, output";

fn kept_run(row: &Row<'_>) -> Option<KeptRun> {
    let (number, started, ended, outcome, exit_code, duration, error, output) =
        row.try_into().ok()?;
    let [started_at, ended_at] =
        [started, ended].map(|time: Option<i64>| time.map(Time::from_epoch));
    let (outcome, duration_ms) =
        (Option::<String>::and_then(outcome, named), Option::map(duration, i64::cast_unsigned));
    Some(KeptRun {
        number,
        run: Run { started_at, ended_at, outcome, exit_code, duration_ms },
        error,
        output,
    })
}

fn total(row: &Row<'_>) -> Option<Total> {
    let (hour, worst, up, down): (_, String, _, _) = row.try_into().ok()?;
    Some(Total { hour: Time::from_epoch(hour), up, down, worst: named(worst)? })
}

fn change(subject: &SubjectId, row: &Row<'_>) -> Option<Change> {
    let (at, status) =
        (Time::from_epoch(row.get(0).ok()?), named(row.get_ref(1).ok()?.as_str().ok()?)?);
    Some(Change { subject: subject.clone(), at, status, reason: row.get(2).ok()? })
}

/// A row that `read` cannot make sense of costs only itself.
fn select<T>(
    connection: &Connection,
    query: &str,
    params: impl Params,
    read: impl Fn(&Row<'_>) -> Option<T>,
) -> Result<Vec<T>> {
    let mut statement = connection.prepare_cached(query)?;
    let rows = statement.query_map(params, |row| Ok(read(row)))?;
    Ok(rows.filter_map(Result::transpose).collect::<Result<_, _>>()?)
}

fn execute(connection: &Connection, sql: &str, params: impl Params) -> Result<()> {
    connection.prepare_cached(sql)?.execute(params)?;
    Ok(())
}
