//! Crontabs. A command line often holds a secret, so only its program's name is ever shown.

use std::collections::HashMap;
use std::path::Path;

use chrono_tz::Tz;

use crate::routines::routine::{MONITOR, Reports, Routine};
use crate::{files, words};

/// Starts the id of a job that has not been given one.
const HASHED: &str = "cron-";

/// Programs that only lead up to the one that does the work.
const PRELUDES: [&str; 8] = ["cd", "test", "[", "command", "sleep", ".", "source", "export"];
const LAUNCHERS: &[&str] = &[
    "bash", "chronic", "env", "exec", "flock", "ionice", "nice", "node", "nohup", "perl", "php",
    "python", "python3", "ruby", "sh", "sudo", "timeout",
];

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

pub(super) fn read(text: &str, system: bool, zone: Tz, root: &Path) -> Vec<Routine> {
    let (mut zone_name, mut shell, mut routines) = (zone.name(), "/bin/sh", Vec::new());
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        match variable(line) {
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
            format!("{HASHED}{:.8}", files::fingerprint(line)),
            format!("Crontab line {number}"),
            Reports::Nothing,
        );
        let timetable = Err("The line is not a schedule followed by a command.".into());
        return Routine { anonymous: true, timetable, ..unread };
    }

    let user = head.get(schedule_fields).copied().unwrap_or_default();
    let hashed = |command: &str| {
        format!("{HASHED}{:.8}", files::fingerprint(format!("{user} {command}{input}")))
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

fn shell_words(command: &str) -> Vec<String> {
    shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(Into::into).collect())
}

/// The arguments after `host`, as its subcommand's words and the root that they name.
fn host_command(all: &[String]) -> Option<(Vec<&str>, Option<&str>)> {
    let start = all.iter().position(|word| Path::new(word).ends_with("host"))?;
    let mut arguments =
        all[start + 1..].iter().map(String::as_str).take_while(|word| *word != "--");
    let (mut plain, mut root) = (Vec::new(), None);
    while let Some(argument) = arguments.next() {
        match argument {
            "--root" => root = arguments.next(),
            "--output" | "--now" | "--fail-on" | "--status" | "--error" | "--exit-code" => {
                arguments.next();
            }
            _ if argument.starts_with('-') => root = argument.strip_prefix("--root=").or(root),
            _ => plain.push(argument),
        }
    }
    Some((plain, root))
}

/// The routine that `host exec` is given, and the words of the job inside it.
fn wrapper(all: &[String]) -> Option<(String, Vec<String>)> {
    let ["exec", id, ..] = host_command(all)?.0[..] else { return None };
    let inner = match &all[all.iter().position(|word| word == "--")? + 1..] {
        [shell, flag, script, ..] if shell.ends_with("sh") && flag == "-c" => shell_words(script),
        inner => inner.to_vec(),
    };
    Some((words::line(id, 200), inner))
}

/// The name that the line gives `host record`.
fn recorded_as(all: &[String]) -> Option<String> {
    let ["record", name, ..] = host_command(all)?.0[..] else { return None };
    Some(words::line(name.trim_end_matches(';'), 200))
}

fn runs_monitor(all: &[String], root: &Path) -> bool {
    host_command(all).is_some_and(|(plain, named)| {
        plain.first() == Some(&"run") && named.is_none_or(|named| Path::new(named) == root)
    })
}

/// The name of the program, or of the script, that does a command line's work.
fn program(all: &[String]) -> String {
    let file_name =
        |word: &str| word.rsplit('/').next().unwrap_or_default().trim_end_matches(';').to_owned();
    let steps = all
        .split_inclusive(|word| word.ends_with(';') || ["&&", "||", "|"].contains(&word.as_str()));
    let mut names = steps.filter_map(|step| {
        let mut step =
            step.iter().filter(|word| !word.contains('=') && !["{", "("].contains(&word.as_str()));
        let mut name = file_name(step.next()?);
        // Only the word that a launcher runs is taken. Any later one could be a secret.
        while LAUNCHERS.contains(&name.as_str()) {
            let mut operands = step
                .by_ref()
                .filter(|word| !word.starts_with(|c: char| c == '-' || c.is_ascii_digit()));
            let Some(next) =
                operands.nth(usize::from(name == "flock")).filter(|word| !word.contains(' '))
            else {
                break;
            };
            name = file_name(next);
        }
        (!PRELUDES.contains(&name.as_str())).then_some(name)
    });
    // Splitting into words does not follow a substitution, so its inside could pass for the program.
    let substituted =
        all.iter().take_while(|word| word.contains('=')).any(|word| word.contains(['(', '`']));
    let plain = |name: &String| {
        (1..=40).contains(&name.len())
            && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    names.next().filter(|name| plain(name) && !substituted).unwrap_or_else(|| "cron job".into())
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
        read(text, false, Tz::UTC, Path::new("/agent"))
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
