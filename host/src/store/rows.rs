//! Tables in which each row is a key and some JSON. Only the rows that changed are written.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use rusqlite::Transaction;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::sqlite::Result;
use crate::time::Time;
use crate::words;

pub(super) struct Table {
    name: &'static str,
    /// A member that holds the last cycle's time, and the same member as it is stored.
    stamp: Option<(String, String)>,
}

impl Table {
    pub(super) fn named(name: &'static str) -> Self {
        Self { name, stamp: None }
    }

    /// Where `member` is the time of the `last_run`, it is stored as `true`. Otherwise every cycle
    /// would write every row again. No text can be taken for it, as quotes in text are escaped.
    pub(super) fn stamped(name: &'static str, member: &str, last_run: Option<Time>) -> Self {
        let spellings = |time| (format!(r#""{member}":"{time}""#), format!(r#""{member}":true"#));
        Self { name, stamp: last_run.map(spellings) }
    }

    fn encode(&self, value: &impl Serialize) -> serde_json::Result<String> {
        let json = serde_json::to_string(value)?;
        Ok(match &self.stamp {
            Some((whole, stored)) => json.replacen(whole, stored, 1),
            None => json,
        })
    }

    fn decode<V: DeserializeOwned>(&self, body: &str) -> serde_json::Result<V> {
        let json = self.stamp.as_ref().map(|(whole, stored)| body.replacen(stored, whole, 1));
        serde_json::from_str(json.as_deref().unwrap_or(body))
    }
}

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
    pub(super) fn load<K: Ord + From<String>, V: DeserializeOwned>(
        &mut self,
        transaction: &Transaction<'_>,
        table: &Table,
    ) -> Result<BTreeMap<K, V>> {
        let hashes = self.hashes.entry(table.name).or_default();
        let mut select = transaction.prepare(&format!(
            "SELECT CAST(key AS BLOB), CAST(body AS BLOB) FROM {} WHERE key NOT NULL",
            table.name
        ))?;
        let (mut rows, mut entries) = (select.query([])?, BTreeMap::new());
        while let Some(row) = rows.next()? {
            let (key, body): (Vec<u8>, Vec<u8>) = row.try_into()?;
            let (key, body) = (String::from_utf8_lossy(&key), String::from_utf8_lossy(&body));
            hashes.insert(key.to_string(), self.hasher.hash_one(&*body));
            match table.decode(&body) {
                Ok(value) => drop(entries.insert(key.into_owned().into(), value)),
                Err(_) => self.damaged.push(damaged(table.name, &key)),
            }
        }
        Ok(entries)
    }

    /// Makes a table hold exactly `entries`.
    pub(super) fn save<K: AsRef<str>, V: Serialize>(
        &mut self,
        transaction: &Transaction<'_>,
        table: &Table,
        entries: &BTreeMap<K, V>,
    ) -> Result<()> {
        let name = table.name;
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
            let (key, body) = (key.as_ref(), table.encode(value)?);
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_row_reads_back_as_it_was_whatever_its_text_imitates(
            pieces in prop::collection::vec(
                prop::sample::select(vec!["\"", "\\", "seen", "\"seen\":", "true", "\"1970-01-01T00:00:01Z\""]),
                0..6,
            ),
            seen in 0_i64..3,
        ) {
            let table = Table::stamped("t", "seen", Some(Time::from_epoch(1)));
            let row = json!({"name": pieces.concat(), "seen": Time::from_epoch(seen)});
            let body = table.encode(&row).unwrap();
            let stored: Value = serde_json::from_str(&body).unwrap();
            prop_assert_eq!((&stored["name"], stored["seen"] == true), (&row["name"], seen == 1));
            prop_assert_eq!(table.decode::<Value>(&body).unwrap(), row);
        }
    }
}
