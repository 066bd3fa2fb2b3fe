//! Crontabs. A command line often holds a secret, so only its program's name is ever shown.

use std::collections::HashMap;
use std::path::Path;

use chrono_tz::Tz;

use super::command_line::{program, recorded_as, runs_monitor, shell_words, wrapper};
use crate::routines::routine::{MONITOR, Reports, Routine};
use crate::{names, words};

/// Starts the id of a job that has not been given one.
const HASHED: &str = "cron-";

/// A job's line, in the parts that wrapping it needs.
#[derive(Clone, Debug)]
pub(crate) struct CronLine {
    pub(crate) number: usize,
    /// It already runs through `host exec`.
    pub(crate) wrapped: bool,
    /// The schedule, and in a system file the user.
    head: String,
    /// As written, with each `%` still escaped.
    command: String,
    /// From the first bare `%` on, which cron gives the command as its input.
    input: String,
    shell: String,
}

impl CronLine {
    /// The same job run through `exec`, which is the whole `host exec` command up to the `--`.
    pub(crate) fn wrapped_in(&self, exec: &str) -> String {
        let Self { head, command, input, shell, .. } = self;
        let prefix = format!("{exec} -- {}", words::shell_word(shell)).replace('%', "\\%");
        format!("{head} {prefix} -c '{}'{input}", command.replace('\'', "'\\''"))
    }
}

pub(super) fn read(text: &str, system: bool, zone: Tz, most: usize, root: &Path) -> Vec<Routine> {
    let (mut zone_name, mut shell, mut routines) = (zone.name(), "/bin/sh", Vec::new());
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        match variable(line) {
            _ if routines.len() == most => break,
            _ if line.is_empty() || line.starts_with('#') => {}
            Some(("CRON_TZ", value)) => {
                zone_name = if value.is_empty() { zone.name() } else { value }
            }
            Some(("SHELL", value)) => shell = value,
            Some(_) => {}
            None => routines.push(job(line, number, system, zone_name, shell, root)),
        }
    }
    tell_apart(&mut routines);
    routines
}

fn variable(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim_end();
    let plain = !name.is_empty() && !name.contains(char::is_whitespace);
    plain.then(|| (name, value.trim().trim_matches(['"', '\''])))
}

