//! Crontabs. A command line often holds a secret, so only its program's name is ever shown.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use chrono_tz::Tz;
use probehost_core::program::HOST;
use probehost_core::routines::{CronLine, MONITOR, Reports, Routine, job_name};
use probehost_core::schedule::Dialect;
use probehost_core::time::{DAY, HOUR, MINUTE, Seconds};
use probehost_core::{names, pattern, words};
use regex::Captures;

use super::command_line::{
    PingName, names_another_root, pinged_as, recorded_as, runs_monitor, shell_words, wrapper,
};

/// Starts the id of a job that has not been given one.
const HASHED: &str = "cron-";

/// How a crontab is to be read.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    /// Each line names its user.
    pub(super) system: bool,
    pub(super) dialect: Dialect,
    pub(super) zone: Tz,
}

/// What the lines above a job have set.
struct Crontab<'a> {
    system: bool,
    dialect: Dialect,
    zone: Tz,
    variables: HashMap<&'a str, &'a str>,
    /// A slug is the id of only the first line that pings it.
    slugs: HashSet<String>,
    root: &'a Path,
    /// Of the user whose crontab it is, if that is known.
    home: Option<&'a Path>,
}

pub(super) fn read(
    text: &str,
    rules: Rules,
    most: usize,
    root: &Path,
    home: Option<&Path>,
) -> Vec<Routine> {
    let Rules { system, dialect, zone } = rules;
    let mut crontab = Crontab {
        system,
        dialect,
        zone,
        variables: HashMap::new(),
        slugs: HashSet::new(),
        root,
        home,
    };
    let mut routines = Vec::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        match variable(line) {
            _ if routines.len() == most => break,
            _ if line.is_empty() || line.starts_with('#') => {}
            Some((name, value)) => drop(crontab.variables.insert(name, value)),
            None => routines.push(crontab.job(line, number)),
        }
    }
    refuse_copied_ids(&mut routines);
    tell_apart(&mut routines);
    routines
}

fn variable(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim_end();
    let plain = !name.is_empty() && !name.contains(char::is_whitespace);
    plain.then(|| (name, value.trim().trim_matches(['"', '\''])))
}

