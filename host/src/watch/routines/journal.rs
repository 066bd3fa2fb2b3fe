//! Moving the pings that have been stored into their routines' records and reports.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;

use probehost_core::routines::{Ping, RunRecord, ScrubbedPing, Signal};

use super::{record, spool};
use crate::platform::files::{self, Keep};
use crate::platform::root::Root;
use crate::platform::secrets::Secrets;
use crate::platform::{Home, random};
use crate::store::{Pings, Store};

/// More records than this are flushed together, with their whole file system.
const FEW: usize = 8;
/// Has the body of a routine's latest ping, even of one that only logs.
const LAST_BODY: &str = "last-ping.txt";

/// Gives the routines that there were pings for. Doing this twice, as after a crash, counts no ping twice.
pub(crate) fn settle(home: &Home, store: &dyn Store) -> io::Result<Vec<String>> {
    let mut routines = Vec::new();
    store.take_pings(&mut |pings| {
        routines = apply_all(home, pings)?;
        Ok(())
    })?;
    Ok(routines)
}

fn apply_all(home: &Home, pings: Pings<'_>) -> io::Result<Vec<String>> {
    let mut by_routine: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for stored in pings {
        let stored = stored?;
        by_routine.entry(stored.ping.routine.clone()).or_default().push(stored);
    }

    let keep = if by_routine.len() > FEW { Keep::Shared } else { Keep::Flushed };
    let (secrets, routines) = (home.secrets(), by_routine.keys().cloned().collect());
    for (routine, pings) in by_routine {
        match apply(&home.root, &secrets, &routine, pings, keep) {
            // One folder that will never take a record must not hold up every other routine's pings.
            // A shortage of open files can look like that.
            Err(error) if is_lasting(&error) && files::some_to_spare().is_ok() => {
                tracing::warn!("a ping for {routine} could not be recorded: {error}")
            }
            applied => applied?,
        }
    }
    if keep == Keep::Shared {
        rustix::fs::syncfs(File::open(home.root.folder())?)?;
    }
    Ok(routines)
}

fn apply(
    root: &Root,
    secrets: &Secrets,
    routine: &str,
    mut pings: Vec<ScrubbedPing>,
    keep: Keep,
) -> io::Result<()> {
    if let Some(last) = pings.iter().rposition(|each| each.ping.signal == Signal::Removed) {
        record::remove(root, routine)?;
        pings.drain(..=last);
        if pings.is_empty() {
            return Ok(());
        }
    }
    let (folder, mut record) = record::open(root, routine)?;
    let is_in_record =
        |each: &ScrubbedPing| each.ping.id.is_some() && each.ping.id == record.last_ping;
    pings.drain(..pings.iter().position(is_in_record).map_or(0, |last| last + 1));
    let latest = pings
        .iter()
        .filter(|each| !each.ping.is_late)
        .map(|each| &each.ping.id)
        .chain([&record.last_ping])
        .max()
        .cloned()
        .flatten();
    pings.retain(|each| !each.ping.is_late || each.ping.id.is_none() || each.ping.id > latest);
    let Some(first) = pings.first() else { return Ok(()) };
    let name = first.ping.id.clone().unwrap_or_else(random::ordered_name);
    if let Some(body) = pings.iter().rev().find_map(|each| each.body.as_ref()) {
        // The host that took it may not have been able to see the secrets.
        folder.replace(
            LAST_BODY.as_ref(),
            Keep::PrivateUnflushed,
            secrets.scrub(body.as_str()).as_bytes(),
        )?;
    }

    let earlier = record.unreported_run(None);
    let apply = |ScrubbedPing { ping, body }, record: &mut RunRecord| {
        Ping { body: body.map(Into::into), ..ping }.apply(record)
    };
    let reports = Vec::from_iter(pings.into_iter().filter_map(|ping| apply(ping, &mut record)));
    if reports.is_empty() {
        return Ok(());
    }
    spool::drop_oldest(&folder, &folder.names()?);
    spool::add(&folder, &name, earlier.into_iter().chain(reports).collect(), secrets, keep)?;
    record::save(&folder, &record, secrets, keep)
}

fn is_lasting(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(
        error.kind(),
        AlreadyExists | InvalidFilename | IsADirectory | NotADirectory | PermissionDenied
    )
}
