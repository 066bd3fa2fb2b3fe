//! Metrics for Prometheus: totals for each tenant and, within one tenant, each subject.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;

use probehost_core::state::State;
use probehost_core::subject::{Census, Status};
use probehost_core::time::Time;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::cluster::Cluster;
use super::served::CycleStatus;

type Labels = Vec<(&'static str, String)>;

/// Each gauge's name, less `probehost_`, and its help.
type Metric = (&'static str, &'static str);

const SUBJECTS: Metric = ("subjects", "How many subjects have each status");
const LAST_CYCLE: Metric = ("last_cycle_timestamp_seconds", "When the last cycle began");
const DURATION: Metric =
    ("last_cycle_duration_seconds", "How long it took, with any wait for its turn");
const FAILED: Metric = ("last_cycle_failed", "1 if part of it failed, or it could not run");
const STALLED: Metric = ("stalled", "1 if cycles have stalled, or cannot start");
const UNDELIVERED: Metric = ("undelivered_alerts", "Messages in the outbox");
const VENDORS: Metric =
    ("vendor_integrations", "How many of a vendor's integrations have each status");
const HOSTS: Metric = ("host_tenants", "How many tenants each host has the lease on");
const DATABASE: Metric = ("database_up", "1 if this host can reach the database");
const STATUS: Metric = ("subject_status", "1 for the status that a subject has, else 0");
const SCORE: Metric = ("system_health_score", "From 0 to 100");
const EXPIRY: Metric = ("key_expiry_timestamp_seconds", "When an integration's key expires");
const FIRED: Metric = ("routine_last_fire_timestamp_seconds", "When a routine last fired");
const OVERDUE: Metric =
    ("routine_overdue_seconds", "How long ago a routine's first missed run was due");

#[derive(Default)]
struct Gauges(BTreeMap<Metric, Family<Labels, Gauge<f64, AtomicU64>>>);

impl Gauges {
    fn set(&mut self, metric: Metric, labels: &[(&'static str, &str)], value: f64) {
        let given = labels.iter().filter(|(_, value)| !value.is_empty());
        let labels = given.map(|&(name, value)| (name, value.to_owned())).collect();
        self.0.entry(metric).or_default().get_or_create(&labels).set(value);
    }

    fn set_time(&mut self, metric: Metric, labels: &[(&'static str, &str)], time: Option<Time>) {
        if let Some(time) = time {
            self.set(metric, labels, time.epoch() as f64);
        }
    }
}

pub(super) fn render(
    tenants: &[(String, CycleStatus)],
    state: Option<&State>,
    cluster: Option<&Cluster>,
) -> String {
    let mut gauges = Gauges::default();
    if let Some(cluster) = cluster {
        gauges.set(DATABASE, &[], cluster.database.away().is_none().into());
        for (host, load) in cluster.loads() {
            gauges.set(HOSTS, &[("host", host.as_str())], load as f64);
        }
    }
    for (name, cycles) in tenants {
        let tenant = ("tenant", name.as_str());
        for status in Status::ALL {
            gauges.set(
                SUBJECTS,
                &[tenant, ("status", status.as_str())],
                cycles.summary.census.count(status) as f64,
            );
        }
        gauges.set_time(LAST_CYCLE, &[tenant], cycles.summary.last_cycle);
        gauges.set(DURATION, &[tenant], cycles.took.as_secs_f64());
        gauges.set(FAILED, &[tenant], cycles.trouble().is_some().into());
        gauges.set(STALLED, &[tenant], cycles.stalled.into());
        gauges.set(UNDELIVERED, &[tenant], cycles.summary.undelivered as f64);
    }
    let mut by_vendor: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for result in tenants.iter().flat_map(|(_, cycles)| &cycles.summary.vendors) {
        by_vendor.entry(&result.vendor).or_default().push(result.status);
    }
    for (vendor, statuses) in by_vendor {
        let census = Census::from_iter(statuses);
        for status in Status::ALL {
            gauges.set(
                VENDORS,
                &[("vendor", vendor), ("status", status.as_str())],
                census.count(status) as f64,
            );
        }
    }
    if let Some(state) = state {
        subjects(&mut gauges, state);
    }

    let mut registry = Registry::with_prefix("probehost");
    gauges.0.into_iter().for_each(|((name, help), family)| registry.register(name, help, family));
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .expect("a string takes any text");
    text
}

fn subjects(gauges: &mut Gauges, state: &State) {
    for subject in state.subjects() {
        for status in Status::ALL {
            let labels = [("subject", subject.id.as_str()), ("status", status.as_str())];
            gauges.set(STATUS, &labels, (subject.status == status).into());
        }
    }
    if let Some(score) = state.system.score {
        gauges.set(SCORE, &[], score.into());
    }
    for (id, health) in &state.integrations {
        gauges.set_time(EXPIRY, &[("integration", id)], health.expires_at);
    }
    for (id, known) in &state.routines {
        gauges.set_time(FIRED, &[("routine", id)], known.health.last_fired_at);
        gauges.set(OVERDUE, &[("routine", id)], known.health.overdue_by.unwrap_or(0) as f64);
    }
}