impl Crontab<'_> {
    fn job(&mut self, text: &str, number: usize) -> Routine {
        // cronie logs no line that starts with a dash.
        let is_cronie = self.dialect.has_cronie_extensions();
        let undashed = text.strip_prefix('-').filter(|_| is_cronie).unwrap_or(text);
        let (fields, rest) = take_words(undashed, self.schedule_fields(undashed));
        let (user, rest) = take_words(rest, usize::from(self.system));
        // With these, cronie mails only failures, or logs nothing.
        let options =
            rest.split_whitespace().take_while(|word| matches!(*word, "-n" | "-q" | "-s"));
        let (_, rest) = take_words(rest, if is_cronie { options.count() } else { 0 });
        let end =
            if self.dialect.has_percent_rule() { first_bare_percent(rest) } else { rest.len() };
        let (command, input) = rest.split_at(end);
        if command.is_empty()
            || !undashed.starts_with(|c: char| c.is_ascii_digit() || "*@~".contains(c))
        {
            let id = format!("{HASHED}{:.8}", names::fingerprint(text));
            let unread = Routine::new(id, unread_name(number), Reports::Nothing);
            let timetable = Err("The line is not a schedule followed by a command.".into());
            return Routine { anonymous: true, timetable, ..unread };
        }

        let head = Vec::from_iter(text[..text.len() - rest.len()].split_whitespace()).join(" ");
        let line = CronLine {
            number,
            wrapped: false,
            pings: false,
            reports_here: false,
            user: user.first().map(|&user| user.into()),
            head,
            command: command.into(),
            input: input.into(),
            shell: self.variables.get("SHELL").copied().unwrap_or("/bin/sh").into(),
            dialect: self.dialect,
        };
        let mut routine = self.identify(line, self.hash_of(undashed));
        let zone = self
            .variables
            .get("CRON_TZ")
            .copied()
            .filter(|zone| !zone.is_empty() && self.dialect.has_cron_tz());
        let schedule = match fields.as_slice() {
            [with_seconds @ .., "*"] if fields.len() == 7 => with_seconds,
            // Its sixth field is the year.
            [five @ .., "*"] if fields.len() == 6 && self.dialect == Dialect::Supercronic => five,
            _ => &fields,
        };
        let (earliest, stagger) =
            if is_cronie { earliest_times(schedule) } else { (schedule.join(" "), 0) };
        // No cron that has system crontabs takes more than cronie does.
        let dialect = if self.system && self.dialect == Dialect::Common {
            Dialect::Cronie
        } else {
            self.dialect
        };
        routine.schedule_in(dialect, &earliest, zone.unwrap_or(self.zone.name()));
        (routine.expression, routine.stagger) = (words::line(&schedule.join(" "), 500), stagger);
        if fields.len() > 5 && schedule.len() == fields.len() {
            let why =
                "Its schedule has a sixth field or a year, which crons read in different ways.";
            routine.timetable = Err(why.into());
        } else if routine.timetable.is_err()
            && fields.len() == 5
            && fields[4].contains(char::is_alphabetic)
        {
            // A field may be missing, so that the command's words are not what they seem.
            (routine.name, routine.expression) = (unread_name(number), String::new());
            routine.timetable =
                Err("Its schedule is not valid, and may have too few fields.".into());
        }
        routine
    }

    /// Five, or with supercronic's seconds and year up to seven. No user or command looks like a field.
    fn schedule_fields(&self, line: &str) -> usize {
        let field = pattern!(
            r"^(?i)(?:[\d*?]|sun|mon|tue|wed|thu|fri|sat)(?:[\d*/,#L-]|sun|mon|tue|wed|thu|fri|sat)*$"
        );
        let more = line.split_whitespace().skip(5).take(2).take_while(|word| field.is_match(word));
        if line.starts_with('@') {
            1
        } else if self.system || !self.dialect.has_seconds() {
            5
        } else {
            5 + more.count()
        }
    }

    /// The id of a job with no name of its own: a hash of its user and of all that follows that.
    fn hash_of(&self, line: &str) -> String {
        let (_, rest) = take_words(line, if line.starts_with('@') { 1 } else { 5 });
        let (user, rest) = take_words(rest, usize::from(self.system));
        let (command, input) = rest.split_at(first_bare_percent(rest));
        hashed(user.first().copied(), &shell_words(&command.replace("\\%", "%")), input)
    }

    /// The routine for a line, with the id and the name that the line gives it.
    fn identify(&mut self, mut line: CronLine, hash: String) -> Routine {
        let command = if line.has_plain_percent() { line.whole() } else { line.command.clone() };
        let command = command.replace("\\%", "%");
        let all = shell_words(&command);
        let (wrapper, ping) = (wrapper(&all), pinged_as(&self.expand(&command)));
        (line.wrapped, line.pings) = (wrapper.is_some(), ping.is_some());
        // Unless it is told otherwise, `runitor` pings Healthchecks' own server.
        let pings_elsewhere =
            !self.expand(&command).contains("/ping") && !self.variables.contains_key("HC_API_URL");
        line.reports_here = (line.wrapped && !names_another_root(&all, self.root))
            || (line.pings && !pings_elsewhere);
        let home = self.variables.get("HOME").map(Path::new).or(self.home);
        let (id, name, former_ids) = match wrapper {
            Some((id, _)) if id.starts_with(HASHED) => {
                let (_, job) = command.split_once(" -- ").unwrap_or_default();
                (id, job_name(job), vec![hash])
            }
            Some((id, inner)) => {
                (id.clone(), id, vec![hash, hashed(line.user.as_deref(), &inner, &line.input)])
            }
            None if runs_monitor(&shell_words(&self.expand(&command)), self.root, home) => {
                (hash, MONITOR.into(), Vec::new())
            }
            None => (hash, job_name(&command), Vec::new()),
        };
        let mut routine = Routine {
            content: command,
            // A word in a command line is no sign that one job needs another.
            depends_on: Some(Vec::new()),
            former_ids,
            skill: recorded_as(&all),
            ..Routine::new(id, name, Reports::Nothing)
        };
        match ping {
            Some(PingName::Uuid(uuid)) => routine.uuid = Some(uuid),
            Some(PingName::Slug(slug))
                if self.slugs.insert(slug.clone())
                    && slug != routine.id
                    && !routine.is_monitor() =>
            {
                let id = std::mem::replace(&mut routine.id, slug.clone());
                // `host exec` goes on keeping its record under the name that it is given.
                routine.skill = routine.skill.or(line.wrapped.then(|| id.clone()));
                routine.name = slug;
                routine.former_ids.insert(0, id);
            }
            _ => {}
        }
        Routine { line: Some(Box::new(line)), ..routine }
    }

    /// With the crontab's own variables filled in, since an address is often kept in one.
    fn expand<'a>(&self, command: &'a str) -> Cow<'a, str> {
        pattern!(r"\$\{?(\w+)\}?").replacen(command, 20, |found: &Captures<'_>| {
            let value = self.variables.get(&found[1]).filter(|value| value.len() <= 1000);
            value.copied().unwrap_or(&found[0]).to_owned()
        })
    }
}

