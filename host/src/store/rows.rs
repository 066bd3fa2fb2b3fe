//! The state as rows, each a key and some JSON. Only the rows that changed are written.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use probehost_core::state::State;
use probehost_core::words;
use serde::Serialize;
use serde_json::from_str;
use serde_json::value::to_raw_value;

/// In the order in which they are read. The first has the parts that are one row each.
pub(super) const TABLES: [&str; 5] = ["documents", "outbox", "integrations", "routines", "alerts"];

/// What each table is known to hold.
#[derive(Default)]
pub(super) struct Rows {
    hasher: RandomState,
    hashes: HashMap<&'static str, HashMap<String, u64>>,
    /// What was wrong with each row that was left out.
    pub(super) damaged: Vec<String>,
}

/// A row's table and key, and its JSON unless it is to be deleted.
pub(super) type Write<'a, E> = dyn FnMut(&'static str, &str, Option<String>) -> Result<(), E> + 'a;

impl Rows {
    /// Whether no row was read, so that nothing is known about the tables.
    pub(super) fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    /// Puts a row in its place in the state.
    pub(super) fn take_in(
        &mut self,
        state: &mut State,
        table: &'static str,
        key: &str,
        body: &str,
    ) {
        self.hashes.entry(table).or_default().insert(key.into(), self.hasher.hash_one(body));
        if decode(state, table, key, body).is_err() {
            let key = words::line(key, 80);
            self.damaged.push(format!("the row \"{key}\" of {table} is damaged, and is replaced"));
        }
    }

    /// Has the tables hold exactly `state`, beside any rows that were not read.
    pub(super) fn save<E: From<serde_json::Error>>(
        &mut self,
        state: &mut State,
        write: &mut Write<'_, E>,
    ) -> Result<(), E> {
        let queue = std::mem::take(&mut state.alerts.outbox.queue);
        let outbox = to_raw_value(&state.alerts.outbox);
        state.alerts.outbox.queue = queue;
        let documents = BTreeMap::from([
            ("meta", to_raw_value(&state.meta)?),
            ("notices", to_raw_value(&state.alerts.notices)?),
            ("lasting", to_raw_value(&state.alerts.lasting)?),
            ("outbox", outbox?),
            ("silences", to_raw_value(&state.alerts.silences)?),
            ("replies", to_raw_value(&state.replies)?),
            ("intents", to_raw_value(&state.intents)?),
            ("system", to_raw_value(&state.system)?),
            ("checks", to_raw_value(&state.checks)?),
        ]);
        let queue = state.alerts.outbox.queue.iter();
        let messages = queue.map(|message| (format!("{:020}", message.id.number()), message));
        self.save_table("documents", &documents, write)?;
        self.save_table("outbox", &messages.collect(), write)?;
        self.save_table("integrations", &state.integrations, write)?;
        self.save_table("routines", &state.routines, write)?;
        self.save_table("alerts", &state.alerts.subjects, write)
    }

    fn save_table<E: From<serde_json::Error>>(
        &mut self,
        table: &'static str,
        entries: &BTreeMap<impl AsRef<str>, impl Serialize>,
        write: &mut Write<'_, E>,
    ) -> Result<(), E> {
        let mut before = self.hashes.remove(table).unwrap_or_default();
        let after = self.hashes.entry(table).or_default();
        for (key, value) in entries {
            let (key, body) = (key.as_ref(), serde_json::to_string(value)?);
            let hash = self.hasher.hash_one(body.as_str());
            if before.remove(key) != Some(hash) {
                write(table, key, Some(body))?;
            }
            after.insert(key.into(), hash);
        }
        before.keys().try_for_each(|key| write(table, key, None))
    }
}

fn decode(state: &mut State, table: &str, key: &str, body: &str) -> serde_json::Result<()> {
    match (table, key) {
        ("documents", "meta") => state.meta = from_str(body)?,
        ("documents", "notices") => state.alerts.notices = from_str(body)?,
        ("documents", "lasting") => state.alerts.lasting = from_str(body)?,
        ("documents", "outbox") => state.alerts.outbox = from_str(body)?,
        ("documents", "silences") => state.alerts.silences = from_str(body)?,
        ("documents", "replies") => state.replies = from_str(body)?,
        ("documents", "intents") => state.intents = from_str(body)?,
        ("documents", "system") => state.system = from_str(body)?,
        // The second is its name up to schema 2.
        ("documents", "checks" | "projects") => state.checks = from_str(body)?,
        ("outbox", _) => state.alerts.outbox.queue.push(from_str(body)?),
        ("integrations", _) => drop(state.integrations.insert(key.into(), from_str(body)?)),
        ("routines", _) => drop(state.routines.insert(key.into(), from_str(body)?)),
        ("alerts", _) => drop(state.alerts.subjects.insert(key.to_owned().into(), from_str(body)?)),
        _ => {}
    }
    Ok(())
}
