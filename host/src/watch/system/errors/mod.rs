//! Errors in other programs' logs: found, recorded, recovered from if that can be, else escalated.

mod catalogue;
mod follow;
mod recover;

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use probehost_core::check::Checked;
use probehost_core::subject::{Kind, Status, SubjectId};
use probehost_core::system::{Cursor, Errors, Spell};
use probehost_core::time::Time;
use probehost_core::words;

pub(super) use self::catalogue::Rule;
use self::catalogue::{Catalogue, NETWORK_ERROR};
use super::monitor::Monitor;
use crate::platform::audit::report::{BEGAN, ESCALATED, RECOVERED};
use crate::platform::audit::{Log, Record, Severity};
use crate::platform::input::{FromNode, InputError, Node};

/// Shared by the logs in one pass. What is left is read in the next.
const READ_WITHIN: Duration = Duration::from_secs(30);

#[derive(Debug, PartialEq)]
pub(super) struct FollowedLog {
    path: PathBuf,
    /// What a restart or a refresh acts on.
    pub(super) process: Option<String>,
    integration: Option<String>,
}

impl FromNode for FollowedLog {
    fn from_node(node: Node<'_>) -> Result<Self, InputError> {
        if !node.is_object() {
            return Ok(Self { path: PathBuf::from_node(node)?, process: None, integration: None });
        }
        node.only_keys(&["path", "process", "integration"])?;
        Ok(Self {
            path: node.required("path", "\"logs/agent.log\"")?,
            process: node.field("process")?,
            integration: node.field("integration")?,
        })
    }
}

fn escalated(errors: &Errors) -> impl Iterator<Item = Checked> {
    errors.spells.iter().filter_map(|(subject, spell)| {
        let (status, reason) = spell.escalated.clone()?;
        let checked = Checked::healthy(subject.clone(), &spell.name);
        Some(checked.failing(status, reason, REMEDY).saying("is unresolved"))
    })
}

/// What came before this reading of the logs.
struct Past<'a> {
    read_at: Option<Time>,
    /// Those that were not followed then, whose lines may be of any age.
    new_logs: Vec<&'a FollowedLog>,
    disk_was_low: bool,
}

/// The lines of one kind that one log gained.
struct Sighting<'a> {
    log: &'a FollowedLog,
    rule: &'a Rule,
    count: u64,
    line: String,
}

