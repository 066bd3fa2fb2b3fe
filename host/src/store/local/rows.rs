//! Tables in which each row is a key and some JSON. Only the rows that changed are written.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use probehost_core::words;
use rusqlite::Transaction;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::sqlite::Result;

pub(super) fn damaged(table: &str, key: &str) -> String {
    format!("the row \"{}\" of {table} is damaged, and is replaced", words::line(key, 80))
}

/// What each table is known to hold.
#[derive(Default)]
pub(super) struct Rows {
    hasher: RandomState,
    hashes: HashMap<&'static str, HashMap<String, u64>>,
    /// What was wrong with each row that was left out.
    pub(super) damaged: Vec<String>,
}

impl Rows {
    /// `body` is the SQL expression that gives a row's JSON. With `only`, the rows of routines are left
    /// out unless their keys are among those.
    pub(super) fn load<K: Ord + From<String>, V: DeserializeOwned>(
        &mut self,
        transaction: &Transaction<'_>,
        table: &'static str,
        body: &str,
        only: Option<&[String]>,
    ) -> Result<BTreeMap<K, V>> {
        let hashes = self.hashes.entry(table).or_default();
        let listed = "key IN (SELECT value FROM json_each(?))";
        let condition = match (only, table) {
            (None, _) => "key NOT NULL",
            (Some(_), "routines") => listed,
            (Some(_), _) => &format!("{listed} OR key < 'routine:' OR key >= 'routine;'"),
        };
        let query = format!(
            "SELECT CAST(key AS BLOB), CAST({body} AS BLOB) FROM {table} WHERE {condition}"
        );
        let mut select = transaction.prepare(&query)?;
        let keys = only.map(serde_json::to_string).transpose()?;
        let (mut rows, mut entries) =
            (select.query(rusqlite::params_from_iter(keys))?, BTreeMap::new());
        while let Some(row) = rows.next()? {
            let (key, body): (Vec<u8>, Vec<u8>) = row.try_into()?;
            let (key, body) = (String::from_utf8_lossy(&key), String::from_utf8_lossy(&body));
            hashes.insert(key.to_string(), self.hasher.hash_one(&*body));
            match serde_json::from_str(&body) {
                Ok(value) => drop(entries.insert(key.into_owned().into(), value)),
                Err(_) => self.damaged.push(damaged(table, &key)),
            }
        }
        Ok(entries)
    }

    /// Makes a table hold exactly `entries`, beside any rows that were left out when it was loaded.
    pub(super) fn save<K: AsRef<str>, V: Serialize>(
        &mut self,
        transaction: &Transaction<'_>,
        name: &'static str,
        entries: &BTreeMap<K, V>,
    ) -> Result<()> {
        let mut before = match self.hashes.remove(name) {
            Some(known) => known,
            None => {
                transaction.execute(&format!("DELETE FROM {name}"), []).map(|_| HashMap::new())?
            }
        };
        let after = self.hashes.entry(name).or_default();
        let upsert = format!(
            "INSERT INTO {name} VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET body = excluded.body"
        );
        for (key, value) in entries {
            let (key, body) = (key.as_ref(), serde_json::to_string(value)?);
            let hash = self.hasher.hash_one(&body);
            if before.remove(key) != Some(hash) {
                transaction.prepare_cached(&upsert)?.execute([key, &body])?;
            }
            after.insert(key.into(), hash);
        }
        for key in before.keys() {
            transaction
                .prepare_cached(&format!("DELETE FROM {name} WHERE key = ?"))?
                .execute([key])?;
        }
        Ok(())
    }
}
