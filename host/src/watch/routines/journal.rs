//! Moving the pings that have been stored into their routines' records.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::File;
use std::io;

use probehost_core::routines::{RunOutcome, RunRecord, ScrubbedPing};

use super::record;
use crate::platform::Home;
use crate::platform::files::Keep;
use crate::platform::root::Root;
use crate::platform::secrets::Secrets;
use crate::store::{Pings, Store};

/// More records than this are flushed together, with their whole file system.
const FEW: usize = 8;

/// Says whether any run's outcome changed. Doing so twice,
/// as after a crash, leaves the same outcomes.
pub(crate) fn settle(home: &Home, store: &dyn Store) -> io::Result<bool> {
    let mut is_news = false;
    store.take_pings(&mut |pings| {
        is_news = apply_all(home, pings)?;
        Ok(())
    })?;
    Ok(is_news)
}

fn apply_all(home: &Home, pings: Pings<'_>) -> io::Result<bool> {
    let mut touched = BTreeMap::new();
    for stored in pings {
        let ScrubbedPing { ping, body: latest } = stored?;
        let Touched { record, body, .. } = match touched.entry(ping.routine.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Touched::new(record::load(&home.root, &ping.routine)?))
            }
        };
        *body = latest.or(body.take());
        ping.apply(record);
    }

    let keep = if touched.len() > FEW { Keep::Shared } else { Keep::Flushed };
    let secrets = home.secrets();
    for (routine, touched) in &touched {
        match touched.save(&home.root, &secrets, routine, keep) {
            // One folder that will never take a record must not hold up every other routine's pings.
            Err(error) if is_lasting(&error) => {
                tracing::warn!("a ping for {routine} could not be recorded: {error}");
            }
            saved => saved?,
        }
    }
    if keep == Keep::Shared {
        rustix::fs::syncfs(File::open(home.root.folder())?)?;
    }

    Ok(touched.values().any(|touched| has_failed(&touched.record) != touched.had_failed))
}

/// A routine that the journal has pings for.
struct Touched {
    record: RunRecord,
    had_failed: bool,
    body: Option<String>,
}

impl Touched {
    fn new(record: RunRecord) -> Self {
        Self { had_failed: has_failed(&record), record, body: None }
    }

    fn save(&self, root: &Root, secrets: &Secrets, routine: &str, keep: Keep) -> io::Result<()> {
        if self.record.last_run_status.is_some() || self.record.running_since.is_some() {
            record::save(&self.record, root, secrets, routine, keep)?;
        }
        self.body.iter().try_for_each(|body| record::keep_ping_body(root, routine, body.as_bytes()))
    }
}

fn has_failed(record: &RunRecord) -> bool {
    record.last_run_status == Some(RunOutcome::Failed)
}

fn is_lasting(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(
        error.kind(),
        AlreadyExists | InvalidFilename | IsADirectory | NotADirectory | PermissionDenied
    )
}