/// In a range such as `0~30`, cronie picks a value at random. This gives the schedule at its
/// earliest, and how much later it may be.
fn earliest_times(fields: &[&str]) -> (String, Seconds) {
    const FIELDS: [(Seconds, Seconds, Seconds); 5] =
        [(0, 59, MINUTE), (0, 23, HOUR), (1, 31, DAY), (1, 12, 31 * DAY), (0, 6, DAY)];
    if fields.len() != FIELDS.len() {
        return (fields.join(" "), 0);
    }
    let (mut earliest, mut stagger) = (Vec::new(), 0);
    for (field, (least, most, unit)) in fields.iter().zip(FIELDS) {
        let mut widest = 0;
        let random = pattern!(r"(^|,)([0-9]{0,2})~([0-9]{0,2})");
        earliest.push(random.replace_all(field, |found: &Captures<'_>| {
            let first = found[2].parse().unwrap_or(least);
            widest = widest.max(found[3].parse().unwrap_or(most) - first);
            format!("{}{first}", &found[1])
        }));
        stagger += widest * unit;
    }
    (earliest.join(" "), stagger)
}

/// Names a line that could not be read, without any of its words.
fn unread_name(number: usize) -> String {
    format!("Crontab line {number}")
}

fn hashed(user: Option<&str>, command: &[String], input: &str) -> String {
    let (user, command) = (user.unwrap_or_default(), command.join(" "));
    format!("{HASHED}{:.8}", names::fingerprint(format!("{user} {command}{input}")))
}

/// So many words, and the rest.
fn take_words(mut text: &str, count: usize) -> (Vec<&str>, &str) {
    let mut words = Vec::new();
    for _ in 0..count {
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        words.push(word);
        text = rest.trim_start();
    }
    (words, text)
}

fn first_bare_percent(command: &str) -> usize {
    let mut escaped = false;
    let bare = |byte: u8| {
        let bare = byte == b'%' && !escaped;
        escaped = byte == b'\\' && !escaped;
        bare
    };
    command.bytes().position(bare).unwrap_or(command.len())
}

/// A wrapped line that was copied for another job would report that job's runs as the first one's.
fn refuse_copied_ids(routines: &mut [Routine]) {
    let mut first = HashMap::new();
    for Routine { id, line, content, timetable, .. } in routines {
        let Some(line) = line.as_ref().filter(|line| line.wrapped && id.starts_with(HASHED)) else {
            continue;
        };
        let (number, command) = first.entry(&*id).or_insert((line.number, &*content));
        if *command != content {
            *timetable = Err(format!(
                "Its line gives `{HOST} exec` the same id as line {number}, so their runs are mixed up. Give it a name of its own there."
            ));
        }
    }
}

/// Gives lines with the same program their own names. The registry tells their ids apart.
fn tell_apart(routines: &mut [Routine]) {
    routines.sort_by(|a, b| (&a.id, &a.expression).cmp(&(&b.id, &b.expression)));
    let mut names = HashMap::<String, usize>::new();
    for routine in routines.iter() {
        *names.entry(routine.name.clone()).or_default() += 1;
    }
    for routine in
        routines.iter_mut().filter(|routine| names[&routine.name] > 1 && !routine.is_monitor())
    {
        routine.name = format!("{} ({})", routine.name, routine.expression);
    }
    // Numbers follow the order of the lines, so that a line keeps its name when it is edited.
    let mut jobs: Vec<_> = routines.iter_mut().filter(|routine| !routine.is_monitor()).collect();
    jobs.sort_by_key(|job| job.line.as_ref().map(|line| line.number));
    names.clear();
    for job in jobs {
        let number = names.entry(job.name.clone()).or_default();
        *number += 1;
        if *number > 1 {
            job.name = format!("{} #{number}", job.name);
        }
    }
}

