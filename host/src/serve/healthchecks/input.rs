//! A check's fields as Healthchecks' clients send them.

use probehost_core::routines::{Definition, slug_of};
use probehost_core::time::{DAY, HOUR, MINUTE, Seconds};
use probehost_core::{names, words};
use serde::Deserialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::serve::refusal::Refusal;

/// Each is refused unless it is off.
const FILTERS: [&str; 9] = [
    "start_kw",
    "success_kw",
    "failure_kw",
    "subject",
    "subject_fail",
    "filter_subject",
    "filter_body",
    "filter_http_body",
    "filter_default_fail",
];
const FIELDS: [&str; 12] = [
    "name",
    "slug",
    "desc",
    "tags",
    "timeout",
    "grace",
    "schedule",
    "tz",
    "channels",
    "unique",
    "methods",
    "manual_resume",
];

/// Filters by keyword or for email are refused, and members that Healthchecks does not know are ignored.
#[derive(Deserialize, ToSchema)]
#[schema(as = CheckFields)]
pub(super) struct Input {
    #[schema(nullable = false)]
    name: Option<String>,
    #[schema(nullable = false)]
    slug: Option<String>,
    #[schema(nullable = false)]
    desc: Option<String>,
    /// With spaces between them.
    #[schema(nullable = false)]
    tags: Option<String>,
    #[schema(nullable = false, value_type = Option<i64>, minimum = 60, maximum = 31_536_000)]
    timeout: Option<Seconds>,
    #[schema(nullable = false, value_type = Option<i64>, minimum = 60, maximum = 31_536_000)]
    grace: Option<Seconds>,
    /// Cron or OnCalendar. It wins over the timeout.
    #[schema(nullable = false)]
    schedule: Option<String>,
    #[schema(nullable = false)]
    tz: Option<String>,
    /// `*`, or ids or names with commas between them. A new check has all unless this is given.
    #[schema(nullable = false)]
    channels: Option<String>,
    #[schema(nullable = false, inline)]
    unique: Option<Vec<Unique>>,
    /// Empty, or POST.
    #[schema(nullable = false)]
    methods: Option<String>,
    #[schema(nullable = false)]
    manual_resume: Option<bool>,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Unique {
    Name,
    Slug,
    Tags,
    Timeout,
    Grace,
}

/// A check of which nothing was said.
pub(in crate::serve) fn usual_check() -> Definition {
    Definition {
        schedule: every(DAY),
        timezone: "UTC".into(),
        grace: Some(HOUR),
        ..Definition::default()
    }
}

pub(super) fn channel_id(name: &str) -> String {
    names::uuid_of(format!("channel\n{name}"))
}

impl Input {
    pub(super) fn read(members: Map<String, Value>) -> Result<Self, Refusal> {
        let is_on =
            |key: &&str| members.get(*key).is_some_and(|value| value != "" && value != false);
        if let Some(filter) = FILTERS.into_iter().find(is_on) {
            return Err(invalid(format!(
                "{filter} cannot be honoured: pings are not filtered by keyword"
            )));
        }
        if let Some(key) = FIELDS.iter().find(|key| members.get(**key).is_some_and(Value::is_null))
        {
            return Err(invalid(format!("{key} may not be null")));
        }
        let input: Self =
            serde_json::from_value(members.into()).map_err(|error| invalid(error.to_string()))?;
        if input
            .timeout
            .iter()
            .chain(&input.grace)
            .any(|length| !(MINUTE..=365 * DAY).contains(length))
        {
            return Err(invalid("timeout and grace must be from 60 to 31536000".into()));
        }
        match input.methods.as_deref() {
            None | Some("" | "POST") => Ok(input),
            Some(_) => Err(invalid("methods must be empty or POST".into())),
        }
    }

    /// Whether `unique` has this check updated, in place of a new one.
    pub(super) fn matches(&self, check: &Definition) -> bool {
        let is_same = |field: &Unique| match field {
            Unique::Name => self.name.as_ref() == Some(&check.name),
            Unique::Slug => self.slug.as_ref() == Some(&check.slug),
            Unique::Tags => {
                self.tags.as_ref().is_some_and(|tags| tags.split_whitespace().eq(&check.tags))
            }
            Unique::Timeout => self.timeout.is_some_and(|timeout| match &self.schedule {
                // A check with a schedule keeps no timeout.
                Some(schedule) => *schedule == check.schedule,
                None => check.interval() == Some(timeout),
            }),
            Unique::Grace => self.grace.is_some() && self.grace == check.grace,
        };
        self.unique.as_ref().is_some_and(|fields| !fields.is_empty() && fields.iter().all(is_same))
    }

    /// Changes only what was sent. `destinations` has the name of each that there is.
    pub(super) fn change(
        self,
        check: &mut Definition,
        name_sets_slug: bool,
        destinations: &[&str],
    ) -> Result<(), Refusal> {
        let implied_slug = self.name.as_deref().filter(|_| name_sets_slug).map(slug_of);
        let texts = [
            (&mut check.slug, self.slug.or(implied_slug)),
            (&mut check.name, self.name),
            (&mut check.description, self.desc),
            (&mut check.schedule, self.schedule.or(self.timeout.map(every))),
            (&mut check.timezone, self.tz),
        ];
        for (field, sent) in texts {
            if let Some(text) = sent {
                *field = text;
            }
        }
        if let Some(tags) = self.tags {
            check.tags = tags.split_whitespace().map(Into::into).collect();
        }
        check.grace = self.grace.or(check.grace);
        check.manual_resume = self.manual_resume.unwrap_or(check.manual_resume);
        check.post_only = self.methods.map_or(check.post_only, |methods| methods == "POST");
        let find = |wanted: &str| {
            let found =
                destinations.iter().find(|&&name| name == wanted || channel_id(name) == wanted);
            found
                .map(|&name| name.into())
                .ok_or_else(|| invalid(format!("invalid channel identifier: {wanted}")))
        };
        match self.channels.as_deref() {
            None => {}
            Some("*") => check.destinations = None,
            Some(list) => {
                let wanted = list.split(',').map(str::trim).filter(|each| !each.is_empty());
                check.destinations =
                    Some(wanted.take(destinations.len() + 1).map(find).collect::<Result<_, _>>()?);
            }
        }
        Ok(())
    }
}

fn every(seconds: Seconds) -> String {
    format!("every {seconds}s")
}

fn invalid(why: String) -> Refusal {
    Refusal::Invalid(words::line(&why, 300))
}
