//! Writes that nobody waits for. They are made together, and again until they succeed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::database::{Database, Result, query};
use super::news::{CHANNEL, News};
use crate::platform::locked;

const RETRY: Duration = Duration::from_millis(250);

#[derive(Clone, Default)]
pub(super) struct Chores {
    /// The tenant and token of each claim that has been given up.
    pub(super) released: Vec<(String, i64)>,
    pub(super) unwritten: Vec<Unwritten>,
    /// The tenant, name and content of each mark that may have been written though that seemed to fail.
    pub(super) unwanted: Vec<(String, String, Vec<u8>)>,
    news: BTreeSet<String>,
}

/// A document that exists nowhere else, such as a token that a vendor has issued.
#[derive(Clone)]
pub(super) struct Unwritten {
    pub(super) tenant: String,
    pub(super) name: String,
    pub(super) before: Option<Vec<u8>>,
    pub(super) body: Vec<u8>,
}

impl Database {
    pub(crate) fn announce(&self, news: &News) {
        self.add_chore(|chores| _ = chores.news.insert(news.payload()));
    }

    pub(super) fn add_chore(&self, add: impl FnOnce(&mut Chores)) {
        add(&mut locked(&self.chores));
        self.chores_are_waiting.notify_one();
    }

    /// Never returns.
    pub(super) async fn keep_doing_chores(self: Arc<Self>) {
        loop {
            self.chores_are_waiting.notified().await;
            while self.do_chores().await.is_err() {
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    pub(super) async fn do_chores(&self) -> Result<()> {
        let _alone = self.doing_chores.lock().await;
        let chores = std::mem::take(&mut *locked(&self.chores));
        let Chores { released, unwritten, unwanted, news } = &chores;
        let work = async |client: &mut deadpool_postgres::Object| {
            for Unwritten { tenant, name, before, body } in unwritten {
                // The write that seemed to fail may have been made, and another host have gone on from it.
                let write = format!("{} WHERE documents.body = $4", super::WRITE_DOCUMENT);
                query(client, &write, &[tenant, name, body, before]).await?;
            }
            for (tenant, name, body) in unwanted {
                let delete = "DELETE FROM documents WHERE tenant = $1 AND name = $2 AND body = $3";
                query(client, delete, &[tenant, name, body]).await?;
            }
            if !released.is_empty() {
                let (tenants, tokens): (Vec<_>, Vec<_>) = released.iter().cloned().unzip();
                // No two claims have one token. The tenants lead to them by the index.
                let delete = "DELETE FROM claims WHERE tenant = ANY ($1) AND token = ANY ($2)";
                query(client, delete, &[&tenants, &tokens]).await?;
            }
            if !news.is_empty() {
                let notify = "SELECT pg_notify($1, payload) FROM unnest($2::text[]) AS payload";
                query(client, notify, &[&CHANNEL, &Vec::from_iter(news)]).await?;
            }
            Ok(())
        };
        let done = self.with_connection(work).await;
        if done.is_err() {
            // News is not kept, since all hosts look at everything once they are connected again.
            let mut later = locked(&self.chores);
            later.released.extend(chores.released);
            later.unwritten.splice(..0, chores.unwritten);
            later.unwanted.extend(chores.unwanted);
        }
        done
    }
}
