//! A routine, its runs and its history in Healthchecks' terms.

use std::collections::BTreeSet;

use probehost_core::history::Spell;
use probehost_core::routines::{Definition, KeptRun, Known, Run};
use probehost_core::schedule::Timetable;
use probehost_core::subject::{Status, SubjectId};
use probehost_core::time::Time;
use serde::Serialize;
use sha1::{Digest, Sha1};
use utoipa::ToSchema;

use super::Client;
use super::input::channel_id;
use crate::platform::clock;
use crate::serve::badge;
use crate::serve::refusal::{Refusal, failed};
use crate::serve::remote::Snapshot;

/// Any routine. One that a scheduler lists has the definition that it would have been given.
pub(super) struct Entry {
    pub(super) id: String,
    pub(super) definition: Definition,
    pub(super) is_registered: bool,
    known: Box<Known>,
}

#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum CheckStatus {
    New,
    Up,
    Grace,
    Down,
    Paused,
    /// Only in v1.
    Started,
}

#[derive(Serialize, ToSchema)]
#[schema(as = HealthchecksCheck)]
pub(super) struct Check {
    name: String,
    slug: String,
    tags: String,
    desc: String,
    grace: i64,
    n_pings: u64,
    #[schema(inline)]
    status: CheckStatus,
    started: bool,
    last_ping: Option<Time>,
    next_ping: Option<Time>,
    manual_resume: bool,
    methods: &'static str,
    badge_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_duration: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schedule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tz: Option<String>,
    /// For a key that can only read, in place of the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    unique_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uuid: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ping_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    update_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pause_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resume_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    channels: Option<String>,
}

impl Entry {
    pub(super) fn all(seen: &Snapshot<'_>) -> Result<Vec<Self>, Refusal> {
        let mut registered = seen.account.store.registered().map_err(failed)?;
        let ids = BTreeSet::from_iter(seen.state.routines.keys().chain(registered.keys()).cloned());
        let entry = |id: String| {
            let (known, own) =
                (seen.state.routines.get(&id).cloned().unwrap_or_default(), registered.remove(&id));
            let listed = || Definition {
                name: known.health.name.clone(),
                slug: id.clone(),
                schedule: known.health.cron.clone(),
                timezone: known.health.timezone.clone(),
                paused: known.health.status == Status::Paused,
                ..Definition::default()
            };
            Self { is_registered: own.is_some(), definition: own.unwrap_or_else(listed), id, known }
        };
        Ok(ids.into_iter().map(entry).collect())
    }

    pub(super) fn uuid(&self, client: &Client) -> String {
        let uuid = match self.is_registered {
            true => client.keys.uuid_of_registered(&self.id, &self.definition),
            false => client.keys.uuid(&self.id, self.known.registration.uuid.as_deref()),
        };
        uuid.unwrap_or_default()
    }

    pub(super) fn unique_key(&self, client: &Client) -> String {
        format!("{:x}", Sha1::digest(format!("{:.16}", self.uuid(client).replace('-', ""))))
    }

    pub(super) fn check(&self, client: &Client) -> Check {
        let (Self { definition, known, .. }, uuid) = (self, self.uuid(client));
        let if_admin = |text: String| client.is_admin().then_some(text);
        let own_url = format!("{}/api/v{}/checks/{uuid}", client.base, client.version);
        let started = !definition.paused && known.runs.all().next_back().is_some_and(Run::is_open);
        let status = match self.status() {
            CheckStatus::New | CheckStatus::Up | CheckStatus::Grace
                if started && client.version == 1 =>
            {
                CheckStatus::Started
            }
            status => status,
        };
        let timeout = definition.interval();
        let learned_grace = || Some(known.health.deadline.as_ref()?.at - 1 - self.due()?);
        let hears =
            |name: &&String| definition.destinations.as_ref().is_none_or(|own| own.contains(name));
        let channels = client
            .destinations
            .iter()
            .map(|(name, _)| name)
            .filter(hears)
            .map(|name| channel_id(name));
        let badge =
            badge::address(&client.base, &client.keys, SubjectId::routine(&self.id).as_str());
        Check {
            name: definition.name.clone(),
            slug: definition.slug.clone(),
            tags: definition.tags.join(" "),
            desc: definition.description.clone(),
            grace: definition.grace.or_else(learned_grace).unwrap_or(0).max(0),
            n_pings: self.ping_count(),
            status,
            started,
            last_ping: self.last_end().and_then(|run| run.ended_at),
            next_ping: self
                .due()
                .filter(|_| matches!(self.status(), CheckStatus::Up | CheckStatus::Grace)),
            manual_resume: definition.manual_resume,
            methods: if definition.post_only { "POST" } else { "" },
            badge_url: badge.map(|address| address + ".svg"),
            last_duration: self.last_end().and_then(|run| Some(run.duration_ms? / 1000)),
            timeout,
            schedule: timeout.is_none().then(|| definition.schedule.clone()),
            tz: timeout.is_none().then(|| definition.timezone.clone()),
            unique_key: (!client.is_admin()).then(|| self.unique_key(client)),
            ping_url: if_admin(format!("{}/ping/{uuid}", client.base)),
            pause_url: if_admin(format!("{own_url}/pause")),
            resume_url: if_admin(format!("{own_url}/resume")),
            update_url: if_admin(own_url),
            channels: if_admin(Vec::from_iter(channels).join(",")),
            uuid: if_admin(uuid),
        }
    }

