//! The cures for an error, each tried up to three times.

use std::time::Duration;

use probehost_core::integrations::{Integrations, LayerStatus, VALIDITY, judge};
use probehost_core::size::KIB;
use probehost_core::system::MOST_ATTEMPTS;
use probehost_core::time::Time;
use serde_json::json;

use super::catalogue::Recovery;
use super::{Past, Sighting};
use crate::platform::audit::{Log, Record};
use crate::platform::process::{Ending, Helper, Leftovers};
use crate::watch::integrations::Listing;
use crate::watch::system::machine;
use crate::watch::system::monitor::Monitor;
use crate::watch::system::watchdog::{Process, Standing};

const COMMAND_WITHIN: Duration = Duration::from_secs(30);

/// A recovery that has something to act on.
pub(super) enum Cure<'a> {
    Restart(&'a Process),
    Refresh(&'a str),
    Clean,
    Command(&'a [String]),
}

impl Monitor<'_> {
    pub(super) fn cure_for<'a>(
        &'a self,
        Sighting { log, rule, .. }: &Sighting<'a>,
        past: &Past<'_>,
    ) -> Option<Cure<'a>> {
        match &rule.recovery {
            Recovery::None | Recovery::Ignore => None,
            Recovery::Restart => {
                let name = rule.process.as_ref().or(log.process.as_ref())?;
                self.settings
                    .processes
                    .iter()
                    .find(|process| process.name.eq_ignore_ascii_case(name))
                    .map(Cure::Restart)
            }
            Recovery::Refresh => {
                rule.integration.as_deref().or(log.integration.as_deref()).map(Cure::Refresh)
            }
            Recovery::Clean => past.disk_was_low.then_some(Cure::Clean),
            Recovery::Command(command) => Some(Cure::Command(command)),
        }
    }

    /// A process's last words belong to the watchdog's incident, and old lines to none.
    pub(super) async fn is_left_to_the_watchdog(
        &self,
        cure: Option<&Cure<'_>>,
        seen: &Sighting<'_>,
        past: &Past<'_>,
    ) -> bool {
        let Some(Cure::Restart(process)) = cure else { return false };
        let Ok(Standing { memory, running }) = self.watchdog(process).look().await else {
            return false;
        };
        let was_restarted = memory.attempts > 0 && memory.started_at >= past.read_at;
        running.is_err()
            || memory.down_since.is_some()
            || was_restarted
            || past.new_logs.contains(&seen.log)
    }

    /// `attempts` counts earlier tries too, since a cure after which the error came back has failed.
    pub(super) async fn recover(
        &self,
        cure: &Cure<'_>,
        seen: &Sighting<'_>,
        attempts: &mut usize,
        read_before: Option<Time>,
    ) -> Result<(), String> {
        let mut outcome = Err("the error came back each time".to_owned());
        let first = *attempts;
        while outcome.is_err() && *attempts < MOST_ATTEMPTS {
            if *attempts > first {
                tokio::time::sleep(self.settings.restarts.wait(*attempts - 1)).await;
            }
            *attempts += 1;
            outcome = self.apply(cure, seen, read_before).await;
            let said = match &outcome {
                Ok(()) => format!("The recovery from {} succeeded.", seen.rule.code),
                Err(why) => format!("The recovery from {} failed: {why}.", seen.rule.code),
            };
            let record = Record::new(Log::Actions, "recovery", said, self.clock.now())
                .about(&seen.subject());
            self.audit(record.with("attempt", *attempts).with("succeeded", outcome.is_ok()));
        }
        outcome
    }

    async fn apply(
        &self,
        cure: &Cure<'_>,
        seen: &Sighting<'_>,
        read_before: Option<Time>,
    ) -> Result<(), String> {
        let context = self.context();
        match *cure {
            Cure::Restart(process) => {
                let watchdog = self.watchdog(process);
                let standing = watchdog.look().await.map_err(|error| error.to_string())?;
                // The line may be the last words of a copy that has been replaced already.
                match standing.running.is_ok() && standing.memory.started_at > read_before {
                    true => Ok(()),
                    false => watchdog.restart(false).await.map(drop),
                }
            }
            Cure::Refresh(id) => {
                let listing = Listing::load(self.checker, &Integrations::default()).await;
                let entry = listing
                    .map_err(|error| error.to_string())?
                    .entries
                    .into_iter()
                    .find(|entry| entry.id.eq_ignore_ascii_case(id))
                    .ok_or(format!("no integration is called {id}"))?;
                // A check renews the key first, if the operator gave it the means.
                let (health, _) = judge(self.checker.check(entry).await, None, 0, self.clock.now());
                let accepted = health
                    .layers
                    .get(VALIDITY)
                    .is_some_and(|layer| layer.status == LayerStatus::Pass);
                if !accepted {
                    return Err(format!(
                        "{} needs a new key, or to be signed in again",
                        health.name
                    ));
                }
                Ok(())
            }
            Cure::Clean if self.clock.is_pretend() => Err("nothing is deleted under --now".into()),
            Cure::Clean if machine::make_room(context, self.settings, self.clock.now()) => Ok(()),
            Cure::Clean => Err("the disk is still low on room".into()),
            Cure::Command(arguments) => {
                let input = json!({"code": seen.rule.code, "file": seen.log.path, "count": seen.count, "line": seen.line});
                let (folder, environment) = (context.root.folder(), &context.home.environment);
                let helper = Helper {
                    arguments,
                    input: &format!("{input}\n").into_bytes(),
                    folder,
                    environment,
                    time_limit: COMMAND_WITHIN,
                    output_limit: 16 * KIB,
                };
                let ran = helper.capture(Leftovers::Keep, &context.secrets).await;
                match ran.ending {
                    Ending::Exited(0) => Ok(()),
                    _ => Err(format!("its command {}", ran.account())),
                }
            }
        }
    }
}
