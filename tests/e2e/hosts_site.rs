//! A folder of tenants on PostgreSQL, for several hosts to serve.

use std::collections::BTreeMap;

use serde_json::json;
use stand_ins::{Postgres, Reply, Server};

use crate::fleet_site::*;
use crate::harness::*;
use crate::serve_site::Serving;

pub(crate) struct Shared {
    pub(crate) site: Site,
    pub(crate) database: Postgres,
    /// The operator's.
    pub(crate) hook: Server,
    pub(crate) operator_key: String,
}

impl Shared {
    pub(crate) fn new(origins: &[&str]) -> Self {
        let (database, hook) = (Postgres::start(), Server::start(|_| Reply::text(200, "")));
        let policy = format!(
            "min_check_interval_seconds = 1\n[[notifiers]]\ntype = \"webhook\"\nurl = {:?}",
            hook.url()
        );
        let mut site = fleet(origins, &policy);
        site.variable("HOST_DATABASE_URL", database.url());
        Self { operator_key: text(&site.keys_of(None)["adminKey"]).into(), site, database, hook }
    }

    pub(crate) fn host(&self) -> Serving {
        self.site.serve(&FLEET)
    }

    /// A host that can see no tenant's folder.
    pub(crate) fn host_elsewhere(&self) -> Serving {
        self.site.write("../elsewhere/.keep", "");
        self.site.serve(&["--tenants", "elsewhere", "--policy", "policy.toml"])
    }

    /// How many tenants each live host has, by its process's id.
    pub(crate) fn loads(&self) -> BTreeMap<u32, usize> {
        let query = "SELECT regexp_replace(live.name, '.*-', ''), count(tenants.name) FROM probehost.live_hosts AS live
            LEFT JOIN probehost.tenants ON owner = id AND tenants.name <> '.operator' WHERE serves GROUP BY 1";
        let row = |line: &str| {
            line.split_once('|').map(|(id, load)| (id.parse().unwrap(), load.parse().unwrap()))
        };
        self.database.sql(query).lines().filter_map(row).collect()
    }

    #[track_caller]
    pub(crate) fn wait_for_loads(&self, wanted: &[(&Serving, usize)]) {
        let wanted = BTreeMap::from_iter(wanted.iter().map(|(host, load)| (host.id(), *load)));
        wait_until(&format!("the loads are {wanted:?}"), || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            self.loads() == wanted
        });
    }

    /// Has a tenant's alerts go to a webhook.
    pub(crate) fn alert(&self, tenant: &str, hook: &Server) {
        let settings = json!({"notifiers": [{"type": "webhook", "url": hook.url()}]});
        self.site.write(&format!("{tenant}/{SETTINGS}"), settings.to_string());
    }
}