    pub(super) fn ping_count(&self) -> u64 {
        self.known.health.execution_record.pings.unwrap_or(0)
    }

    fn status(&self) -> CheckStatus {
        let is_heard_from = self.known.runs.last_number() > self.definition.resumed_after
            && self.last_end().is_some();
        match self.known.health.status {
            _ if self.definition.paused => CheckStatus::Paused,
            Status::Degraded | Status::Broken => CheckStatus::Down,
            Status::Healthy if !is_heard_from && self.is_registered => CheckStatus::New,
            Status::Healthy if self.due().is_some_and(|due| due < clock::now()) => {
                CheckStatus::Grace
            }
            Status::Healthy => CheckStatus::Up,
            Status::Unknown | Status::Unverifiable | Status::Paused => CheckStatus::New,
        }
    }

    fn last_end(&self) -> Option<&Run> {
        self.known.runs.all().rfind(|run| !run.is_open())
    }

    /// The first time after its last run.
    fn due(&self) -> Option<Time> {
        let health = &self.known.health;
        let after_last = |timetable: Timetable| {
            let last = health.last_fired_at.max(self.known.registration.restarted_at)?;
            timetable.anchored(last).moment(last).due_after[0]
        };
        let timetable = self.is_registered.then(|| self.definition.routine(&self.id).timetable);
        timetable.and_then(Result::ok).and_then(after_last).or(health.next_due_at)
    }
}

/// How the routines with a tag stand.
#[derive(Clone, Copy)]
pub(in crate::serve) struct Tally {
    pub(in crate::serve) total: usize,
    pub(in crate::serve) grace: usize,
    pub(in crate::serve) down: usize,
}

impl Tally {
    pub(in crate::serve) fn of(seen: &Snapshot<'_>, tag: &str) -> Result<Self, Refusal> {
        let mut all = Entry::all(seen)?;
        all.retain(|entry| tag == "*" || entry.definition.tags.iter().any(|own| own == tag));
        let count = |status| all.iter().filter(|entry| entry.status() == status).count();
        Ok(Self {
            total: all.len(),
            grace: count(CheckStatus::Grace),
            down: count(CheckStatus::Down),
        })
    }
}

/// A run's start or its end. Who sent it is not kept, so those members are empty.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = HealthchecksPing)]
pub(super) struct Ping {
    #[serde(rename = "type")]
    kind: &'static str,
    date: Time,
    pub(super) n: u64,
    scheme: &'static str,
    remote_addr: &'static str,
    method: &'static str,
    ua: &'static str,
    rid: Option<String>,
    body_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration: Option<f64>,
    #[serde(skip)]
    pub(super) body: Option<String>,
}

impl Ping {
    /// Newest first, as `runs` is. `count` is how many there have ever been, and `url` lists them.
    pub(super) fn all(runs: Vec<KeptRun>, count: u64, url: &str) -> Vec<Self> {
        let mut all = Vec::new();
        for KeptRun { run, output, .. } in runs {
            let kind = if run.has_failed() { "fail" } else { "success" };
            let duration = run.duration_ms.map(|ms| ms as f64 / 1e3);
            all.extend(run.ended_at.map(|date| Self {
                kind,
                date,
                duration,
                body: output,
                ..Self::default()
            }));
            all.extend(run.started_at.map(|date| Self { kind: "start", date, ..Self::default() }));
        }
        let newest = count.max(all.len() as u64);
        for (n, ping) in (1..=newest).rev().zip(&mut all) {
            ping.n = n;
            ping.body_url = ping.body.as_ref().map(|_| format!("{url}{n}/body"));
        }
        all
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Flip {
    pub(super) timestamp: Time,
    up: u8,
}

impl Flip {
    /// Newest first, as `spells` is.
    pub(super) fn all(spells: &[Spell]) -> Vec<Self> {
        let flip = |spell: &Spell| match spell.status {
            Status::Healthy => Some(Self { timestamp: spell.from, up: 1 }),
            Status::Degraded | Status::Broken => Some(Self { timestamp: spell.from, up: 0 }),
            _ => None,
        };
        let mut all = Vec::from_iter(spells.iter().rev().filter_map(flip));
        all.dedup_by_key(|flip| flip.up);
        all.reverse();
        all
    }
}
