//! A scheduler behind an API, which a component lists.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono_tz::Tz;
use probehost_core::base_url::BaseUrl;
use probehost_core::integrations::{Finding, LayerStatus};
use probehost_core::routines::Routine;
use probehost_core::size::{KIB, MIB};
use probehost_core::{names, words};
use serde_json::{Value, json};

use super::settings::Place;
use super::{RoutineSource, Sources, most_routines};
use crate::platform::input::{InputError, Node};
use crate::platform::secrets::SecretName;
use crate::platform::{Home, Work, net, root};
use crate::sandbox::{Fault, Limits, Sandbox, Unusable};
use crate::watch::integrations::{Checker, Entry, IntegrationSettings};

/// Those that an integration's entry has too.
const SHARED_KEYS: [&str; 4] = ["base_url", "secret", "oauth", "settings"];
const OWN_KEYS: [&str; 5] = ["type", "ca_file", "prefix", "timezone", "timeout_seconds"];

/// Where a pod finds its cluster's authority, and its own key.
const POD_FILES: &str = "var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Debug)]
pub(crate) struct Api {
    pub(super) kind: String,
    /// As an integration's entry.
    entry: Value,
    ca_file: Option<PathBuf>,
    /// Goes before each id, to tell two schedulers' jobs apart.
    prefix: Option<String>,
}

/// Why there is no list.
#[derive(Clone)]
pub(crate) struct Unlisted {
    /// Without its full stop.
    pub(crate) why: String,
    pub(super) may_pass: bool,
}

impl Sources<'_> {
    /// Each source that is behind an API, in the form of an integration's entry.
    pub(crate) fn api_entries(self, settings: &IntegrationSettings) -> Vec<Entry> {
        let entry = |source: &RoutineSource| match &source.place {
            Place::Api(api) => Entry::unlisted("its entry", &api.entry, settings).ok(),
            _ => None,
        };
        self.apis().iter().filter_map(entry).collect()
    }
}

impl Api {
    pub(super) fn read(kind: String, node: Node<'_>) -> Result<Self, InputError> {
        node.only_keys(&[&SHARED_KEYS[..], &OWN_KEYS].concat())?;
        node.field::<BaseUrl>("base_url")?;
        node.field::<SecretName>("secret")?;
        let mut entry = json!({"type": kind});
        for key in SHARED_KEYS {
            entry[key] = node.get(key)?.map(Node::to_json).into();
        }
        if let Some(zone) = node
            .field::<Tz>("timezone")?
            .filter(|_| entry["settings"].is_null() || entry["settings"].is_object())
        {
            entry["settings"]["timezone"] = zone.name().into();
        }
        Ok(Self { kind, entry, ca_file: node.field("ca_file")?, prefix: node.field("prefix")? })
    }

    /// The source that `{"type": "kubernetes"}` stands for, if this process is in a pod.
    pub(super) fn of_own_cluster(home: &Home) -> Option<Self> {
        let kind = String::from("kubernetes");
        let api = Self { entry: json!({"type": kind}), kind, ca_file: None, prefix: None };
        api.cluster_address(home).map(|_| api)
    }

    fn cluster_address(&self, home: &Home) -> Option<String> {
        if self.kind != "kubernetes" || !self.entry["base_url"].is_null() {
            return None;
        }
        let host = home.environment.get("KUBERNETES_SERVICE_HOST")?;
        let port = home.environment.get("KUBERNETES_SERVICE_PORT").unwrap_or("443");
        Some(if host.contains(':') {
            format!("https://[{host}]:{port}")
        } else {
            format!("https://{host}:{port}")
        })
    }

    pub(super) fn key(&self) -> String {
        let place = json!([self.entry["base_url"], self.entry["settings"], self.prefix]);
        format!("{}-api:{:.8}", self.kind, names::fingerprint(place.to_string()))
    }

    pub(super) async fn list(
        &self,
        checker: &Checker,
        time_limit: Duration,
    ) -> Result<Vec<Routine>, Unlisted> {
        let (checker, entry) =
            self.connect(checker).map_err(|error| Unlisted::new(error.to_string()))?;
        let home = &checker.context.home;
        let time_limit = home
            .fence
            .as_ref()
            .map_or(time_limit, |fence| time_limit.min(fence.quotas.max_probe_time));
        let _admitted = home.admit(Work::Check(&entry.origin_key())).await;
        let listed = list(&checker, &entry, time_limit).await;
        home.note_progress();
        let mut routines = listed?;
        if let Some(prefix) = &self.prefix {
            routines.iter_mut().for_each(|routine| routine.id = format!("{prefix}{}", routine.id));
        }
        Ok(routines)
    }

