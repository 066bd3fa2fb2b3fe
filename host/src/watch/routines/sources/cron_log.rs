//! Cron's own log, which shows that a job has fired though nobody has made it report.

use std::collections::HashMap;

use probehost_core::pattern;
use probehost_core::routines::{CronLine, LogSpan, Reports, Routine, Routines};
use probehost_core::time::{DAY, Time};

use super::syslog::{self, Excerpt, Message};
use super::{Listing, machine_cron};
use crate::platform::Context;

const JOURNAL: &str = "journal";
const LOGS: [&str; 5] =
    [JOURNAL, "var/log/cron.log", "var/log/cron", "var/log/syslog", "var/log/messages"];

/// Debian's, cronie's and busybox's.
const TAGS: [&str; 3] = ["CRON", "CROND", "crond"];

/// When each command last began, by its user and its `normalised` text.
type Fires = HashMap<(String, String), Time>;

/// Gives each job of the machine's cron that does not report its last fire, if a log can be read.
pub(crate) async fn consult(
    context: &Context,
    listings: &mut [Listing],
    known: &Routines,
    now: Time,
) {
    let mut jobs = Vec::<(String, &mut Routine)>::new();
    for Listing { source, routines, .. } in listings {
        if machine_cron::runs(source, context) {
            let own_name = || uzers::get_effective_username();
            let owner =
                source.file().map_or_else(own_name, |file| file.file_name().map(Into::into));
            let owner = owner.unwrap_or_default().to_string_lossy().into_owned();
            let silent = routines.iter_mut().flatten().filter(|job| is_logged_alone(job));
            jobs.extend(silent.map(|job| (owner.clone(), job)));
        }
    }
    if jobs.is_empty() {
        return;
    }
    let earlier = known.values().filter_map(|known| known.registration.log.as_ref());
    let Some((span, fires)) = read(context, earlier.max_by_key(|span| span.until), now).await
    else {
        return;
    };
    for (owner, job) in jobs {
        let Some(CronLine { user, command, .. }) = job.line.as_deref() else { continue };
        job.last_fired = fires.get(&(user.clone().unwrap_or(owner), normalised(command))).copied();
        (job.reports, job.log) = (Reports::Fires, Some(span.clone().into()));
    }
}

fn is_logged_alone(job: &Routine) -> bool {
    // cronie logs neither of these.
    let is_hidden = |line: &CronLine| line.head.starts_with('-') || line.head.contains(" -q");
    !job.is_monitor()
        && job.line.as_ref().is_some_and(|line| !line.reports_here && !is_hidden(line))
}

/// The log that has cron's lines. If none has, the one that had them, whose silence is then evidence.
async fn read(context: &Context, earlier: Option<&LogSpan>, now: Time) -> Option<(LogSpan, Fires)> {
    let since = earlier.map_or(now - DAY, |span| span.until.clamp(now - 31 * DAY, now));
    let environment = &context.home.environment;
    let mut silent = None;
    let mut logs = LOGS;
    logs.sort_by_key(|log| earlier.is_none_or(|span| span.log != *log));
    for log in logs {
        let excerpt = match log {
            JOURNAL => syslog::from_journal(context, &TAGS, since, now).await,
            file => syslog::from_file(
                &environment.system_file(file),
                &TAGS,
                since,
                now,
                environment.machine_zone(),
            ),
        };
        let Some(Excerpt { from, messages }) = excerpt else { continue };
        let mut fires = Fires::new();
        for (job, at) in messages.iter().filter_map(fire) {
            fires.entry(job).and_modify(|last| *last = at.max(*last)).or_insert(at);
        }
        let span = LogSpan { log: log.into(), from, until: now };
        if !fires.is_empty() {
            return Some((span, fires));
        } else if earlier.is_some_and(|span| span.log == log) {
            silent = Some((span, fires));
        }
    }
    silent
}

fn fire(Message { at, text, uid }: &Message) -> Option<((String, String), Time)> {
    let start =
        pattern!(r"^(?:\((\S+)\) CMD \((?:\[\d+\] )?(.*?)\)?|USER (\S+) pid +\d+ cmd (.*))$");
    let (_, [user, command]) = start.captures(text)?.extract();
    // Anyone can write to the log under cron's name.
    let may_say_so =
        |uid| uid == 0 || uzers::get_user_by_name(user).is_some_and(|user| user.uid() == uid);
    uid.is_none_or(may_say_so).then(|| ((user.into(), normalised(command)), *at))
}

/// What is the same in a command and in its line of the log, which escapes some of it and may cut it.
fn normalised(command: &str) -> String {
    let plain = pattern!(r"[\\#][0-7]{3}|\^I|M-.|[\\)]|[^!-~]").replace_all(command, "");
    plain.chars().take(150).collect()
}