impl Monitor<'_> {
    /// Gives a check for each error that has been escalated, and for each log that cannot be read.
    pub(super) async fn handle_errors(
        &self,
        errors: &mut Errors,
        offline: bool,
        disk_was_low: bool,
    ) -> Vec<Checked> {
        let (logs, now) = (&self.settings.logs, self.clock.now());
        // An entry that is wrong for now must not have its log read all over again.
        let is_listed = |path: &PathBuf| logs.iter().any(|log| log.path == *path);
        errors.cursors.retain(|path, _| is_listed(path) || !self.settings.mistakes.is_empty());
        let is_new = |log: &&FollowedLog| !errors.cursors.contains_key(&log.path);
        let past = Past {
            read_at: errors.read_at.replace(now),
            new_logs: logs.iter().filter(is_new).collect(),
            disk_was_low,
        };
        let catalogue = self.catalogue();
        let (mut checks, mut sightings) = (Vec::new(), Vec::new());
        if let Some(catalogue) = &catalogue {
            for log in logs {
                let cursor = errors.cursors.entry(log.path.clone()).or_default();
                let read = self.read(log, cursor, catalogue, &mut sightings);
                checks.extend(self.trouble_with(log, read));
            }
        }
        sightings.retain(|seen| !(offline && seen.rule.code == NETWORK_ERROR));
        checks.extend(self.end_quiet_spells(errors, &sightings, now));

        let handle = async |seen: &Sighting<'_>| {
            let spell = errors.spells.get(&seen.subject()).cloned();
            (seen.subject(), self.handle(seen, spell, &past).await)
        };
        let handled = join_all(sightings.iter().map(handle)).await;
        errors.spells.extend(handled);
        checks.extend(escalated(errors));
        checks
    }

    /// `None` if no log is to be read.
    fn catalogue(&self) -> Option<Catalogue> {
        if self.settings.logs.is_empty() || !self.may_act() {
            return None;
        }
        let made = Catalogue::new(&self.settings.catalogue);
        made.inspect_err(|error| tracing::warn!("the logs are not being read: {error}")).ok()
    }

    fn trouble_with(&self, log: &FollowedLog, read: io::Result<()>) -> Option<Checked> {
        let name = words::line(&log.path.to_string_lossy(), 200);
        let checked = Checked::healthy(SubjectId::new(Kind::Log, &name), &name);
        match read {
            Err(error) => Some(checked.unknown(format!("It cannot be read: {error}."))),
            Ok(()) if self.context().root.locate(&log.path).exists() => None,
            // Many a log is made only when there is something to put in it.
            Ok(()) => Some(checked.unknown("There is no such file yet.".into()).without_alert()),
        }
    }

    /// Forgets the errors that have stayed away, and gives a last check for those that had alerted.
    fn end_quiet_spells(
        &self,
        errors: &mut Errors,
        sightings: &[Sighting<'_>],
        now: Time,
    ) -> Vec<Checked> {
        let is_over = |subject: &SubjectId, spell: &mut Spell| {
            let goes_on = spell.escalated.is_some()
                && sightings.iter().any(|seen| seen.subject() == *subject);
            now - spell.last_seen.min(now) >= self.settings.error_quiet && !goes_on
        };
        let end = |(subject, Spell { name, .. })| {
            self.audit(Record::resolved(format!("{name} has stopped."), now).about(&subject));
            Checked::healthy(subject, &name).for_the_last_time()
        };
        let ended = errors.spells.extract_if(.., is_over);
        ended.filter(|(_, spell)| spell.escalated.is_some()).map(end).collect()
    }

    fn read<'a>(
        &self,
        log: &'a FollowedLog,
        cursor: &mut Cursor,
        catalogue: &'a Catalogue,
        sightings: &mut Vec<Sighting<'a>>,
    ) -> io::Result<()> {
        let mut found = vec![(0, Vec::new()); catalogue.rules.len()];
        let deadline = Instant::now() + READ_WITHIN / self.settings.logs.len() as u32;
        let read = follow::advance(
            cursor,
            &self.context().root.locate(&log.path),
            deadline,
            &mut |line| {
                if let Some((count, last)) = catalogue.classify(line).map(|rule| &mut found[rule]) {
                    *count += 1;
                    line.clone_into(last);
                }
            },
        );
        for (rule, (count, line)) in
            catalogue.rules.iter().zip(found).filter(|(_, (count, _))| *count > 0)
        {
            let line = words::line(&self.context().secrets.scrub(line.as_slice()), 300);
            sightings.push(Sighting { log, rule, count, line });
        }
        read
    }

    async fn handle(&self, seen: &Sighting<'_>, spell: Option<Spell>, past: &Past<'_>) -> Spell {
        let (subject, Sighting { log, rule, count, line }) = (seen.subject(), seen);
        let name = words::line(&format!("{} in {}", rule.code, log.path.display()), 120);
        let mut spell =
            Spell { name: name.clone(), last_seen: self.clock.now(), ..spell.unwrap_or_default() };
        let note = |action, said: String| {
            let record = Record::new(Log::Errors, action, said, self.clock.now())
                .about(&subject)
                .graded(rule.severity);
            self.audit(
                record.with("code", &rule.code).with("file", &log.path).with("count", count),
            );
        };
        let cure = self.cure_for(seen, past);
        let is_incident = spell.escalated.is_none()
            && (cure.is_some() || rule.severity >= Severity::High)
            && !self.is_left_to_the_watchdog(cure.as_ref(), seen, past).await;
        note(if is_incident { BEGAN } else { "error" }, line.clone());
        if !is_incident {
            return spell;
        }
        let failure = match cure {
            Some(cure) => {
                match self.recover(&cure, seen, &mut spell.attempts, past.read_at).await {
                    Ok(()) => {
                        note(RECOVERED, format!("{name} was recovered from."));
                        return spell;
                    }
                    Err(why) => format!(" Recovery was tried {} times: {why}.", spell.attempts),
                }
            }
            None => String::new(),
        };
        let reason =
            format!("The log says: {line}{}{failure}", if line.ends_with('.') { "" } else { "." });
        note(ESCALATED, reason.clone());
        self.vault().escalate(&name, &name, &reason, REMEDY, self.clock.now());
        spell.escalated = Some((
            if rule.severity == Severity::Critical { Status::Broken } else { Status::Degraded },
            reason,
        ));
        spell
    }
}

const REMEDY: &str =
    "Read the log around that line. The alert ends once the error has stayed away for a while.";

impl Sighting<'_> {
    fn subject(&self) -> SubjectId {
        SubjectId::new(Kind::Error, &format!("{}@{}", self.rule.code, self.log.path.display()))
    }
}