    /// The entry, and a checker that trusts its authority. A pod's own key goes only to its cluster.
    fn connect(&self, checker: &Checker) -> Result<(Checker, Entry), InputError> {
        let (context, mut written) = (&checker.context, self.entry.clone());
        let pod_file = |name| context.home.environment.system_file(POD_FILES).join(name);
        let (mut ca_file, mut pod_key) = (self.ca_file.clone(), None);
        if let Some(address) = self.cluster_address(&context.home) {
            written["base_url"] = address.into();
            ca_file.get_or_insert_with(|| pod_file("ca.crt"));
            pod_key = context
                .root
                .read(pod_file("token"), 64 * KIB)?
                .filter(|_| written["secret"].is_null());
        }
        let mut checker = checker.clone();
        if let Some(file) = ca_file {
            let pem = context.root.read(root::resolve(&file), 4 * MIB)?;
            let network = context.network.trusting(net::authorities_in(Path::new(&file), pem)?);
            checker.context = context.with(context.secrets.afresh(), network.into());
        }
        let mut entry = Entry::unlisted("its entry", &written, &checker.settings)?;
        if let (Ok(connection), Some(key)) = (&mut entry.connection, pod_key) {
            connection.key = Some(Ok(Some(checker.context.secrets.adopt(key.text()))));
        }
        Ok((checker, entry))
    }
}

/// Runs the component of an entry's type.
pub(crate) async fn list(
    checker: &Checker,
    entry: &Entry,
    time_limit: Duration,
) -> Result<Vec<Routine>, Unlisted> {
    let Checker { context, catalog, now, .. } = checker;
    let connection =
        entry.connection.as_ref().map_err(|error| Unlisted::new(error.message.clone()))?;
    let (lister, dropped_in) = catalog.lister(&entry.kind).await.map_err(|why| match why {
        Unusable::Faulty(_, fault) => fault.into(),
        Unusable::NoProbe => {
            let known = Sandbox::source_types().chain(super::settings::NATIVE_TYPES);
            Unlisted::new(format!(
                "there is no source of that type{}",
                words::suggestion(&entry.kind, known)
            ))
        }
    })?;
    let permitted = |grant| {
        let waiting =
            dropped_in.and_then(|loaded| loaded.permitted(&catalog.approvals, grant).err());
        let approve = context.command(&format!("probes approve {}", entry.kind));
        waiting.map_or(Ok(()), |why| Err(Unlisted::new(format!("it {why}. Run `{approve}`"))))
    };
    permitted(None)?;
    let limits = Limits::for_listing(time_limit, most_routines(context));
    let grant = lister.ask(&connection.settings, limits, *now).await?;
    permitted(Some(&grant))?;

    let said = |found: Finding| Unlisted::from_finding(&found, checker);
    let gateway = checker.gateway(entry, connection, &lister.description, grant, limits).await;
    let settings: Value = serde_json::from_str(&connection.settings).unwrap_or_default();
    let zone = settings["timezone"].as_str().unwrap_or("UTC");
    let listed = lister.list(
        &connection.settings,
        gateway.map_err(|found| said(*found))?,
        zone,
        limits,
        *now,
    );
    let mut routines = listed.await?.map_err(said)?;
    for routine in &mut routines {
        routine.listed_at = Some(*now);
        if let Some(halt) = &mut routine.halt {
            [halt.what, halt.remedy] =
                [&halt.what, &halt.remedy].map(|text| context.secrets.scrub(text.as_str()));
        }
    }
    Ok(routines)
}

impl Unlisted {
    fn new(why: String) -> Self {
        Self { why, may_pass: false }
    }

    fn from_finding(found: &Finding, checker: &Checker) -> Self {
        let detail = if found.detail.is_empty() {
            String::new()
        } else {
            format!(" ({})", words::line(&found.detail, 200))
        };
        let said = format!("{}{detail}. {}", found.observation.trim_end_matches('.'), found.remedy);
        let why = checker.context.secrets.scrub(said).trim_end_matches(['.', ' ']).into();
        Self { why, may_pass: found.passing || found.status == LayerStatus::Unknown }
    }
}

impl From<Fault> for Unlisted {
    fn from(fault: Fault) -> Self {
        Self { why: format!("it {fault}"), may_pass: matches!(fault, Fault::Wall(_)) }
    }
}