/// A crontab has no closing mark, but one that stops in the middle of a line was cut.
pub(super) fn is_cut_short(text: &str, routines: &[Routine]) -> bool {
    let last = text.lines().count();
    let unfinished = |routine: &Routine| routine.anonymous && routine.name == unread_name(last);
    !text.ends_with('\n') && routines.iter().any(unfinished)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jobs(text: &str) -> Vec<Routine> {
        let rules = Rules { system: false, dialect: Dialect::Common, zone: Tz::UTC };
        read(text, rules, 100, Path::new("/agent"), None)
    }

    #[test]
    fn a_line_that_runs_host_is_named_for_what_it_asks() {
        for (command, name) in [
            ("/opt/bin/host exec nightly --root /agent -- backup.sh", "nightly"),
            ("/opt/bin/host run --quiet --root /agent", MONITOR),
            ("/opt/bin/host run --root /another", "host"),
        ] {
            assert_eq!(jobs(&format!("0 2 * * * {command}"))[0].name, name);
        }
    }

    #[test]
    fn a_fuzzed_job_is_the_same_job_once_it_is_wrapped() {
        let samples = [
            "0 2 * * * /usr/local/bin/backup.sh --to 'a b' >/dev/null 2>&1",
            r"*/5 * * * mon-fri cd /srv && KEY=$(cat k) python3 -m sync \%d%input%",
            "CRON_TZ=Europe/Paris\nSHELL=/bin/bash\n@daily flock -n /tmp/x \"report\" # why",
            "0 0 3 * * * * -n test -x /a && dump $(date +%F) | grep -v x || curl h/ping/k/db",
            "@reboot /opt/bin/host exec nightly --root /agent -- /bin/sh -c 'a; b'",
        ];
        crate::testing::fuzz(&samples, |text| {
            let all = jobs(text);
            assert!(all.len() <= text.lines().count());
            for job in all.iter().filter(|job| job.timetable.is_ok()) {
                let Some(line) = job.line.as_ref().filter(|line| !line.wrapped) else { continue };
                let exec = format!("/bin/host exec {}", job.id);
                let Ok(wrapped) = line.wrapped_in(&exec, Some("/bin/bash")) else { continue };
                let again = jobs(&wrapped.line).remove(0);
                assert_eq!((&again.id, &again.expression), (&job.id, &job.expression));
            }
            all.iter().any(|job| job.timetable.is_ok())
        });
    }

    #[test]
    fn a_line_with_a_field_missing_shows_none_of_its_words() {
        let job = jobs("0 4 * * /opt/hunter2 hunter2").remove(0);
        assert!(
            !format!("{} {} {:?}", job.name, job.expression, job.timetable).contains("hunter2")
        );
    }

    #[test]
    fn ids_survive_reordering_and_a_change_of_schedule() {
        let ids = |text| jobs(text).into_iter().map(|job| job.id).collect::<Vec<_>>();
        let before = ids("0 1 * * * a\n0 2 * * * b\n0 3 * * * b\n");
        assert_eq!(before, ids("# moved\n0 3 * * * b\n@daily   a\n0 2 * * * b\n"));
        assert_ne!(before[0], before[2]);
    }

    #[test]
    fn a_wrapped_line_keeps_its_id_name_and_input() {
        let job = jobs(r"0 2 * * * mail -s 'Day '$(date +\%d) ops%Hello%").remove(0);
        let line =
            job.line.as_ref().unwrap().wrapped_in(&format!("/bin/host exec {}", job.id), None);
        let line = line.unwrap().line;
        assert!(
            line.ends_with(r"-- /bin/sh -c 'mail -s '\''Day '\''$(date +\%d) ops'%Hello%"),
            "{line}"
        );
        let wrapped = jobs(&line).remove(0);
        assert_eq!((wrapped.id, wrapped.name), (job.id, job.name));
    }
}