fn job(line: &str, number: usize, system: bool, zone: &str, shell: &str, root: &Path) -> Routine {
    let schedule_fields = if line.starts_with('@') { 1 } else { 5 };
    let (mut head, mut rest) = (Vec::new(), line);
    for _ in 0..schedule_fields + usize::from(system) {
        let (field, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        head.push(field);
        rest = after.trim_start();
    }
    let (command, input) = rest.split_at(first_bare_percent(rest));
    if command.is_empty() || !line.starts_with(|c: char| c.is_ascii_digit() || "*@".contains(c)) {
        let unread = Routine::new(
            format!("{HASHED}{:.8}", names::fingerprint(line)),
            format!("Crontab line {number}"),
            Reports::Nothing,
        );
        let timetable = Err("The line is not a schedule followed by a command.".into());
        return Routine { anonymous: true, timetable, ..unread };
    }

    let user = head.get(schedule_fields).copied().unwrap_or_default();
    let hashed = |command: &str| {
        format!("{HASHED}{:.8}", names::fingerprint(format!("{user} {command}{input}")))
    };
    let plain = command.replace("\\%", "%");
    let all = shell_words(&plain);
    let wrapper = wrapper(&all);
    let (id, name, former_id) = match &wrapper {
        Some((id, inner)) if id.starts_with(HASHED) => (id.clone(), program(inner), None),
        Some((id, inner)) => (id.clone(), id.clone(), Some(hashed(&inner.join(" ")))),
        None if runs_monitor(&all, root) => (hashed(&all.join(" ")), MONITOR.into(), None),
        None => (hashed(&all.join(" ")), program(&all), None),
    };
    let line = CronLine {
        number,
        wrapped: wrapper.is_some(),
        head: head.join(" "),
        command: command.into(),
        input: input.into(),
        shell: shell.into(),
    };
    let mut routine = Routine {
        content: plain,
        // A word in a command line is no sign that one job needs another.
        depends_on: Some(Vec::new()),
        former_id,
        skill: recorded_as(&all),
        line: Some(Box::new(line)),
        ..Routine::new(id, name, Reports::Nothing)
    };
    routine.schedule(&head[..schedule_fields].join(" "), zone);
    if routine.timetable.is_err() && schedule_fields > 1 && head[4].contains(char::is_alphabetic) {
        // A field may be missing, so that the command's words are not what they seem.
        (routine.name, routine.expression) = (format!("Crontab line {number}"), String::new());
        routine.timetable = Err("Its schedule is not valid, and may have too few fields.".into());
    }
    routine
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

/// Gives lines with the same program their own names. The registry tells their ids apart.
fn tell_apart(routines: &mut [Routine]) {
    routines.sort_by(|a, b| (&a.id, &a.expression).cmp(&(&b.id, &b.expression)));
    let mut names = HashMap::<String, usize>::new();
    routines.iter().for_each(|routine| *names.entry(routine.name.clone()).or_default() += 1);
    for routine in
        routines.iter_mut().filter(|routine| names[&routine.name] > 1 && !routine.is_monitor())
    {
        routine.name = format!("{} ({})", routine.name, routine.expression);
    }
}

/// A crontab has no closing mark, but one that stops in the middle of a line was cut.
pub(super) fn is_cut_short(text: &str, routines: &[Routine]) -> bool {
    let last = text.lines().count();
    let unfinished =
        |routine: &Routine| routine.anonymous && routine.name == format!("Crontab line {last}");
    !text.ends_with('\n') && routines.iter().any(unfinished)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jobs(text: &str) -> Vec<Routine> {
        read(text, false, Tz::UTC, 100, Path::new("/agent"))
    }

    #[test]
    fn a_job_is_named_after_its_program_and_nothing_else() {
        for (command, name) in [
            ("/usr/local/bin/backup.sh --password hunter2", "backup.sh"),
            ("KEY=hunter2 curl -fsS https://example.com/hunter2", "curl"),
            ("cd /srv/app && /usr/bin/python3 -u jobs/sync.py hunter2", "sync.py"),
            ("test -x /usr/sbin/anacron || { cd / && run-parts /etc/cron.daily; }", "run-parts"),
            ("flock -n /tmp/x.lock timeout 60 /opt/report", "report"),
            ("timeout 600 mysqldump -phunter2.x shop", "mysqldump"),
            ("python3 -m sync --token ya29.hunter2", "sync"),
            ("KEY=$(echo hunter2 | base64) job", "cron job"),
            ("bash -c 'echo hunter2.x'", "bash"),
            ("$(cat /run/hunter2) go", "cron job"),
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
            "@reboot /opt/bin/host exec nightly --root /agent -- /bin/sh -c 'a; b'",
        ];
        crate::testing::fuzz(&samples, |text| {
            let all = jobs(text);
            assert!(all.len() <= text.lines().count());
            for job in all.iter().filter(|job| job.timetable.is_ok()) {
                let Some(line) = job.line.as_ref().filter(|line| !line.wrapped) else { continue };
                let again = jobs(&line.wrapped_in(&format!("/bin/host exec {}", job.id))).remove(0);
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
        let line = job.line.as_ref().unwrap().wrapped_in(&format!("/bin/host exec {}", job.id));
        assert!(
            line.ends_with(r"-- /bin/sh -c 'mail -s '\''Day '\''$(date +\%d) ops'%Hello%"),
            "{line}"
        );
        let wrapped = jobs(&line).remove(0);
        assert_eq!((wrapped.id, wrapped.name), (job.id, job.name));
    }
}
